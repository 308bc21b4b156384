import numpy as np
import pytest
from scipy import special, stats
from sklearn.neighbors import KNeighborsRegressor

import pigou
from pigou.experiment import prepare
from pigou.scenarios import Scenario
from pigou.scenarios.trials import lognormal
from pigou.scores import Means, make_plan, plan
from pigou.scores.dealing import Folds
from pigou.scores.guard import student
from tests.building import bound

EVERYBODY = {"rule": "everybody"}


def sample_of(scenario, seed=0, **roles):
    trial = scenario.draw(np.random.default_rng(seed))
    return prepare(pigou.Experiment(trial.frame, **(trial.roles | roles)))


def test_without_adjustment_the_gain_is_the_difference_in_means(frame):
    treated, control = (frame.filter(arm=arm)["y"].to_numpy() for arm in (1, 0))
    (gain,) = bound(frame, EVERYBODY, adjust="none").policies
    assert gain.estimate == pytest.approx(treated.mean() - control.mean())
    assert gain.std_error == pytest.approx(np.sqrt((treated.var() + control.var()) / 600))


def test_unequal_arms_give_neymans_standard_error():
    frame = Scenario(500, (0.8, 0.2)).draw(np.random.default_rng(0)).frame
    treated, control = (frame.filter(arm=arm)["y"].to_numpy() for arm in (1, 0))
    (gain,) = bound(frame, EVERYBODY, covariates=None).policies
    assert gain.std_error == pytest.approx(np.sqrt(treated.var() / 100 + control.var() / 400))


def test_pairs_give_the_paired_standard_error():
    trial = Scenario(400, block=2).draw(np.random.default_rng(0))
    by_arm = [trial.frame.filter(arm=arm).sort("strata")["y"].to_numpy() for arm in (0, 1)]
    differences = by_arm[1] - by_arm[0]
    (gain,) = bound(trial.frame, EVERYBODY, strata="strata", covariates=None).policies
    assert gain.estimate == pytest.approx(differences.mean())
    assert gain.std_error == pytest.approx(differences.std() / np.sqrt(200))


@pytest.mark.parametrize(
    "adjust", ["auto", "linear", "forest", "boosting", KNeighborsRegressor(30)]
)
def test_every_outcome_model_gains_precision(frame, adjust):
    plain, adjusted = (
        bound(frame, EVERYBODY, adjust=model, covariates=["income"]).policies[0]
        for model in ("none", adjust)
    )
    assert adjusted.std_error < 0.92 * plain.std_error
    assert adjusted.estimate == pytest.approx(plain.estimate, abs=2 * plain.std_error)


def test_useless_covariates_cost_next_to_nothing():
    scenario = Scenario(200, outcome=lambda x, e, rng: (np.exp(e), 0 * e), covariates=40)
    ratios = []
    for seed in range(10):
        trial = scenario.draw(np.random.default_rng(seed))
        auto, none = (
            bound(trial.frame, EVERYBODY, **trial.roles, adjust=adjust).policies[0].std_error
            for adjust in ("auto", "none")
        )
        ratios.append(auto / none)
    assert max(ratios) < 1.01


def test_a_learner_that_memorises_sees_no_row_of_its_own():
    sample = sample_of(Scenario(500), adjust=KNeighborsRegressor(1))
    assert make_plan(sample, np.random.default_rng(0)).score(sample.rows).residual.std() > 1


def test_folds_are_balanced_by_arm_and_keep_clusters_whole():
    rows = sample_of(Scenario(50, (0.9, 0.1), lognormal(1), cluster_rows=8)).rows
    fold = Folds.deal(rows, 5, np.random.default_rng(0))(rows)
    first = rows.clusters.first
    assert (fold == fold[first][rows.clusters.index]).all()
    assert np.bincount(fold[first] * 2 + rows.arm[first]).tolist() == [9, 1] * 5


def counts(treated, control, scale=(1.0, 1.0)):
    """The difference of two scaled Poisson counts, with unlimited degrees of freedom."""
    noise = [np.array([k * h**2]) for k, h in zip((treated, control), scale, strict=True)]
    return Means(
        estimate=np.array([treated * scale[0] - control * scale[1]]),
        variance=sum(noise),
        degrees=np.array([1e12]),
        noise=sum(noise),
        rule_noise=noise[0],
        baseline_noise=noise[1],
        rule_slope=np.full((2, 1), scale[0]),
        baseline_slope=np.full((2, 1), scale[1]),
        slope=np.zeros((2, 1)),
    )


def test_for_one_count_the_upper_limit_is_the_poisson_score_limit():
    z, k = 1.96, 3
    expected = k + z**2 / 2 + z * np.sqrt(k + z**2 / 4)
    assert counts(k, 0, (1, 0)).upper(z) == pytest.approx(expected)


def test_a_small_arm_without_events_proves_nothing():
    means = counts(18, 0, (1 / 1_800, 1 / 200))
    assert means.lower(1.645, asymptotic=True) > 0 > means.lower(1.645)


@pytest.mark.parametrize("degrees", [4, 10, 100, 10_000])
@pytest.mark.parametrize("z", [1.645, 3.0])
def test_student_is_just_above_the_exact_quantile(degrees, z):
    exact = stats.t.ppf(stats.norm.cdf(z), degrees)
    assert (
        exact * (1 - 1e-9) <= student(np.array(z), np.array(degrees)) < exact * (1 + 0.3 / degrees)
    )


def test_propensities_are_fitted_to_all_rows_when_training_takes_a_sample(monkeypatch):
    monkeypatch.setattr(plan, "MOST_TRAINING_ROWS", 3_000)
    scenario = Scenario(60_000, assignment="confounded", covariates=3)
    sample = sample_of(scenario, adjust="none")
    rows = sample.rows
    fitted = make_plan(sample, np.random.default_rng(0)).predict(rows)[0][:, 1]
    truth = special.expit(rows.covariates @ [0.4, 0, -0.6])
    assert (fitted - truth).std() < 0.012
