"""The policies that may be chosen, and the global maximum of a function over them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
lazy from scipy.optimize import minimize

from pigou.arrays import Floats
from pigou.errors import InputError

_SIDES = (101, 21, 8, 5, 4)  # grid points along each input, by the number of inputs
_STARTS = 4


@dataclass(frozen=True)
class Region:
    """A box, cut by a budget if `spend` is given."""

    low: Floats
    high: Floats
    prices: Floats
    spend: float | None = None

    def __post_init__(self) -> None:
        if self.spend is not None and self.spend <= self.prices @ self.low:
            raise InputError(
                f"--spend is {self.spend:g}, but the smallest doses searched already cost "
                f"{self.prices @ self.low:g}. Raise it, or lower --range."
            )

    @property
    def top(self) -> Floats:
        """The most of each input that can be had."""
        if self.spend is None:
            return self.high
        with np.errstate(divide="ignore"):
            return np.minimum(
                self.high, self.low + (self.spend - self.prices @ self.low) / self.prices
            )

    @property
    def step(self) -> Floats:
        return (self.top - self.low) / (_SIDES[len(self.low) - 1] - 1)

    def affordable(self, points: Floats) -> Floats:
        """Points over the budget, pulled back onto it toward the low corner."""
        if self.spend is None:
            return points
        slack, extra = self.spend - self.prices @ self.low, (points - self.low) @ self.prices
        return self.low + (points - self.low) * (slack / np.maximum(extra, slack))[:, None]

    def grid(self) -> Floats:
        """Policies x inputs."""
        sides = np.linspace(self.low, self.top, _SIDES[len(self.low) - 1]).T
        points = self.affordable(np.array(list(product(*sides))))
        first = np.unique(((points - self.low) / (self.top - self.low)).round(9), True, axis=0)[1]
        return points[np.sort(first)]

    def maximum(self, function: Callable[[Floats], Floats]) -> Floats:
        """A local search starts from each of the grid's best few points."""
        grid, width = self.grid(), self.top - self.low
        values = function(grid)
        height, inputs = np.ptp(values) or 1.0, len(width)
        steps = 1e-5 * np.vstack([np.zeros(inputs), np.eye(inputs), -np.eye(inputs)])

        def loss(unit: Floats) -> tuple[float, Floats]:
            near = (values.max() - function(self.low + (unit + steps) * width)) / height
            return near[0], (near[1 : inputs + 1] - near[inputs + 1 :]) / 2e-5

        budget = []
        if self.spend is not None:
            shares = self.prices * width / (self.spend - self.prices @ self.low)
            budget.append({"type": "ineq", "fun": lambda unit: 1 - shares @ unit})
        settings = {"jac": True, "method": "SLSQP", "bounds": [(0, 1)] * inputs, "tol": 1e-12}
        starts = (grid[np.argsort(-values)[:_STARTS]] - self.low) / width
        ends = [minimize(loss, start, constraints=budget, **settings).x for start in starts]
        points = self.affordable(self.low + np.clip([*ends, starts[0]], 0, 1).round(9) * width)
        return points[function(points).argmax()]
