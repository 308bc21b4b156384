"""A Gaussian process as a fixed basis: ridge on it is the posterior mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats
from pigou.gp import Nystrom, SquaredExponential
from pigou.learners.basis import Basis

_LANDMARKS = 200
_MOST_RANK = 150
_SMOOTH_SCALE = 4.0


@dataclass(frozen=True)
class ProcessBasis:
    """The additive basis, and a squared-exponential kernel on all covariates for interactions."""

    additive: Basis
    linear: Basis
    smooth: Nystrom

    @classmethod
    def fit(
        cls, features: Floats, categorical: tuple[bool, ...], rng: np.random.Generator
    ) -> ProcessBasis:
        linear = Basis.fit(features, categorical, curved=False)
        count = min(_LANDMARKS, len(features))
        landmarks = linear(features[rng.choice(len(features), count, replace=False)])
        rank = min(_MOST_RANK, len(features) // 10 + 1)
        kernel = SquaredExponential(np.sqrt(max(landmarks.var(axis=0).sum(), 1)))
        return cls(Basis.fit(features, categorical), linear, Nystrom.fit(kernel, landmarks, rank))

    def __call__(self, features: Floats) -> Floats:
        smooth = _SMOOTH_SCALE * self.smooth(self.linear(features))
        return np.hstack([self.additive(features), smooth])

    def times(self, coefficients: Floats) -> Callable[[Floats], Floats]:
        return lambda features: coefficients @ self(features).T
