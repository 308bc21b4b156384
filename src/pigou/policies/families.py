"""A class of rules, as families that each cut the rows into a few cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from pigou.arrays import Ints
from pigou.experiment import Rows
from pigou.policies.rule import Rule


@dataclass(frozen=True)
class Family:
    table: Ints  # rules x cells: the arm that each rule gives each cell
    rule: Callable[[int], Rule]  # written on demand, since few are ever shown
    rung: int = 0

    @property
    def cells(self) -> int:
        return int(self.table.shape[1])


class PolicyClass(Protocol):
    families: list[Family]

    def cells(self, rows: Rows) -> Iterator[Ints]:
        """Each row's cell, family by family."""
