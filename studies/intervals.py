"""How often does each end of `estimate`'s 90% interval miss? Each is a one-sided 5% limit."""

from functools import cache

import numpy as np

import pigou
from studies.cases import CASES, SCENARIOS
from studies.running import coverage_test, generator

COLUMNS = ["lower", "upper"]


@cache
def true_effect(case):
    trial = SCENARIOS[case].population()
    return np.average(trial.expected[:, 1] - trial.expected[:, 0], weights=trial.weight)


def errors(case, columns, seeds):
    misses = np.full((len(seeds), 2), np.nan)
    for i, seed in enumerate(seeds):
        trial = SCENARIOS[case].draw(generator(case, seed))
        try:
            result = pigou.estimate(
                pigou.Experiment(trial.frame, **trial.roles), level=0.9, seed=seed
            )
        except pigou.InputError:
            continue
        misses[i] = (
            result.effects[0].lower > true_effect(case),
            result.effects[0].upper < true_effect(case),
        )
    return misses[:, [COLUMNS.index(column) for column in columns]]


if __name__ == "__main__":
    coverage_test(errors, CASES, COLUMNS, __doc__)
