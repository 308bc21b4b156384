"""From roles to the rows of an experiment with arms: who is dropped, and what the units are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pigou.arrays import Bools, Floats, Ints
from pigou.errors import InputError, listing
from pigou.experiment.amounts import read_costs, read_propensities, read_weights
from pigou.experiment.arms import Arms, read_arms, read_received
from pigou.experiment.covariates import Covariate, read_covariates, refuse_ids
from pigou.experiment.randomisation import (
    check_randomised,
    check_stated_propensities,
    imbalance_p_value,
)
from pigou.experiment.rewards import reward_rows
from pigou.experiment.roles import Experiment
from pigou.experiment.rows import Rows
from pigou.experiment.strata import Strata, first_split, numbered, read_clusters
from pigou.expressions import write_value

# A stratum is small if its rarest arm has fewer clusters than this.
SMALL_STRATUM = 5
# With fewer small strata than this, their totals say too little about the variance, and the
# clusters stay the units. That ignores the blocking, and so errs on the safe side.
FEWEST_BLOCKS = 6
# Generous, because a difference that goes unnoticed is what breaks the level: at 0.05, arms of
# 250 that lost 10% and 19% gave a false gain in one sample of ten.
UNEQUAL_LOSS_P = 1 / 3


@dataclass(frozen=True)
class Sample:
    experiment: Experiment
    arms: Arms
    covariates: tuple[Covariate, ...]
    rows: Rows  # when trimmed, also those whose outcome is missing, as NaN
    adjust: Any
    trimmed: bool
    received: Ints | None
    notes: tuple[str, ...]

    @property
    def n(self) -> int:
        return int((~np.isnan(self.rows.outcome)).sum())

    @property
    def n_dropped(self) -> int:
        return len(self.experiment.data) - self.n


def prepare(experiment: Experiment) -> Sample:
    if experiment.value <= 0:
        raise InputError("--value must be above 0. If less is better, add --minimize.")
    if experiment.rewards:
        return Sample(experiment, *reward_rows(experiment), "none", False, None, ())
    data = experiment.data
    notes: list[str] = []
    arms, arm = read_arms(data, experiment.treatment, experiment.control, notes)
    outcome = data.numbers(experiment.outcome)
    answered = ~np.isnan(outcome)
    weight = read_weights(data, experiment.weights, (arm >= 0) & answered)
    assigned = (arm >= 0) & (weight != 0)
    used = assigned & answered
    _note_drops(notes, experiment, arm, assigned)
    refuse_ids(data, experiment.covariates)
    labels = experiment.categorical + (
        experiment.record.settings.categorical if experiment.record else ()
    )
    covariates, values = read_covariates(data, experiment.adjusters, labels)

    strata = Strata.read(data, experiment.strata)
    cluster = _read_cluster(experiment, strata, arm, assigned)
    counts = _count(strata, arm, len(arms), cluster, used)
    _check_arms(experiment, arms, counts.sum(axis=0), outcome[used])
    small = (counts.min(axis=1) < SMALL_STRATUM) & bool(experiment.strata)
    blocks = small & (counts.sum(axis=1) > 0)
    blocks &= blocks.sum() >= FEWEST_BLOCKS

    stated = experiment.propensity not in (None, "estimate")
    if experiment.propensity is not None and stated:
        propensity = read_propensities(data, experiment.propensity, arms, assigned)
    else:
        # A block keeps the shares that it was assigned with, even if it has lost an outcome.
        shares = np.where(small[:, None], _count(strata, arm, len(arms), cluster, assigned), counts)
        if experiment.propensity is None:
            _check_overlap(strata, arms, shares, counts.sum(axis=1) > 0)
        propensity = _as_shares(shares)[strata.index]

    def rows(keep: Bools) -> Rows:
        position = np.flatnonzero(keep)
        pick = slice(None) if keep.all() else position
        stratum = strata.index[pick]
        clusters = numbered(cluster[pick]) if experiment.cluster else np.arange(len(position))
        in_block = blocks[stratum]
        return Rows(
            data=data,
            position=position,
            arm=arm[pick],
            outcome=outcome[pick] * experiment.value * (-1 if experiment.minimize else 1),
            weight=weight[pick] / weight[used].mean(),
            cost=read_costs(data, experiment.cost, arms, used)[pick],
            propensity=propensity[pick],
            covariates=np.asfortranarray(values[pick]),
            stratum=stratum,
            level=np.where(small, 0, np.cumsum(~small))[stratum],
            cluster=clusters,
            unit=numbered(np.where(in_block, -1 - stratum, clusters)) if blocks.any() else clusters,
            in_block=in_block,
            clustered=experiment.cluster is not None,
            blocked=bool(blocks.any()),
        )

    kept = rows(used)
    everyone = kept if (used == assigned).all() else rows(assigned)
    if experiment.record is None and stated:
        check_stated_propensities(everyone, arms, strata)
    if experiment.record is None and experiment.propensity != "estimate":
        check_randomised(everyone, covariates, everyone.covariates)
    if experiment.record is not None:
        # The design vouches for its own columns. Others are known only for those who remain.
        new = [
            j for j, c in enumerate(covariates) if c.name not in experiment.record.settings.columns
        ]
        check_randomised(kept, [covariates[j] for j in new], kept.covariates[:, new])
    trimmed = everyone is not kept and experiment.missing != "drop"
    trimmed = trimmed and (experiment.missing == "trim" or _loses_unalike(everyone))
    notes += _note_losses(experiment, arms, everyone, trimmed)
    if trimmed:
        experiment.check_known_for_all(experiment.covariates, "--covariates")
        read_weights(data, experiment.weights, assigned)
        kept = everyone
        if experiment.propensity in (None, "estimate"):
            shares = _count(strata, arm, len(arms), cluster, assigned)
            kept = replace(kept, propensity=_as_shares(shares)[kept.stratum])
    if blocks.any():
        notes.append(
            f"{blocks.sum():,} strata are small, so each is one unit for the standard errors."
        )
    adjust = "gp" if experiment.record and experiment.adjust == "auto" else experiment.adjust
    received = _read_received(experiment, arms, kept, used)
    return Sample(experiment, arms, covariates, kept, adjust, trimmed, received, tuple(notes))


def _note_drops(notes: list[str], experiment: Experiment, arm: Ints, assigned: Bools) -> None:
    if (arm < 0).any():
        notes.append(f'Dropped {(arm < 0).sum():,} rows with no "{experiment.treatment}".')
    if weightless := ((arm >= 0) & ~assigned).sum():
        notes.append(f"Dropped {weightless:,} rows with a weight of 0.")


def _as_shares(counts: Ints) -> Floats:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def _read_cluster(experiment: Experiment, strata: Strata, arm: Ints, assigned: Bools) -> Ints:
    """Each assigned row's cluster. A row with no arm needs none."""
    cluster = np.arange(len(arm))
    if experiment.cluster is None:
        return cluster
    data = experiment.data.filter(assigned)
    clusters = read_clusters(
        data, experiment.cluster, Strata(data, strata.cuts, strata.index[assigned])
    )
    row = first_split(clusters, arm[assigned])
    if row is not None:
        name = f"{experiment.cluster}={write_value(data.column(experiment.cluster)[row])}"
        raise InputError(
            f"cluster {name} holds more than one arm (row {data.rows[row]}), but --cluster is the "
            "unit that was randomised. If rows were randomised within it, declare it as --strata."
        )
    cluster[assigned] = clusters.index
    return cluster


def _count(strata: Strata, arm: Ints, arms: int, cluster: Ints, keep: Bools) -> Ints:
    """Clusters by stratum and arm. Shares counted in rows would depend on who was drawn."""
    cell = np.zeros(len(arm), np.int64)  # by cluster; 0 for a number that no cluster has
    cell[cluster[keep]] = 1 + (strata.index * arms + arm)[keep]
    return np.bincount(cell, minlength=1 + (strata.index.max() + 1) * arms)[1:].reshape(-1, arms)


def _check_arms(experiment: Experiment, arms: Arms, counts: Ints, outcome: Floats) -> None:
    if counts.min() < 2:
        unit = "cluster(s)" if experiment.cluster else "row(s)"
        raise InputError(
            f'arm "{arms.labels[counts.argmin()]}" has {counts.min()} {unit} with a value of '
            f'"{experiment.outcome}", so the data cannot support a bound. '
            "If the label is a slip, correct it; otherwise leave the arm out with --where."
        )
    if np.ptp(outcome) == 0:
        raise InputError(
            f'the outcome "{experiment.outcome}" is {outcome[0]:g} in every row, '
            "so the data cannot support a bound."
        )


def _check_overlap(strata: Strata, arms: Arms, counts: Ints, present: Bools) -> None:
    lacking = np.flatnonzero(present & (counts.min(axis=1) == 0))
    if len(lacking):
        sizes = counts[lacking[0]]
        others = f" So do {len(lacking) - 1:,} other strata." if len(lacking) > 1 else ""
        raise InputError(
            f'{strata.name(lacking[0])} lacks the arm "{arms.labels[sizes.argmin()]}" '
            f"({sizes.sum():,} units in other arms).{others} Merge it with another, leave it out "
            "with --where, or give the known --propensity."
        )


def _loses_unalike(rows: Rows) -> bool:
    return imbalance_p_value(rows, [np.isnan(rows.outcome)])[0] < UNEQUAL_LOSS_P


def _note_losses(experiment: Experiment, arms: Arms, everyone: Rows, trimmed: bool) -> list[str]:
    lost = np.bincount(everyone.arm[np.isnan(everyone.outcome)], minlength=len(arms))
    by_arm = ", ".join(
        f'{count:,} of {size:,} in arm "{name}"'
        for count, size, name in zip(lost, np.bincount(everyone.arm), arms.labels, strict=True)
    )
    rows = f'{lost.sum():,} rows with no "{experiment.outcome}": {by_arm}.'
    if not trimmed:
        return [f"Dropped {rows}"] if lost.any() else []
    return [
        f"There are {rows} Lee's (2009) trimming allows for that: the result is for units who "
        "would respond in either arm, and assumes that an arm moves response in one direction."
    ]


def _read_received(experiment: Experiment, arms: Arms, rows: Rows, used: Bools) -> Ints | None:
    if experiment.received is None:
        return None
    received = read_received(rows.data, experiment.received, arms)
    rows.data.refuse(
        used & (received < 0), experiment.received, "but it has an outcome. Fill it in."
    )
    return received[rows.position]


def check_rule_columns(sample: Sample, names: Sequence[str], use: str) -> None:
    """A column that only a rule uses must pass the checks that a covariate has."""
    experiment, names = sample.experiment, list(dict.fromkeys(names))
    experiment.check_known_beforehand(names, f"used in {use}")
    allowed = names if experiment.split_on is None or use == "the baseline" else experiment.split_on
    if outside := [name for name in names if name not in allowed]:
        raise InputError(f"{use} uses {listing(outside)}, which --split-on does not allow.")
    if sample.trimmed:
        experiment.check_known_for_all(names, use)
    names = [name for name in names if name not in experiment.adjusters]
    if names and experiment.propensity != "estimate" and not experiment.rewards:
        covariates, values = read_covariates(experiment.data, names)
        check_randomised(sample.rows, covariates, values[sample.rows.position])
