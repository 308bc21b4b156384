"""The Bayes estimator on an experiment's rows, under its design's prior if it has one."""

from collections.abc import Callable

import numpy as np

from pigou.arrays import Floats
from pigou.designs.bayes import posterior_effects
from pigou.designs.model import build_model
from pigou.errors import InputError
from pigou.experiment import Rows, Sample
from pigou.experiment.record import Settings
from pigou.scores import Means
from pigou.scores.effects import Effect
from pigou.scores.trimming import Trim, response_rates

MOST_STRATA = 1_000


def bayes_effects(sample: Sample) -> Callable[[int], Effect]:
    sample.need_rows("--method bayes", "With so many, the default method is as precise.")
    rows, record, clusters = sample.rows, sample.experiment.record, sample.rows.clusters
    settings = Settings(arms=sample.arms.labels, shares=(1.0,) * len(sample.arms))
    if record is not None and record.settings.balanced == tuple(c.name for c in sample.covariates):
        settings = record.settings
    features = build_model(sample.covariates, rows.covariates, clusters, settings).features()
    arm, weight = rows.arm[clusters.first], clusters.totals(rows.weight)
    stratum = np.unique(rows.stratum[clusters.first], return_inverse=True)[1]
    if stratum.max() >= MOST_STRATA:
        raise InputError(f"--method bayes takes at most {MOST_STRATA:,} strata.")
    strata = np.eye(stratum.max() + 1)[stratum][:, 1:]
    # Arms' shares may differ by stratum, so each large one has its own effects, about their mean.
    level = np.unique(rows.level[clusters.first], return_inverse=True)[1]
    levels = np.eye(level.max() + 1)[level][:, 1:]
    levels -= np.average(levels, axis=0, weights=weight)
    strata = np.hstack(
        [strata, *(levels * (arm == a)[:, None] for a in range(1, len(sample.arms)))]
    )

    def means(of: Rows, share: float = 1.0) -> Means:
        net = of.outcome - np.average(of.cost, axis=0, weights=of.weight)[of.arm]
        outcome: Floats = clusters.totals(of.weight * net) / weight / share
        found = posterior_effects(
            features.astype(float), arm, settings.arm_correlation, weight, strata, outcome
        )
        return Means.student(found.mean, found.variance, found.degrees)

    def effect(treated: int) -> Effect:
        at = np.array([treated - 1])
        if not sample.trimmed:
            whole = means(rows).take(at)
            return Effect(whole, whole, asymptotic=False)
        rates = response_rates(sample)
        least, most = (
            means(Trim.fit(sample, rates, *pair)(rows), rates[[0, treated]].min()).take(at)
            for pair in ((treated, 0), (0, treated))
        )
        return Effect(least, most, asymptotic=False)

    return effect
