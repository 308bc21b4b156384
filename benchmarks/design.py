"""`design` beside goodpoints and stochatreat: imbalance, time and memory.

Imbalance is w'Kw as a share of complete randomisation's, computed here exactly, for 10 standard
normal covariates and a squared-exponential kernel of length sqrt(10).
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import pigou
from benchmarks.measuring import COMMAND, Targets, measure, measure_command
from pigou.gp import SquaredExponential

KERNEL = SquaredExponential(np.sqrt(10))
SEEDS = range(3)


def covariates(n):
    return np.random.default_rng(11).standard_normal((n, 10))


def imbalance(x, treated):
    w = np.where(treated, 1 / treated.sum(), -1 / (~treated).sum())
    sums = np.vstack(
        [KERNEL(part, x) @ np.column_stack([w, w**0]) for part in np.array_split(x, 20)]
    )
    chance = (len(x) - sums[:, 1].mean()) / (len(x) - 1) * (w @ w)
    return w @ sums[:, 0] / chance


def ours(n, options=None):
    units = pl.DataFrame(covariates(n))
    settings = {"covariates": units.columns, "length_scale": np.sqrt(10)} | (options or {})
    return lambda seed=0: pigou.design(units, seed=seed, **settings).arms == "treated"


def goodpoints(n, with_kernel=True):
    from goodpoints import kt

    x = covariates(n)
    ready = None if with_kernel else KERNEL(x, x)

    def job(seed=0):
        gram = KERNEL(x, x) if with_kernel else ready
        return np.isin(np.arange(n), kt.thin_K(gram, gram, 1, seed=seed, unique=True))

    return job


def stochatreat(n):
    """Strata from the signs of as many covariates as leave about four units in each."""
    from stochatreat import stochatreat as assign

    frame = pl.DataFrame(covariates(n)[:, : int(np.log2(n / 4))] > 0).with_row_index().to_pandas()
    columns = list(frame.columns[1:])

    def job(seed=0):
        drawn = assign(frame, columns, 2, idx_col="index", random_state=seed)
        return drawn.sort_values("index")["treat"].to_numpy() == 1

    return job


def redraws(n):
    """A whole analysis, with its randomisation test."""
    units = pl.DataFrame(covariates(n))
    record = pigou.design(units, covariates=units.columns, seed=0).record
    trial = pigou.Experiment(
        units.with_columns(y=covariates(n).sum(axis=1)), outcome="y", design=record
    )
    return lambda: pigou.estimate(trial, redraws=1_000)


def balance(setup, n, *arguments):
    job = setup(n, *arguments)
    return np.mean([imbalance(covariates(n), job(seed)) for seed in SEEDS])


def main():
    targets = Targets()
    for n, limit in ((2_000, 0.85), (20_000, 1)):
        found, peer = balance(ours, n), balance(goodpoints, n)
        beside = f"goodpoints: {peer:.4f}"
        targets.check(f"imbalance, n {n:,}", f"{found:.4f}", beside, found / peer, most=limit)
        if n == 2_000:
            found = balance(ours, n, {"deterministic": True})
            targets.check("with `--deterministic`", f"{found:.4f}", beside, found / peer, most=0.5)
            targets.show("with `--search random`", f"{balance(ours, n, {'search': 'random'}):.4f}")
        targets.show(f"stochatreat, n {n:,}", f"{balance(stochatreat, n):.4f}")

    cost, peer = measure(ours, 20_000), measure(goodpoints, 20_000, repeats=3)
    beside = f"goodpoints, with its kernel matrix: {peer}"
    targets.check("20,000 units", cost, beside, cost.seconds / peer.seconds, most=0.5)
    cost, peer = measure(redraws, 2_000, repeats=3), measure(goodpoints, 2_000, False, repeats=21)
    beside = f"goodpoints, one draw from a ready kernel: {peer}"
    ratio = cost.seconds / (1_000 * peer.seconds)
    targets.check("1,000 redraws, n 2,000", cost, beside, ratio, most=0.5)
    smaller, cost = measure(ours, 200_000, repeats=3), measure(ours, 2_000_000, repeats=1)
    targets.check(
        "2,000,000 units beside 200,000", cost, smaller, cost.seconds / smaller.seconds, most=12
    )
    cost = measure(ours, 10**6, repeats=1)
    targets.check("1,000,000 units, in MB", cost, "", cost.megabytes, most=1_000)
    targets.show("2,000 units", measure(ours, 2_000))
    targets.show("2,000 units, `--deterministic`", measure(ours, 2_000, {"deterministic": True}))
    with tempfile.TemporaryDirectory() as folder:
        units, path = pl.DataFrame(covariates(2_000)), Path(folder, "units.csv")
        units.write_csv(path)
        cost = measure_command(COMMAND, "design", path, "--covariates", *units.columns)
        targets.show("the command on 2,000 units", cost)
    targets.finish()


if __name__ == "__main__":
    main()
