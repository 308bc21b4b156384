"""The coverage test for each claim of `diagnose`, on the four cells of the signs of x1 and x2."""

from functools import cache

import numpy as np

import pigou
from pigou.bounds.heterogeneity import most_targeting_gains
from studies.cases import SCENARIOS
from studies.methods import QUICK
from studies.running import coverage_test, generator

COLUMNS = ["a cell", "uniqueness", "margin", "s.d.", "learned s.d.", "gap", "targeting", "dropping"]


@cache
def truth(case):
    """The cells' effects, and from the rows: the effect's s.d. and the value of targeting."""
    trial = SCENARIOS[case].population()
    gains = trial.expected[:, 1:] - trial.expected[:, :1]
    cell = 2 * (trial.frame["x1"] > 0).to_numpy() + (trial.frame["x2"] > 0).to_numpy()
    effects = np.bincount(cell, trial.weight * gains[:, 0]) / np.bincount(cell, trial.weight)
    one_arm = max(np.average(trial.expected, axis=0, weights=trial.weight))
    return effects.round(9), gains[:, 0].std(), trial.value(trial.expected.argmax(axis=1)) - one_arm


def misses_of(result, case):
    effects, sd, targeting = truth(case)
    first, spread = result.cells[0], result.learned_effect_sd
    return [
        not first.lower <= effects[0] <= first.upper,
        result.uniqueness.p_value < 0.05 if (effects == 0).any() else np.nan,
        result.margin.rejected if (effects != 0).all() else np.nan,
        not result.effect_sd.lower <= effects.std() <= result.effect_sd.upper,
        np.nan if spread is None else spread.lower > sd + 1e-9,
        result.gap.upper < most_targeting_gains(effects.mean(), effects.std()),
        result.gap.lower > targeting + 1e-9,
        result.dropping[0].paper_upper < effects.reshape(2, 2).std(axis=0).mean(),
    ]


def errors(case, columns, seeds):
    misses = np.full((len(seeds), len(COLUMNS)), np.nan)
    # With no effect nearer to zero than eta, the margin assumption holds for every delta.
    margin = (np.abs(truth(case)[0]).min() or 1, 50)
    for i, seed in enumerate(seeds):
        trial = SCENARIOS[case].draw(generator(case, seed, 2))
        try:
            experiment = pigou.Experiment(trial.frame, **(trial.roles | {"split_on": ["x1", "x2"]}))
            result = pigou.diagnose(experiment, cells=["x1=0", "x2=0"], margin=margin, seed=seed)
        except pigou.InputError:  # mostly, a cell that lacks an arm
            continue
        misses[i] = misses_of(result, case)
    return misses[:, [COLUMNS.index(column) for column in columns]]


if __name__ == "__main__":
    coverage_test(errors, QUICK, COLUMNS, __doc__)
