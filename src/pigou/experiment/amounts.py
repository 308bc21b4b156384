"""Probabilities, costs and weights, as each row's numbers."""

from typing import Any

import numpy as np

from pigou.arrays import Bools, Floats, Ints
from pigou.data import Dataset
from pigou.errors import InputError, listing
from pigou.experiment.arms import Arms

Given = float | str | dict[Any, float]


def read_weights(data: Dataset, name: str | None, used: Bools) -> Floats:
    if name is None:
        return np.ones(len(data))
    weight = data.numbers(name)
    data.refuse(used & ~(weight >= 0), name, "but a weight must be 0 or more. Correct it.")
    return weight


def read_costs(
    data: Dataset, given: Given | None, arms: Arms, used: Bools, pick: Ints | slice
) -> Floats:
    """The rows picked x arms. The control costs nothing unless it is named."""
    cost = np.zeros(len(arms))
    if isinstance(given, str):
        column = data.numbers(given)
        reason = "but every row needs the cost of treating it, in whichever arm it was."
        data.refuse(used & np.isnan(column), given, reason)
        return np.outer(np.arange(len(arms)) > 0, column[pick]).T
    if isinstance(given, dict):
        cost = _by_arm(given, arms, "--cost")
        if np.isnan(cost[1:]).any():
            absent = [arms.labels[arm] for arm in range(1, len(arms)) if np.isnan(cost[arm])]
            raise InputError(
                f"--cost gives nothing for {listing(absent)}. Add ARM=0 if it is free."
            )
        cost = np.nan_to_num(cost)
    elif given is not None:
        cost[1:] = given
    return np.broadcast_to(cost, (len(used[pick]), len(arms)))


def read_propensities(data: Dataset, given: Given, arms: Arms) -> Floats:
    """Rows x arms, from the known probability of each treated arm."""
    if isinstance(given, dict):
        shares = _by_arm(given, arms, "--propensity")
        shares[np.isnan(shares)] = (1 - np.nansum(shares)) if np.isnan(shares).sum() == 1 else 0
        if shares.min() <= 1e-9 or abs(shares.sum() - 1) > 0.011:
            raise InputError(
                f"--propensity must give each of {listing(arms.labels)} a probability above 0, "
                "and they must add up to 1. One arm may be left out."
            )
        return np.broadcast_to(shares / shares.sum(), (len(data), len(arms)))
    if len(arms) > 2:
        raise InputError(
            f"with {len(arms)} arms, give --propensity as ARM=P for each of "
            f"{listing(arms.labels)}, or declare the --strata in which the shares differ."
        )
    remedy = "must be above 0 and below 1, or an arm's outcome can never be seen."
    if isinstance(given, str):
        treated = data.numbers(given)
        reason = f"but a probability {remedy} Leave such rows out with --where."
        data.refuse(~((treated > 0) & (treated < 1)), given, reason)
        return np.array([1 - treated, treated]).T
    if not 0 < given < 1:
        raise InputError(f"--propensity is {given:g}, but a probability {remedy}")
    return np.broadcast_to(np.array([1 - given, given]), (len(data), 2))


def _by_arm(given: dict[Any, float], arms: Arms, option: str) -> Floats:
    values = np.full(len(arms), np.nan)
    for arm, value in given.items():
        values[arms.number(arm, option)] = value
    return values
