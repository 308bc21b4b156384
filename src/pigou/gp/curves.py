"""Linear functionals of curves in one input: values, derivatives and integrals.

A functional is linear, so its posterior follows from applying it to the mean curve, to the
columns of the covariance's square root, or to draws.
"""

from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.interpolate import CubicSpline

from pigou.arrays import Floats


class Curves:
    """Curves known on a fine grid, one a row, and cubic between its points."""

    def __init__(self, grid: Floats, values: Floats) -> None:
        self._spline = CubicSpline(grid, values, axis=-1)

    @cached_property
    def _area(self) -> Any:
        return self._spline.antiderivative()

    def __call__(self, t: Floats | float) -> Floats:
        return self._spline(np.atleast_1d(t))

    def derivative(self, t: Floats | float) -> Floats:
        return self._spline(np.atleast_1d(t), 1)

    def integral(self, start: Floats | float, end: Floats | float) -> Floats:
        return self._area(np.atleast_1d(end)) - self._area(np.atleast_1d(start))

    def flat_points(self) -> Floats:
        """Where the derivative of a single curve is 0."""
        roots = self._spline.derivative().roots(extrapolate=False)
        return roots[np.isfinite(roots)]
