"""Every verb and method on inputs that nothing was tuned on; then the benchmarks beside peers.

"Cold" is a fresh process's first call, imports included, and "warm" its second. Simulated inputs
have 5,000 rows, and are timed again at 50,000.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import pigou
from benchmarks.measuring import COMMAND, DATA, in_fresh_process, peak_megabytes, seconds
from pigou.scenarios import Scenario

ROWS = 5_000
PEERS = ("bound", "learn", "design", "optimize", "streams")
REAL = {
    "jtpa.csv": {
        "outcome": "earnings_30m",
        "treatment": "assigned",
        "covariates": ["education", "pre_earnings"],
    },
    "hillstrom_email.csv": {
        "outcome": "spend",
        "treatment": "segment",
        "control": "No E-Mail",
        "covariates": ["recency", "history", "zip_code", "channel", "newbie"],
    },
    "nsw_dehejia_wahba.dta": {
        "outcome": "re78",
        "treatment": "treat",
        "covariates": ["age", "educ", "re74", "re75"],
    },
}
SIMULATED = {
    "wide": lambda n: Scenario(n, covariates=100),
    "text levels": lambda n: Scenario(n),
    "five arms": lambda n: Scenario(n, (0.2,) * 5),
    "small clusters": lambda n: Scenario(n // 3, cluster_rows=3, cluster_spread=0.5),
}


def simulated(name, n, folder):
    rng = np.random.default_rng(17)
    trial = SIMULATED[name](n).draw(rng)
    frame = trial.frame.with_columns(y=pl.col("y") + 0.2 * pl.col("arm") * pl.col("x1"))
    if name == "text levels":
        frame = frame.with_columns(x5=pl.Series(rng.integers(2_000, size=n)).cast(str) + " Road")
    frame.write_parquet(path := Path(folder, f"{name} {n}.parquet"))
    return path, trial.roles


def jobs(roles, cut):
    """By name: the verb, changes to the roles, and its options. `cut` is of the first column."""
    first, second = roles["covariates"][:2]
    named, two = {"cutoffs": f"{first}={cut}", "rule": "everybody"}, {"split_on": [first, second]}
    dose = {"treatment": first, "control": None, "covariates": roles["covariates"][1:4]}
    production = {"objective": "production", "prices": 0.1}
    return {
        "bound": ("bound", {}, {}),
        **{
            f"bound {method}": ("bound", {}, named | {"method": method})
            for method in ("lf", "gms", "two-step", "self-normalized")
        },
        "bound every cutoff": ("bound", {}, {"cutoffs": first}),
        "bound cells": ("bound", {}, {"cells": f"{first}={cut}"}),
        "bound against best": ("bound", {}, {"baseline": "best"}),
        **{
            f"bound {m}": ("bound", {}, {"method": m}) for m in ("split", "cross-fit", "sequential")
        },
        **{
            f"bound learner {x}": ("bound", {}, {"learner": x})
            for x in ("series", "forest", "boosting")
        },
        **{
            f"estimate adjust {model}": ("estimate", {"adjust": model}, {})
            for model in ("auto", "gp", "forest", "boosting")
        },
        "estimate propensity": ("estimate", {"propensity": "estimate"}, {}),
        "estimate bayes": ("estimate", {}, {"method": "bayes"}),
        "diagnose": ("diagnose", {}, {}),
        "learn": ("learn", {}, {}),
        "learn budget": ("learn", {}, {"budget": 0.3}),
        "learn linear": ("learn", two, {"kind": "linear"}),
        "learn score": ("learn", {}, {"kind": "score"}),
        "optimize": ("optimize", dose, production),
        "design": ("design", {}, {}),
        "apply": ("apply", {}, {}),
    }


def call(verb, path, roles, options, folder):
    """The job as a function, and as the words of a command."""
    if verb == "apply":
        first, policy = roles["covariates"][0], Path(folder, "policy.json")
        pigou.Policy(f'"b" if {first} > 1 else "a"', ("a", "b"), {first: "number"}, {}).save(policy)
        given = {"out": Path(folder, "out.parquet"), "column": "offer", "force": True}
        return partial(pigou.apply, policy, path, **given), [policy, path, *flags(given)]
    if verb == "design":
        given = {key: roles[key] for key in ("covariates", "cluster") if key in roles} | {"seed": 1}
        return lambda: pigou.design(path, **given), [path, *flags(given)]

    def job():
        return getattr(pigou, verb)(pigou.Experiment(path, **roles), **options)

    return job, [path, *flags(roles | options)]


def flags(options):
    for name, value in options.items():
        if value is not None:
            yield f"--{name.replace('_', '-')}"
            yield from (
                [] if value is True else map(str, value if isinstance(value, list) else [value])
            )


def timed(repeats, *arguments):
    job = call(*arguments)[0]
    return [seconds(job) for _ in range(repeats)], peak_megabytes()


def row(verb, sizes, roles, options, folder):
    (cold, warm), memory = in_fresh_process(timed, 2, verb, sizes[0], roles, options, folder)
    words = [COMMAND, verb, *call(verb, sizes[0], roles, options, folder)[1]]
    command = seconds(partial(subprocess.run, words, check=True, capture_output=True))
    cells = [f"{command:.2f}", f"{cold:.2f}", f"{warm:.3f}", f"{memory:.0f}"]
    for path in sizes[1:]:
        (larger,), memory = in_fresh_process(timed, 1, verb, path, roles, options, folder)
        cells += [f"{larger:.2f}", f"{larger / cold:.1f}", f"{memory:.0f}"]
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", default=[*REAL, *SIMULATED])
    parser.add_argument("--jobs", nargs="+", help="only the jobs with these names")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    chosen = parser.parse_args()
    print("| input | job | command, s | cold, s | warm, s | MB | 10x, cold | growth | MB |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen.inputs:
            if name in REAL:
                sizes, roles = [DATA / name], REAL[name]
            else:
                (small, roles), (large, _) = (simulated(name, n, folder) for n in (ROWS, 10 * ROWS))
                sizes = [small, large]
            cut = {"jtpa.csv": 12, "hillstrom_email.csv": 6, "nsw_dehejia_wahba.dta": 25}.get(
                name, 0
            )
            for job, (verb, changes, options) in jobs(roles, cut).items():
                if sizes[0].exists() and job in (chosen.jobs or [job]):
                    cells = row(verb, sizes, roles | changes, options, folder)
                    print(f"| {name} | {job} | {' | '.join(cells)} |", flush=True)
    runs = [subprocess.run([sys.executable, "-m", f"benchmarks.{peer}"]) for peer in chosen.peers]
    raise SystemExit(int(any(run.returncode for run in runs)))


if __name__ == "__main__":
    main()
