"""A task for a tree search whose size does not grow with the rows: covariates in bins.

A tree of depth d is a sum of functions of d covariates each, so its total reward needs only the
histograms of every d covariates. Write x_S for x with the covariates outside S in their first bins.
By the anchored decomposition (Kuo et al. 2010), any such sum f of p covariates is

    f(x) = sum over |S| <= d of (-1)^(d - |S|) C(p - |S| - 1, d - |S|) f(x_S).

So each cell of each histogram becomes one row, with that factor, and the usual search takes them.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pigou.arrays import Each, Floats, Ints
from pigou.errors import NeedsRowsError
from pigou.experiment import Rows, Sample
from pigou.policies.grids import Grid

BINS = 15  # and one for missing values
MOST_CELLS = 1_200_000
_MOST_CELLS_UNASKED = 450_000  # for trying depth 3 when no depth is given


class Histograms:
    def __init__(self, sample: Sample, columns: list[int], depth: int | None, folds: int) -> None:
        self.columns, self.folds = columns, folds
        self.grids = [
            Grid.fit(sample.covariates[j], np.sort(sample.rows.covariates[:, j]), BINS)
            for j in columns
        ]
        self.depth = 2 + (self._cells(3) <= _MOST_CELLS_UNASKED) if depth is None else depth
        if self._cells(self.depth) > MOST_CELLS:
            raise NeedsRowsError(
                f"trees of depth {self.depth} on {len(columns)} covariates need over "
                f"{MOST_CELLS:,} sums. Give a smaller --depth, or name fewer with --split-on."
            )
        self.order = min(max(self.depth, 1), len(columns))
        self.sets = list(combinations(range(len(columns)), self.order))

    def _cells(self, depth: int) -> float:
        order, mean = min(depth, len(self.grids)), np.mean([grid.size for grid in self.grids])
        return float(self.folds * math.comb(len(self.grids), order) * mean**order)

    def sums(self, rows: Rows, fold: Ints, channels: Sequence[Floats]) -> Each:
        """By set of covariates: channels x folds x each covariate's bins."""
        pairs = zip(self.grids, self.columns, strict=True)
        bins = [grid.cells(rows.covariates[:, j]) for grid, j in pairs]
        tables = []
        for chosen in self.sets:
            shape, cell = [self.folds], fold.astype(np.int32)
            for k in chosen:
                shape.append(self.grids[k].size)
                cell = cell * shape[-1] + bins[k]
            cell = cell.astype(np.intp)
            totals = [np.bincount(cell, channel, math.prod(shape)) for channel in channels]
            tables.append(np.reshape(totals, (len(channels), *shape)))
        return Each(tables)

    def as_rows(self, sums: Each) -> tuple[Floats, Ints, Floats]:
        """Features, folds and channels of rows on which every tree has its true totals."""
        p, d, tables = len(self.grids), self.order, {}
        for chosen, table in zip(self.sets, sums, strict=True):
            for size in range(d + 1) if p > d else (d,):
                for kept in combinations(chosen, size):
                    if kept not in tables:
                        others = tuple(2 + at for at, k in enumerate(chosen) if k not in kept)
                        sign = (-1) ** (d - size) * math.comb(max(p - size - 1, 0), d - size)
                        tables[kept] = sign * table.sum(axis=others)
        places = []
        for kept, table in tables.items():
            place = np.zeros((1 + p, table[0].size), np.int8)
            place[[0, *(1 + k for k in kept)]] = np.indices(table.shape[1:]).reshape(
                1 + len(kept), -1
            )
            places.append(place)
        fold, *bins = np.hstack(places)
        features = np.array([_values(grid)[at] for grid, at in zip(self.grids, bins, strict=True)])
        channels = np.hstack([table.reshape(len(table), -1) for table in tables.values()])
        return features.T, fold.astype(np.int64), channels.T


def _values(grid: Grid) -> Floats:
    """What stands for each bin: its upper end or its level. Pooled levels get a new one."""
    levels = len(grid.covariate.levels)
    last = 2 * np.abs(grid.cuts).max(initial=0) + 1
    if grid.covariate.categorical:
        last = levels if levels > BINS else len(grid.cuts)
    return np.array([*grid.cuts, last, np.nan])
