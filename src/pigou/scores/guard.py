"""Confidence limits for a mean of scores that hold when outcomes are skewed and arms are small.

`estimate - c std_error` fails where an arm has missed its tail, which moves the estimate and
shrinks the variance at once. As in a score interval, the guard takes the variance at the
hypothesised value instead. Tilting a sum by t moves its mean by t V and turns its variance V into
V / (1 - t slope), where the slope is the third cumulant over the second: exactly so for counts,
and to first order for anything. Each side of the comparison is tilted on its own, with a slope
from the whole sample, because a small arm or subgroup cannot show its own.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from pigou.arrays import Bools, Floats, Ints, ratio


@dataclass(frozen=True)
class Means:
    """One entry a rule, in the units of a mean. Each slope is a (least, greatest) pair of rows."""

    estimate: Floats
    variance: Floats
    degrees: Floats
    noise: Floats  # the variance due to residuals, were there no blocks
    # The same for the rule's side and the baseline's, with each cluster left out of its own mean.
    rule_noise: Floats
    baseline_noise: Floats
    rule_slope: Floats
    baseline_slope: Floats
    slope: Floats  # of the gain as a whole, which has the skew of costs and effects in it too

    @classmethod
    def student(cls, estimate: Floats, variance: Floats, degrees: float) -> Means:
        """With no skew to guard against."""
        none, level = np.zeros(len(estimate)), np.zeros((2, len(estimate)))
        return cls(estimate, variance, none + degrees, none, none, none, level, level, level)

    @property
    def std_error(self) -> Floats:
        return np.sqrt(self.variance)

    def take(self, index: Ints | Bools) -> Means:
        return Means(*(getattr(self, field.name)[..., index] for field in fields(self)))

    def lower(self, critical_value: Floats | float, asymptotic: bool = False) -> Floats:
        if asymptotic:
            return self.estimate - critical_value * self.std_error
        return self.estimate - self._margin(critical_value)

    def upper(self, critical_value: Floats | float, asymptotic: bool = False) -> Floats:
        mirrored = replace(
            self,
            estimate=-self.estimate,
            rule_slope=-self.rule_slope[::-1],
            baseline_slope=-self.baseline_slope[::-1],
            slope=-self.slope[::-1],
        )
        return -mirrored.lower(critical_value, asymptotic)

    def _margin(self, critical_value: Floats | float) -> Floats:
        c = np.maximum(critical_value, 1e-6)
        # To lower the gain, the rule's side is tilted down and the baseline's up.
        tilted = _tilted_variance(
            c,
            np.array([self.rule_noise, self.baseline_noise]),
            np.array([-self.rule_slope[0], self.baseline_slope[1]]),
        )
        # Blocks cancel part of the noise, and with it that part of the increase.
        kept = np.where(self.noise > self.variance, ratio(self.variance, self.noise), 1)
        untilted = self.rule_noise + self.baseline_noise
        by_side = self.variance + kept * (np.maximum(tilted, untilted) - self.noise)

        plain = self.variance * (1 + 1 / self.degrees)
        half = c * np.maximum(-self.slope[0], 0) / 2
        whole = half + np.sqrt(half**2 + plain)  # solves s^2 = V + slope c s
        return student(c, self.degrees) * np.maximum(np.sqrt(by_side), whole)


def _tilted_variance(c: Floats, variances: Floats, slopes: Floats) -> Floats:
    """The s^2 that solves s^2 = sum V / (1 - slope c / s), over the sides.

    Either side alone gives a root that is too small, from which Newton's steps only rise.
    """
    reach = c * slopes
    s = (reach / 2 + np.sqrt(reach**2 / 4 + variances)).max(axis=0)
    for _ in range(60):
        room = np.maximum(s - reach, 1e-9 * s + 1e-150)
        parts = variances / room
        step = np.maximum(parts.sum(axis=0) - s, 0) / (1 + (parts / room).sum(axis=0))
        s = s + step
        if (step <= 1e-10 * s).all():
            break
    return s**2


def student(z: Floats, degrees: Floats) -> Floats:
    """The t quantile with the tail of a normal quantile z, from above (Wallace 1959)."""
    return np.sqrt(degrees * np.expm1(np.minimum(z**2 / (degrees - 0.5), 100)))
