"""The coverage test for `learn`: is its bound above the true gain of the rule that it returns?"""

import numpy as np

import pigou
from studies.cases import SCENARIOS
from studies.coverage import population
from studies.methods import HARDEST
from studies.running import coverage_test, generator

BUDGET = {"budget": 0.3, "curve": False}
KINDS = {
    "tree": {},
    "tree, budget": BUDGET | {"depth": 2},
    "linear": {"kind": "linear"},
    "linear, budget": BUDGET | {"kind": "linear"},
    "score": {"kind": "score"},
    "score, budget": BUDGET | {"kind": "score"},
    "tree, no holdout": {"depth": 1, "holdout": 0},
}
# A miss is by the bound over nobody, or else by the bound over the best one-arm policy.
COLUMNS = [*KINDS, "tree, targeting"]


def true_gains(case, policy):
    """Over nobody, and over the best one-arm policy."""
    trial, data = population(case, 40_000)
    value = trial.value(policy.labels(data).cast(int).to_numpy())
    one_arm = np.average(trial.expected, axis=0, weights=trial.weight)
    return value - one_arm[0], value - one_arm.max()


def errors(case, columns, seeds):
    misses = np.full((len(seeds), len(COLUMNS)), np.nan)
    for i, seed in enumerate(seeds):
        trial = SCENARIOS[case].draw(generator(case, seed, 3))
        experiment = pigou.Experiment(trial.frame, **trial.roles, split_on=["x1", "x2"])
        for j, (name, options) in enumerate(KINDS.items()):
            if not any(column in (name, f"{name}, targeting") for column in columns):
                continue
            try:
                result = pigou.learn(experiment, seed=seed, **options)
            except pigou.InputError:
                continue
            gain, targeting = true_gains(case, result.policy)
            misses[i, j] = result.lower_bound > gain + 1e-9
            if name == "tree":
                misses[i, -1] = result.targeting_lower_bound > targeting + 1e-9
    return misses[:, [COLUMNS.index(column) for column in columns]]


if __name__ == "__main__":
    coverage_test(errors, HARDEST, COLUMNS, __doc__)
