"""Bounds from a learned policy: each row is judged by a policy that was learned without it.

- `split` learns on a third and judges the rest (Ponomarev and Semenova 2024, Appendix C).
- `cross-fit` learns on each half and judges the other. It has no guarantee under ties.
- `sequential` judges each batch by what the earlier ones taught (Luedtke and van der Laan 2016).
  The sum is then a martingale, ties or not.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy import special

from pigou.arrays import Floats, Ints
from pigou.bounds.summing import rival_targets
from pigou.errors import InputError
from pigou.experiment import Rows, Sample
from pigou.learners.effects import Lesson, effect_learner
from pigou.policies import Baseline
from pigou.policies.ladder import splittable
from pigou.scores import Means, Scorer, Terms, make_scorer, rule_means
from pigou.scores.dealing import Folds, draw_salt
from pigou.scores.gains import Gains
from pigou.scores.layouts import Table
from pigou.scores.sums import Each

METHODS = ("split", "cross-fit", "sequential")
FEWEST_UNITS = 12
_LEAST_SHARE = 0.25  # a policy that treats fewer is weighted as if it treated this many


@dataclass(frozen=True)
class HeldOut:
    """Each row's predicted gains over the control, and its weight as a judge, which may be 0."""

    predicted: Floats
    weight: Floats
    fold: Ints

    @property
    def arm(self) -> Ints:
        return np.where(self.predicted.max(axis=1) > 0, 1 + self.predicted.argmax(axis=1), 0)


@dataclass(frozen=True)
class LearnedBound:
    gains: Means  # against the hardest rival
    lower: float
    share: float


def all_gains(sample: Sample, scorer: Scorer, of_control: bool = False) -> Floats:
    """Rows x treated arms: the gain over the control. Or the control's own, over the origin."""
    targets = (0,) if of_control else tuple(range(1, len(sample.arms)))
    gains = np.empty((len(sample.rows.data), len(targets)))
    for rows in sample.rows.batches():
        control = None if of_control else np.zeros(len(rows), np.int64)
        gains[rows.position] = scorer(rows)(control, targets).values
    return gains[sample.rows.position]


def teaching_scores(sample: Sample, scorer: Scorer, rng: np.random.Generator) -> Floats:
    """A flexible outcome model would carry a judge's outcome into its neighbours' scores, and so
    into the policy that it judges. Policies are taught with scores from ridge instead.
    """
    if sample.adjust not in ("auto", "none", "linear", "gp"):
        scorer = make_scorer(replace(sample, adjust="auto"), rng)
    return all_gains(sample, scorer)


def lesson(rows: Rows, features: Floats, scores: Floats, at: Ints) -> Lesson:
    weight, scores = rows.weight[at], scores[at]
    totals = weight[:, None] * (scores - np.average(scores, axis=0, weights=weight))
    if not rows.units.single:
        unit = np.unique(rows.unit[at], return_inverse=True)[1]
        totals = np.column_stack([np.bincount(unit, column) for column in totals.T])
    return Lesson(features.T.take(at, axis=1).T, scores, weight, (totals**2).sum(axis=0))


def policy_features(sample: Sample) -> tuple[Floats, tuple[bool, ...]]:
    columns = splittable(sample)[0]
    if not columns:
        raise InputError(
            "a learned policy needs --covariates; with --cluster, some that are constant in a "
            "cluster or are named in --split-on."
        )
    features = sample.rows.covariates
    if columns != list(range(features.shape[1])):
        features = features[:, columns]
    return features, tuple(sample.covariates[j].categorical for j in columns)


def hold_out(
    sample: Sample, scores: Floats, method: str, learner: Any, rng: np.random.Generator
) -> HeldOut:
    rows, (features, categorical) = sample.rows, policy_features(sample)
    if rows.units.count < FEWEST_UNITS:
        raise InputError(f"--method {method} needs {FEWEST_UNITS} independent units or more.")
    scale = np.abs(scores).mean() or 1.0
    fresh = effect_learner(
        learner, features, categorical, rows.weight, rows.units.count, draw_salt(rng)
    )
    count = {"split": 3, "cross-fit": 2}.get(method, 16 if learner == "gp" else 8)
    fold = Folds.deal(rows, min(count, rows.units.count // 4), rng)(rows)
    if method == "split":
        fold = np.minimum(fold, 1)
    parts = [at for k in range(fold.max() + 1) if len(at := np.flatnonzero(fold == k))]
    predicted, weight = np.zeros(scores.shape), np.zeros(len(rows))
    for order in (parts, parts[::-1]) if method == "cross-fit" else (parts,):
        model, share = fresh(), 1.0
        for k, at in enumerate(order):
            guess = model.step(lesson(rows, features, scores / scale, at))
            if k:
                # One over the s.d. that the last batch predicts; less while little is known.
                known = min(1, 3 * k / len(order)) if method == "sequential" else 1
                predicted[at], weight[at] = guess * scale, known / np.sqrt(max(share, _LEAST_SHARE))
                share = float((guess.max(axis=1) > 0).mean())
    return HeldOut(predicted, weight, fold)


def judged(sample: Sample, scorer: Scorer, weight: Floats) -> Iterator[tuple[Ints, Rows, Any]]:
    """Batches: their rows' places in the sample, the rows, and their comparison, reweighted."""
    place = np.zeros(len(sample.rows.data), np.int64)
    place[sample.rows.position] = np.arange(len(sample.rows))
    for rows in sample.rows.batches():
        at, compare = place[rows.position], scorer(rows)

        def reweighted(
            baseline: Ints | None,
            targets: tuple[int, ...],
            compare: Any = compare,
            by: Floats = weight[at],
        ) -> Gains:
            gains = compare(baseline, targets)
            judges = replace(gains.rows, weight=gains.rows.weight * by)
            return replace(gains, rows=judges, size=gains.size * by)

        yield at, rows, reweighted


def assignment_means(
    sample: Sample, scorer: Scorer, baseline: Baseline, arm: Ints, weight: Floats
) -> list[Means]:
    """By rival: the gain from giving each row this arm, judged by the rows with weight."""
    layout = Table(np.arange(len(sample.arms))[None, :])
    targets = [rival_targets(rival, sample) for rival in baseline.rivals]

    def sums(at: Ints, rows: Rows, compare: Any) -> Each:
        parts = []
        for rival, own in zip(baseline.rivals, targets, strict=True):
            terms = Terms(compare(rival.assign(rows) if rival else None, own))
            parts.append(Each([terms.by_cell(arm[at], layout), terms.tails()]))
        return Each(parts)

    total = reduce(add, (sums(*batch) for batch in judged(sample, scorer, weight)))
    rivals = [
        rule_means([(layout, cells)], own, tails)
        for own, (cells, tails) in zip(targets, total, strict=True)
    ]
    if not baseline.is_policy:
        rivals = [replace(rivals[0], estimate=rivals[0].estimate + scorer.origin)]
    return rivals


def bound_held_out(
    sample: Sample,
    scorer: Scorer,
    baseline: Baseline,
    held: HeldOut,
    level: float,
    asymptotic: bool,
) -> LearnedBound:
    arm, weight = held.arm, held.weight
    rivals = assignment_means(sample, scorer, baseline, arm, weight)
    return LearnedBound(
        gains=min(rivals, key=lambda means: means.estimate[0]),
        lower=min(float(means.lower(special.ndtri(level), asymptotic)[0]) for means in rivals),
        share=float(np.average(arm > 0, weights=sample.rows.weight * weight)),
    )
