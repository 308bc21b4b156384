"""The regret of `optimize` on six response curves, and the coverage of its bands for welfare.

The objective is insurance at lambda = 1.5, the noise has unit variance, and the doses are evenly
spaced from 0 to 1. Regret is in % of the best welfare.
"""

import argparse

import numpy as np
import polars as pl
from scipy import integrate, special

import pigou
from studies.running import generator, table, workers

CURVES = {
    "1 + 2t": lambda t: 1 + 2 * t,
    "1 + t^3": lambda t: 1 + t**3,
    "1 + 0.4 t^8": lambda t: 1 + 0.4 * t**8,
    "logistic": lambda t: 1 + special.expit(12 * (t - 0.6)),
    "kinked": lambda t: 1 + 3 * np.maximum(t - 0.4, 0),
    "3 - 2 exp(-3t)": lambda t: 3 - 2 * np.exp(-3 * t),
    # Not in the regret. It lies midway between two of the prior's own kinks.
    "kinked at 0.425": lambda t: 1 + 3 * np.maximum(t - 0.425, 0),
}
DESIGNS = [(4, 2_000), (50, 2_000), (50, 20_000)]
RIVALS = ["constant elasticity", "quadratic fit", "best dose tried"]
T = np.linspace(0, 1, 2_001)


def welfare(m):
    return 1.5 * integrate.cumulative_trapezoid(m, T, initial=0) - T * m


def trial(name, doses, n, seed):
    """Four regrets; then coverage on average, at the optimum, everywhere, and of the optimum."""
    tried = np.linspace(0, 1, doses)
    t = np.tile(tried, n // doses)
    y = CURVES[name](t) + generator(name, doses, n, seed).standard_normal(len(t))
    experiment = pigou.Experiment(pl.DataFrame({"t": t, "y": y}), outcome="y", treatment="t")
    result = pigou.optimize(experiment, objective="insurance", value=1.5, seed=seed)
    truth = welfare(CURVES[name](T))

    means = y.reshape(-1, doses).mean(axis=0)
    slope = np.polyfit(np.log(1 - tried[:-1]), np.log(means[:-1].clip(0.01)), 1)[0]
    choices = [
        result.optimum["t"],
        0.5 / (0.5 + max(-slope, 0)),
        T[welfare(np.polyval(np.polyfit(t, y, 2), T)).argmax()],
        tried[np.interp(tried, T, welfare(np.interp(T, tried, means))).argmax()],
    ]
    curve = result.tidy()[1:]  # welfare is exactly 0 at the first point
    true = pl.Series(np.interp(curve["at"], T, truth))
    inside = (curve["welfare_lower"] <= true) & (true <= curve["welfare_upper"])
    banded = (curve["welfare_band_lower"] <= true) & (true <= curve["welfare_band_upper"])
    low, high = result.credible_set["t"]
    return [
        *(100 * (1 - np.interp(choices, T, truth) / truth.max())),
        inside.mean(),
        inside[true.arg_max()],
        banded.all(),
        low <= T[truth.argmax()] <= high,
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    samples = parser.parse_args().samples
    found = np.empty((len(DESIGNS), len(CURVES), 8))
    with workers() as pool:
        for i, (doses, n) in enumerate(DESIGNS):
            for j, name in enumerate(CURVES):
                jobs = [(name, doses, n, seed) for seed in range(samples)]
                found[i, j] = np.mean(list(pool.map(trial, *zip(*jobs, strict=True))), axis=0)
    names = [f"{doses} doses, n {n:,}" for doses, n in DESIGNS]
    means = found[:, :6].mean(axis=1)
    table(
        ["regret (ours / theirs)", "pigou", *RIVALS],
        (
            [name, f"{row[0]:.2f}", *(f"{x:.2f} ({row[0] / x:.2f})" for x in row[1:4])]
            for name, row in zip(names, means, strict=True)
        ),
    )
    for column, title in enumerate(
        ["pointwise, on average", "pointwise, at the optimum", "simultaneous", "credible set"], 4
    ):
        table(
            [title, *CURVES, "mean"],
            (
                [name, *(f"{x:.1%}" for x in (*row, row.mean()))]
                for name, row in zip(names, found[..., column], strict=True)
            ),
        )
    limits = [[0.3, 0.5 if n == 20_000 else 1.1, 0.75] for _, n in DESIGNS]
    met = (means[:, :1] <= limits * means[:, 1:4]).all() and (means[:, 4] >= 0.93).all()
    print(f"\nTargets {'met' if met else 'missed'}.")
    raise SystemExit(int(not met))


if __name__ == "__main__":
    main()
