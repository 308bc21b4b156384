"""A prior for a curve. What the user leaves open is averaged over, in the data's own units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from pigou.arrays import Floats
from pigou.errors import InputError
from pigou.gp.kernels import Kernel, Kink, Matern, Rooted, Scales, named_kernel

# Log-uniform, as multiples of an input's range and of the outcome's s.d.
LENGTHS = (0.1, 2.0)
SIGNALS = np.geomspace(0.1, 10, 12)
ROUGHNESS = ("matern-3/2", "matern-5/2", "squared-exponential")
_LENGTH_STEPS = 6
_LENGTH_DRAWS = 24
# Each is spread over its own twentieth of the range, so that no place between them is ruled out.
_KINKS = np.linspace(0.05, 0.95, 19)[:, None] + np.linspace(-0.02, 0.02, 5)


@dataclass(frozen=True)
class Prior:
    """`mean`, plus a line with a flat prior, plus `signal_sd` times a process with `kernel`.

    `kernel` is a name or a `Kernel`, which brings its own length scales. A `length_scale` with no
    kernel means the squared exponential. `flat` is "slope" (and level), "level" or None.
    `mean` takes one array an input. With `roots`, the average over lengths also takes in kernels
    on the inputs' square roots, which suit diminishing returns.
    """

    kernel: str | Kernel | None = None
    length_scale: Scales | None = None
    signal_sd: float | None = None
    mean: Callable[..., Floats | float] | None = None
    flat: Literal["slope", "level"] | None = "slope"
    roots: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.kernel, Kernel) and self.length_scale is not None:
            raise InputError("a Kernel has its own length scales, so leave out length_scale.")
        if self.signal_sd is not None and not 0 < self.signal_sd < np.inf:
            raise InputError("--signal-sd must be above 0.")
        if self.flat not in ("slope", "level", None):
            raise InputError('flat must be "slope", "level" or None.')

    @property
    def fixed(self) -> bool:
        shaped = isinstance(self.kernel, Kernel) or self.length_scale is not None
        return shaped and self.signal_sd is not None

    def mean_at(self, points: Floats) -> Floats:
        return np.zeros(len(points)) + (0 if self.mean is None else self.mean(*points.T))

    def kernels(self, low: Floats, ranges: Floats) -> list[Kernel]:
        """Equally likely, and in order of length; those with a kink are long."""
        if isinstance(self.kernel, Kernel):
            return [self.kernel]
        if self.length_scale is not None:
            return [named_kernel(self.kernel or "squared-exponential", self.length_scale)]
        names = ROUGHNESS if self.kernel is None else (self.kernel,)
        least, most = LENGTHS
        lengths = least * (most / least) ** _spread_points(len(ranges)) * ranges
        kernels = [named_kernel(name, length) for length, name in product(lengths, names)]
        if self.roots and low.min() >= 0:
            tops = tuple(low + ranges)
            return [each for kernel in kernels for each in (kernel, Rooted(kernel, tops))]
        return kernels + self.kinks(low, ranges)

    def kinks(self, low: Floats, ranges: Floats) -> list[Kernel]:
        """Stationary kernels round off a kink, which is just where an optimum tends to be."""
        if self.kernel is not None or len(ranges) > 1 or (self.roots and low.min() >= 0):
            return []
        smooth = 0.1 * Matern(float(ranges[0]))
        return [Kink(tuple(at), float(ranges[0])) + smooth for at in low + _KINKS * ranges]

    def signals(self, outcome_sd: float) -> Floats:
        return SIGNALS * outcome_sd if self.signal_sd is None else np.array([self.signal_sd])

    def stretched(self, factor: float) -> Prior:
        assert self.length_scale is not None
        return replace(self, length_scale=tuple(factor * np.atleast_1d(self.length_scale)))


def _spread_points(inputs: int) -> Floats:
    """Points that fill the unit cube evenly: a grid, or a Kronecker sequence."""
    if inputs == 1:
        return np.linspace(0, 1, _LENGTH_STEPS)[:, None]
    steps = np.sqrt([2, 3, 5, 7, 11])[:inputs]
    points = (0.5 + np.outer(np.arange(_LENGTH_DRAWS), steps)) % 1
    return points[np.argsort(points.sum(axis=1))]
