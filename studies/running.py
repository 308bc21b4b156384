"""What the studies share: worker processes, and the coverage test."""

import argparse
import os
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np

RERUN_ABOVE, FAIL_ABOVE, RERUN_SAMPLES = 0.06, 0.065, 5_000


def workers():
    """A process a core, each on one thread."""
    for name in (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "POLARS_MAX_THREADS",
        "NUMBA_NUM_THREADS",
    ):
        os.environ[name] = "1"
    return ProcessPoolExecutor(mp_context=get_context("spawn"))


def generator(name, *seeds):
    return np.random.default_rng([zlib.crc32(name.encode()), *seeds])


def coverage_test(errors, cases, columns, description):
    """Print each case's error rates at a stated 5%, and exit with 1 if one is too high.

    `errors(case, columns, seeds)` returns seeds x columns: 1 for a miss, 0 for none, NaN for no
    claim. A rate above 6% is measured again on 5,000 fresh samples, and may then be 6.5%.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", help="run the cases whose names hold one of these")
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-rerun", action="store_true")
    parser.add_argument("--columns", nargs="+", choices=columns, default=columns)
    options = parser.parse_args()
    columns = options.columns

    def run(case, which, start, count):
        seeds = np.array_split(10**6 * options.seed + start + np.arange(count), 8)
        return np.vstack(list(pool.map(errors, [case] * 8, [which] * 8, seeds)))

    print(f"| case | {' | '.join(columns)} | refused |\n|---|{'---|' * (len(columns) + 1)}")
    worst = 0.0
    with workers() as pool:
        for case in cases:
            if options.only and not any(word in case for word in options.only):
                continue
            misses = run(case, columns, 0, options.samples)
            cells = []
            tried = (~np.isnan(misses)).sum(axis=0)
            for column, wrong, count in zip(columns, np.nansum(misses, axis=0), tried, strict=True):
                rate = wrong / max(count, 1)
                cell = f"{rate:.1%}" if count else ""
                if rate > RERUN_ABOVE and not options.no_rerun:
                    rate = np.nanmean(run(case, [column], options.samples, RERUN_SAMPLES))
                    cell += f", then {rate:.1%}"
                cells.append(cell)
                worst = max(worst, rate)
            print(
                f"| {case} | {' | '.join(cells)} | {np.isnan(misses).all(axis=1).mean():.1%} |",
                flush=True,
            )
    print(f"\nWorst: {worst:.1%}, against a limit of {FAIL_ABOVE:.1%}.")
    raise SystemExit(int(worst > FAIL_ABOVE))


def real_data(name):
    """A file of real data, from the folder that PIGOU_DATA names."""
    return Path(os.environ.get("PIGOU_DATA", Path(__file__).parents[2] / "shared" / "data"), name)


def table(headings, rows):
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


@contextmanager
def figure(name, across, up):
    """Axes to draw on, which are then saved as build/NAME.png."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7, 4.2), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    yield axes
    axes.legend(frameon=False)
    Path("build").mkdir(exist_ok=True)
    axes.figure.savefig(f"build/{name}.png", dpi=130)
    print(f"\nThe figure is build/{name}.png.")
