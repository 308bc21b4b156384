"""Bounds from a learned policy: each row is judged by a policy that was learned without it.

- `split` learns on a third and judges the rest (Ponomarev and Semenova 2024, Appendix C).
- `cross-fit` learns on each half and judges the other. It has no guarantee under ties.
- `sequential` judges each batch by what the earlier ones taught (Luedtke and van der Laan 2016).
  The sum is then a martingale, ties or not.

Of a stream, the rows that are not held in memory are one last batch.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from pigou.arrays import Each, Floats, Groups, Ints, draw_salt
from pigou.bounds.judging import Judge
from pigou.errors import InputError
from pigou.experiment import Rows, Sample
from pigou.learners.effects import Lesson, effect_learner
from pigou.policies.ladder import splittable
from pigou.scores import Means, Scorer, make_scorer
from pigou.scores.dealing import Folds

METHODS = ("split", "cross-fit", "sequential")
FEWEST_UNITS = 12
_LEAST_SHARE = 0.25  # a policy that treats fewer is weighted as if it treated this many


@dataclass(frozen=True)
class HeldOut:
    """For the rows in memory: predicted gains over the control, and the weight as a judge, or 0.

    A stream's other rows are predicted by `final`, and have a weight of 1.
    """

    predicted: Floats
    weight: Floats
    fold: Ints
    final: Callable[[Floats], Floats] | None

    def of(self, rows: Rows) -> tuple[Floats, Floats | None]:
        if rows.place is None and self.final is not None:
            return self.final(rows.covariates), None
        return self.predicted[rows.place], self.weight[rows.place]

    def sums(self, judge: Judge, rows: Rows) -> Each:
        predicted, weight = self.of(rows)
        best = 1 if predicted.shape[1] == 1 else 1 + predicted.argmax(axis=1)
        return judge.sums(rows, [best * (predicted.max(axis=1) > 0)], weight)


@dataclass(frozen=True)
class LearnedBound:
    gains: Means  # against the hardest rival
    lower: float
    share: float


def arm_gains(scorer: Scorer, rows: Rows) -> Floats:
    """Rows x treated arms: the gain over the control."""
    treated = tuple(range(1, rows.cost.shape[1]))
    return scorer(rows)(np.zeros(len(rows), np.int64), treated).values


def held_gains(sample: Sample, scorer: Scorer) -> Floats:
    """`arm_gains` of the rows in memory."""
    gains = np.empty((len(sample.rows), len(sample.arms) - 1))
    for rows in sample.batches:
        gains[rows.place] = arm_gains(scorer, rows)
    return gains


def teacher(sample: Sample, scorer: Scorer, rng: np.random.Generator) -> Scorer:
    """A flexible outcome model would carry a judge's outcome into its neighbours' scores, and so
    into the policy that it judges. Policies are taught with scores from ridge instead.
    """
    if sample.adjust in ("auto", "none", "linear", "gp"):
        return scorer
    return make_scorer(replace(sample, adjust="auto"), rng)


def lesson(rows: Rows, features: Floats, scores: Floats, at: Ints) -> Lesson:
    weight, scores = rows.weight[at], scores[at]
    totals = weight[:, None] * (scores - np.average(scores, axis=0, weights=weight))
    totals = Groups(None if rows.units.single else rows.unit[at], len(at)).totals(totals)
    return Lesson(features.T.take(at, axis=1).T, scores, weight, (totals**2).sum(axis=0))


def policy_columns(sample: Sample) -> list[int]:
    columns = splittable(sample)[0]
    if not columns:
        raise InputError(
            "a learned policy needs --covariates; with --cluster, some that are constant in a "
            "cluster or are named in --split-on."
        )
    return columns


def columns_of(covariates: Floats, columns: list[int]) -> Floats:
    return covariates if columns == list(range(covariates.shape[1])) else covariates[:, columns]


def hold_out(
    sample: Sample, scores: Floats, method: str, learner: Any, rng: np.random.Generator
) -> HeldOut:
    if method == "cross-fit":
        sample.need_rows("--method cross-fit", "Use sequential, which holds under ties too.")
    rows, columns = sample.rows, policy_columns(sample)
    features = columns_of(rows.covariates, columns)
    categorical = tuple(sample.covariates[j].categorical for j in columns)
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
    weight *= np.sqrt(max(share, _LEAST_SHARE))
    if sample.rest is None:
        return HeldOut(predicted, weight, fold, None)
    final = model.predictor()
    return HeldOut(predicted, weight, fold, lambda x: final(columns_of(x, columns)) * scale)


def learned_bound(judge: Judge, sums: Each, level: float, asymptotic: bool) -> LearnedBound:
    rivals = judge.means(sums)
    return LearnedBound(
        gains=min(rivals, key=lambda means: means.estimate[0]),
        lower=min(float(means.lower(special.ndtri(level), asymptotic)[0]) for means in rivals),
        share=judge.shares(sums)[0],
    )
