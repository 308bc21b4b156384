"""What every kind of policy is learned from, and what it gives back."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.errors import InputError
from pigou.experiment import Arms, Covariate
from pigou.policies.rule import Rule


@dataclass(frozen=True)
class Task:
    """Weights add up to 1. A limit is on the mean of `usage`, in which the control is free."""

    arms: Arms
    covariates: tuple[Covariate, ...]
    features: Floats
    gains: Floats  # rows x arms, over the control
    weight: Floats
    teaching: Floats  # the weight of a row's gains: 0 for one that counts only toward the limit
    unit: Ints  # numbered from 0
    usage: Floats  # rows x arms
    usage_terms: tuple[str, ...]  # each arm's usage, as an expression
    binned_depth: int | None = None  # the rows stand for histograms, and suit trees this deep

    @property
    def rewards(self) -> Floats:
        return self.gains * self.teaching[:, None]

    @property
    def spending(self) -> Floats:
        return self.usage * self.weight[:, None]

    def totals(self, arm: Ints) -> tuple[float, float]:
        """The mean gain and usage, were each row given this arm."""
        own = np.arange(len(arm)), arm
        return float(self.teaching @ self.gains[own]), float(self.weight @ self.usage[own])

    def refuse_dates(self, kind: str) -> None:
        for covariate in self.covariates:
            if covariate.kind == "date":
                raise InputError(
                    f'--kind {kind} does arithmetic, and "{covariate.name}" is a date. '
                    "Give it as a number of days, or leave it out of --split-on."
                )


@dataclass(frozen=True)
class Found:
    rule: Rule
    exact: bool
    gap: float | None = None  # the most that the best rule of the kind could gain beyond this
    leaves: tuple[tuple[tuple[tuple[str, bool], ...], int], ...] = ()
    log_rules: float | None = None  # the log of the number of rules that could have been chosen


def within(usage: Floats | float, limit: float) -> Floats:
    return np.asarray(usage <= limit * (1 + 1e-9) + 1e-15)
