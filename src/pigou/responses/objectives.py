"""Welfare as a linear functional of the response curve m (Kasy 2018)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pigou.arrays import Floats
from pigou.errors import InputError, check_choice

OBJECTIVES = ("insurance", "tax", "production", "profit")


@dataclass(frozen=True)
class Objective:
    """`welfare(m, t, value)` is the welfare of each policy in `t`, and must be linear in `m`.

    With one input, `t` is an array, and there are `m(t)`, `m.derivative(t)` and
    `m.integral(start, t)`. With several, `t` is inputs x policies, and there is only `m(t)`.
    `m` may stand for many curves at once, so it returns curves x policies.
    """

    welfare: Callable[[Any, Floats, float], Floats]
    name: str = "custom"
    value: float = 1.0
    start: float | None = None  # where an integral starts, if outside the doses searched

    def __call__(self, m: Any, t: Floats) -> Floats:
        return np.asarray(self.welfare(m, t, self.value), float)

    def nearby(self) -> list[Objective]:
        """With a lower and a higher lambda."""
        if self.name == "insurance":
            values = [1 + (self.value - 1) * factor for factor in (0.5, 2)]
        elif self.name == "tax":
            values = [max(2 * self.value - 1, 0), (1 + self.value) / 2]
        else:
            values = [] if self.name == "profit" else [0.8 * self.value, 1.25 * self.value]
        return [replace(self, value=value) for value in values if value != self.value]


def read_objective(
    given: str | Objective, value: float, prices: Sequence[float], inputs: int, minimize: bool
) -> Objective:
    name = given.name if isinstance(given, Objective) else given
    if minimize and name != "production":
        raise InputError(f"--minimize applies only to the production objective, not to {name}.")
    if isinstance(given, Objective):
        return given if value == 1 else replace(given, value=value)
    check_choice("--objective", given, OBJECTIVES)
    if name != "production" and inputs > 1:
        raise InputError(f"{name} takes one --treatment. Only production takes several.")
    if name in ("insurance", "tax") and prices:
        raise InputError(f"{name} has no --prices. Leave them out.")
    if name in ("production", "profit") and len(prices) != inputs:
        what = "one price for each --treatment" if name == "production" else "the cost of one unit"
        raise InputError(f"{name} needs --prices: {what}, which may be 0.")

    if name == "insurance":
        if value <= 1:
            raise InputError(
                "insurance needs a --value above 1: what money is worth to the sick, "
                "against 1 to the insurer."
            )
        return Objective(lambda m, t, v: v * m.integral(0, t) - t * m(t), name, value, start=0)
    if name == "tax":
        if not 0 <= value < 1:
            raise InputError(
                "tax needs a --value from 0 to below 1: what money is worth to taxpayers, "
                "against 1 to the state."
            )
        return Objective(lambda m, t, v: t * m(t) - v * m.integral(0, t), name, value, start=0)
    if name == "profit":
        if value != 1:
            raise InputError("profit has no --value: the treatment is the price. Leave it out.")
        return Objective(lambda m, t, v: (t - prices[0]) * m(t), name)
    if value <= 0:
        raise InputError("--value must be above 0. If less is better, add --minimize.")
    sign = -1 if minimize else 1
    return Objective(lambda m, t, v: sign * v * m(t) - prices @ np.atleast_2d(t), name, value)


def constant_elasticity(
    objective: Objective, doses: Floats, means: Floats, std_errors: Floats
) -> tuple[float, float] | None:
    """The elasticity of m to 1 - t, and the "sufficient statistic" policy that follows from it.

    Over all pairs of doses, the change in log m is regressed on the change in log(1 - t). A price
    of zero has no logarithm, so arc changes then stand in (Aron-Dine, Einav and Finkelstein 2013).
    """
    if objective.name not in ("insurance", "tax") or means.min() <= 0:
        return None
    price, precision = 1 - doses[:, 0], (means / std_errors) ** 2
    first, second = np.triu_indices(len(price), 1)

    def change(x: Floats) -> Floats:
        a, b = x[first], x[second]
        return np.log(a / b) if price.min() > 0 else 2 * (a - b) / (a + b)

    weighted = precision[first] * precision[second] * change(price)
    slope = float(weighted @ change(means) / (weighted @ change(price)))
    elasticity = -slope if objective.name == "insurance" else slope
    wedge = abs(objective.value - 1)
    return elasticity, wedge / (wedge + max(elasticity, 0))
