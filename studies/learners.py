"""The coverage test for slow learners, and whether outcome models leak into `sequential`."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

import pigou
from pigou.scenarios import Scenario
from studies import methods
from studies.running import coverage_test, generator

LEAK = "pure noise, memorised by the outcome model too"


def leak_t_statistic(seed):
    """Trees grown to the last row memorise the outcomes, and then the scores."""
    noise = Scenario(300, outcome=lambda x, e, rng: (e, 0 * e), covariates=1)
    trial = noise.draw(generator(LEAK, seed))
    experiment = pigou.Experiment(trial.frame, **trial.roles, adjust=DecisionTreeRegressor())
    result = pigou.bound(
        experiment, method="sequential", learner=DecisionTreeRegressor(), seed=seed
    )
    (gain,) = result.policies
    return gain.estimate / gain.std_error, result.lower_bound > 0


def errors(case, columns, seeds):
    if case != LEAK:
        return methods.errors(case, columns, seeds)
    misses = np.full((len(seeds), len(columns)), np.nan)
    for i, seed in enumerate(seeds):
        try:
            misses[i, -1] = leak_t_statistic(seed)[1]
        except pigou.InputError:
            continue
    return misses


if __name__ == "__main__":
    coverage_test(errors, [LEAK, *methods.HARDEST], list(methods.LEARNERS), __doc__)
