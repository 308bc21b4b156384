"""A batch's arms, outcomes and units; and their counts, which add up over batches."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Additive, Bools, Extent, Floats, Groups, Ints, group_sums
from pigou.data import Dataset
from pigou.experiment.amounts import read_propensities, read_weights
from pigou.experiment.arms import Arms, label_numbers
from pigou.experiment.roles import Experiment
from pigou.experiment.strata import Strata, check_treated_whole, read_clusters


@dataclass(frozen=True)
class Assigned:
    """The rows that have an arm and a weight. Under ready-made rewards, all count as arm 0."""

    data: Dataset
    arm: Ints
    outcome: Floats  # NaN where it is lost
    weight: Floats
    stratum: Ints
    clusters: Groups
    stated: Floats | None  # rows x arms: the probabilities that the user gave
    armless: int
    weightless: int

    @classmethod
    def read(cls, data: Dataset, roles: Experiment, arms: Arms, strata: Strata) -> Assigned:
        if roles.rewards:
            arm, outcome = np.zeros(len(data), np.int64), np.zeros(len(data))
        else:
            arm = label_numbers(data.labelled(roles.treatment), arms, f'"{roles.treatment}"')
            outcome = data.numbers(roles.outcome)
        keep = given = arm >= 0
        weight = np.ones(len(data))
        if roles.weights is not None:
            weight = read_weights(data, roles.weights, given & ~np.isnan(outcome))
            keep = given & (weight != 0)
        armless, dropped = (len(data) - int(np.count_nonzero(rows)) for rows in (given, keep))
        if dropped:
            data, arm, outcome, weight = data.subset(keep), arm[keep], outcome[keep], weight[keep]
        stratum = strata.of(data)
        clusters = read_clusters(data, roles.cluster, strata, stratum)
        if roles.cluster is not None:
            check_treated_whole(data, roles.cluster, clusters, arm, "arm")
        stated = None
        if roles.propensity is not None and roles.propensity != "estimate":
            stated = read_propensities(data, roles.propensity, arms)
        return cls(
            data, arm, outcome, weight, stratum, clusters, stated, armless, dropped - armless
        )


@dataclass(frozen=True)
class Census(Additive):
    """Tables are strata x arms. Counts come in pairs: of all, and of those with an outcome."""

    rows: Ints
    clusters: Ints
    stated: Floats  # the sum of the clusters' stated probabilities
    weight: float  # of the rows answered
    outcomes: Extent
    armless: int
    weightless: int

    @classmethod
    def of(cls, batch: Assigned, strata: int, arms: int) -> Census:
        answered = ~np.isnan(batch.outcome)
        whole = answered.all()
        cell = batch.stratum * arms + batch.arm if strata > 1 else batch.arm

        def count(cells: Ints, kept: Bools) -> Ints:
            every = np.bincount(cells, minlength=strata * arms)
            some = every if whole else np.bincount(cells[kept], minlength=strata * arms)
            return np.array([every, some]).reshape(2, strata, arms)

        first = batch.clusters.leaders
        rows = clusters = count(cell, answered)
        if not batch.clusters.single:
            clusters = count(cell[first], batch.clusters.totals(answered) > 0)
        stated = np.zeros((strata, arms))
        if batch.stated is not None:
            stated = group_sums(batch.stratum[first], batch.stated[first], strata)
        used = slice(None) if whole else answered
        weight, outcomes = batch.weight[used].sum(), Extent.of(batch.outcome[used])
        return cls(rows, clusters, stated, weight, outcomes, batch.armless, batch.weightless)
