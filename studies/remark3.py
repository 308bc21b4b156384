"""Ponomarev and Semenova (2024), Remark 3: under ties, cross-fitting is not normal.

No arm has any effect. The plain learner treats everybody or nobody, by the sign of the mean.
"""

import numpy as np
from scipy import stats
from sklearn.dummy import DummyRegressor

import pigou
from pigou.scenarios import Scenario
from studies.running import figure, generator, table, workers

METHODS = {
    f"{method}, {name}": {"method": method, "learner": learner}
    for name, learner in (("plain", DummyRegressor()), ("gp", "gp"))
    for method in ("cross-fit", "split", "sequential")
}
SAMPLES = 3_000


def t_statistics(seed):
    """NaN where the policy treats nobody, and so gains exactly nothing."""
    trial = Scenario(1_000, covariates=3).draw(generator("ties", seed))
    experiment = pigou.Experiment(trial.frame, **trial.roles)
    try:
        gains = [pigou.bound(experiment, **m, seed=seed).policies[0] for m in METHODS.values()]
    except pigou.InputError:
        return [np.nan] * len(METHODS)
    return [gain.estimate / gain.std_error if gain.std_error else np.nan for gain in gains]


def main():
    with workers() as pool:
        columns = np.array(list(pool.map(t_statistics, range(SAMPLES), chunksize=50))).T
    found = {name: t[~np.isnan(t)] for name, t in zip(METHODS, columns, strict=True)}
    table(
        ["method", "treats somebody", "then, t above 1.645", "distance from the normal"],
        (
            [
                name,
                f"{len(t) / SAMPLES:.0%}",
                f"{np.mean(t > 1.645):.1%}",
                f"{stats.kstest(t, 'norm').statistic:.3f}",
            ]
            for name, t in found.items()
        ),
    )
    with figure("remark3", "t", "density") as axes:
        grid = np.linspace(-3.5, 3.5, 29)
        for name in list(METHODS)[:2]:
            axes.hist(found[name], grid, density=True, histtype="step", label=name)
        axes.plot(grid, stats.norm.pdf(grid), "k--", label="normal")


if __name__ == "__main__":
    main()
