import numpy as np
import pytest
from sklearn.linear_model import Ridge

import pigou
from pigou.bounds import learned
from pigou.experiment import prepare
from pigou.learners.terms import Terms
from pigou.scenarios import Scenario
from studies import learners, methods
from tests.building import bound


def run(scenario, **options):
    trial = scenario.draw(np.random.default_rng(0))
    return pigou.bound(pigou.Experiment(trial.frame, **trial.roles), **options)


@pytest.mark.parametrize(
    ("method", "learner"),
    [
        ("sequential", "gp"),
        ("sequential", "series"),
        ("sequential", Ridge()),
        ("split", "forest"),
        ("cross-fit", "boosting"),
    ],
)
def test_every_learner_finds_most_of_a_clear_gain(method, learner):
    result = run(Scenario(3_000, effect=lambda x: 2 * x[0]), method=method, learner=learner)
    assert 0.55 < result.lower_bound < 2 / np.sqrt(2 * np.pi) + 0.05
    assert (result.policy.rule, result.readable_policy) == ("learned policy", None)
    assert any("no guarantee" in note for note in result.notes) == (method == "cross-fit")


def test_arms_clusters_and_weights_are_learned_together():
    scenario = Scenario(
        300, (1 / 3,) * 3, effect=lambda x: [2 * x[0], -2 * x[0]], cluster_rows=8, weight_spread=0.3
    )
    assert 1.0 < run(scenario, method="sequential").lower_bound < 1.6
    assert 0.8 < run(scenario, method="sequential", baseline="best").lower_bound < 1.6


def test_the_learned_rung_takes_over_where_rules_cannot_follow():
    result = run(Scenario(20_000, effect=lambda x: x[0] * x[1] * x[2], covariates=10))
    assert 0.17 < result.lower_bound < (2 / np.pi) ** 1.5 / 2
    assert result.policy.rule == "learned policy"
    assert result.readable_policy.lower_bound < 0.05
    assert "for no named rule" in str(result)


@pytest.mark.parametrize("method", ["sequential", "split", "cross-fit"])
def test_no_row_is_judged_by_a_policy_that_saw_it(method):
    trial = Scenario(600).draw(np.random.default_rng(0))
    sample = prepare(pigou.Experiment(trial.frame, **trial.roles))
    scores = np.random.default_rng(1).choice([-1.0, 1.0], (600, 1))
    first = learned.hold_out(sample, scores, method, "gp", np.random.default_rng(2))
    last = first.fold == first.fold.max()
    scores[last] = 1
    second = learned.hold_out(sample, scores, method, "gp", np.random.default_rng(2))
    assert (first.predicted[last] == second.predicted[last]).all()
    assert (first.predicted == second.predicted).all() == (method != "cross-fit")


def test_a_memorising_outcome_model_leaks_nothing_into_sequential():
    t = [learners.leak_t_statistic(seed)[0] for seed in range(100)]
    assert abs(np.mean(t)) < 0.3


def test_products_are_products_of_their_variables():
    features = np.random.default_rng(0).standard_normal((2_000, 4))
    features[:, 3] = features[:, 3] > 0
    terms = Terms.fit(features, (False,) * 4, 2_000)
    columns = terms(features)
    for row, factors in zip(columns[::-1], terms.products[::-1], strict=False):
        assert row == pytest.approx(columns[1 + np.array(factors)].prod(axis=0), abs=1e-6)


@pytest.mark.parametrize("case", ["lognormal 1.48, n 200, p 0.9", "Gaussian, n 200, p 0.1"])
def test_other_methods_are_seldom_above_the_truth(case):
    columns = ["two-step", "self-normalized", "16 cells", "sequential"]
    assert np.nansum(methods.errors(case, columns, range(150)), axis=0).max() <= 13


@pytest.mark.parametrize(
    "options",
    [
        {"method": "split", "rule": "age < 30"},
        {"method": "split", "draws": 1_000},
        {"method": "gms", "learner": "forest"},
        {"cells": "site", "rule": "age < 30"},
        {"cells": "age", "method": "gms"},
        {"cells": "age", "baseline": "best"},
    ],
)
def test_an_option_that_a_method_cannot_honour_is_an_error(frame, options):
    with pytest.raises(pigou.InputError, match="--"):
        bound(frame, {"draws": None} | options)
