"""Kasy's expected squared errors, averaged over the treated arms' effects against arm 0."""

from functools import cached_property

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.designs.bayes import Regression
from pigou.designs.blocks import Blocks
from pigou.designs.model import Model

_RANDOM_DRAWS = 8


def difference_form(arm: Ints, sizes: Floats, arm_correlation: float) -> Floats:
    """The matrix whose product with 1_g' K 1_h is w' C w, for groups with these arms and sizes."""
    members = np.eye(arm.max() + 1)[arm].T
    error = members / np.maximum(members @ sizes, 1)[:, None] - 1 / sizes.sum()  # arms x groups
    treated, control = error[1:], error[0]
    cross = arm_correlation * np.outer(treated.mean(axis=0), control)
    return treated.T @ treated / len(treated) + np.outer(control, control) - cross - cross.T


class Risk:
    """`prior_mean` is units x arms, in standard deviations of the outcome."""

    def __init__(
        self, model: Model, estimator: str, prior_mean: Floats | None, blocks: Blocks | None = None
    ) -> None:
        self.model, self.estimator, self.prior_mean = model, estimator, prior_mean
        self._given_blocks = blocks

    @cached_property
    def _blocks(self) -> Blocks:
        return self._given_blocks or Blocks(self.model, np.zeros(len(self.model.points), int))

    @cached_property
    def features(self) -> Floats:
        features = self.model.features()
        return features - features.mean(axis=0)

    def noise(self, arm: Ints) -> float:
        """The part that no design removes."""
        counts = np.bincount(arm)
        return float((1 - self.model.r2) * (1 / counts[0] + (1 / counts[1:]).mean()))

    def __call__(self, arm: Ints) -> float:
        return self._bayes(arm) if self.estimator == "bayes" else self._difference(arm)[0]

    def beside_random(self, arm: Ints) -> tuple[float, float]:
        """The risk, and that of complete randomisation with the same counts."""
        if self.estimator != "bayes":
            return self._difference(arm)
        rng = np.random.default_rng(0)
        draws = max(_RANDOM_DRAWS, min(20_000 // len(arm), 400) * (len(arm) < 300))
        others = [self._bayes(rng.permutation(arm)) for _ in range(draws)]
        return self._bayes(arm), float(np.mean(others))

    def _bayes(self, arm: Ints) -> float:
        r2 = self.model.r2
        fit = Regression(self.features, arm, self.model.arm_correlation, np.ones(len(arm)))
        return float((1 - r2) * fit.variance(self.model.signal / (1 - r2)).mean())

    def _difference(self, arm: Ints) -> tuple[float, float]:
        counts, n = np.bincount(arm), len(arm)
        members = np.eye(len(counts))[arm]
        # Centred columns keep their digits in single precision; the last gives the mean kernel.
        products, trace = self._blocks.products(np.column_stack([members - counts / n, np.ones(n)]))
        form = difference_form(np.arange(len(counts)), counts, self.model.arm_correlation)
        chance = np.diag(counts) - np.outer(counts, counts) / n  # times a variance, 1_g' K 1_h
        bias = self.model.signal * max((form * products[:-1, :-1]).sum(), 0)
        spread = max(trace - products[-1, -1] / n, 0) / (n - 1)
        random = self.model.signal * (form * chance).sum() * spread
        if self.prior_mean is not None:
            errors = ((members / counts - 1 / n) * self.prior_mean).sum(axis=0)
            bias += np.mean((errors[1:] - errors[0]) ** 2)
            moments = np.cov(self.prior_mean.T) * (np.diag(1 / counts) - 1 / n)
            random += np.mean(np.diag(moments)[1:] - 2 * moments[0, 1:]) + moments[0, 0]
        return self.noise(arm) + float(bias), self.noise(arm) + float(random)
