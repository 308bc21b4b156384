"""Effects by cell, and what they say about targeting (Ponomarev and Semenova 2024, section 3.3)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
from scipy import special

from pigou.arrays import Floats, Groups, Ints, group_sums, ratio
from pigou.bounds.learned import HeldOut, judged
from pigou.experiment import Rows, Sample
from pigou.experiment.strata import numbered
from pigou.policies.cells import Cells
from pigou.scores import Means, Scorer, Terms
from pigou.scores.dealing import Buckets
from pigou.scores.effects import Effect
from pigou.scores.layouts import Table
from pigou.scores.sums import Each, means_of, rule_means

_DRAWS = 4_000
_BUCKETS = 1_024

# A measure of spread, for each row of a matrix of cells' effects. It must be a seminorm.
Spread = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Interval:
    estimate: float
    lower: float
    upper: float


class CellEffects:
    def __init__(
        self,
        sample: Sample,
        scorer: Scorer,
        cells: Cells,
        arm: int,
        asymptotic: bool,
        rng: np.random.Generator,
    ) -> None:
        rows, count = sample.rows, len(cells)
        cell = cells.of(rows)
        self.sizes = np.bincount(cell[~np.isnan(rows.outcome)], minlength=count)
        self.share = np.bincount(cell, rows.weight) / rows.weight.sum()
        self.asymptotic = asymptotic
        buckets = Buckets.deal(rows.units.count, _BUCKETS, rng)

        def side(which: Scorer) -> tuple[Means, Floats]:
            def sums(batch: Rows) -> Each:
                own = cells.of(batch)
                gains = which(batch)(np.zeros(len(batch), np.int64), (arm,))
                terms = Terms(replace(gains, rows=_pieces(batch, own, count)))
                size = np.column_stack(
                    [gains.size, gains.size * terms.rows.units.spread(gains.size)]
                )
                both = np.column_stack([terms.gain, gains.size])
                by_bucket = group_sums(buckets(batch) * count + own, both, buckets.count * count)
                linear = terms.by_whole_cell(own, count).linear
                return Each([linear, group_sums(own, size, count), by_bucket, terms.tails()])

            linear, size, by_bucket, tails = reduce(add, map(sums, rows.batches()))
            mass = np.maximum(size[:, 0], 1e-12)
            means = means_of(linear, np.ones((count, 1), bool), mass, size[:, 1], tails)
            gain, weight = by_bucket.reshape(-1, count, 2).transpose(2, 0, 1)
            return means, gain - weight * means.estimate

        self.least, errors = side(scorer)
        other = scorer.optimistic()
        self.most = self.least if other is scorer else side(other)[0]
        self.estimate = (self.least.estimate + self.most.estimate) / 2
        self.slack = np.abs(self.most.estimate - self.least.estimate) / 2
        # Draws of the estimates' errors, each cell's as wide as its guarded interval.
        reach = np.maximum(
            self.least.estimate - self.least.lower(2.0, asymptotic),
            self.most.upper(2.0, asymptotic) - self.most.estimate,
        )
        errors = ratio(errors, np.linalg.norm(errors, axis=0))
        self._normal = rng.standard_normal((_DRAWS, len(errors))) @ errors
        self._errors = self._normal * reach / 2

    def cell(self, index: int) -> Effect:
        at = np.array([index])
        return Effect(self.least.take(at), self.most.take(at), self.asymptotic)

    def spread(self, measure: Spread, level: float) -> Interval:
        """The measure's extremes over the effects whose distance from ours, in it, is plausible.

        That set holds the true effects at this level, whether or not they are all the same.
        """
        seen = float(measure(self.estimate[None, :])[0])
        radius = float(
            np.quantile(measure(self._errors), level) + np.sqrt(self.share @ self.slack**2)
        )
        noise = np.mean(measure(self._normal * self.least.std_error) ** 2)
        lower = max(seen - radius, 0.0)
        return Interval(max(float(np.sqrt(max(seen**2 - noise, 0))), lower), lower, seen + radius)

    def sd_within(self, group: Ints) -> Spread:
        """The mean over groups of cells of the share-weighted s.d. within each (Lemma B.2)."""
        count = int(group.max()) + 1
        mass = np.bincount(group, self.share)

        def measure(effects: Floats) -> Floats:
            means = group_sums(group, (effects * self.share).T, count) / mass[:, None]
            squares = group_sums(
                group, self.share[:, None] * (effects.T - means[group]) ** 2, count
            )
            return np.sqrt(mass[:, None] * squares).sum(axis=0)

        return measure

    def margin(self, eta: float, delta: float, level: float) -> tuple[float, float, float]:
        """Inequality (29), for the cells that come nearest to breaking it.

        Returns their share, the most that treating them wrongly can lose, and what the margin
        assumption says it must. Šidák's box holds all the effects, however they are correlated.
        """
        z = special.ndtri((1 + level ** (1 / len(self.share))) / 2)
        largest = np.maximum(
            -self.least.lower(z, self.asymptotic), self.most.upper(z, self.asymptotic)
        )
        order = np.argsort(largest)
        share, loss = np.cumsum(self.share[order]), np.cumsum((self.share * largest)[order])
        required = eta * delta * (share / (1 + delta)) ** (1 + 1 / delta)
        worst = int(ratio(required, loss).argmax())
        return float(share[worst]), float(loss[worst]), float(required[worst])


def _pieces(rows: Rows, cell: Ints, cells: int) -> Rows:
    """Each cluster's and unit's part in a cell becomes one of its own."""
    if rows.units.single:
        return rows
    return replace(
        rows, cluster=numbered(rows.cluster * cells + cell), unit=numbered(rows.unit * cells + cell)
    )


def most_targeting_gains(mean: float, sd: float) -> float:
    """Over the better of everybody and nobody, for effects with this mean and s.d."""
    return float(np.hypot(mean, sd) - abs(mean)) / 2


def learned_spread(sample: Sample, scorer: Scorer, held: HeldOut, arm: int) -> Means:
    """The covariance of the scores with a standardised held-out prediction of the effect.

    By Cauchy and Schwarz that is at most the effect's s.d., and equal to it if the prediction is
    right (compare Levy et al. 2021).
    """
    weight, folds = sample.rows.weight, Groups(held.fold, len(held.fold))
    guess = held.predicted[:, arm - 1]
    centred = guess - folds.spread(weight * guess) / folds.spread(weight)
    sd = np.sqrt(folds.spread(weight * centred**2) / folds.spread(weight))
    standard = ratio(centred, np.where(sd > 1e-6 * np.abs(guess).max(), sd, 0))[:, None]
    layout, parts = Table(np.array([[arm]])), []
    for at, rows, compare in judged(sample, scorer, held.weight):
        control = np.zeros(len(rows), np.int64)
        gains = compare(control, (arm,))
        # Any constant may be taken off the scores; the mean prediction leaves the least noise.
        values = (gains.values - (guess - centred)[at, None]) * standard[at]
        terms = Terms(replace(gains, values=values, residual=gains.residual * standard[at]))
        parts.append(Each([terms.by_cell(control, layout), terms.tails()]))
    cells, tails = reduce(add, parts)
    return rule_means([(layout, cells)], (arm,), tails)
