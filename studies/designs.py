"""What a design buys: narrower intervals in simulation, and smaller errors on real outcomes."""

import argparse

import numpy as np
import polars as pl

import pigou
from pigou.data import read
from pigou.designs import Procedure
from pigou.verbs.design import design_settings
from studies.running import generator, real_data, table, workers

# Each has variance 1, as the noise does.
SIGNALS = {
    "linear": lambda x: x.sum(axis=0) / np.sqrt(len(x)),
    "curved": lambda x: (x[0] + x[1] * x[2] + (x[3] ** 2 - 1) / np.sqrt(2)) / np.sqrt(3),
}
SETTINGS = [("linear", 200), ("linear", 1_000), ("curved", 1_000)]
METHODS = ["auto", "difference", "bayes"]
DESIGNS = {
    "default": {},
    "greedy": {"search": "greedy"},
    "best of 10,000": {"search": "random"},
    "for the Bayes estimator": {"estimator": "bayes"},
}


def intervals(signal, n, seed):
    """For each method: whether it covers, and its width over Neyman's after a plain lottery."""
    rng = generator(signal, n, seed)
    x = rng.standard_normal((5, n))
    untreated = SIGNALS[signal](x) + rng.standard_normal(n)
    units = pl.DataFrame(x.T)
    plan = pigou.design(units, covariates=units.columns, seed=seed)
    endline = units.with_columns(y=untreated + 0.3 * (plan.arms == "treated"))
    trial = pigou.Experiment(endline, outcome="y", design=plan.record)
    first, second = rng.permutation(untreated).reshape(2, -1)
    neyman = 2 * 1.96 * np.sqrt((first.var(ddof=1) + second.var(ddof=1)) * 2 / n)
    methods = METHODS if n < 500 else METHODS[:2]
    effects = [pigou.estimate(trial, method=m, redraws=0, seed=seed).effects[0] for m in methods]
    return [(e.lower <= 0.3 <= e.upper, (e.upper - e.lower) / neyman) for e in effects]


def real_units():
    jtpa = pl.read_csv(real_data("jtpa.csv")).filter(assigned=0)
    yield "JTPA", jtpa.rename({"earnings_30m": "y"}), {"covariates": ["pre_earnings", "education"]}
    star = pl.read_csv(real_data("star_kindergarten.csv"), infer_schema_length=None)
    star = star.filter(gkclasstype=2).with_columns(y=pl.col("gktreadss") + pl.col("gktmathss"))
    roles = {
        "covariates": ["gender", "birthyear", "gkfreelunch"],
        "categorical": ["race", "gkschid"],
    }
    yield "STAR", star.drop_nulls("y"), roles


def realised_error(units, options, draws):
    """The mean squared difference in means where there is no effect, over a plain lottery's."""
    data, y = read(units), units["y"].to_numpy()
    procedure = Procedure(data, design_settings(data, **options))
    arms = (procedure.draw(np.random.default_rng(seed)) for seed in range(draws))
    squares = np.array([(y[arm == 1].mean() - y[arm == 0].mean()) ** 2 for arm in arms])
    squares /= 4 * y.var(ddof=1) / len(y)
    return f"{squares.mean():.2f} ± {squares.std() / np.sqrt(draws):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000)
    samples = parser.parse_args().samples
    met, rows = True, []
    with workers() as pool:
        for signal, n in SETTINGS:
            found = pool.map(
                intervals, [signal] * samples, [n] * samples, range(samples), chunksize=20
            )
            for method, (covers, width) in zip(METHODS, np.mean(list(found), axis=0), strict=False):
                rows.append([f"{signal}, n {n:,}", method, f"{covers:.1%}", f"{width:.3f}"])
                met &= covers >= 0.935 and width <= 0.78
        table(["outcome", "method", "coverage", "width over Neyman's"], rows)

        rows = []
        for name, units, roles in real_units() if real_data("").exists() else ():
            options = [roles | design for design in DESIGNS.values()]
            draws = [
                60 if "random" in design.values() else 2 * samples for design in DESIGNS.values()
            ]
            found = pool.map(realised_error, [units] * len(options), options, draws)
            rows.append([f"{name}, {len(units):,} controls", *found])
        table(["squared error over a plain lottery's", *DESIGNS], rows)
    raise SystemExit(int(not met))


if __name__ == "__main__":
    main()
