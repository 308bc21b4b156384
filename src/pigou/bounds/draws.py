"""Gaussian draws of all rules' studentised errors, at a cost that does not grow with n.

The multipliers go on the buckets' cell sums; only then are cells added up into rules. Each draw
also serves with its sign changed, which halves the work. A rule's error is its cells' gains less
its estimate times the weight.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from pigou.arrays import Bools, Floats, Ints, ratio
from pigou.bounds.summing import NARROW_COLUMNS, RivalSums
from pigou.errors import InputError
from pigou.scores.layouts import Layout, Nested, Table

_MOST_VALUES = 500_000_000
_CHUNK = 1 << 18  # values at a time, to stay in the cache


class Draws:
    def __init__(
        self,
        layouts: Sequence[Layout],
        targets: tuple[int, ...],
        sums: RivalSums,
        estimate: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self.half = -(-count // 2)
        pairs = list(zip(layouts, sums.buckets, strict=True))
        tables = [_dense(totals) for layout, totals in pairs if isinstance(layout, Table)]
        factor = np.column_stack([*tables, sums.bucket_weight])
        scale = np.sqrt(np.einsum("ij,ij->j", factor, factor))
        factor = ratio(factor, scale)
        if len(tables) == len(pairs) and factor.shape[1] <= min(NARROW_COLUMNS, len(factor) - 1):
            factor = _square_root(factor)
        if self.half * sum(factor.shape) > _MOST_VALUES:
            most = 2 * _MOST_VALUES // sum(factor.shape)
            raise InputError(f"--draws is {count:,}, and the limit for this class is {most:,}.")
        normal = rng.standard_normal((len(factor), self.half), np.float32)
        cells = factor.T.astype(np.float32) @ normal

        self.parts: list[tuple[slice, _TableDraws | _NestedDraws]] = []
        row = column = 0
        for layout, totals in pairs:
            rules = slice(row, row + len(layout))
            row = rules.stop
            if isinstance(layout, Nested):
                run = _NestedDraws(
                    layout, targets, totals, sums.bucket_weight, estimate[rules], normal
                )
                self.parts.append((rules, run))
            elif isinstance(layout, Table):
                own = [*range(column, column + totals.shape[1]), -1]
                column += totals.shape[1]
                loading = np.column_stack([layout.choices(targets), -estimate[rules]]) * scale[own]
                self.parts.append((rules, _TableDraws(loading, factor[:, own], cells[own])))

    def maximum(self, selected: Bools, shift: Floats | None = None) -> Floats:
        """Each draw's largest error among the selected rules, after adding each rule's shift."""
        high = np.full(self.half, -np.inf, np.float32)
        low = -high
        for rules, part in self.parts:
            for index, errors in part.errors(selected[rules], max(_CHUNK // self.half, 32)):
                move = None if shift is None else shift[rules][index, None].astype(np.float32)
                np.maximum(high, (errors if move is None else errors + move).max(axis=0), out=high)
                np.minimum(low, (errors if move is None else errors - move).min(axis=0), out=low)
        return np.concatenate([high, -low])


class _TableDraws:
    def __init__(self, loading: Floats, factor: Floats, cells: Floats) -> None:
        variance = np.einsum("ij,ij->i", loading @ (factor.T @ factor), loading)
        self.loading = ratio(loading, np.sqrt(variance.clip(0))[:, None]).astype(np.float32)
        self.cells = cells

    def errors(self, selected: Bools, step: int) -> Iterator[tuple[Ints, Floats]]:
        rules = np.flatnonzero(selected)
        for start in range(0, len(rules), step):
            index = rules[start : start + step]
            yield index, self.loading[index] @ self.cells


class _NestedDraws:
    def __init__(
        self,
        layout: Nested,
        targets: tuple[int, ...],
        totals: Any,
        weight: Floats,
        estimate: Floats,
        normal: Floats,
    ) -> None:
        cross = layout.combine(totals.T @ weight, targets)
        variance = layout.squares(totals, targets) - estimate * (
            2 * cross - estimate * (weight @ weight)
        )
        size = np.sqrt(variance.max()) or 1.0
        self.scale = ratio(size, np.sqrt(variance.clip(0))).astype(np.float32)
        start, steps = layout.steps(sparse.csr_array(totals.T) / size, targets)
        # The estimate's own change from rule to rule goes into the steps, as one more bucket.
        change = sparse.csr_array(-np.diff(estimate, prepend=0)[:, None] * (weight.sum() / size))
        self.steps = sparse.hstack([steps, change], format="csr").astype(np.float32)
        self.normal = np.vstack([normal, (weight / weight.sum()).astype(np.float32) @ normal])
        self.start = start.astype(np.float32) @ normal

    def errors(self, selected: Bools, step: int) -> Iterator[tuple[Ints, Floats]]:
        rules = np.flatnonzero(selected)
        if not len(rules):
            return
        carried = self.start + self.steps[: rules[0]].sum(axis=0) @ self.normal
        for start in range(rules[0], rules[-1] + 1, step):
            errors = self.steps[start : start + step] @ self.normal
            for row in errors:  # faster than cumsum down the rows
                row += carried
                carried = row
            own = np.flatnonzero(selected[start : start + step])
            if len(own):
                yield start + own, errors[own] * self.scale[start + own, None]


def _dense(totals: Any) -> Floats:
    return totals.toarray() if sparse.issparse(totals) else totals


def _square_root(factor: Floats) -> Floats:
    """A square matrix with the same products of columns, so that fewer multipliers are needed.

    The root is symmetric and its rows are put in an order that the data set, so the draws do not
    depend on the order of arms or covariates.
    """
    spectrum, axes = np.linalg.eigh(factor.T @ factor)
    root = axes * np.sqrt(np.where(spectrum > 1e-10, spectrum, 0)) @ axes.T
    signature = (factor.T @ np.cos(np.arange(len(factor)))).round(9)
    return root[np.argsort(signature, kind="stable")]
