"""Ponomarev and Semenova (2024), Remark 3: under ties, cross-fitting is not normal."""

import numpy as np
from scipy import stats

import pigou
from pigou.scenarios import Scenario
from studies.running import figure, generator, table, workers

METHODS = ["cross-fit", "split", "sequential"]
SAMPLES = 3_000


def t_statistics(seed):
    trial = Scenario(1_000, covariates=3).draw(generator("ties", seed))
    experiment = pigou.Experiment(trial.frame, **trial.roles)
    try:
        gains = [pigou.bound(experiment, method=m, seed=seed).policies[0] for m in METHODS]
    except pigou.InputError:
        return [np.nan] * len(METHODS)
    # A policy that treats nobody gains exactly nothing.
    return [gain.estimate / gain.std_error if gain.std_error else 0.0 for gain in gains]


def main():
    with workers() as pool:
        found = np.array(list(pool.map(t_statistics, range(SAMPLES), chunksize=50)))
    found = dict(zip(METHODS, found[~np.isnan(found[:, 0])].T, strict=True))
    table(
        ["method", "t above 1.645 (5% if normal)", "t above 2.326 (1%)", "skewness"],
        (
            [name, f"{np.mean(t > 1.645):.1%}", f"{np.mean(t > 2.326):.1%}", f"{stats.skew(t):.2f}"]
            for name, t in found.items()
        ),
    )
    with figure("remark3", "t", "share of samples above t") as axes:
        grid = np.linspace(0.5, 3.2, 50)
        for name, t in found.items():
            axes.semilogy(grid, (t[:, None] > grid).mean(axis=0), label=name)
        axes.semilogy(grid, stats.norm.sf(grid), "k--", label="normal")


if __name__ == "__main__":
    main()
