"""What the data say about a curve m, reduced to a few numbers with independent unit noise:

    values = loading @ m(points) + trend @ (level, slopes) + noise

With few distinct inputs the points are those inputs, and nothing is lost. With many, m is
interpolated from Chebyshev nodes, which are then the points.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from pigou.arrays import Floats
from pigou.gp.prior import Prior

MOST_INPUTS = 5
_NODES = (48, 14, 8, 5, 4)  # along each input, by the number of inputs
_MOST_EXACT = 2_000  # for one kernel; an average over many takes the nodes sooner


@dataclass(frozen=True)
class Noise:
    """A covariance of `diag(variance) + shared @ shared.T`."""

    variance: Floats
    shared: Floats | None = None

    @classmethod
    def dense(cls, covariance: Floats) -> Noise:
        spectrum, axes = np.linalg.eigh(covariance)
        least = max(spectrum[0], 1e-12 * spectrum[-1])
        shared = axes * np.sqrt(np.maximum(spectrum - least, 0))
        return cls(np.full(len(spectrum), least), shared)

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.variance + (0 if self.shared is None else (self.shared**2).sum(axis=1)))

    def whiten(self, columns: Floats) -> Floats:
        root = np.sqrt(self.variance)[:, None]
        columns = columns / root
        if self.shared is None:
            return columns
        axes, sizes, _ = np.linalg.svd(self.shared / root, full_matrices=False)
        return columns - axes * (1 - 1 / np.sqrt(1 + sizes**2)) @ (axes.T @ columns)


@dataclass(frozen=True)
class Layout:
    """Where the curve is pinned down, and the scale of the inputs."""

    points: Floats
    low: Floats
    ranges: Floats
    exact: bool

    @classmethod
    def of(cls, inputs: Floats, most_exact: int = 0) -> Layout:
        low, ranges = inputs.min(axis=0), np.ptp(inputs, axis=0)
        nodes = _NODES[inputs.shape[1] - 1]
        if len(inputs) <= max(most_exact, 1.5 * nodes ** len(low)):
            return cls(inputs, low, ranges, exact=True)
        unit = np.array(list(product((chebyshev.chebpts1(nodes) + 1) / 2, repeat=len(low))))
        return cls(low + unit * ranges, low, ranges, exact=False)

    def centred(self, inputs: Floats) -> Floats:
        return 2 * (inputs - self.low) / self.ranges - 1

    def interpolation(self, inputs: Floats) -> Floats:
        """Inputs x points, for the inputs that the layout was made from."""
        if self.exact:
            return np.eye(len(inputs))
        degree = _NODES[inputs.shape[1] - 1] - 1
        inverse = np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(degree + 1), degree))
        axes = [chebyshev.chebvander(x, degree) @ inverse for x in self.centred(inputs).T]
        return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), axes)

    def line(self, inputs: Floats, prior: Prior) -> Floats:
        """The columns on which the prior is flat."""
        columns = np.column_stack([np.ones(len(inputs)), self.centred(inputs)])
        return columns[:, : {"slope": None, "level": 1, None: 0}[prior.flat]]


@dataclass(frozen=True)
class Evidence:
    layout: Layout
    loading: Floats
    trend: Floats
    values: Floats  # less the prior's mean
    outcome_sd: float
    signal_share: float = 1.0  # of the prior's s.d., where m is an average of a wider process

    @classmethod
    def of_estimates(
        cls, inputs: Floats, values: Floats, noise: Noise, prior: Prior, outcome_sd: float
    ) -> Evidence:
        """From noisy values of the curve at distinct inputs."""
        layout = Layout.of(inputs, _MOST_EXACT if prior.fixed else 0)
        white = noise.whiten(
            np.column_stack(
                [
                    layout.interpolation(inputs),
                    layout.line(inputs, prior),
                    values - prior.mean_at(inputs),
                ]
            )
        )
        if len(white) > white.shape[1]:
            white = np.asarray(np.linalg.qr(white, mode="r"))
        return cls.of_columns(layout, white, outcome_sd)

    @classmethod
    def of_columns(
        cls, layout: Layout, white: Floats, outcome_sd: float, signal_share: float = 1.0
    ) -> Evidence:
        size = len(layout.points)
        loading, trend, values = white[:, :size], white[:, size:-1], white[:, -1]
        return cls(layout, loading, trend, values, outcome_sd, signal_share)
