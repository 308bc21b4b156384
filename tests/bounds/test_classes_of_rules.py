import numpy as np
import polars as pl
import pytest
from scipy import special

from pigou.policies import named
from pigou.verbs import bound as verb
from tests.building import bound

PLAIN = {"asymptotic": True, "draws": 40_000}
AGES = "age=22,26,30,34,38,42,46,50,54,60,65"


def same_rule_alone(frame, result, **roles):
    alone = bound(frame, {"rule": result.policy.rule, "baseline": result.baseline}, **roles).policy
    return (alone.estimate, alone.std_error, alone.share) == pytest.approx(
        (result.policy.estimate, result.policy.std_error, result.policy.share)
    )


@pytest.mark.parametrize("baseline", ["nobody", "everybody"])
def test_sorting_cells_gives_what_enumerating_them_gives(frame, monkeypatch, baseline):
    options = PLAIN | {"cells": AGES, "method": "lf", "baseline": baseline}
    listed = bound(frame, options)
    monkeypatch.setattr(verb, "MOST_ENUMERATED", 0)
    ordered = bound(frame, options)
    assert ordered.policy.rule == listed.policy.rule
    assert ordered.lower_bound == pytest.approx(
        listed.lower_bound, abs=0.06 * listed.policy.std_error
    )
    assert ordered.class_upper_bound == pytest.approx(listed.class_upper_bound)


@pytest.mark.parametrize(
    "cells", [["site", "age=40"], ["age=30,40,50,60", "site"], ["site", "age"]]
)
def test_a_subset_of_cells_is_printed_as_a_rule(frame, cells):
    holes = frame.with_columns(
        site=pl.when(pl.int_range(pl.len()) % 9 > 0).then("site"),
        y=pl.col("y") + 3 * pl.col("arm") * (pl.col("age") <= 40),
    )
    result = bound(holes, {"cells": cells})
    assert result.lower_bound > 0
    assert same_rule_alone(holes, result)


@pytest.mark.parametrize("baseline", ["nobody", "best", "site == 'Omaha'"])
def test_running_sums_give_what_a_table_of_cutoffs_gives(frame, monkeypatch, baseline):
    options = PLAIN | {"cutoffs": "age", "baseline": baseline}
    tabled = bound(frame, options)
    monkeypatch.setattr(named, "_MOST_TABLED", 0)
    running = bound(frame, options)
    assert running.policy.rule == tabled.policy.rule
    assert running.lower_bound == pytest.approx(
        tabled.lower_bound, abs=0.04 * tabled.policy.std_error
    )


def test_cutoffs_on_a_continuous_column_use_every_value(frame):
    data = frame.with_columns(age=pl.col("age") + pl.col("income") % 1)
    result = bound(data, {"cutoffs": "age"})
    assert result.n_rules == data["age"].n_unique()
    assert 39 < float(result.policy.rule.split()[-1]) < 42
    assert same_rule_alone(data, result)


def test_the_self_normalized_critical_value_has_its_closed_form(frame):
    rules = ["age <= 39", "age <= 40", "age <= 41", "age > 40"]
    result = bound(
        frame, {"rule": rules, "method": "self-normalized", "asymptotic": True, "draws": None}
    )
    z = special.ndtri(1 - 0.045 / 3)  # the last rule is far below the bound
    critical = (result.policy.estimate - result.lower_bound) / result.policy.std_error
    assert critical == pytest.approx(z / np.sqrt(1 - z**2 / 1_200))


def test_two_step_ignores_hopeless_rules_at_the_price_of_its_first_step(frame):
    options = PLAIN | {"rule": ["age <= 40", "age > 45", "age > 55"]}
    two_step, lf = (bound(frame, options | {"method": m}) for m in ("two-step", "lf"))
    critical = (two_step.policy.estimate - two_step.lower_bound) / two_step.policy.std_error
    assert critical == pytest.approx(special.ndtri(0.955), abs=0.02)
    assert two_step.lower_bound > lf.lower_bound
