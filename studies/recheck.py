"""Every coverage claim at once, on fresh seeds and on real outcomes with known effects added."""

from unittest.mock import patch

import numpy as np

import pigou
from pigou.experiment import held
from studies import coverage, diagnostics, intervals, methods, policies
from studies.cases import FRESH_CASES
from studies.running import coverage_test, generator

STREAMED = ["sequential", "tree"]


def streamed(case, columns, seeds):
    """With three fifths of the rows held, so that both they and the rest count."""
    misses = np.full((len(seeds), len(STREAMED)), np.nan)
    for i, seed in enumerate(seeds):
        trial = FRESH_CASES[case].draw(generator(case, seed, 4))
        experiment = pigou.Experiment(trial.frame, **trial.roles, split_on=["x1"], stream=True)
        try:
            with patch.object(held, "MOST_ROWS", len(trial.frame) * 0.6):
                found = pigou.bound(experiment, method="sequential", seed=seed)
                tree = pigou.learn(experiment, depth=1, seed=seed)
        except pigou.InputError:
            continue
        best = coverage.true_value(case, "learned policy") - coverage.true_value(case, "nobody")
        misses[i, 0] = found.lower_bound > best + 1e-9
        misses[i, 1] = tree.lower_bound > policies.true_gains(case, tree.policy)[0] + 1e-9
    return misses[:, [STREAMED.index(column) for column in columns]]


# Each group is a prefix for its columns, the function that tries them, and the columns.
GROUPS = [
    ("bound", coverage.errors, ["ladder", "named class"]),
    ("bound", methods.errors, ["two-step", "16 cells", "sequential"]),
    ("estimate", intervals.errors, intervals.COLUMNS),
    ("diagnose", diagnostics.errors, diagnostics.COLUMNS),
    ("learn", policies.errors, ["tree", "tree, targeting", "linear"]),
    ("stream", streamed, STREAMED),
]
COLUMNS = [f"{prefix}: {column}" for prefix, _, columns in GROUPS for column in columns]


def errors(case, columns, seeds):
    found = {}
    for prefix, function, own in GROUPS:
        if wanted := [column for column in own if f"{prefix}: {column}" in columns]:
            misses = function(case, wanted, seeds).T
            found |= {f"{prefix}: {c}": each for c, each in zip(wanted, misses, strict=True)}
    return np.column_stack([found[column] for column in columns])


if __name__ == "__main__":
    coverage_test(errors, FRESH_CASES, COLUMNS, __doc__)
