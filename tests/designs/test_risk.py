from itertools import combinations

import numpy as np
import polars as pl
import pytest

import pigou
from pigou.data import read
from pigou.designs import Procedure, blocks
from pigou.gp import SquaredExponential
from pigou.verbs.design import design_settings

R2 = 0.6


def units(n, seed=0):
    x = np.random.default_rng(seed).standard_normal((4, n))
    x[:2] = (x[:2] - x[:2].mean(axis=1, keepdims=True)) / x[:2].std(axis=1, keepdims=True)
    return pl.DataFrame(dict(zip(["a", "b", "mu0", "mu1"], x, strict=True)))


def procedure(frame, **options):
    data = read(frame)
    return Procedure(data, design_settings(data, covariates=["a", "b"], r2=R2, **options))


def prior_covariance(frame, correlation, arms=2):
    """Of f(X, 0), f(X, 1), ..., stacked."""
    x = frame.select("a", "b").to_numpy()
    between = correlation + (1 - correlation) * np.eye(arms)
    gram = SquaredExponential(np.sqrt(2))(x, x)
    across_units = (len(x) - gram.sum() / len(x)) / (len(x) - 1)
    return np.kron(between, R2 * gram / across_units)


def simulate(frame, arm, correlation, mean=0.0, arms=2):
    """Outcomes and true average effects, drawn from the prior."""
    rng, n = np.random.default_rng(1), len(arm)
    covariance = prior_covariance(frame, correlation, arms)
    f = rng.multivariate_normal(np.zeros(arms * n), covariance, 200_000, method="eigh")
    f = f.reshape(-1, arms, n) + mean
    y = f[:, arm, np.arange(n)] + np.sqrt(1 - R2) * rng.standard_normal((len(f), n))
    return y, (f[:, 1:] - f[:, :1]).mean(axis=2)


@pytest.mark.parametrize(
    ("arms", "correlation", "means"), [(2, 1, []), (2, 0.3, ["mu0", "mu1"]), (3, 0.5, ["mu0"])]
)
def test_the_risk_of_the_difference_in_means_matches_the_prior(arms, correlation, means):
    frame = units(12).sort("a")
    arm = np.array([0] * 3 + [1] * 5 + [arms - 1] * 4)
    mean = frame.select(means).to_numpy().T if means else 0.0
    y, truth = simulate(frame, arm, correlation, mean, arms)
    by_arm = np.column_stack([y[:, arm == a].mean(axis=1) for a in range(arms)])
    options = {"covariates": ["a", "b"], "r2": R2, "arm_correlation": correlation}
    risk = pigou.design_risk(frame, arm, prior_mean=means, **options)
    assert risk == pytest.approx(np.mean((by_arm[:, 1:] - by_arm[:, :1] - truth) ** 2), rel=0.01)


@pytest.mark.parametrize("correlation", [1, 0.4])
def test_the_bayes_risk_matches_the_slides_and_the_prior(correlation):
    frame, arm = units(12).sort("a"), np.array([0, 0, 0, 1, 0, 1, 1, 0, 1, 1, 1, 1])
    prior = prior_covariance(frame, correlation) + 1e6 * np.kron(np.eye(2), np.ones((12, 12)))
    effect, seen = np.repeat([-1, 1], 12) / 12, arm * 12 + np.arange(12)
    weights = np.linalg.solve(
        prior[np.ix_(seen, seen)] + (1 - R2) * np.eye(12), prior[seen] @ effect
    )
    options = {"covariates": ["a", "b"], "r2": R2, "arm_correlation": correlation}
    risk = pigou.design_risk(frame, arm, estimator="bayes", **options)
    assert risk == pytest.approx(effect @ prior @ effect - weights @ prior[seen] @ effect, rel=1e-3)
    y, truth = simulate(frame, arm, correlation)
    assert risk == pytest.approx(np.mean((y @ weights - truth[:, 0]) ** 2), rel=0.01)


def test_the_linear_case_weighs_the_gap_in_means():
    frame, arm = units(20), np.arange(20) % 4 == 0
    x = frame.select("a", "b").to_numpy()
    gap = x[arm].mean(axis=0) - x[~arm].mean(axis=0)
    options = {"covariates": ["a", "b"], "r2": R2, "kernel": "linear", "length_scale": [1, 2]}
    prior = np.array([1, 1 / 4]) / (x.var(axis=0, ddof=1) @ [1, 1 / 4])
    expected = (1 - R2) * (1 / 5 + 1 / 15) + R2 * gap**2 @ prior
    assert pigou.design_risk(frame, arm, **options) == pytest.approx(expected, rel=1e-5)


def every_assignment(n, treated):
    return [np.isin(np.arange(n), chosen).astype(int) for chosen in combinations(range(n), treated)]


def test_the_risk_of_complete_randomisation_is_the_mean_over_all_assignments():
    risk = procedure(units(9), arm_correlation=0.5, prior_mean=["mu0", "mu1"]).risk
    everyone = every_assignment(9, 3)
    assert risk.beside_random(everyone[0])[1] == pytest.approx(np.mean(list(map(risk, everyone))))


@pytest.mark.parametrize(
    ("n", "treated", "options"),
    [
        (16, 8, {}),
        (15, 3, {"prior_mean": ["mu0", "mu1"]}),
        (14, 7, {"kernel": "linear"}),
        (12, 6, {"estimator": "bayes"}),
        (12, 4, {"estimator": "bayes", "arm_correlation": 0.3}),
    ],
)
def test_annealing_finds_the_enumerated_optimum(n, treated, options):
    options |= {"shares": [n - treated, treated], "deterministic": True}
    searches = {
        name: procedure(units(n), search=name, **options) for name in ("anneal", "greedy", "random")
    }
    risks = np.sort(list(map(searches["anneal"].risk, every_assignment(n, treated))))
    found = {name: p.risk(p.draw(np.random.default_rng(0))) for name, p in searches.items()}
    assert found["anneal"] == pytest.approx(risks[0], rel=1e-5)
    assert risks[0] * (1 - 1e-6) <= found["greedy"] <= risks[len(risks) // 8]
    assert risks[0] * (1 - 1e-6) <= found["random"] <= risks[len(risks) // 50]


def test_no_mixture_beats_the_best_single_assignment():
    """In Bayes risk, and in the slides' minimax risk: the mean of each assignment's worst case."""
    frame, everyone, rng = units(10), every_assignment(10, 5), np.random.default_rng(0)
    lottery, best = procedure(frame), procedure(frame, deterministic=True)
    chosen = best.risk(best.draw(rng))
    mixtures = rng.dirichlet(np.full(len(everyone), 0.02), 500)
    assert (mixtures @ list(map(best.risk, everyone))).min() >= chosen * (1 - 1e-6)
    assert np.mean([lottery.risk(lottery.draw(rng)) for _ in range(50)]) >= chosen * (1 - 1e-6)

    # Over the curves f = root @ z with |z| = 1, the worst squared bias is at z along root' w.
    root = np.linalg.cholesky(prior_covariance(frame, 1, 1) + 1e-12 * np.eye(10))

    def worst(arm):
        w = (2 * arm - 1) / 5
        z = root.T @ w / np.linalg.norm(root.T @ w)
        return (w @ root @ z) ** 2

    assert (mixtures @ list(map(worst, everyone))).min() >= worst(best.draw(rng)) * (1 - 1e-4)


def test_blocks_report_nearly_the_exact_risk(monkeypatch):
    x = pl.DataFrame(np.random.default_rng(0).standard_normal((3_000, 6)))
    monkeypatch.setattr(blocks, "_ONE_BLOCK", 1_000)
    plan = pigou.design(x, covariates=x.columns, seed=0)
    monkeypatch.undo()
    exact = pigou.design_risk(x, plan.arms, covariates=x.columns)
    assert plan.imbalance < 0.02
    assert plan.risk == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("covariates", [[], ["a"], ["a", "b"]])
def test_complete_randomisation_has_the_error_of_an_outcome_of_variance_one(covariates):
    plan = pigou.design(units(400), covariates=covariates, seed=1)
    assert plan.risk_random == pytest.approx(4 / 400, rel=1e-3)
