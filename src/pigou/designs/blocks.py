"""Units in blocks of neighbours, so that time and memory grow linearly.

The kernel is exact within a block. Between blocks it is carried by low-rank features.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.designs import swaps
from pigou.designs.model import Model

_ONE_BLOCK = 4_096
_KEPT_UNITS = 25_000  # up to here, blocks are kept for the next redraw
_NEIGHBOURS = 16


@dataclass(frozen=True)
class Block:
    units: Ints
    gram: Floats
    features: Floats
    start: Ints
    end: Ints

    @cached_property
    def neighbours(self) -> tuple[Ints, Floats]:
        return swaps.nearest(self.gram, self.start, self.end, _NEIGHBOURS)


class Blocks:
    def __init__(self, model: Model, stratum: Ints) -> None:
        n = len(stratum)
        self.model, self.stratum = model, stratum
        size, landmarks = (n, 0) if n <= _ONE_BLOCK else (1_280, 640) if n <= 10**5 else (640, 192)
        self.parts = list(self._split(np.argsort(stratum, kind="stable"), size))
        self.nystrom = model.nystrom(landmarks) if landmarks else None
        self.rank = 0 if self.nystrom is None else self.nystrom.rotation.shape[1]
        self.index = np.empty(n, np.int64)
        for k, units in enumerate(self.parts):
            self.index[units] = k
        self._kept = list(map(self._block, self.parts)) if n <= _KEPT_UNITS else None

    def __iter__(self) -> Iterator[Block]:
        return iter(self._kept or map(self._block, self.parts))

    def _split(self, units: Ints, size: int) -> Iterator[Ints]:
        """Between strata where there are several, and else across the widest direction."""
        if len(units) <= size:
            yield units
            return
        strata, half = self.stratum[units], len(units) // 2
        if strata[0] == strata[-1]:
            sample = self.model.points[units[:: 1 + len(units) // 1_000]]
            widest = int(sample.var(axis=0).argmax())
            units = units[np.argsort(self.model.points[units, widest], kind="stable")]
        else:
            edges = np.flatnonzero(np.diff(strata)) + 1
            half = int(edges[np.abs(edges - half).argmin()])
        yield from self._split(units[:half], size)
        yield from self._split(units[half:], size)

    def _block(self, units: Ints) -> Block:
        points, strata = self.model.points[units], self.stratum[units]
        features = points[:, :0] if self.nystrom is None else self.nystrom(points)
        start, end = (np.searchsorted(strata, strata, side) for side in ("left", "right"))
        return Block(units, self.model.kernel(points, points), features, start, end)

    def products(self, columns: Floats) -> tuple[Floats, float]:
        """`columns.T @ K @ columns`, and the trace of K."""
        products, trace = np.zeros((columns.shape[1],) * 2), 0.0
        totals = np.zeros((self.rank, columns.shape[1]))
        for block in self:
            own = columns[block.units]
            low_rank = block.features.T @ own
            products += own.T @ (block.gram @ own.astype(np.float32)) - low_rank.T @ low_rank
            totals += low_rank
            trace += float(np.trace(block.gram, dtype=float))
        return products + totals.T @ totals, trace
