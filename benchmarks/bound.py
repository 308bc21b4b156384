"""`bound` beside DoubleML. The peer's bootstrap needs about 16 GB."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import pigou
from benchmarks.measuring import COMMAND, DATA, Targets, measure, measure_command
from pigou.scenarios import Scenario

ROWS, DRAWS = 100_000, 10_000
CUTS = np.linspace(-2, 2, 100).round(3).tolist()


def trial(size, **settings):
    return Scenario(size, effect=lambda x: 0.05 * x[0], **settings).draw(np.random.default_rng(5))


def ours(size, settings, options):
    drawn = trial(size, **settings)
    return lambda: pigou.bound(pigou.Experiment(drawn.frame, **drawn.roles), **options)


def doubleml_scores(covariates):
    import doubleml
    from sklearn.linear_model import LinearRegression, LogisticRegression

    drawn = trial(ROWS, covariates=covariates)
    frame = drawn.frame.to_pandas()

    def job():
        data = doubleml.DoubleMLData(frame, "y", "arm", drawn.roles["covariates"])
        return doubleml.DoubleMLIRM(data, LinearRegression(), LogisticRegression()).fit()

    return job


def doubleml_bootstrap():
    """The same 100 rules, as ready-made scores: only the bootstrap and its band are timed."""
    from doubleml.double_ml_framework import DoubleMLCore, DoubleMLFramework

    frame = trial(ROWS).frame
    gain = ((4 * frame["arm"] - 2) * frame["y"]).to_numpy()
    scores = gain[:, None] * (frame["x1"].to_numpy()[:, None] <= CUTS)
    core = DoubleMLCore(
        all_thetas=scores.mean(axis=0)[:, None],
        all_ses=scores.std(axis=0)[:, None] / np.sqrt(ROWS),
        var_scaling_factors=np.full(len(CUTS), ROWS),
        scaled_psi=(scores - scores.mean(axis=0))[:, :, None],
    )
    return lambda: DoubleMLFramework(core).bootstrap(n_rep_boot=DRAWS).confint(joint=True)


def main():
    targets = Targets()
    peer = measure(doubleml_bootstrap, repeats=1)
    for name, options in {
        "100 cutoffs": {"cutoffs": {"x1": CUTS}},
        "100 separate rules": {"rule": [f"x1 <= {cut}" for cut in CUTS]},
    }.items():
        cost = measure(ours, ROWS, {}, options | {"draws": DRAWS})
        job = f"{name}, 100,000 rows, 10,000 draws"
        speed, memory = peer.seconds / cost.seconds, peer.megabytes / cost.megabytes
        targets.check(job, cost, f"DoubleML's bootstrap: {peer}", speed, least=100)
        targets.check("the same, in memory", "", "", memory, least=20)

    ten = {"covariates": 10}
    cost, peer = measure(ours, ROWS, ten, {}, repeats=9), measure(doubleml_scores, 10, repeats=9)
    job = "default bound, 100,000 rows, 10 covariates"
    targets.check(job, cost, f"DoubleML's scores: {peer}", peer.seconds / cost.seconds, least=2)
    larger = measure(ours, 10 * ROWS, ten, {}, repeats=3)
    targets.check("ten times the rows", larger, cost, larger.seconds / cost.seconds, most=12)
    largest = measure(ours, 100 * ROWS, ten, {}, repeats=1)
    targets.check("ten times again", largest, larger, largest.seconds / larger.seconds, most=12)

    if DATA.exists():
        flags = "--outcome earnings_30m --treatment assigned --covariates education pre_earnings"
        cost = measure_command(COMMAND, "bound", DATA / "jtpa.csv", *flags.split())
        peer = measure_command(sys.executable, "-c", "import doubleml")
        beside = f"`import doubleml`: {peer}"
        targets.check("the command on JTPA", cost, beside, cost.seconds / peer.seconds, most=0.5)
    with tempfile.TemporaryDirectory() as folder:
        drawn, path = trial(10 * ROWS, **ten), Path(folder, "trial.csv")
        drawn.frame.write_csv(path, float_precision=4)
        flags = ["--outcome", "y", "--treatment", "arm", "--covariates", *drawn.roles["covariates"]]
        cost = measure_command(COMMAND, "bound", path, *flags, repeats=3)
        targets.show("the command on a CSV file of 1,000,000 rows", cost)
    for job, (size, settings) in {
        "2,000 rows, 5 covariates": (2_000, {}),
        "100,000 rows, 200 covariates": (ROWS, {"covariates": 200}),
        "100,000 rows, 10 covariates, five arms": (ROWS, ten | {"shares": (0.2,) * 5}),
        "50,000 pairs, 10 covariates": (ROWS, ten | {"block": 2}),
    }.items():
        targets.show(job, measure(ours, size, settings, {}, repeats=3))
    cells = {"cells": [f"x{j}={','.join(map(str, CUTS[10:-5:10]))}" for j in (1, 2, 3)]}
    targets.show("100,000 rows, 1,000 cells", measure(ours, ROWS, {}, cells, repeats=3))
    targets.show("100,000 cutoffs", measure(ours, ROWS, {}, {"cutoffs": "x1"}, repeats=3))
    targets.finish()


if __name__ == "__main__":
    main()
