"""Scores that were made elsewhere: one column of rewards an arm."""

import numpy as np

from pigou.arrays import Floats
from pigou.data import Dataset
from pigou.errors import InputError
from pigou.experiment.arms import MOST_ARMS, Arms, clear_control
from pigou.experiment.roles import Experiment


def reward_arms(experiment: Experiment) -> Arms:
    """The control is the column that is named so, or else the first."""
    names = experiment.rewards
    experiment.refuse_roles("--rewards", "strata", "propensity", "received", "design")
    if (experiment.adjust, experiment.missing) != ("auto", "auto"):
        raise InputError("--rewards cannot use --adjust or --missing. Leave them out.")
    if not 2 <= len(names) <= MOST_ARMS:
        raise InputError(f"--rewards needs one column for each of 2 to {MOST_ARMS} arms.")
    control = clear_control(names) or names[0]
    if experiment.control is not None:
        control = names[Arms(names).number(experiment.control, "--control")]
    return Arms((control, *(name for name in names if name != control)))


def read_rewards(data: Dataset, arms: Arms) -> Floats:
    rewards = np.array([data.numbers(name) for name in arms.labels])
    for name, values in zip(arms.labels, rewards, strict=True):
        data.refuse(np.isnan(values), name, "but every row needs every reward.")
    return rewards.T
