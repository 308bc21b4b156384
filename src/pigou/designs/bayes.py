"""Kasy's Bayes estimator of the average effects, with a flat prior on each arm's level.

The process is written in features, centred so that the effects are the differences of the levels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pigou.arrays import Floats, Ints, ratio

_SIGNAL_RATIOS = np.geomspace(1e-3, 1e3, 25)  # of the process's variance to the noise's


class Regression:
    """`others` are more columns with a flat prior. A unit's noise variance is 1 / `precision`."""

    def __init__(
        self,
        features: Floats,
        arm: Ints,
        arm_correlation: float,
        precision: Floats,
        others: Floats | None = None,
    ) -> None:
        self.root = np.sqrt(precision)
        levels = np.eye(arm.max() + 1)[arm]
        columns = np.sqrt(arm_correlation) * features
        if arm_correlation < 1:
            own = [np.sqrt(1 - arm_correlation) * features * level[:, None] for level in levels.T]
            columns = np.hstack([columns, *own])
        self.flat = (levels if others is None else np.hstack([levels, others])) * self.root[:, None]
        self.to_flat = np.linalg.pinv(self.flat)
        self.contrast = self.to_flat[1 : levels.shape[1]] - self.to_flat[0]
        columns = columns * self.root[:, None]
        imbalance = self.contrast @ columns
        columns -= self.flat @ (self.to_flat @ columns)
        spectrum, self.axes = np.linalg.eigh(columns.T @ columns)
        self.columns, self.spectrum, self.imbalance = (
            columns,
            spectrum.clip(0),
            imbalance @ self.axes,
        )

    def variance(self, signal: float) -> Floats:
        """Of each effect, given the data: the Bayes risk."""
        return (self.contrast**2).sum(axis=1) + self.imbalance**2 @ (
            1 / (self.spectrum + 1 / signal)
        )

    def fit(self, outcome: Floats, signal: float) -> tuple[Floats, Floats, float]:
        """The effects, the whitened residuals, and the outcome's squared length under the prior."""
        y = outcome * self.root
        free = y - self.flat @ (self.to_flat @ y)
        moments = free @ self.columns @ self.axes
        coefficients = moments / (self.spectrum + 1 / signal)
        residual = free - self.columns @ (self.axes @ coefficients)
        effects = self.contrast @ y - self.imbalance @ coefficients
        return effects, residual, float(free @ residual)


@dataclass(frozen=True)
class Effects:
    mean: Floats
    variance: Floats
    degrees: float


def posterior_effects(
    features: Floats,
    arm: Ints,
    arm_correlation: float,
    weight: Floats,
    others: Floats,
    outcome: Floats,
) -> Effects:
    """Averaged over the signal's size and the noise's, which a first pass lets differ by arm."""
    features = features - np.average(features, axis=0, weights=weight)
    precision = weight / weight.mean()
    for _ in range(2):
        model = Regression(features, arm, arm_correlation, precision, others)
        degrees = max(len(arm) - np.linalg.matrix_rank(model.flat), 3)
        effects, residuals, lengths = zip(
            *(model.fit(outcome, signal) for signal in _SIGNAL_RATIOS), strict=True
        )
        squares = np.maximum(lengths, 1e-300)
        sizes = np.log1p(np.outer(_SIGNAL_RATIOS, model.spectrum)).sum(axis=1)
        chance = special.softmax(-(sizes + degrees * np.log(squares)) / 2)
        # Weights are not precisions: the sandwich, by arm, says how far off they are.
        spread = (chance @ np.array(residuals)) ** 2
        counts = np.bincount(arm)
        by_arm = np.bincount(arm, spread * precision) / np.bincount(arm, precision)
        by_arm = ratio(by_arm * counts / np.maximum(counts - 1, 1), spread.mean())
        by_arm = (counts * by_arm + 2) / (counts + 2)
        precision = precision / by_arm[arm]
    mean = chance @ np.array(effects)
    within = np.array([model.variance(s) for s in _SIGNAL_RATIOS]) * (squares / degrees)[:, None]
    variance = chance @ (within * max(by_arm.max(), 1) + (np.array(effects) - mean) ** 2)
    return Effects(mean, variance, float(min(degrees, 2 * counts.min() - 2)))
