"""Rows of an experiment as arrays. A batch is the same thing, holding whole units."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from pigou.arrays import Bools, Floats, Groups, Ints
from pigou.data import Dataset
from pigou.expressions import Expression, evaluate
from pigou.progress import track

BATCH_ROWS = 32_768


@dataclass(frozen=True)
class Rows:
    """A cluster is what was randomised. A unit is what is independent: a cluster or a block.

    Without clusters each row is one. A block is a small stratum, such as a matched pair.
    """

    data: Dataset
    position: Ints  # in `data`
    arm: Ints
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
    rewards: Floats | None = None  # rows x arms, where scores were made elsewhere

    def __len__(self) -> int:
        return len(self.position)

    @cached_property
    def clusters(self) -> Groups:
        return Groups(self.cluster if self.clustered else None, len(self))

    @cached_property
    def units(self) -> Groups:
        return Groups(self.unit, len(self)) if self.blocked else self.clusters

    def shows(self, arm: Ints | int) -> Bools:
        """Whether each row shows this arm's outcome. Ready-made rewards show every arm's."""
        return (self.arm == arm) | (self.arm < 0)

    def take(self, index: Ints | slice) -> "Rows":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(
            self, **{k: _take(v, index) for k, v in values.items() if hasattr(v, "shape")}
        )

    def batches(self, count: int | None = None) -> Iterator["Rows"]:
        """Whole units, in batches of about equal size: by default, small enough for the cache."""
        count = count or -(-len(self) // BATCH_ROWS)
        if count == 1:
            yield self
            return
        order = None if self.units.single else np.argsort(self.unit, kind="stable")
        units = self.unit if order is None else self.unit[order]
        starts = np.unique(np.searchsorted(units, units[np.arange(count) * len(self) // count]))
        for start, end in track(pairwise([*starts, len(self)]), "batches", len(starts)):
            yield self.take(slice(start, end) if order is None else order[start:end])

    def evaluate(self, expression: Expression) -> pl.Series:
        columns = [self.data.column(name).gather(self.position) for name in expression.columns]
        return evaluate(expression, pl.DataFrame(columns), len(self))


def _take(values: Floats, index: Ints | slice) -> Any:
    """Keeps a matrix's columns contiguous."""
    return values[index] if isinstance(index, slice) else values.T.take(index, axis=-1).T
