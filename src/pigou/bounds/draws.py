"""Gaussian draws of all rules' studentised errors, at a cost that does not grow with n.

The multipliers go on the buckets' cell sums; only then are cells added up into rules. Each draw
also serves with its sign changed, which halves the work.
"""

from collections.abc import Sequence

import numpy as np

from pigou.arrays import Bools, Floats, ratio
from pigou.bounds.summing import NARROW_COLUMNS, RivalSums
from pigou.errors import InputError
from pigou.policies import Family
from pigou.scores.sums import choices

_MOST_VALUES = 500_000_000
_CHUNK = 1 << 18  # values at a time, to stay in the cache


class Draws:
    def __init__(
        self,
        families: Sequence[Family],
        targets: tuple[int, ...],
        sums: RivalSums,
        estimate: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self.half = -(-count // 2)
        factor = np.column_stack([*sums.buckets, sums.bucket_weight])
        if self.half * factor.shape[1] > _MOST_VALUES:
            most = 2 * _MOST_VALUES // factor.shape[1]
            raise InputError(f"--draws is {count:,}, and the limit for this class is {most:,}.")
        scale = np.sqrt(np.einsum("ij,ij->j", factor, factor))
        factor = ratio(factor, scale)
        if factor.shape[1] <= NARROW_COLUMNS and factor.shape[1] < len(factor):
            factor = _square_root(factor)
        cells = np.empty((factor.shape[1], self.half), np.float32)
        single = factor.astype(np.float32)
        step = 8 * _CHUNK // len(factor)
        for start in range(0, self.half, step):
            normal = rng.standard_normal((min(step, self.half - start), len(factor)), np.float32)
            cells[:, start : start + step] = single.T @ normal.T

        # A rule's error is its cells' gains less its estimate times the weight, the last column.
        self.parts: list[tuple[slice, Floats, Floats]] = []
        row = column = 0
        for family in families:
            rules = slice(row, row + len(family.table))
            loading = np.column_stack([choices(family.table, targets), -estimate[rules]])
            own = [*range(column, column + loading.shape[1] - 1), -1]
            row, column = rules.stop, column + len(own) - 1
            loading *= scale[own]
            block = factor[:, own]
            variance = np.einsum("ij,ij->i", loading @ (block.T @ block), loading)
            loading = ratio(loading, np.sqrt(np.maximum(variance, 0))[:, None])
            self.parts.append((rules, loading.astype(np.float32), cells[own]))

    def maximum(self, selected: Bools) -> Floats:
        """Each draw's largest error among the selected rules."""
        high = np.full(self.half, -np.inf, np.float32)
        low = -high
        step = max(_CHUNK // self.half, 32)
        for rules, loading, cells in self.parts:
            loading = loading[selected[rules]]
            for start in range(0, len(loading), step):
                errors = loading[start : start + step] @ cells
                np.maximum(high, errors.max(axis=0), out=high)
                np.minimum(low, errors.min(axis=0), out=low)
        return np.concatenate([high, -low])


def _square_root(factor: Floats) -> Floats:
    """A square matrix with the same products of columns, so that fewer multipliers are needed.

    The root is symmetric and its rows are put in an order that the data set, so the draws do not
    depend on the order of arms or covariates.
    """
    spectrum, axes = np.linalg.eigh(factor.T @ factor)
    root = axes * np.sqrt(np.where(spectrum > 1e-10, spectrum, 0)) @ axes.T
    signature = (factor.T @ np.cos(np.arange(len(factor)))).round(9)
    return root[np.argsort(signature, kind="stable")]
