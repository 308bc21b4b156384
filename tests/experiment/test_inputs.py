"""What users bring, and what they must get."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import pigou
from pigou.experiment import prepare
from pigou.scenarios import Scenario
from tests.building import bound, experiment

ROW = pl.int_range(pl.len())
ARM = pl.col("arm")


def refusal(data, options=None, **roles):
    with pytest.raises(pigou.InputError) as caught:
        bound(data, options, **roles)
    return str(caught.value)


def test_a_misspelt_column_gets_a_suggestion(frame):
    assert 'no column "Incom" in the data. Did you mean "income"?' in refusal(
        frame, outcome="Incom"
    )


def test_missing_outcomes_and_arms_are_counted_by_arm(frame):
    holes = frame.with_columns(
        y=pl.when(ROW % 20 > 0).then("y"), arm=pl.when(ROW % 100 != 1).then("arm")
    )
    result = bound(holes)
    lost = frame.filter(ROW % 20 == 0)["arm"].sum()
    assert (result.n, result.n_dropped) == (1_128, 72)
    assert 'Dropped 12 rows with no "arm".' in result.notes
    assert any(f"{60 - lost} of" in note and f"{lost} of" in note for note in result.notes)


def test_unequal_losses_are_not_dropped_by_default(frame):
    holes = frame.with_columns(y=pl.when((ARM == 0) | (pl.col("y") > -1)).then("y"))
    assert "Lee" in bound(holes).notes[0]
    assert bound(holes).lower_bound < bound(holes, missing="drop").lower_bound - 0.1
    assert bound(holes, missing="drop").n_dropped == holes["y"].null_count()


def test_awkward_covariates_drop_no_row(frame):
    awkward = frame.with_columns(
        age=pl.when(ROW % 7 > 0).then("age"),
        site=pl.when(ROW % 9 > 0).then("site"),
        constant=1,
        empty=None,
        twin=pl.col("income"),
        day=pl.Series([date(2024, 1, 1) + timedelta(days=i % 90) for i in range(1_200)]),
    )
    names = ["age", "site", "income", "constant", "empty", "twin", "day"]
    result = bound(awkward, covariates=names)
    assert (result.n, result.n_dropped) == (1_200, 0)
    assert result.lower_bound > 0.15
    assert "age" in result.policy.rule


@pytest.mark.parametrize("name", ["y", "arm", "serial", "token", "person_id"])
def test_an_id_the_outcome_or_the_treatment_is_no_covariate(frame, name):
    ids = frame.with_columns(serial=ROW + 100, token="k" + ROW.cast(str), person_id=ROW * 9_973)
    assert f'"{name}"' in refusal(ids, covariates=["age", name])


def test_spellings_of_an_arm_are_one_arm(frame):
    spelt = np.array(["Treated", "treated ", "TREATED"])[np.arange(1_200) % 3]
    result = bound(frame.with_columns(arm=np.where(frame["arm"], spelt, "Control")))
    assert result.lower_bound == pytest.approx(bound(frame).lower_bound)
    assert any("one arm" in note for note in result.notes)


def test_an_unclear_control_is_asked_for(frame):
    assert "--control" in refusal(frame.with_columns(arm=ARM + 1))
    assert "not an arm" in refusal(frame, control="none")


def test_shares_that_differ_by_stratum_give_the_right_answer():
    trial = Scenario(20_000, (0.85, 0.15), effect=lambda x: 0.5, assignment="strata")
    drawn = trial.draw(np.random.default_rng(0))
    roles = drawn.roles | {"covariates": None}
    gain = pigou.bound(pigou.Experiment(drawn.frame, **roles)).policy
    assert gain.estimate == pytest.approx(0.5, abs=3 * gain.std_error)
    assert gain.std_error < 0.02


def test_arms_that_covariates_predict_are_refused_until_the_propensity_is_fitted():
    trial = Scenario(5_000, effect=lambda x: 0.5, assignment="confounded")
    drawn = trial.draw(np.random.default_rng(0))
    message = refusal(drawn.frame, covariates=drawn.roles["covariates"])
    assert all(word in message for word in ('"x3"', "--strata", "--propensity estimate"))
    gain = bound(drawn.frame, {"rule": "everybody"}, **drawn.roles).policy
    assert gain.estimate == pytest.approx(0.5, abs=3 * gain.std_error)


def test_a_rule_on_a_column_that_treatment_changed_is_refused(frame):
    attended = frame.with_columns(attended=ARM * (ROW % 2))
    assert '"attended" predicts' in refusal(attended, {"rule": "attended == 1"})


def test_fitted_propensities_need_overlap(frame):
    split = frame.with_columns(arm=(pl.col("age") > 40).cast(int))
    assert "do not overlap" in refusal(split, propensity="estimate")


def test_a_stratum_that_lacks_an_arm_is_named(frame):
    lopsided = frame.filter((pl.col("site") != "Omaha") | (ARM == 1))
    assert 'stratum site="Omaha" lacks the arm "0"' in refusal(lopsided, strata="site")


def test_a_probability_of_one_is_refused(frame):
    certain = frame.with_columns(p=pl.when(ROW == 4).then(1.0).otherwise(0.5))
    assert "row 5" in refusal(certain, propensity="p")
    assert "below 1" in refusal(frame, propensity=1)


def test_a_stated_propensity_that_the_data_contradict_is_refused(frame):
    assert "holds 50.0%" in refusal(frame, propensity=0.7)


def test_every_way_to_state_a_propensity_agrees(frame):
    expected = bound(frame).lower_bound
    for given in (0.5, "p", ["1=0.5"], {0: 0.5, 1: 0.5}):
        result = bound(frame.with_columns(p=0.5), propensity=given)
        assert result.lower_bound == pytest.approx(expected)


def test_shares_are_counted_in_clusters(frame):
    sizes = [10, 10, 500, 200, 240, 240]
    cluster = np.repeat(np.arange(6), sizes)
    data = frame.with_columns(cluster=cluster, arm=(cluster < 2).astype(int))
    rows = prepare(experiment(data, cluster="cluster", covariates=None)).rows
    assert rows.propensity[:, 1] == pytest.approx(1 / 3)


def test_a_cluster_holds_one_arm_and_lies_in_one_stratum(frame):
    assert "more than one arm" in refusal(frame.with_columns(c=ROW // 10), cluster="c")
    assert "spans" in refusal(frame.with_columns(c=ROW // 10 * 2 + ARM), cluster="c", strata="site")


def test_data_that_cannot_support_a_bound_say_so(frame):
    assert "cannot support" in refusal(frame.with_columns(y=0))
    assert "cannot support" in refusal(frame.with_columns(arm=(ROW == 0).cast(int)))


@pytest.mark.parametrize(
    ("options", "roles", "message"),
    [
        ({"method": "ladder", "rule": "age < 30"}, {}, "chooses its own"),
        ({"rule": "age < 30"}, {"split_on": ["site"]}, "--split-on"),
        ({"rule": "y > 0"}, {}, "is the outcome"),
        ({"cutoffs": "site"}, {}, "needs numbers"),
        ({"baseline": "best"}, {"covariates": None}, "nothing to target"),
        ({"level": 95}, {}, "--level"),
        ({"draws": 10}, {}, "--draws"),
        ({"method": "gsm"}, {}, "--method"),
        ({}, {"adjust": "forest", "covariates": None}, "needs --covariates"),
        ({}, {"split_on": ["w"]}, "--covariates"),
        ({}, {"value": -1}, "--minimize"),
        ({}, {"where": "age > 100"}, "no rows"),
        ({}, {"encoding": "latin-1"}, "only to delimited"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_an_error(frame, options, roles, message):
    assert message in refusal(frame, options, **roles)


def test_a_level_that_only_a_dropped_row_has_leaves_the_column_text(frame):
    data = frame.with_columns(
        size=(pl.col("age") % 3).cast(str).shift(fill_value="3+"), arm=pl.col("arm").shift()
    )
    result = pigou.bound(experiment(data, covariates="size"), rule='size == "1"')
    assert result.policies[0].share == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize("slip", ["north", "North.", "\uff2eorth"])
def test_a_level_spelled_two_ways_is_named(frame, slip):
    data = frame.with_columns(site=pl.Series([slip, "South", "North", "North"] * 300))
    note = f'In "site", "North", "{slip}" count as different levels.'
    assert note in str(bound(data))
    assert note in str(pigou.design(data, covariates="site"))
    assert "different levels" not in str(bound(frame))
