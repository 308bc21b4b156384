"""Doubly robust scores, and the guarded interval of a mean of them."""

from pigou.scores.gains import Gains, Scorer, make_scorer
from pigou.scores.guard import Means
from pigou.scores.plan import Plan, Scores, make_plan
from pigou.scores.sums import CellSums, Tails, Terms, rule_means

__all__ = [
    "CellSums",
    "Gains",
    "Means",
    "Plan",
    "Scorer",
    "Scores",
    "Tails",
    "Terms",
    "make_plan",
    "make_scorer",
    "rule_means",
]
