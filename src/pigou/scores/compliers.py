"""The effect on compliers, by inverting a test as in Anderson and Rubin (1949).

An effect t is kept if the arm assigned has no effect on `outcome - t x received`. That holds its
level however few comply; the interval is then unbounded, as it must be.
"""

from collections.abc import Callable
from dataclasses import dataclass

lazy from scipy.optimize import brentq

from pigou.scores.effects import Effect


@dataclass(frozen=True)
class Compliers:
    """`share` is the difference that the offer makes to take-up. None is no limit."""

    share: float
    estimate: float | None
    lower: float | None
    upper: float | None


def complier_effect(effect_on: Callable[[float, float], Effect], level: float) -> Compliers:
    """`effect_on(a, b)` is the offer's effect on `a x outcome + b x received`."""
    take_up, offer = effect_on(0, 1), effect_on(1, 0)
    share = take_up.estimate
    estimate = offer.estimate / share if abs(share) > 1e-12 else None
    least, most = take_up.interval(level)
    if estimate is None or least <= 0 <= most:
        return Compliers(share, estimate, None, None)

    def rejected_by(t: float) -> float:
        lower, upper = effect_on(1, -t).interval(level)
        return max(lower, -upper)

    if rejected_by(estimate) >= 0:  # there is no noise at all
        return Compliers(share, estimate, estimate, estimate)
    lower, upper = offer.interval(level)
    step = 0.6 * (upper - lower) / abs(share)
    return Compliers(share, estimate, *(_limit(rejected_by, estimate, s) for s in (-step, step)))


def _limit(rejected_by: Callable[[float], float], estimate: float, step: float) -> float | None:
    inside = estimate
    for doubling in range(12):
        outside = estimate + step * 2**doubling
        if rejected_by(outside) > 0:
            return float(brentq(rejected_by, inside, outside, xtol=1e-3 * abs(step)))
        inside = outside
    return None
