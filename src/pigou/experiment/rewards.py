"""Rows whose scores were made elsewhere: one column of rewards an arm."""

from dataclasses import replace

import numpy as np

from pigou.errors import InputError
from pigou.experiment.amounts import read_costs, read_weights
from pigou.experiment.arms import MOST_ARMS, Arms, clear_control
from pigou.experiment.covariates import Covariate, read_covariates, refuse_ids
from pigou.experiment.roles import Experiment
from pigou.experiment.rows import Rows
from pigou.experiment.strata import Strata, numbered, read_clusters


def reward_rows(experiment: Experiment) -> tuple[Arms, tuple[Covariate, ...], Rows]:
    """The control is the column that is named so, or else the first. Each row's arm is -1."""
    data, names = experiment.data, experiment.rewards
    experiment.refuse_roles("--rewards", "strata", "propensity", "received", "design")
    if (experiment.adjust, experiment.missing) != ("auto", "auto"):
        raise InputError("--rewards cannot use --adjust or --missing. Leave them out.")
    if not 2 <= len(names) <= MOST_ARMS:
        raise InputError(f"--rewards needs one column for each of 2 to {MOST_ARMS} arms.")
    control = clear_control(names) or names[0]
    if experiment.control is not None:
        control = names[Arms(names).number(experiment.control, "--control")]
    arms = Arms((control, *(name for name in names if name != control)))
    for name in names:
        data.refuse(np.isnan(data.numbers(name)), name, "but every row needs every reward.")
    rewards = np.column_stack([data.numbers(name) for name in arms.labels])
    every = np.ones(len(data), bool)
    weight = read_weights(data, experiment.weights, every)
    if (weight > 0).sum() < 2:
        raise InputError("--rewards needs two rows or more.")
    refuse_ids(data, experiment.covariates)
    covariates, values = read_covariates(data, experiment.covariates, experiment.categorical)
    cluster = read_clusters(data, experiment.cluster, Strata.read(data, {})).index
    zeros = np.zeros(len(data), np.int64)
    rows = Rows(
        data=data,
        position=np.arange(len(data)),
        arm=zeros - 1,
        outcome=zeros * 0.0,
        weight=weight / weight[weight > 0].mean(),
        cost=read_costs(data, experiment.cost, arms, every),
        propensity=np.broadcast_to(1.0, rewards.shape),
        covariates=values,
        stratum=zeros,
        level=zeros,
        cluster=cluster,
        unit=cluster,
        in_block=~every,
        clustered=experiment.cluster is not None,
        blocked=False,
        rewards=rewards * experiment.value * (-1 if experiment.minimize else 1),
    )
    if not weight.all():
        rows = rows.take(np.flatnonzero(weight))
        rows = replace(rows, cluster=numbered(rows.cluster), unit=numbered(rows.cluster))
    return arms, covariates, rows
