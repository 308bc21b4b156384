"""The posterior of welfare, from the posterior of the response curve."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats
from pigou.errors import InputError
from pigou.gp import Curves, Posterior
from pigou.gp.posterior import square_root
from pigou.responses.objectives import Objective
from pigou.responses.search import Region

DRAWS = 2_000
_KNOTS, _MOST_KNOTS = 101, 1_001


@dataclass(frozen=True)
class Belief:
    """The posterior of some quantities, one a column."""

    mean: Floats
    root: Floats  # any rows whose products make the covariance
    draws: Floats

    @property
    def sd(self) -> Floats:
        return np.linalg.norm(self.root, axis=0)

    def __getitem__(self, at: int | slice) -> Belief:
        at = slice(at, at + 1 or None) if isinstance(at, int) else at
        return Belief(self.mean[at], self.root[:, at], self.draws[:, at])

    def __sub__(self, other: Belief) -> Belief:
        return Belief(self.mean - other.mean, self.root - other.root, self.draws - other.draws)

    def pointwise(self, level: float) -> Floats:
        """The interval about the mean that holds this share of the draws."""
        spread = np.abs(self.draws - self.mean)
        half = np.partition(spread, int(level * len(spread)), axis=0)[int(level * len(spread))]
        return np.array([self.mean - half, self.mean + half])

    def simultaneous(self, level: float) -> Floats:
        sd = self.sd
        worst = (np.abs(self.draws - self.mean) / np.maximum(sd, 1e-6 * sd.max() + 1e-300)).max(1)
        half = np.quantile(worst, level) * sd
        return np.array([self.mean - half, self.mean + half])


class Welfare:
    """`marks` are policies, such as the status quo, that may lie off the grid."""

    def __init__(self, objective: Objective, region: Region, marks: Floats) -> None:
        self.objective, self.region, self.marks = objective, region, marks
        self.grid = region.grid()
        self.single = self.grid.shape[1] == 1

    def _knots(self, posterior: Posterior) -> Floats:
        """The grid that curves in one input are drawn on: it reaches all that welfare needs."""
        ends = [self.region.low[0], self.region.top[0], *self.marks[:, 0]]
        ends += [] if self.objective.start is None else [self.objective.start]
        length = np.min(posterior.prior.length_scale or 0.1 * posterior.evidence.layout.ranges)
        count = int(np.clip(8 * np.ptp(ends) / length, _KNOTS, _MOST_KNOTS))
        return np.linspace(min(ends), max(ends), count)

    def expected(self, posterior: Posterior, objective: Objective, points: Floats) -> Floats:
        if not self.single:
            return objective(lambda t: posterior.mean(t.T), points.T)
        knots = self._knots(posterior)
        return objective(Curves(knots, posterior.mean(knots[:, None])), points[:, 0])

    def optimum(self, posterior: Posterior, objective: Objective) -> Floats:
        """The policy with the highest expected welfare."""
        if not self.single:
            return self.region.maximum(lambda t: self.expected(posterior, objective, t))
        fine = np.linspace(self.region.low, self.region.top, _MOST_KNOTS)
        curve = Curves(fine[:, 0], self.expected(posterior, objective, fine))
        candidates = np.array([fine[0, 0], fine[-1, 0], *curve.flat_points()])
        return candidates[curve(candidates).argmax(), None]

    def beliefs(
        self, posterior: Posterior, points: Floats, rng: np.random.Generator
    ) -> tuple[Belief, Belief, Belief | None]:
        """The response, welfare and, in one input, welfare's derivative, at the points."""
        support = self._knots(posterior)[:, None] if self.single else points
        curve = Belief(
            posterior.mean(support),
            square_root(posterior.covariance(support)).T,
            posterior.draw(support, DRAWS, rng),
        )
        # Each functional's weights come from applying it to no curve, then to each unit curve.
        units = np.vstack([np.zeros(len(support)), np.eye(len(support)), 2 * np.ones(len(support))])

        def believe(values: Floats) -> Belief:
            constant, weights = values[0], values[1:-1] - values[0]
            if not np.allclose(
                values[-1] - constant, 2 * weights.sum(axis=0), 1e-4, 1e-7 * np.abs(values).max()
            ):
                raise InputError("an objective must be linear in the curve m.")
            return Belief(
                constant + curve.mean @ weights,
                curve.root @ weights,
                constant + curve.draws @ weights,
            )

        if not self.single:
            return curve, believe(self.objective(lambda t: units, points.T)), None
        m, t = Curves(support[:, 0], units), points[:, 0]
        step = 1e-5 * np.ptp(support)
        slope = (self.objective(m, t + step) - self.objective(m, t - step)) / (2 * step)
        return believe(m(t)), believe(self.objective(m, t)), believe(slope)

    def gradient(self, posterior: Posterior, point: Floats) -> Floats:
        """Of expected welfare: the first-order condition is that it be zero."""
        steps = np.diag(1e-5 * (self.region.top - self.region.low))
        values = self.expected(posterior, self.objective, np.vstack([point + steps, point - steps]))
        return (values[: len(point)] - values[len(point) :]) / (2 * np.diag(steps))

    def credible_box(self, welfare: Belief, optimum: Floats, level: float) -> Floats:
        """Inputs x (low, high): a box that holds the true optimum with at least this probability.

        It is the shortest interval in each input, with the optimum, widened by half a step of the
        grid; with several inputs by a whole one, since a ridge may run between its points.
        """
        best = np.sort(self.grid[welfare.draws.argmax(axis=1)], axis=0)
        inputs = best.shape[1]
        outside = int((1 - level) / inputs * len(best))
        low, high = best[: outside + 1], best[len(best) - outside - 1 :]
        at = (high - low).argmin(axis=0), np.arange(inputs)
        margin = self.region.step / (2 if inputs == 1 else 1)
        box = np.array(
            [np.minimum(low[at], optimum) - margin, np.maximum(high[at], optimum) + margin]
        )
        return box.clip(self.region.low, self.region.top).T
