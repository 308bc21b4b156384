"""Kasy's formulas, written out with dense matrices and numerical integration."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate

import pigou
from pigou.gp import SquaredExponential, controls

LAMBDA, LENGTH, SIGNAL, NOISE = 1.5, 0.4, 2.0, 0.7
RNG = np.random.default_rng(0)
T = np.repeat([0.0, 0.2, 0.5, 0.7, 1.0], 6)
Y = 1 + 2 * T**3 + NOISE * RNG.standard_normal(30)
PRIOR = pigou.Prior(SquaredExponential(LENGTH), signal_sd=SIGNAL, flat=None)
OPTIONS = {"objective": "insurance", "value": LAMBDA, "prior": PRIOR, "noise": NOISE}


def C(a, b):
    return SIGNAL**2 * np.exp(-((a - b) ** 2) / (2 * LENGTH**2))


def D(t, other):
    return LAMBDA * integrate.quad(C, 0, t, args=(other,))[0] - t * C(t, other)


def B(t, other):
    return (LAMBDA - 1) * C(t, other) + t * (t - other) / LENGTH**2 * C(t, other)


def prior_variance(t):
    double = integrate.dblquad(C, 0, t, 0, t)[0]
    return LAMBDA**2 * double - 2 * LAMBDA * t * integrate.quad(C, 0, t, (t,))[0] + t**2 * C(t, t)


@pytest.fixture(scope="module")
def result():
    trial = pigou.Experiment(pl.DataFrame({"t": T, "y": Y}), outcome="y", treatment="t")
    return pigou.optimize(trial, **OPTIONS)


INVERSE = np.linalg.inv(C(T[:, None], T) + NOISE**2 * np.eye(30))


@pytest.mark.parametrize("index", [13, 50, 91])
def test_welfare_and_its_derivative_follow_d_and_b(result, index):
    point = result.curve[index]
    t = point.at
    d, b = np.array([D(t, other) for other in T]), B(t, T)
    assert point.response == pytest.approx(C(t, T) @ INVERSE @ Y, abs=1e-9)
    assert point.welfare == pytest.approx(d @ INVERSE @ Y, abs=1e-6)
    assert point.welfare_sd**2 == pytest.approx(prior_variance(t) - d @ INVERSE @ d, abs=1e-6)
    assert point.marginal == pytest.approx(b @ INVERSE @ Y, abs=1e-5)
    own = SIGNAL**2 * ((LAMBDA - 1) ** 2 + (t / LENGTH) ** 2)
    assert point.marginal_sd**2 == pytest.approx(own - b @ INVERSE @ b, rel=1e-4)


def test_the_optimum_meets_the_first_order_condition(result):
    assert 0.05 < result.optimum["t"] < 0.95
    assert B(result.optimum["t"], T) @ INVERSE @ Y == pytest.approx(0, abs=1e-4)
    assert result.gradient["t"] == pytest.approx(0, abs=1e-4)
    assert result.welfare >= max(point.welfare for point in result.curve)


def test_bands_are_normal_under_a_fixed_prior(result):
    point = result.curve[50]
    assert point.welfare_upper - point.welfare == pytest.approx(1.96 * point.welfare_sd, rel=0.06)
    assert point.welfare_band_upper > point.welfare_upper + 0.2 * point.welfare_sd


@pytest.mark.parametrize(("most_rows", "tolerance"), [(20_000, 1e-3), (0, 0.02)])
def test_controls_in_the_kernel_match_a_dense_process(monkeypatch, most_rows, tolerance):
    monkeypatch.setattr(controls, "MOST_EXACT_ROWS", most_rows)
    rng = np.random.default_rng(1)
    t, x = rng.integers(4, size=1_200) / 3, rng.standard_normal((1_200, 12))
    y = 1 + t**2 + x[:, 0] * (1 + t) + NOISE * rng.standard_normal(1_200)
    frame = pl.DataFrame(x).with_columns(t=t, y=y)
    roles = {"outcome": "y", "treatment": "t", "covariates": frame.columns[:12], "adjust": "gp"}
    point = pigou.optimize(pigou.Experiment(frame, **roles), **OPTIONS).curve[40]

    near = SquaredExponential((5 * x.std(axis=0)).tolist())(x, x)
    cross = C(point.at, t) * near.mean(axis=0)
    solved = np.linalg.solve(C(t[:, None], t) * near + NOISE**2 * np.eye(1_200), cross)
    assert point.response == pytest.approx(solved @ y, abs=tolerance)
    assert point.response_sd == pytest.approx(
        np.sqrt(SIGNAL**2 * near.mean() - solved @ cross), abs=tolerance
    )
