"""Fertiliser for corn (Heady, Pesek and Brown 1955), judged by the classical square-root fit."""

import numpy as np
import polars as pl

import pigou
from studies.running import real_data, table

CORN = 1.40
PRICES = [(0.18, 0.12), (0.54, 0.36)]


def terms(n, p):
    return np.stack([np.ones_like(n), n, p, np.sqrt(n), np.sqrt(p), np.sqrt(n * p)], axis=-1)


def compare(prices):
    """Our optimum, its profit under the classical fit, and that fit's best profit."""
    path = real_data("heady_fertilizer.txt")
    plots = pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)
    n, p, corn = plots.filter(crop="corn").select("N", "P", "yield").drop_nulls().to_numpy().T
    fit = np.linalg.lstsq(terms(n, p), corn)[0]

    def profit(n, p):
        return CORN * terms(n, p) @ fit - prices[0] * n - prices[1] * p

    trial = pigou.Experiment(path, outcome="yield", treatment=["N", "P"], where="crop == 'corn'")
    best = pigou.optimize(trial, objective="production", value=CORN, prices=prices).optimum
    doses = np.linspace(0, 320, 1_281)
    return best, profit(best["N"], best["P"]), profit(*np.meshgrid(doses, doses)).max()


def main():
    found = [(prices, *compare(prices)) for prices in PRICES]
    table(
        ["prices of N and P", "N", "P", "profit", "the fit's best", "loss"],
        (
            [
                f"{prices}",
                *(f"{x:.1f}" for x in (*best.values(), ours, top)),
                f"{1 - ours / top:.1%}",
            ]
            for prices, best, ours, top in found
        ),
    )
    raise SystemExit(int(any(ours < 0.97 * top for *_, ours, top in found)))


if __name__ == "__main__":
    main()
