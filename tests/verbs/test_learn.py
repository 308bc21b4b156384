import numpy as np
import polars as pl
import pytest

import pigou
from pigou.scenarios import Scenario
from studies import policies
from tests.building import experiment


def learn(effect, n=4_000, roles=None, shares=(0.5, 0.5), **options):
    scenario = Scenario(n, shares, effect=effect)
    trial, truth = scenario.draw(np.random.default_rng(0)), scenario.population(50_000)
    data = trial.frame.with_columns(price=pl.col("x5").abs())
    result = pigou.learn(pigou.Experiment(data, **trial.roles, **(roles or {})), **options)
    arm = result.policy.assign(truth.frame.with_columns(price=pl.col("x5").abs())).astype(int)
    return result, truth.value(arm) - truth.value(0 * arm)


@pytest.mark.parametrize(
    ("effect", "depth"),
    [
        (lambda x: 1, 0),
        (lambda x: np.sign(x[0]), 1),
        (lambda x: np.sign(x[0] * x[1]), 2),
        (lambda x: np.sign(x[0] * x[1] * x[2]) * 2, 3),
    ],
)
def test_cross_validation_picks_the_planted_depth(effect, depth):
    result, gain = learn(effect, 2_000)
    assert result.depth == depth
    assert 0.5 * gain < result.lower_bound < gain
    assert (result.targeting_lower_bound > 0) == (depth > 0)
    assert sum(leaf.share for leaf in result.leaves) == pytest.approx(1)


def test_the_estimate_is_honest_where_there_is_nothing_to_find():
    result, _ = learn(lambda x: 0, 1_000, depth=2)
    assert result.lower_bound < 0
    assert abs(result.estimate) < 2.5 * result.std_error


@pytest.mark.parametrize("options", [{"depth": 2}, {"kind": "linear"}, {"kind": "score"}])
def test_every_kind_keeps_a_budget_and_traces_the_curve(options):
    result, gain = learn(lambda x: 2 + 2 * x[0], 2_000, budget=0.3, **options)
    assert 0.27 < result.share <= 0.3 + 1e-9
    assert result.lower_bound < gain > 1.15
    assert [point.budget for point in result.curve] == pytest.approx(np.arange(1, 11) / 10)
    assert result.curve[2].lower < result.lower_bound < gain < result.curve[2].upper
    assert result.curve[-1].estimate > result.curve[0].upper


@pytest.mark.parametrize("kind", ["tree", "linear", "score"])
def test_a_limit_on_spending_favours_the_cheap(kind):
    result, _ = learn(lambda x: 4, roles={"cost": "price"}, kind=kind, spend=0.2, curve=False)
    people = pl.DataFrame(
        np.random.default_rng(1).standard_normal((20_000, 5)), [f"x{j}" for j in range(1, 6)]
    )
    people = people.with_columns(price=pl.col("x5").abs())
    treated = result.policy.assign(people) == "1"
    assert 0.15 < np.mean(treated * people["price"].to_numpy()) < 0.215
    assert treated.mean() > (0.2 if kind == "linear" else 0.5)


@pytest.mark.parametrize("kind", ["tree", "score"])
def test_each_arm_goes_where_it_helps(kind):
    result, gain = learn(lambda x: [x[0], -x[0]], shares=(1 / 3,) * 3, kind=kind)
    assert 0.72 < gain > result.targeting_lower_bound > 0.4


@pytest.mark.parametrize("kind", ["tree", "linear", "score"])
def test_split_on_keeps_a_covariate_out_of_the_rule(frame, kind):
    result = pigou.learn(experiment(frame, split_on=["income", "site"]), kind=kind)
    assert "age" not in result.policy.columns


def test_ready_made_rewards_serve_every_verb(frame):
    data = frame.with_columns(
        control=pl.col("w"), offer=pl.col("w") + pl.col("y") * (4 * pl.col("arm") - 2)
    )
    trial = pigou.Experiment(data, rewards=["offer", "control"], covariates=["age", "site"])
    gain = (data["offer"] - data["control"]).to_numpy()
    (effect,) = pigou.estimate(trial).effects
    assert (effect.estimate, effect.std_error) == pytest.approx(
        (gain.mean(), gain.std() / np.sqrt(1_200))
    )
    assert 0.1 < pigou.bound(trial).lower_bound < 0.45
    assert pigou.diagnose(trial).gap.lower > 0


@pytest.mark.parametrize(
    "options",
    [
        {"depth": 4},
        {"kind": "linear", "depth": 2},
        {"budget": 30},
        {"spend": 1},
        {"kind": "score", "holdout": 0},
    ],
)
def test_an_option_that_cannot_be_honoured_is_an_error(frame, options):
    with pytest.raises(pigou.InputError, match="--"):
        pigou.learn(experiment(frame), **options)


def test_fifty_judges_allow_for_a_tail_that_only_the_other_rows_show():
    misses = policies.errors("halved spread, n 200, p 0.5, effect", ["score"], range(200))
    assert np.nanmean(misses) <= 0.05


def test_the_bound_is_seldom_above_the_rules_own_gain():
    columns = ["tree, budget", "linear", "score"]
    assert (
        np.nansum(policies.errors("Gaussian, n 200, p 0.1", columns, range(120)), axis=0).max()
        <= 11
    )
