"""The coverage test for every other method and class of `bound`, but cross-fit, which has none.

A learned policy's bound is judged against the best policy's gain, and a rule's against its own.
"""

from dataclasses import replace

import numpy as np
from sklearn.neighbors import KNeighborsRegressor

import pigou
from pigou.experiment import prepare
from pigou.scores import make_scorer
from pigou.verbs.bound import Request, bound_sample
from studies.cases import CASES, SCENARIOS
from studies.coverage import CLASSES, true_value
from studies.running import coverage_test, generator

NAMED = CLASSES["named class"] | {"draws": 1_000}
QUARTERS = "-0.67,0,0.67"
METHODS = {
    "lf": NAMED | {"method": "lf"},
    "two-step": NAMED | {"method": "two-step"},
    "self-normalized": NAMED | {"method": "self-normalized", "draws": None},
    "8 cells": {"cells": [f"x1={QUARTERS}", "x2=0"], "draws": 1_000},
    "16 cells": {"cells": [f"x1={QUARTERS}", f"x2={QUARTERS}"], "draws": 1_000},
    "every cutoff": {"cutoffs": "x1", "draws": 1_000},
    "split": {"method": "split"},
    "sequential": {"method": "sequential"},
}
# Slow learners are tried on the hardest cases.
LEARNERS = {
    "split, forest": {"method": "split", "learner": "forest"},
    "split, boosting": {"method": "split", "learner": "boosting"},
    "sequential, series": {"method": "sequential", "learner": "series"},
    "sequential, memorising": {"method": "sequential", "learner": KNeighborsRegressor(1)},
}
HARDEST = [
    "halved spread, n 200, p 0.5, effect",
    "lognormal 1.48, n 200, p 0.9",
    "lognormal 1, n 500, p 0.8, ties",
    "Gaussian, n 200, p 0.1",
    "40 unequal clusters, skewed effects, ties",
]
QUICK = [name for name, case in CASES.items() if case.size <= 1_000 or "Gaussian" in name]


def errors(case, columns, seeds):
    misses = np.full((len(seeds), len(columns)), np.nan)
    for i, seed in enumerate(seeds):
        rng = generator(case, seed, 1)
        trial = SCENARIOS[case].draw(rng)
        try:
            sample = prepare(pigou.Experiment(trial.frame, **trial.roles))
            scorer = make_scorer(sample, rng)
        except pigou.InputError:
            continue
        for j, column in enumerate(columns):
            request = replace(Request("auto", 0.95, False, seed), **(METHODS | LEARNERS)[column])
            try:
                result = bound_sample(sample, scorer, request, rng)
            except pigou.InputError:  # a class that this design does not allow
                continue
            truth = result.lower_bound and true_value(case, result.policy.rule) - true_value(
                case, "nobody"
            )
            misses[i, j] = result.lower_bound > truth
    return misses


if __name__ == "__main__":
    coverage_test(errors, QUICK, list(METHODS), __doc__)
