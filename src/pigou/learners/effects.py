"""Learners of each arm's gain from its scores. They take rows a batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
lazy from sklearn.linear_model import LinearRegression

from pigou.arrays import Floats, Ints
from pigou.learners.basis import Basis
from pigou.learners.scikit import fresh_copy
from pigou.learners.terms import Terms

LEARNERS = ("gp", "series", "forest", "boosting")
_GRAM_ROWS = 6_000
_BLOCK = 16_384
# The prior of a group of coefficients: the share that is not zero, and those ones' variance
# over the noise's. Both are averaged over.
_SLABS = 4.0 ** np.arange(-1, 9)[:, None, None]


@dataclass(frozen=True)
class Lesson:
    features: Floats
    scores: Floats  # rows x arms
    weight: Floats
    noise: Floats  # by arm: the sum of squares of the units' weighted totals


class EffectLearner(Protocol):
    def step(self, lesson: Lesson) -> Floats:
        """Predict these rows from the earlier lessons alone, and then learn from them."""

    def predictor(self) -> Callable[[Floats], Floats]:
        """From features to gains, by all the lessons so far."""


def effect_learner(
    learner: Any,
    features: Floats,
    categorical: tuple[bool, ...],
    weight: Floats,
    units: int,
    seed: int,
) -> Callable[[], EffectLearner]:
    """Makes fresh learners. What is fixed here depends on covariates, never on outcomes."""
    step = 1 + len(features) // _GRAM_ROWS
    if learner == "gp":
        basis = Orthonormal(
            Terms.fit(features[::step], categorical, units), features[::step], weight[::step]
        )
        return lambda: Shrunk(basis)
    linear = Basis.fit(features[::step], categorical, curved=False)
    if learner == "series":

        def powers(x: Floats) -> Floats:
            return np.hstack([linear(x) ** degree for degree in range(1, 5)])

        return partial(Refitted, powers, LinearRegression(), seed)
    return lambda: Refitted(linear, learner, seed)


class Orthonormal:
    """`rotation @ terms(x)` is orthonormal, each column being made free of those before it."""

    def __init__(self, terms: Terms, features: Floats, weight: Floats) -> None:
        self.terms, self.groups = terms, terms.groups
        columns = terms(features) * np.sqrt(weight / weight.sum(), dtype=np.float32)
        gram = (columns @ columns.T).astype(float)
        self.rotation = np.linalg.inv(
            np.linalg.cholesky(gram + 1e-4 * np.diag(np.diag(gram) + 0.01))
        )


class Shrunk:
    """A Gaussian process on a fixed basis, averaged over how large and how sparse each part is.

    A lesson only adds to running sums. They are of what the fit so far leaves, so a strong effect
    does not leak into other coefficients through the chance imbalance of a batch.
    """

    def __init__(self, basis: Orthonormal) -> None:
        self.basis = basis
        self.sums: Any = 0.0
        self.mass, self.noise = 0.0, np.zeros(1)
        self.shrunk: Floats | None = None

    @property
    def coefficients(self) -> Floats:
        """Of the terms: columns x arms."""
        assert self.shrunk is not None
        return self.basis.rotation.T @ self.shrunk

    def predictor(self) -> Callable[[Floats], Floats]:
        """Without the last products, as long as together they hold less than one's noise."""
        assert self.shrunk is not None
        terms, beyond = self.basis.terms, np.cumsum((self.shrunk**2).sum(axis=1)[::-1])
        unused = min(int((beyond <= self.noise.min() / self.mass**2).sum()), len(terms.products))
        terms = replace(terms, products=terms.products[: len(terms.products) - unused])
        kept = len(terms.groups)
        coefficients = (self.basis.rotation[:kept, :kept].T @ self.shrunk[:kept]).astype(np.float32)
        return lambda features: np.vstack(
            [
                terms(features[at : at + _BLOCK]).T @ coefficients
                for at in range(0, len(features), _BLOCK)
            ]
        )

    def step(self, lesson: Lesson) -> Floats:
        if self.shrunk is None:
            self.shrunk = np.zeros((len(self.basis.groups), lesson.scores.shape[1]))
        coefficients = self.coefficients.astype(np.float32)
        predicted, moments = np.empty(lesson.scores.shape), np.zeros(coefficients.shape)
        for start in range(0, len(predicted), _BLOCK):
            at = slice(start, start + _BLOCK)
            columns = self.basis.terms(lesson.features[at])
            predicted[at] = columns.T @ coefficients
            left = (lesson.scores[at] - predicted[at]) * lesson.weight[at, None]
            moments += columns @ left.astype(np.float32)
        mass = lesson.weight.sum()
        self.sums = self.sums + self.basis.rotation @ moments + mass * self.shrunk
        self.mass, self.noise = self.mass + mass, self.noise + lesson.noise
        sd = np.sqrt(np.maximum(self.noise, 1e-300))
        for arm, z in enumerate((self.sums / sd).T):
            self.shrunk[:, arm] = _shrink(z, self.basis.groups) * sd[arm] / self.mass
        return predicted


def _shrink(z: Floats, groups: Ints) -> Floats:
    """Posterior means of coefficients that are seen with unit noise."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    sizes = np.diff(starts, append=len(z))
    size = np.repeat(sizes, sizes)
    shares = np.array([0.5 / size, np.sqrt(0.5 / size), np.ones(len(z))]) * (1 - 1e-9)
    kept = _SLABS / (1 + _SLABS)
    odds = np.log(shares / (1 - shares)) + (kept * z**2 - np.log1p(_SLABS)) / 2
    evidence = np.logaddexp(0, odds)
    fit = np.add.reduceat(evidence + np.log1p(-shares), starts, axis=2)
    # Half the prior says that the whole group is zero.
    top = np.maximum(fit.max(axis=(0, 1)), 0)
    chance = np.exp(fit - top)
    chance /= chance.sum(axis=(0, 1)) + np.exp(-top) * chance[..., 0].size
    factor = (np.repeat(chance, sizes, axis=2) * np.exp(odds - evidence) * kept).sum(axis=(0, 1))
    factor[0] = 1
    return factor * z


class Refitted:
    def __init__(self, basis: Callable[[Floats], Floats], regressor: Any, seed: int) -> None:
        self.basis, self.regressor, self.seed = basis, regressor, seed
        self.seen: list[tuple[Floats, Floats, Floats]] = []

    def predictor(self) -> Callable[[Floats], Floats]:
        x, scores, weight = (np.concatenate(part) for part in zip(*self.seen, strict=True))
        basis = self.basis
        models = [fresh_copy(self.regressor, x, each, weight, self.seed) for each in scores.T]
        return lambda features: np.column_stack([m.predict(basis(features)) for m in models])

    def step(self, lesson: Lesson) -> Floats:
        predicted = self.predictor()(lesson.features) if self.seen else 0 * lesson.scores
        self.seen.append((self.basis(lesson.features), lesson.scores, lesson.weight))
        return predicted
