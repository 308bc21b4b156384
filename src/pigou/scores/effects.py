"""The average effect of one arm against the control, with its guarded interval."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pigou.arrays import Each
from pigou.experiment import Rows, Sample
from pigou.scores.gains import Scorer
from pigou.scores.guard import Means
from pigou.scores.layouts import Table
from pigou.scores.sums import Terms, rule_means

_CRITICAL_VALUES = np.concatenate([np.linspace(0, 8, 321), np.linspace(8.5, 37, 58)])


@dataclass(frozen=True)
class Effect:
    """The effect lies between two means, which are one unless outcomes were trimmed."""

    least: Means
    most: Means
    asymptotic: bool

    @property
    def estimate(self) -> float:
        return float(self.least.estimate[0] + self.most.estimate[0]) / 2

    @property
    def std_error(self) -> float:
        return float(max(self.least.std_error[0], self.most.std_error[0]))

    def interval(self, level: float) -> tuple[float, float]:
        z = special.ndtri((1 + level) / 2)
        lower, upper = self.least.lower(z, self.asymptotic), self.most.upper(z, self.asymptotic)
        return float(lower[0]), float(upper[0])

    def p_value(self) -> float:
        """One less the level at which the interval first reaches zero."""
        z, copies = _CRITICAL_VALUES, np.zeros(len(_CRITICAL_VALUES), int)
        if self.estimate > 0:
            shortfall = -self.least.take(copies).lower(z, self.asymptotic)
        else:
            shortfall = self.most.take(copies).upper(z, self.asymptotic)
        return float(2 * special.ndtr(-np.interp(0, shortfall, z)))

    def recentred(self, other: Effect) -> Effect:
        """The other's estimates with this one's variance, plus the square of the gap between."""

        def move(ours: Means, theirs: Means) -> Means:
            variance = ours.variance + (theirs.estimate - ours.estimate) ** 2
            return replace(ours, estimate=theirs.estimate, variance=variance)

        return replace(self, least=move(self.least, other.least), most=move(self.most, other.most))


def average_effect(scorer: Scorer, sample: Sample, arm: int, asymptotic: bool) -> Effect:
    layout = Table(np.array([[arm]]))

    def mean(side: Scorer) -> Means:
        def sums(batch: Rows) -> Each:
            control = np.zeros(len(batch), np.int64)
            terms = Terms(side(batch)(control, (arm,)))
            return Each([terms.by_cell(control, layout), terms.tails])

        cells, tails = sample.total(sums)
        return rule_means([(layout, cells)], (arm,), tails)

    least, other = mean(scorer), scorer.optimistic()
    return Effect(least, least if other is scorer else mean(other), asymptotic)
