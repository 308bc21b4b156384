"""`optimize` beside scikit-learn, mgcv's `bam` (Debian's r-cran-mgcv) and a dense factorisation."""

import shutil
import subprocess

import numpy as np
import polars as pl

import pigou
from benchmarks.measuring import COMMAND, DATA, Cost, Targets, measure, measure_command
from studies import rand

GRID = np.linspace(0, 1, 101)[:, None]
BAM = """
t <- runif(1e6); d <- data.frame(t = t, y = 1 + t^3 + rnorm(1e6)); g <- data.frame(t = 0:100/100)
fit <- function() mgcv::bam(y ~ s(t, bs = "cr", k = 20), data = d, discrete = %s)
job <- function() predict(fit(), g, se.fit = TRUE)
cat(median(replicate(3, system.time(job())[["elapsed"]])))
"""


def rows(n, doses=None):
    rng = np.random.default_rng(7)
    t = rng.random(n) if doses is None else rng.integers(doses, size=n) / (doses - 1)
    return pl.DataFrame({"t": t, "y": 1 + t**3 + rng.standard_normal(n)})


def ours(n, doses=None):
    """All of `optimize`: the average over priors, the bands, the optimum and its sensitivity."""
    frame = rows(n, doses)
    return lambda: pigou.optimize(
        pigou.Experiment(frame, outcome="y", treatment="t"), objective="insurance", value=1.5
    )


def scikit_learn(n):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    frame = rows(n)
    kernel = kernels.ConstantKernel() * kernels.Matern(nu=2.5) + kernels.WhiteKernel()
    model = GaussianProcessRegressor(kernel, normalize_y=True)
    t, y = frame["t"].to_numpy()[:, None], frame["y"].to_numpy()
    return lambda: model.fit(t, y).predict(GRID, return_cov=True)


def bam(discrete):
    script = BAM % str(discrete).upper()
    return Cost(float(subprocess.check_output(["Rscript", "-e", script])))


def rand_ours():
    trial, options = rand.in_the_kernel()
    return lambda: pigou.optimize(trial, **options)


def rand_dense():
    from scipy import linalg

    from pigou.gp import SquaredExponential

    trial, _ = rand.in_the_kernel()
    x = trial.data.frame.select(trial.covariates).to_numpy().astype(float)
    t, y = trial.data.numbers("share_covered"), trial.data.numbers("spending")
    points = np.column_stack([t, x / (5 * x.std(axis=0))])

    def job():
        gram = SquaredExponential()(points, points)
        gram.flat[:: len(t) + 1] += 1
        return linalg.cho_solve(linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False), y)

    return job


def main():
    targets = Targets()
    cost, peer = measure(ours, 2_000, repeats=9), measure(scikit_learn, 2_000, repeats=1)
    beside = f"scikit-learn: {peer}"
    targets.check("2,000 rows", cost, beside, peer.seconds / cost.seconds, least=100)
    cost = measure(ours, 10**6)
    if shutil.which("Rscript"):
        for discrete, name in ((False, "`bam`"), (True, "`bam(discrete = TRUE)`")):
            peer = bam(discrete)
            ratio = peer.seconds / cost.seconds
            targets.check("1,000,000 rows", cost, f"{name}: {peer}", ratio, least=5)
    targets.check("the same, in MB", "", "", cost.megabytes, most=500)
    larger = measure(ours, 10**7, repeats=3)
    targets.check("ten times the rows", larger, cost, larger.seconds / cost.seconds, most=12)
    targets.show("1,000,000 rows at four doses", measure(ours, 10**6, 4))
    if DATA.exists():
        cost, peer = measure(rand_ours, repeats=3), measure(rand_dense, repeats=1)
        job = "RAND, controls in the kernel"
        targets.check(job, cost, f"dense Cholesky: {peer}", peer.seconds / cost.seconds, least=5)
        flags = "--outcome spending --treatment share_covered --objective insurance --value 1.5"
        cost = measure_command(COMMAND, "optimize", DATA / "rand_hie.csv", *flags.split())
        targets.show("the command on RAND", cost)
    targets.finish()


if __name__ == "__main__":
    main()
