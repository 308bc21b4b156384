"""The plan: everything that is fitted. After it, scoring a batch is a pure function.

    score[i, a] = m(a, X_i) + 1{D_i = a} (Y_i - m(a, X_i)) / p(a | X_i) - cost[i, a]

m is a cross-fitted function of the covariates plus the mean of what it leaves, by stratum and arm.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pigou.arrays import (
    Floats,
    Ints,
    add_up,
    by_group,
    draw_salt,
    group_sums,
    pick,
    ratio,
    scramble,
)
from pigou.errors import InputError
from pigou.experiment import Rows, Sample
from pigou.learners import (
    Basis,
    CrossFitted,
    ProcessBasis,
    Training,
    fit_logistic,
    fit_regressor,
    fit_ridge,
)
from pigou.learners.logistic import Votes
from pigou.scores.dealing import Folds

# Ridge's error on this many rows adds a share of columns / rows to the variance: 1% at the most.
MOST_RIDGE_ROWS = 30_000
MOST_TRAINING_ROWS = 200_000
_ROWS_FOR_A_MEAN = 1_000
MOST_THIN_OVERLAP = 0.02


@dataclass(frozen=True)
class Scores:
    values: Floats  # rows x arms, less the plan's origin
    propensity: Floats  # rows x arms
    residual: Floats
    leverage: Floats  # the weight of the row's cluster in the mean that its residual is from


@dataclass(frozen=True, eq=False)
class Plan:
    arms: int
    origin: float
    folds: Folds
    propensity_model: CrossFitted | None
    least_propensity: float
    outcome_model: CrossFitted | None
    # Levels x arms. Level 0 stands for the small strata, and has the whole experiment's figures.
    means: Floats
    mass: Floats

    def score(self, rows: Rows) -> Scores:
        propensity, fitted = self.predict(rows)
        means, mass = (by_group(table, rows.level) for table in (self.means, self.mass))
        fitted += means
        chance = pick(propensity, rows.arm)
        residual = rows.outcome - self.origin - pick(fitted, rows.arm)
        surprise, size = residual / chance, rows.weight / chance
        fitted -= rows.cost
        for arm, values in enumerate(fitted.T):
            values += surprise * (rows.arm == arm)
        leverage = rows.clusters.spread(size) / pick(mass, rows.arm)
        return Scores(fitted, propensity, residual, leverage)

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each arm's probability, and the part of its outcome that the covariates explain."""
        # No model has seen a unit that only passes through, so the first fold's will do.
        fold = np.broadcast_to(0, len(rows)) if rows.place is None else self.folds(rows)
        if self.outcome_model is None:
            return self.propensity(rows, fold), np.zeros((self.arms, len(rows))).T
        return self.propensity(rows, fold), self.outcome_model.predict(rows.covariates, fold)

    def propensity(self, rows: Rows, fold: Ints) -> Floats:
        if self.propensity_model is None:
            return rows.propensity
        fitted = self.propensity_model.predict(_with_level(rows), fold)
        return np.maximum(fitted, self.least_propensity)


def make_plan(sample: Sample, rng: np.random.Generator) -> Plan:
    rows, adjust, arms = sample.rows, sample.adjust, len(sample.arms)
    ridge = adjust in ("auto", "linear", "gp")
    folds = Folds.deal(rows, 10 if adjust in ("auto", "linear") else 5, rng)
    unfitted = np.zeros(sample.sizes.shape)
    origin = float(np.average(rows.outcome, weights=rows.weight))
    plan = Plan(arms, origin, folds, None, 0.0, None, unfitted, unfitted)

    simple = ridge and sample.experiment.propensity != "estimate"
    training = _training_rows(rows, arms, MOST_RIDGE_ROWS if simple else MOST_TRAINING_ROWS, rng)
    if sample.experiment.propensity == "estimate":
        plan = _fit_propensities(plan, sample, training)
    if sample.covariates and adjust != "none":
        data = _training(plan, sample, training)
        if adjust == "gp":
            process = ProcessBasis.fit(data.features, data.categorical, rng)
            model: CrossFitted = fit_ridge(data, process)
        elif ridge:
            model = fit_ridge(data, Basis.fit(data.features, data.categorical, adjust == "auto"))
        else:
            model = fit_regressor(data, adjust, draw_salt(rng))
        plan = replace(plan, outcome_model=model)

    # The rows at hand will do for the means, unless some stratum has few of them.
    whole, level_sums = sample.sizes.ravel(), partial(_level_sums, plan)
    for part in () if plan.outcome_model is None else (training, rows):
        seen = np.bincount(part.level * arms + part.arm, minlength=len(whole))
        if (seen >= np.minimum(whole, _ROWS_FOR_A_MEAN)).all():
            sums = add_up(map(level_sums, part.batches()))
            break
    else:
        seen, sums = whole, sample.total(level_sums)
    sums *= ratio(whole, seen).reshape(-1, arms, 1)
    sums[0] = sums.sum(axis=0)
    return replace(plan, means=ratio(sums[..., 0], sums[..., 1]), mass=sums[..., 1])


def _training_rows(rows: Rows, arms: int, most: int, rng: np.random.Generator) -> Rows:
    """All rows, or a sample drawn across them that keeps a small arm whole."""
    salt = draw_salt(rng)
    if len(rows) <= most:
        return rows
    chance = most / arms / np.bincount(rows.arm)[rows.arm]
    return rows.take(np.flatnonzero(scramble(rows.position, salt) / 2.0**64 < chance))


def _with_level(rows: Rows) -> Floats:
    return np.column_stack([rows.covariates, rows.level])


def _fit_propensities(plan: Plan, sample: Sample, rows: Rows) -> Plan:
    """Fit the probabilities on clusters, and refuse data in which an arm is out of reach."""
    fold, features = plan.folds(rows), _with_level(rows)
    categorical = (*(covariate.categorical for covariate in sample.covariates), True)
    sizes = np.bincount(sample.rows.arm)
    # Arms may have been sampled at different rates; these weights undo that.
    weight = (sizes / np.bincount(rows.arm))[rows.arm] * len(rows) / len(sample.rows)
    vote = weight / np.bincount(sample.rows.cluster)[rows.cluster] * len(sample.rows)
    vote *= min(1, len(rows) / sample.rows.clusters.count) / len(rows)
    model = fit_logistic((features, rows.arm, vote), categorical, fold)
    if len(rows) < sample.sizes.sum():

        def votes(batch: Rows) -> Votes:
            return _with_level(batch), batch.arm, 1 / batch.clusters.spread(np.ones(len(batch)))

        clusters = sample.total(lambda batch: batch.clusters.count)
        model = model.refined(
            (features, rows.arm, vote * clusters / vote.sum()),
            lambda fitted: sample.total(lambda batch: fitted.gradient(votes(batch))),
        )
    least = min(0.01, sizes.min() / sizes.sum() / 10)
    thin = np.average(model.predict(features, fold) < least, axis=0, weights=weight)
    if thin.max() > MOST_THIN_OVERLAP:
        raise InputError(
            f"the arms do not overlap: {thin.max():.0%} of rows have a fitted probability below "
            f'{least:.2g} of arm "{sample.arms.labels[thin.argmax()]}". '
            "Use --where to keep only the kinds of unit that are found in every arm."
        )
    return replace(plan, propensity_model=model, least_propensity=least)


def _training(plan: Plan, sample: Sample, rows: Rows) -> Training:
    fold = plan.folds(rows)
    cell = rows.level * plan.arms + rows.arm
    mean = ratio(np.bincount(cell, rows.weight * rows.outcome), np.bincount(cell, rows.weight))
    return Training(
        features=rows.covariates,
        categorical=tuple(covariate.categorical for covariate in sample.covariates),
        target=rows.outcome - mean[cell],
        weight=rows.weight,
        arm=rows.arm,
        arms=plan.arms,
        fold=fold,
        folds=plan.folds.count,
        cell=cell,
        influence=rows.weight / pick(plan.propensity(rows, fold), rows.arm),
        clusters=rows.clusters,
    )


def _level_sums(plan: Plan, rows: Rows) -> Floats:
    """By level and arm: the weighted sum of what the covariates leave, and of the weights."""
    propensity, fitted = plan.predict(rows)
    mass = rows.weight / pick(propensity, rows.arm)
    terms = np.column_stack([mass * (rows.outcome - plan.origin - pick(fitted, rows.arm)), mass])
    sums = group_sums(rows.level * plan.arms + rows.arm, terms, plan.means.size)
    return sums.reshape(-1, plan.arms, 2)
