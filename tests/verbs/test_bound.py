import dataclasses

import numpy as np
import polars as pl
import pytest

import pigou
from tests.building import bound

Y, ARM = pl.col("y"), pl.col("arm")
YOUNG = {"rule": "age <= 40"}


@pytest.fixture
def three(frame):
    """Arm b helps the young, and arm c the old."""
    arm = np.random.default_rng(1).choice(["control", "b", "c"], 1_200)
    helped = np.where(frame["age"] <= 40, "b", "c")
    return frame.with_columns(arm=arm, y=np.random.default_rng(2).normal(1.0 * (arm == helped)))


def test_the_ladder_finds_a_planted_rule(frame):
    result = bound(frame)
    truth = (frame["age"] <= 40).mean()
    assert result.method == "ladder"
    assert 0.5 * truth < result.lower_bound < truth < result.class_upper_bound
    assert result.policy.rule in ("age <= 39", "age <= 40", "age <= 41")
    again = bound(frame, {"rule": result.policy.rule}).policy
    assert (again.estimate, again.std_error, again.share) == pytest.approx(
        (result.policy.estimate, result.policy.std_error, result.policy.share)
    )


def test_without_covariates_the_bound_is_the_one_sided_z_bound(frame):
    result = bound(frame.with_columns(y=Y + ARM), {"asymptotic": True}, covariates=None)
    assert result.policy.rule == "everybody"
    expected = result.policy.estimate - 1.6448536 * result.policy.std_error
    assert result.lower_bound == pytest.approx(expected)


def test_the_baseline_floors_the_bound(frame):
    result = bound(frame, cost=10)
    assert (result.lower_bound, result.class_upper_bound >= 0) == (0, True)
    assert (result.policy.rule, result.policy.share) == ("nobody", 0)
    assert "the bound is 0" in str(result)


def test_baselines_differ_by_their_own_gain(frame):
    def estimate(rule, baseline):
        return bound(frame, {"rule": rule, "baseline": baseline}).policies[0].estimate

    young, everybody = estimate("age <= 40", "nobody"), estimate("everybody", "nobody")
    assert estimate("age <= 40", "everybody") == pytest.approx(young - everybody)
    assert estimate("age <= 40", "best") == pytest.approx(young - max(everybody, 0))
    assert estimate("age <= 40", "zero") == pytest.approx(young + estimate("nobody", "zero"))
    assert estimate("everybody", "age <= 40") == pytest.approx(everybody - young)


def test_the_level_of_welfare_has_no_floor_and_follows_the_origin(frame):
    plain, shifted = (bound(frame.with_columns(y=Y - c), {"baseline": "zero"}) for c in (0, 1e7))
    assert shifted.lower_bound == pytest.approx(plain.lower_bound - 1e7, abs=1e-4)


def test_targeting_a_constant_effect_gains_nothing(frame):
    constant = frame.with_columns(y=ARM + pl.col("w"))
    assert bound(constant).lower_bound > 0.9
    assert bound(constant, {"baseline": "best"}).lower_bound == 0


def test_each_side_of_a_rule_may_get_any_arm(three):
    result = bound(three)
    assert result.policy.rule.startswith('"b" if age <= ')
    assert result.policy.rule.endswith(' else "c"')
    assert 0.7 < result.lower_bound < 1


def test_a_yes_or_no_rule_is_tried_with_each_treated_arm(three):
    result = bound(three, YOUNG)
    assert [policy.rule for policy in result.policies] == [
        f'"{arm}" if age <= 40 else "control"' for arm in "bc"
    ]
    assert result.policy == result.policies[0]
    with pytest.raises(pigou.InputError, match="which of the 2 treated arms"):
        bound(three, {"baseline": "everybody"})


def test_costs_are_paid_for_the_treated(frame, three):
    free = bound(frame, YOUNG).policy
    for cost in (0.3, "price", ["1=0.3"]):
        paid = bound(frame.with_columns(price=0.3), YOUNG, cost=cost, value=2).policy
        assert paid.estimate == pytest.approx(2 * free.estimate - 0.3 * free.share)
    assert '"b"' not in bound(three, cost={"b": 5, "c": 0}).policy.rule


def test_rules_keep_clusters_whole_unless_allowed_to_split_them():
    data = pigou.example("villages").tidy()
    roles = {"outcome": "score", "treatment": "bicycles", "cluster": "village"}
    roles["covariates"] = ["age", "km_to_school"]
    whole, split = bound(data, **roles), bound(data, **roles, split_on=roles["covariates"])
    assert not any("age" in policy.rule for policy in whole.policies)
    assert any("age" in policy.rule for policy in split.policies)


def test_where_is_the_same_as_leaving_rows_out(frame):
    assert bound(frame, where="site != 'Butte'") == bound(frame.filter(pl.col("site") != "Butte"))


def test_units_labels_and_column_order_change_nothing(frame, three):
    expected = bound(frame, weights="w").lower_bound
    for data, roles, scale in [
        (frame.with_columns(w=pl.col("w") * 1_000), {}, 1),
        (frame.with_columns(y=Y * 100 + 5), {}, 100),
        (frame.with_columns(y=-Y), {"minimize": True}, 1),
        (frame.with_columns(income=pl.col("income") * 7.3), {}, 1),
        (frame.with_columns(arm=ARM.replace_strict({0: "z", 1: "a"})), {"control": "z"}, 1),
        (frame.select(reversed(frame.columns)), {"covariates": ["site", "income", "age"]}, 1),
    ]:
        assert bound(data, weights="w", **roles).lower_bound == pytest.approx(scale * expected)
    renamed = three.with_columns(arm=ARM.replace({"b": "z"}))
    assert bound(renamed, YOUNG).lower_bound == pytest.approx(bound(three, YOUNG).lower_bound)


def test_row_order_changes_only_the_simulation(frame):
    first, second = (bound(data, {"draws": 20_000}) for data in (frame, frame.reverse()))
    assert second.lower_bound == pytest.approx(first.lower_bound, abs=0.2 * first.policy.std_error)


def test_a_weight_of_two_is_a_repeated_row(frame):
    roles = {"adjust": "none", "propensity": 0.5}
    doubled = frame.with_columns(w=1 + (pl.col("age") > 30))
    weighted = bound(doubled, YOUNG, weights="w", **roles).policy
    repeated = bound(pl.concat([frame, frame.filter(pl.col("age") > 30)]), YOUNG, **roles).policy
    assert (weighted.estimate, weighted.share) == pytest.approx((repeated.estimate, repeated.share))


def test_two_hundred_covariates_work(frame):
    noise = {f"z{j}": np.random.default_rng(j + 9).normal(size=1_200) for j in range(199)}
    result = bound(frame.with_columns(**noise), covariates=[*noise, "age"])
    assert result.policy.rule.startswith("age <= ")


def test_the_price_of_the_search_is_shown(frame):
    result = bound(frame.with_columns(y=0.1 * ARM + pl.col("w")))
    assert any("named in advance" in note for note in result.notes)


def test_results_are_frozen_and_tidy(frame):
    result = bound(frame, {"cutoffs": {"age": [30, 40]}})
    assert result.tidy()["rule"].to_list() == ["age <= 30", "age <= 40"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.lower_bound = 1
