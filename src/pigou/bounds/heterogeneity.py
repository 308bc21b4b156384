"""Effects by cell, and what they say about targeting (Ponomarev and Semenova 2024, section 3.3)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from pigou.arrays import Each, Floats, Ints, group_sums, ratio
from pigou.bounds.learned import HeldOut
from pigou.errors import InputError
from pigou.experiment import Rows, Sample
from pigou.policies.cells import Cells
from pigou.scores import Means, Scorer, Terms
from pigou.scores.dealing import Buckets
from pigou.scores.effects import Effect
from pigou.scores.layouts import Table
from pigou.scores.sums import means_of, rule_means

_DRAWS = 4_000
_BUCKETS = 1_024

# A measure of spread, for each row of the cells' effects and shares. A seminorm of the effects.
Spread = Callable[[Floats, Floats], Floats]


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
        count, self.asymptotic = len(cells), asymptotic
        buckets = Buckets.deal(sample, _BUCKETS, rng)

        def side(which: Scorer) -> tuple[Means, Floats, Floats, Floats]:
            def sums(batch: Rows) -> Each:
                own = cells.of(batch)
                gains = which(batch)(np.zeros(len(batch), np.int64), (arm,))
                terms = Terms(replace(gains, rows=_pieces(batch, own, count)))
                size = np.column_stack(
                    [gains.size, gains.size * terms.rows.units.spread(gains.size)]
                )
                both = np.column_stack([terms.gain, gains.size])
                by_bucket = group_sums(buckets(batch) * count + own, both, buckets.count * count)
                shown = [~np.isnan(batch.outcome) & batch.shows(a) for a in (0, arm)]
                seen = group_sums(own, np.array([~np.isnan(batch.outcome), *shown], float).T, count)
                by_cell = terms.by_whole_cell(own, count)
                return Each([by_cell, group_sums(own, size, count), by_bucket, terms.tails, seen])

            by_cell, size, by_bucket, tails, seen = sample.total(sums)
            if (seen == 0).any():
                empty, lacking = np.argwhere(seen[:, 1:] == 0)[0]
                raise InputError(
                    f"the cell {cells.condition([empty])} has no outcome in arm "
                    f'"{sample.arms.labels[lacking * arm]}". '
                    "Give coarser --cells, as in COLUMN=c1,c2."
                )
            mass = np.maximum(size[:, 0], 1e-12)
            means = means_of(by_cell.linear, np.ones((count, 1), bool), mass, size[:, 1], tails)
            gain, weight = by_bucket.reshape(-1, count, 2).transpose(2, 0, 1)
            return (
                means,
                np.array([gain - weight * means.estimate, weight]),
                by_cell.weight,
                seen[:, 0],
            )

        self.least, (errors, by_bucket), weight, self.sizes = side(scorer)
        self.share = weight / weight.sum()
        other = scorer.optimistic()
        self.most = self.least if other is scorer else side(other)[0]
        self.estimate = (self.least.estimate + self.most.estimate) / 2
        self.slack = np.abs(self.most.estimate - self.least.estimate) / 2
        # Draws of the estimates' errors, each cell's as wide as its guarded interval.
        reach = np.maximum(
            self.least.estimate - self.least.lower(2.0, asymptotic),
            self.most.upper(2.0, asymptotic) - self.most.estimate,
        )
        self._normal = _draws(ratio(errors, np.linalg.norm(errors, axis=0)), rng)
        drift = by_bucket - np.outer(by_bucket.sum(axis=1), by_bucket.sum(axis=0) / by_bucket.sum())
        self._shares = np.maximum(self.share + _draws(drift / by_bucket.sum(), rng), 0)
        self._errors = self._normal * reach / 2

    def cell(self, index: int) -> Effect:
        at = np.array([index])
        return Effect(self.least.take(at), self.most.take(at), self.asymptotic)

    def spread(self, measure: Spread, level: float) -> Interval:
        """The measure's extremes over the effects whose distance from ours, in it, is plausible.

        That set holds the true effects at this level, whether or not they are all the same.
        """
        estimate, share = self.estimate[None, :], self.share[None, :]
        seen = float(measure(estimate, share)[0])
        errors = measure(self._errors, share) + np.abs(measure(estimate, self._shares) - seen)
        radius = float(np.quantile(errors, level) + np.sqrt(self.share @ self.slack**2))
        noise = np.mean(measure(self._normal * self.least.std_error, share) ** 2)
        lower = max(seen - radius, 0.0)
        return Interval(max(float(np.sqrt(max(seen**2 - noise, 0))), lower), lower, seen + radius)

    def sd_within(self, group: Ints) -> Spread:
        """The mean over groups of cells of the share-weighted s.d. within each (Lemma B.2)."""
        count = int(group.max()) + 1

        def measure(effects: Floats, shares: Floats) -> Floats:
            mass = group_sums(group, shares.T, count)
            means = ratio(group_sums(group, (effects * shares).T, count), mass)
            squares = group_sums(group, shares.T * (effects.T - means[group]) ** 2, count)
            return np.sqrt(mass * squares).sum(axis=0)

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


def _draws(by_bucket: Floats, rng: np.random.Generator) -> Floats:
    """Gaussian draws with the covariance of the columns' totals."""
    root: Any = np.linalg.qr(by_bucket, "r")
    return rng.standard_normal((_DRAWS, len(root))) @ root


def _pieces(rows: Rows, cell: Ints, cells: int) -> Rows:
    """Each cluster's and unit's part in a cell becomes one of its own."""
    if rows.units.single:
        return rows
    return replace(rows, cluster=rows.cluster * cells + cell, unit=rows.unit * cells + cell)


def most_targeting_gains(mean: float, sd: float) -> float:
    """Over the better of everybody and nobody, for effects with this mean and s.d."""
    return float(np.hypot(mean, sd) - abs(mean)) / 2


def learned_spread(sample: Sample, scorer: Scorer, held: HeldOut, arm: int) -> Means:
    """The covariance of the scores with a standardised held-out prediction of the effect.

    By Cauchy and Schwarz that is at most the effect's s.d., and equal to it if the prediction is
    right (compare Levy et al. 2021).
    """
    weight, layout = sample.rows.weight, Table(np.array([[arm]]))

    def centre_and_scale(guess: Floats, fold: Ints) -> Floats:
        """By fold: the predictions' mean, and one over their s.d."""
        mass = np.bincount(fold, weight)
        mean = ratio(np.bincount(fold, weight * guess), mass)
        sd = np.sqrt(ratio(np.bincount(fold, weight * (guess - mean[fold]) ** 2), mass))
        return np.array([mean, ratio(1, np.where(sd > 1e-6 * np.abs(guess).max(), sd, 0))])

    by_fold = last = centre_and_scale(held.predicted[:, arm - 1], held.fold)
    if held.final is not None:
        guess = held.final(sample.rows.covariates)[:, arm - 1]
        last = centre_and_scale(guess, np.zeros(len(guess), np.int64))

    def sums(rows: Rows) -> Each:
        (predicted, judging), control = held.of(rows), np.zeros(len(rows), np.int64)
        mean, scale = (last if rows.place is None else by_fold[:, held.fold[rows.place]])[..., None]
        standard = (predicted[:, arm - 1, None] - mean) * scale
        gains = scorer(rows)(control, (arm,))
        # Any constant may be taken off the scores; the mean prediction leaves the least noise.
        gains = replace(
            gains, values=(gains.values - mean) * standard, residual=gains.residual * standard
        )
        terms = Terms(gains if judging is None else gains.reweighted(judging))
        squares = terms.rows.weight @ standard[:, 0] ** 2
        return Each([terms.by_cell(control, layout), terms.tails, squares])

    cells, tails, squares = sample.total(sums)
    found = rule_means([(layout, cells)], (arm,), tails)
    # The predictions were scaled on the rows held, and may spread a little more over all.
    return replace(found, estimate=found.estimate / np.sqrt(max(squares / cells.weight.sum(), 1)))
