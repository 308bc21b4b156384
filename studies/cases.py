"""The coverage cases, hard ones first. p is the treated share."""

from functools import cache

import numpy as np
import polars as pl
from scipy import special

from pigou.scenarios import Scenario
from pigou.scenarios.trials import binary, halved, lognormal, noisy
from studies.running import real_data

FEW, HALF, MOST = (0.9, 0.1), (0.5, 0.5), (0.1, 0.9)
THREE = (0.2, 0.5, 0.3)


def constant(size):
    return lambda x: size


def tied(size):
    """Half the population gains nothing, so the best policy is not unique."""
    return lambda x: size * (x[0] > 0)


def crossing(size):
    return lambda x: size * x[0]


TREATED_NOISE = noisy(lambda x: np.array([[1], [3]]))
UNEVEN_NOISE = noisy(lambda x: np.exp(0.7 * x[0]))
UNEQUAL = {"cluster_rows": 25, "cluster_spread": 0.7}

CASES = {
    "halved spread, n 200, p 0.9": Scenario(200, MOST, halved),
    "halved spread, n 200, p 0.9, effect": Scenario(200, MOST, halved, constant(2)),
    "halved spread, n 200, p 0.5, effect": Scenario(200, HALF, halved, constant(1)),
    "halved spread, n 500, p 0.7, effect": Scenario(500, (0.3, 0.7), halved, constant(1)),
    "halved spread, n 2,000, p 0.9, effect": Scenario(2_000, MOST, halved, constant(0.5)),
    "lognormal 1.48, n 200, p 0.9": Scenario(200, MOST, lognormal(1.48)),
    "lognormal 1.48, n 500, p 0.1, effect": Scenario(500, FEW, lognormal(1.48), constant(4)),
    "lognormal 1.48, n 20,000, p 0.9": Scenario(20_000, MOST, lognormal(1.48)),
    "lognormal 1, n 500, p 0.8, ties": Scenario(500, (0.2, 0.8), lognormal(1), tied(2)),
    "lognormal 0.55, n 200, p 0.5, effect": Scenario(200, HALF, lognormal(0.55), constant(0.5)),
    "5% spend, n 2,000, p 0.9": Scenario(2_000, MOST, lognormal(1, 0.05)),
    "5% spend, n 500, p 0.5, effect": Scenario(500, HALF, lognormal(1, 0.05), constant(0.3)),
    "binary 1%, n 2,000, p 0.9": Scenario(2_000, MOST, binary(0.01)),
    "binary 1% to 4%, n 2,000, p 0.7": Scenario(2_000, (0.3, 0.7), binary(0.01, 0.04)),
    "binary 1%, n 500, p 0.1": Scenario(500, FEW, binary(0.01)),
    "binary 0.2%, n 5,000, p 0.5": Scenario(5_000, HALF, binary(0.002), assignment="coin"),
    "binary 0.2%, n 20,000, p 0.9": Scenario(20_000, MOST, binary(0.002)),
    "Gaussian, n 200, p 0.1": Scenario(200, FEW),
    "Gaussian, n 2,000, p 0.5": Scenario(2_000, HALF, assignment="coin"),
    "Gaussian, n 2,000, p 0.5, ties": Scenario(2_000, HALF, effect=tied(0.4)),
    "Gaussian, n 2,000, p 0.5, crossing": Scenario(2_000, HALF, effect=crossing(0.5)),
    "Gaussian, n 500, p 0.5, harm": Scenario(500, HALF, effect=lambda x: -0.3 * (x[0] > 0)),
    "noise by x1, n 500, p 0.9, ties": Scenario(500, MOST, UNEVEN_NOISE, tied(1.5)),
    "noise x3 if treated, n 200, p 0.1, effect": Scenario(200, FEW, TREATED_NOISE, constant(3)),
    "12 clusters": Scenario(12, HALF, cluster_rows=25),
    "12 unequal clusters, skewed effects": Scenario(
        12, HALF, effect=constant(2), shared_effect=0.3, **UNEQUAL
    ),
    "20 unequal clusters, lognormal, p 0.75": Scenario(20, (0.25, 0.75), lognormal(1), **UNEQUAL),
    "40 unequal clusters, p 0.1": Scenario(40, FEW, **UNEQUAL),
    "40 unequal clusters, skewed effects, ties": Scenario(
        40, HALF, effect=tied(2), shared_effect=0.3, **UNEQUAL
    ),
    "30 clusters that rules split": Scenario(
        30, effect=lambda x: x[2], roles={"split_on": ["x1", "x3", "x4"]}, **UNEQUAL
    ),
    "skewed weights, n 500, p 0.5, effect": Scenario(500, effect=constant(1), weight_spread=1),
    "skewed weights, lognormal, n 500, p 0.9": Scenario(500, MOST, lognormal(1), weight_spread=1),
    "skewed costs, n 200": Scenario(200, effect=constant(6), cost_spread=1.2),
    "100 pairs, effects differ": Scenario(200, effect=constant(1), block=2, shared_effect=0.7),
    "500 pairs, crossing": Scenario(1_000, effect=crossing(1), block=2, shared_effect=0.3),
    "10 pairs of clusters": Scenario(20, effect=constant(1), block=2, shared_effect=0.3, **UNEQUAL),
    "households in 40 blocks, p 0.9": Scenario(
        400, MOST, lognormal(1), block=10, cluster_rows=2, cluster_spread=0.5
    ),
    "shares by stratum, n 500, ties": Scenario(
        500, (0.8, 0.2), effect=tied(1), assignment="strata"
    ),
    "shares by stratum, lognormal, n 2,000": Scenario(
        2_000, FEW, lognormal(1), assignment="strata"
    ),
    "fitted propensity, n 500": Scenario(500, assignment="confounded"),
    "fitted propensity, lognormal, n 2,000, ties": Scenario(
        2_000, (0.3, 0.7), lognormal(1), tied(1), assignment="confounded"
    ),
    "three arms, lognormal, n 500": Scenario(500, THREE, lognormal(1)),
    "three arms, n 1,000, ties": Scenario(1_000, THREE, effect=tied(0.6)),
    "no adjustment, 16 clusters": Scenario(16, roles={"adjust": "none"}, **UNEQUAL),
}

# Cases against the other baselines, each with its own.
BASELINE_CASES = {
    "against everybody, lognormal, n 500, p 0.1": ("everybody", Scenario(500, FEW, lognormal(1))),
    "against everybody, n 500, harm": ("everybody", Scenario(500, effect=tied(-1))),
    "against best, n 1,000, crossing": ("best", Scenario(1_000, effect=crossing(1))),
    "against best, lognormal, n 500, p 0.9, ties": (
        "best",
        Scenario(500, MOST, lognormal(1), tied(4)),
    ),
    "against best, three arms, n 500, ties": ("best", Scenario(500, THREE, effect=tied(2))),
    "against zero, n 200": ("zero", Scenario(200)),
    "against zero, left-skewed, n 500, p 0.9": (
        "zero",
        Scenario(500, MOST, noisy(lambda x: -1, lognormal(1))),
    ),
    "against a rule, lognormal, n 500, p 0.9": ("x2 > 0", Scenario(500, MOST, lognormal(1))),
    "against a rule, n 500, crossing": ("x2 > 0", Scenario(500, effect=crossing(1))),
}


def real(file, column):
    """A real outcome's distribution, in standard deviations, laid over the simulated units."""

    @cache
    def ordered():
        values = pl.read_csv(real_data(file), infer_schema_length=None)[column].drop_nulls()
        return np.sort((values - values.mean()).to_numpy() / values.std())

    def outcome(x, e, rng):
        place = special.ndtr(0.4 * x[2] + 0.92 * e) * len(ordered())
        return ordered()[place.astype(int).clip(max=len(ordered()) - 1)], np.zeros(len(e))

    return outcome


# No method was tuned on these.
FRESH_CASES = {
    "RAND spending, 150 families, p 0.3, ties": Scenario(
        150, (0.7, 0.3), real("rand_hie.csv", "spending"), tied(1), cluster_rows=4
    ),
    "Hillstrom spend, n 1,000, p 0.67, effect": Scenario(
        1_000, (1 / 3, 2 / 3), real("hillstrom_email.csv", "spend"), constant(0.25)
    ),
    "JTPA earnings, n 600, p 0.67, crossing": Scenario(
        600, (1 / 3, 2 / 3), real("jtpa.csv", "earnings_30m"), crossing(0.8)
    ),
    "STAR reading, weights, n 600, no effect": Scenario(
        600, outcome=real("star_kindergarten.csv", "gktreadss"), weight_spread=0.5
    ),
}
SCENARIOS = CASES | FRESH_CASES
