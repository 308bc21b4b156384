"""How a family's rules are made of its cells. Sums are by cell and target, in that order."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from pigou.arrays import Bools, Floats, Ints


class Layout(Protocol):
    @property
    def cells(self) -> int: ...

    def __len__(self) -> int: ...

    def arms(self, rule: int) -> Ints:
        """The arm that a rule gives each cell."""

    def combine(self, values: Floats, targets: tuple[int, ...]) -> Floats:
        """From (cells x targets) x anything, to each rule's total."""

    def squares(self, totals: Any, targets: tuple[int, ...]) -> Floats:
        """From groups x (cells x targets), to the sum of squares of each rule's group totals."""

    def uses(self, targets: tuple[int, ...]) -> Bools:
        """Rules x targets."""


@dataclass(frozen=True)
class Table:
    table: Ints  # rules x cells

    @property
    def cells(self) -> int:
        return int(self.table.shape[1])

    def __len__(self) -> int:
        return len(self.table)

    def arms(self, rule: int) -> Ints:
        return self.table[rule]

    def choices(self, targets: tuple[int, ...]) -> Floats:
        return np.equal.outer(self.table, targets).reshape(len(self), -1).astype(float)

    def combine(self, values: Floats, targets: tuple[int, ...]) -> Floats:
        return self.choices(targets) @ values

    def squares(self, totals: Any, targets: tuple[int, ...]) -> Floats:
        chosen = self.choices(targets)
        return np.einsum("ij,ij->i", chosen @ (totals.T @ totals), chosen)

    def uses(self, targets: tuple[int, ...]) -> Bools:
        return np.asarray(np.equal.outer(self.table, targets).any(axis=1))


@dataclass(frozen=True)
class Nested:
    """Rule r gives `yes` to cells 0 to r, and `no` to the rest. Running sums make it linear."""

    rules: int
    yes: int
    no: int = 0

    @property
    def cells(self) -> int:
        return self.rules + 1

    def __len__(self) -> int:
        return self.rules

    def arms(self, rule: int) -> Ints:
        return np.where(np.arange(self.cells) <= rule, self.yes, self.no)

    def steps(self, values: Any, targets: tuple[int, ...]) -> tuple[Floats, Any]:
        """The total with `no` everywhere, and what giving each cell `yes` adds to it."""
        yes, no = (
            values[targets.index(arm) :: len(targets)]
            if arm in targets
            else 0 * values[: self.cells]
            for arm in (self.yes, self.no)
        )
        return no.sum(axis=0), (yes - no)[:-1]

    def combine(self, values: Floats, targets: tuple[int, ...]) -> Floats:
        start, steps = self.steps(values, targets)
        return start + np.cumsum(steps, axis=0)

    def squares(self, totals: Any, targets: tuple[int, ...]) -> Floats:
        start, steps = self.steps(sparse.csr_array(totals.T), targets)
        by_group = sparse.csc_array(steps)
        by_group.sort_indices()
        running = np.concatenate([[0], np.cumsum(by_group.data)])
        offset = np.repeat(start - running[by_group.indptr[:-1]], np.diff(by_group.indptr))
        rise = by_group.data * (2 * (running[:-1] + offset) + by_group.data)
        return start @ start + np.cumsum(np.bincount(by_group.indices, rise, self.rules))

    def uses(self, targets: tuple[int, ...]) -> Bools:
        return np.tile(np.isin(targets, (self.yes, self.no)), (self.rules, 1))
