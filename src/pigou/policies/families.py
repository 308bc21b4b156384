"""A class of rules, as families that each cut the rows into a few cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from pigou.arrays import Ints
from pigou.experiment import Rows
from pigou.policies.rule import Rule
from pigou.scores.layouts import Layout


@dataclass(frozen=True)
class Family:
    layout: Layout
    rule: Callable[[int], Rule]  # written on demand, since few are ever shown
    rung: int = 0


def rule_at(families: list[Family], index: int) -> Rule:
    for family in families:
        if index < len(family.layout):
            break
        index -= len(family.layout)
    return family.rule(index)


class PolicyClass(Protocol):
    families: list[Family]

    def cells(self, rows: Rows) -> Iterator[Ints]:
        """Each row's cell, family by family."""
