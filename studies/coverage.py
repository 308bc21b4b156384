"""How often does the default bound exceed the true gain of the rule that it prints?"""

from functools import cache

import numpy as np
import polars as pl

import pigou
from pigou.data import Dataset
from pigou.expressions import parse
from studies.cases import BASELINE_CASES, CASES, SCENARIOS
from studies.running import coverage_test, generator

EVERY_CASE = {name: ("nobody", scenario) for name, scenario in SCENARIOS.items()} | BASELINE_CASES
CLASSES = {
    "ladder": {},
    "named class": {"cutoffs": "x1=-1,0,1", "rule": ["everybody", "x1 > -1", "x1 > 0", "x1 > 1"]},
    # One rule spends the whole 5% in one place, so it is the hardest test of the guard.
    "one rule": {"rule": "x1 > -1"},
}


@cache
def population(case, rows=400_000):
    trial = EVERY_CASE[case][1].population(rows)
    return trial, Dataset(trial.frame, "the population")


@cache
def true_value(case, rule):
    trial, data = population(case)
    if rule == "zero":
        return 0.0
    if rule == "learned policy":  # its bound is for the best policy
        return trial.value(trial.expected.argmax(axis=1))
    if rule == "best":
        return max(true_value(case, str(arm)) for arm in range(trial.expected.shape[1]))
    arms = data.evaluate(parse({"nobody": "0", "everybody": "1"}.get(rule, rule)))
    return trial.value(arms.cast(pl.Int64).to_numpy())


def errors(case, columns, seeds):
    baseline, scenario = EVERY_CASE[case]
    misses = np.full((len(seeds), len(columns)), np.nan)
    for i, seed in enumerate(seeds):
        trial = scenario.draw(generator(case, seed))
        experiment = pigou.Experiment(trial.frame, **trial.roles)
        for j, column in enumerate(columns):
            try:
                result = pigou.bound(
                    experiment, baseline=baseline, draws=1_000, seed=seed, **CLASSES[column]
                )
            except pigou.InputError:
                continue
            floored = baseline != "zero" and result.lower_bound == 0
            misses[i, j] = not floored and result.lower_bound > (
                true_value(case, result.policy.rule) - true_value(case, baseline)
            )
    return misses


if __name__ == "__main__":
    coverage_test(errors, CASES | BASELINE_CASES, list(CLASSES), __doc__)
