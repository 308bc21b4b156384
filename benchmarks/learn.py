"""Exact trees beside STreeD, on one thread each. The R peers' figures are not from this run."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import pigou
from benchmarks.measuring import COMMAND, Cost, Targets, measure, measure_command

# Depth, rows, covariates and values; if continuous, fastpolicytree's seconds and the target.
DISCRETE = [(2, 100_000, 20, 32), (3, 10_000, 10, 16)]
CONTINUOUS = {
    (2, 2_000, 5, None): (0.139, 10),
    (2, 10_000, 10, None): (5.1, 10),
    (3, 1_000, 5, None): (11.8, 2),
}


def inputs(n, covariates, values):
    rng = np.random.default_rng(13)
    x = rng.random((n, covariates))
    gain = (x[:, 0] - 0.5) + (x[:, 1] - 0.5) * (x[:, 2] > 0.3) + 2 * rng.standard_normal(n)
    return x if values is None else np.floor(x * values), np.column_stack([np.zeros(n), gain])


def search(depth, *shape):
    """From covariates and rewards to the tree, which is all that the peers do."""
    from pigou.policies.search.clock import Clock
    from pigou.policies.search.exact import Points, best_tree
    from pigou.policies.tree import assign, ranks

    x, rewards = inputs(*shape)

    def job():
        codes = np.array([ranks(column)[1] for column in x.T], np.int32)
        return assign(best_tree(Points.of(codes), rewards, depth, 1, Clock()), codes)

    job()
    return job


def frame(*shape):
    x, rewards = inputs(*shape)
    return pl.DataFrame(x).with_columns(control=rewards[:, 0], treated=rewards[:, 1])


def verb(depth, *shape):
    """With its cross-validated estimate and its bounds."""
    data = frame(*shape)
    roles = {"rewards": ["control", "treated"], "covariates": data.columns[:-2]}
    return lambda: pigou.learn(pigou.Experiment(data, **roles), depth=depth)


def streed(depth, n, covariates, values):
    from pystreed import STreeDInstanceCostSensitiveClassifier

    x, rewards = inputs(n, covariates, values)
    binary = (x[:, :, None] <= np.arange(values - 1)).reshape(n, -1).astype(np.int32)
    costs = rewards.max(axis=1, keepdims=True) - rewards
    model = STreeDInstanceCostSensitiveClassifier(max_depth=depth)
    return lambda: model.fit(binary, costs).predict(binary)


def main():
    os.environ.update(NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    targets = Targets()
    for case in [*DISCRETE, *CONTINUOUS]:
        name = "depth {}; {:,} x {}, {} values".format(*case).replace("None values", "continuous")
        cost = measure(search, *case)
        if case in DISCRETE:
            peer = measure(streed, *case, repeats=1)
            targets.check(name, cost, f"STreeD: {peer}", peer.seconds / cost.seconds, least=20)
            rewards = inputs(*case[1:])[1]
            ours, theirs = (
                rewards[np.arange(case[1]), job(*case)()].sum() for job in (search, streed)
            )
            targets.check(
                "its total reward", f"{ours:.3f}", f"{theirs:.3f}", round(ours / theirs, 9), least=1
            )
        else:
            seconds, least = CONTINUOUS[case]
            beside = f"fastpolicytree, not from this run: {Cost(seconds)}"
            targets.check(name, cost, beside, seconds / cost.seconds, least=least)
        targets.show("the whole of `learn`", measure(verb, *case, repeats=3))
    smaller, larger = (measure(search, 2, n, 10, None, repeats=3) for n in (10_000, 100_000))
    targets.check(
        "depth 2, ten times the rows", larger, smaller, larger.seconds / smaller.seconds, most=15
    )
    targets.show(
        "default depth; 100,000 x 10, continuous", measure(verb, None, 100_000, 10, None, repeats=1)
    )

    with tempfile.TemporaryDirectory() as folder:
        data, path = frame(2_000, 5, None), Path(folder, "rewards.csv")
        data.write_csv(path)
        words = [
            "learn",
            path,
            "--rewards",
            "control",
            "treated",
            "--covariates",
            *data.columns[:-2],
        ]
        targets.show(
            "the command; 2,000 x 5, default depth", measure_command(COMMAND, *words, repeats=3)
        )
        environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
        log = subprocess.check_output(
            [sys.executable, "-m", "pigou", *words], env=environment, text=True
        )
        targets.check("functions compiled by a later run", "", "", log.count("data saved"), most=0)
    targets.finish()


if __name__ == "__main__":
    main()
