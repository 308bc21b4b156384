"""What each arm gains over a baseline, row by row. Missing outcomes are settled here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from typing import Protocol

import numpy as np

from pigou.arrays import Floats, Ints, draw_salt, pick
from pigou.errors import InputError
from pigou.experiment import Rows, Sample
from pigou.scores.plan import Plan, make_plan
from pigou.scores.trimming import Trim, response_rates


@dataclass(frozen=True)
class Gains:
    """Columns are the `targets`: the arms that differ from the baseline for some row."""

    rows: Rows
    targets: tuple[int, ...]
    baseline: Ints | None  # each row's arm; None compares with the scorer's origin
    values: Floats  # rows x targets
    residual: Floats  # rows x targets
    propensity: Floats  # rows x arms
    leverage: Floats
    size: Floats  # a mean is the weighted total of the values over the total of this

    def reweighted(self, by: Floats) -> Gains:
        return replace(
            self, rows=replace(self.rows, weight=self.rows.weight * by), size=self.size * by
        )


Comparison = Callable[[Ints | None, tuple[int, ...]], Gains]


class Scorer(Protocol):
    @property
    def origin(self) -> float: ...

    def __call__(self, rows: Rows) -> Comparison:
        """Score a batch once, for any number of baselines."""

    def optimistic(self) -> Scorer:
        """The scorer for upper limits: itself, unless gains are known only up to a range."""


def make_scorer(sample: Sample, rng: np.random.Generator) -> Scorer:
    if sample.rows.rewards is not None:
        return ReadyMade(sample.mean(lambda rows: rows.rewards - rows.cost))
    if sample.trimmed:
        return Trimmed.fit(sample, draw_salt(rng))
    return Complete(make_plan(sample, rng))


@dataclass(frozen=True)
class Complete:
    plan: Plan

    @property
    def origin(self) -> float:
        return self.plan.origin

    def optimistic(self) -> Complete:
        return self

    def __call__(self, rows: Rows) -> Comparison:
        scores = rows.remembered(self.plan, lambda: self.plan.score(rows))

        def compare(baseline: Ints | None, targets: tuple[int, ...]) -> Gains:
            values = _over(scores.values, baseline, targets)
            residual = np.broadcast_to(scores.residual[:, None], values.shape)
            parts = scores.propensity, scores.leverage, rows.weight
            return Gains(rows, targets, baseline, values, residual, *parts)

        return compare


@dataclass(frozen=True, eq=False)
class ReadyMade:
    """With the arms drawn unknown, a gain's whole departure from its mean counts as noise."""

    means: Floats

    @property
    def origin(self) -> float:
        return float(self.means[0])

    def optimistic(self) -> ReadyMade:
        return self

    def __call__(self, rows: Rows) -> Comparison:
        assert rows.rewards is not None
        net = rows.rewards - rows.cost - self.origin

        def compare(baseline: Ints | None, targets: tuple[int, ...]) -> Gains:
            parts = (_over(x, baseline, targets) for x in (net, net + self.origin - self.means))
            return Gains(
                rows,
                targets,
                baseline,
                next(parts),
                next(parts),
                rows.propensity,
                np.zeros(len(rows)),
                rows.weight,
            )

        return compare


def _over(scores: Floats, baseline: Ints | None, targets: tuple[int, ...]) -> Floats:
    values = scores.T[list(targets)]
    return (values if baseline is None else values - pick(scores, baseline)).T


@dataclass(frozen=True, eq=False)
class Trimmed:
    """Each ordered pair of arms has its own outcome and plan."""

    rates: Floats  # of response, by arm
    plans: Callable[[tuple[int, int]], tuple[Trim, Plan]]
    understates: bool = True

    @classmethod
    def fit(cls, sample: Sample, salt: int) -> Trimmed:
        weighed = sample
        if sample.experiment.propensity == "estimate":
            zeros = replace(sample, adjust="none").mapped(lambda x: x.with_net(np.zeros(len(x))))
            fitted = make_plan(zeros, np.random.default_rng(salt))
            weighed = sample.mapped(lambda x: replace(x, propensity=fitted.predict(x)[0]))
        rates = response_rates(weighed)

        def plan(pair: tuple[int, int]) -> tuple[Trim, Plan]:
            trim = Trim.fit(weighed, rates, *pair)
            return trim, make_plan(sample.mapped(trim), np.random.default_rng(salt))

        if sample.rest is None:
            return cls(rates, cache(plan))
        # Other processes score the batches, and they cannot fit a plan on demand.
        return cls(rates, {p: plan(p) for p in permutations(range(len(rates)), 2)}.__getitem__)

    @property
    def origin(self) -> float:
        raise InputError(
            "the level of welfare is unknown when the arms lose different shares of their "
            "outcomes. Choose another --baseline, or add --missing drop."
        )

    def optimistic(self) -> Trimmed:
        return replace(self, understates=False)

    def __call__(self, rows: Rows) -> Comparison:
        def compare(baseline: Ints | None, targets: tuple[int, ...]) -> Gains:
            assert baseline is not None
            values, residual = np.zeros((2, len(rows), len(targets)))
            for j, arm in enumerate(targets):
                # Rows that the baseline gives this very arm gain nothing, but still show the skew.
                rivals = np.where(baseline == arm, arm == 0, baseline)
                for rival in np.unique(rivals).tolist():
                    trim, plan = self.plans((arm, rival) if self.understates else (rival, arm))
                    scores, own = plan.score(trim(rows)), rivals == rival
                    values[own, j] = scores.values[own, arm] - scores.values[own, rival]
                    residual[own, j] = scores.residual[own]
                values[baseline == arm, j] = 0
            size = rows.weight * self._responders(rows, baseline, targets, scores.propensity)
            parts = scores.propensity, scores.leverage, size
            return Gains(rows, targets, baseline, values, residual, *parts)

        return compare

    def _responders(
        self, rows: Rows, baseline: Ints, targets: tuple[int, ...], propensity: Floats
    ) -> Floats:
        """Scores whose mean is the share that would respond in both arms of a comparison.

        With more than two arms that share differs by pair, and the one on the safe side is taken.
        """
        rates = self.rates
        rivals = range(len(rates)) if len(targets) == len(rates) else baseline[:1].tolist()
        lesser = [min(a, b, key=rates.__getitem__) for a in targets for b in rivals if a != b]
        arm = (max if self.understates else min)(lesser, key=rates.__getitem__)
        surprise = ~np.isnan(rows.outcome) - rates[arm]
        return rates[arm] + (rows.arm == arm) * surprise / propensity[:, arm]
