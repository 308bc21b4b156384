"""The prior that a design is made for: units as points, and a kernel on them.

The outcome has variance 1, of which the covariates explain `r2` through a Gaussian process.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from pigou.arrays import Floats, Groups
from pigou.errors import InputError
from pigou.experiment import Covariate
from pigou.experiment.record import Settings
from pigou.gp import Kernel, Nystrom, named_kernel
from pigou.learners import Basis
from pigou.learners.basis import MOST_LEVELS

_BASELINE_LINE = 0.5  # the share of the explained variance that is linear in a baseline outcome
_NOTHING = 1e-12  # what is explained where nothing varies
_EVEN_IMPORTANCE = 0.2  # the share of importance that a baseline outcome cannot take away


@dataclass(frozen=True)
class Model:
    points: Floats  # units x columns, in length scales
    kernel: Kernel
    r2: float
    arm_correlation: float

    @cached_property
    def signal(self) -> float:
        """The multiple of the kernel whose variance across these units is `r2`."""
        some = self.points[:: 1 + len(self.points) // 1_000].astype(float)
        gram = self.kernel(some, some)
        spread = (gram.trace() - gram.sum() / len(some)) / max(len(some) - 1, 1)
        return float(self.r2 / max(spread, 1e-6))

    def nystrom(self, count: int) -> Nystrom:
        n = len(self.points)
        chosen = np.random.default_rng(0).choice(n, min(count, n), replace=False)
        # The search is chaotic, so the last digits must not depend on the number of threads.
        with threadpool_limits(1):
            return Nystrom.fit(self.kernel, self.points[chosen].astype(float))

    def features(self) -> Floats:
        """Exact to 1,000 units, and of lower rank as they grow."""
        n = len(self.points)
        return self.nystrom(1_000 if n <= 5_000 else 300 if n <= 100_000 else 100)(self.points)


@dataclass(frozen=True)
class WithLine(Kernel):
    """A line in each point's first column, plus a kernel on the rest."""

    kernel: Kernel

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.kernel(a[:, 1:], b[:, 1:]) + np.outer(a[:, 0], b[:, 0])


def build_model(
    covariates: Sequence[Covariate], values: Floats, clusters: Groups, settings: Settings
) -> Model:
    """A cluster is the mean of its rows, and its size. The baseline outcome comes last, if any."""
    parts = [_standardised(c, x) for c, x in zip(covariates, values.T, strict=True)]
    if not clusters.single:
        sizes = np.log(np.bincount(clusters.index))[:, None]
        parts = [_unit_variance(part) for part in (*map(clusters.means, parts), sizes)]
    varies = np.array([part.any() for part in parts], bool)
    weights = np.ones(len(parts))
    if settings.predicts is not None:
        weights[: len(covariates)] = _importance(covariates, values)

    lengths = np.atleast_1d(settings.length_scale or np.sqrt(max(varies.sum(), 1))).astype(float)
    if len(lengths) not in (1, len(settings.covariates)) or not (lengths > 0).all():
        raise InputError("--length-scale takes one number above 0, or one for each covariate.")
    lengths = np.append(lengths, [lengths.mean()] * len(parts))[: len(parts)]
    columns = [
        (part * (weight / length)).astype(np.float32)
        for part, weight, length, kept in zip(parts, weights, lengths, varies, strict=True)
        if kept
    ]
    points = np.hstack(columns) if columns else np.zeros((clusters.count, 1), np.float32)
    kernel = named_kernel(settings.kernel, 1.0)
    if settings.predicts is not None:
        line = np.float32(np.sqrt(_BASELINE_LINE)) * parts[len(covariates) - 1][:, :1]
        points, kernel = np.hstack([line, points]), WithLine((1 - _BASELINE_LINE) * kernel)
    return Model(points, kernel, settings.r2 if columns else _NOTHING, settings.arm_correlation)


def _unit_variance(columns: Floats) -> Floats:
    """Centred, with the variances adding up to 1; or zeros, if nothing varies."""
    centred = columns - columns.mean(axis=0, dtype=float)
    sd = np.sqrt((centred**2).mean(axis=0).sum())
    return (centred / sd if sd > 1e-9 * np.abs(columns).max() else 0 * centred).astype(np.float32)


def _standardised(covariate: Covariate, values: Floats) -> Floats:
    missing = np.isnan(values)
    if covariate.categorical or missing.all():
        levels = np.arange(min(len(covariate.levels), MOST_LEVELS))
        return _unit_variance(np.column_stack([values[:, None] == levels, missing]))
    number = _unit_variance(np.where(missing, np.nanmean(values), values)[:, None])
    return np.column_stack([number, 2 * missing.astype(np.float32)]) if missing.any() else number


def _importance(covariates: Sequence[Covariate], values: Floats) -> Floats:
    """Half to the baseline outcome, and half to the covariates by how well they predict it."""
    count = len(covariates) - 1
    known = np.flatnonzero(~np.isnan(values[:, -1]))
    known = known[:: 1 + len(known) // 20_000]
    if len(known) < 10 or np.ptp(values[known, -1]) == 0:
        raise InputError(f'--predicts needs "{covariates[-1].name}" to vary over 10 rows or more.')
    if not count:
        return np.ones(1)
    features, target = values[known, :-1], values[known, -1]
    basis = Basis.fit(features, tuple(covariate.categorical for covariate in covariates[:-1]))
    design = basis(features)
    design -= design.mean(axis=0)
    gram = design.T @ design + design.shape[1] * np.eye(design.shape[1])
    fitted = design * np.linalg.solve(gram, design.T @ (target - target.mean()))
    starts = [at.start for at in basis.places]
    strength = np.add.reduceat(fitted, starts, axis=1).std(axis=0) + 1e-300
    shares = _EVEN_IMPORTANCE / count + (1 - _EVEN_IMPORTANCE) * strength / strength.sum()
    return np.sqrt(np.append(shares, 1) / 2 * (count + 1))
