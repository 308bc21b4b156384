"""Draws sentences and tables. Knows no statistics."""

from pigou.views.text import render
from pigou.views.values import Block, Notes, Sentence, Table, amount, p_value, percent, shortened

__all__ = [
    "Block",
    "Notes",
    "Sentence",
    "Table",
    "amount",
    "p_value",
    "percent",
    "render",
    "shortened",
]
