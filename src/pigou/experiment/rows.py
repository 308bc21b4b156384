"""Rows of an experiment as arrays. A batch is the same thing, holding whole units."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from pigou.arrays import Bools, Floats, Groups, Ints, pick
from pigou.data import Dataset
from pigou.expressions import Expression, evaluate

BATCH_ROWS = 65_536


@dataclass(frozen=True)
class Rows:
    """A cluster is what was randomised. A unit is what is independent: a cluster or a block.

    Without clusters each row is one. A block is a small stratum, such as a matched pair.
    """

    data: Dataset
    position: Ints  # in `data`
    key: Ints  # the unit's, which no unit of another batch has
    place: Ints | None  # among the rows held in memory; None for a batch that only passes through
    arm: Ints  # -1 under ready-made rewards
    outcome: Floats  # in the cost's units, and larger is better
    weight: Floats
    cost: Floats  # rows x arms
    propensity: Floats  # rows x arms
    covariates: Floats
    stratum: Ints
    level: Ints  # 0 for a small stratum, which gets no term in the outcome model
    cluster: Ints
    unit: Ints
    in_block: Bools
    clustered: bool
    blocked: bool
    received: Ints | None
    rewards: Floats | None  # rows x arms, where scores were made elsewhere

    def __len__(self) -> int:
        return len(self.position)

    @cached_property
    def clusters(self) -> Groups:
        return Groups(self.cluster if self.clustered else None, len(self))

    @cached_property
    def units(self) -> Groups:
        return Groups(self.unit, len(self)) if self.blocked else self.clusters

    def remembered[Kept](self, key: object, work: Callable[[], Kept]) -> Kept:
        """Work on these rows that several sums or passes share is done once."""
        memory = self.__dict__.setdefault("_memory", {})
        if key not in memory:
            memory[key] = work()
        return memory[key]

    def once[Kept](self, function: Callable[[Rows], Kept]) -> Kept:
        """What is remembered refers back to the rows, and so would wait for the collector."""
        found = function(self)
        self.__dict__.pop("_memory", None)
        return found

    @property
    def net(self) -> Floats:
        """The outcome, less the cost of the row's own arm."""
        return self.outcome - pick(self.cost, self.arm)

    def with_net(self, outcome: Floats) -> Rows:
        return replace(self, outcome=outcome, cost=np.broadcast_to(0.0, self.cost.shape))

    def shows(self, arm: Ints | int) -> Bools:
        """Whether each row shows this arm's outcome. Ready-made rewards show every arm's."""
        return (self.arm == arm) | (self.rewards is not None)

    def take(self, index: Ints | slice) -> Rows:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(
            self, **{k: _take(v, index) for k, v in values.items() if hasattr(v, "shape")}
        )

    def batches(self, count: int | None = None) -> Iterator[Rows]:
        """Whole units, in batches of about equal size: by default, small enough for the cache."""
        count = count or -(-len(self) // BATCH_ROWS)
        if count <= 1:
            yield from [self] * count
            return
        ordered = self.units.single or (self.unit[1:] >= self.unit[:-1]).all()
        order = None if ordered else np.argsort(self.unit, kind="stable")
        units = self.unit if order is None else self.unit[order]
        starts = np.unique(np.searchsorted(units, units[np.arange(count) * len(self) // count]))
        for start, end in pairwise([*starts, len(self)]):
            yield self.take(slice(start, end) if order is None else order[start:end])

    def column(self, name: str) -> pl.Series:
        column = self.data.column(name)
        if self.units.single and len(self) and np.ptp(self.position[[0, -1]]) == len(self) - 1:
            return column.slice(self.position[0], len(self))
        return column.gather(self.position)

    def evaluate(self, expression: Expression) -> pl.Series:
        return evaluate(
            expression, pl.DataFrame(list(map(self.column, expression.columns))), len(self)
        )


def _take(values: Floats, index: Ints | slice) -> Any:
    """Keeps a matrix's columns contiguous, and stores once what is the same in every row."""
    if isinstance(index, slice):
        return values[index]
    return values[: len(index)] if values.strides[0] == 0 else values.T.take(index, axis=-1).T
