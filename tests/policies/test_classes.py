from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pigou
from pigou.experiment import prepare
from pigou.policies import Ladder, NamedClass, Rule
from pigou.policies.grids import shortest_between
from tests.building import experiment

ROW = pl.int_range(pl.len())


def assert_printed_is_applied(policies, sample, every):
    for family, cells in zip(policies.families, policies.cells(sample.rows), strict=True):
        for index in range(0, len(family.layout), every):
            printed = Rule(family.rule(index).text, sample.arms)
            assert (printed.assign(sample.rows) == family.layout.arms(index)[cells]).all(), (
                printed.text
            )


@pytest.mark.parametrize(("arms", "every"), [(["control", "b"], 3), (["control", 'a "1"', "b"], 7)])
def test_a_printed_rule_assigns_the_arms_that_were_summed(frame, arms, every):
    rng = np.random.default_rng(0)
    data = frame.with_columns(
        pl.when(ROW % 7 > 0).then("income").alias("net income"),
        site=pl.when(ROW % 9 > 0).then("site"),
        member=pl.when(ROW % 11 > 0).then(ROW % 3 == 0),
        code=ROW % 80,
        day=pl.Series([date(2024, 1, 1) + timedelta(days=i % 90) for i in range(1_200)]),
        arm=rng.choice(arms, 1_200),
    )
    names = ["net income", "site", "member", "day", "code"]
    sample = prepare(experiment(data, covariates=names, categorical="code"))
    assert_printed_is_applied(Ladder(sample), sample, every)
    named = NamedClass(sample, ["everybody", "age < 30"], {"net income": [1, 2], "day": []})
    assert_printed_is_applied(named, sample, 1)


def test_the_ladder_does_not_depend_on_outcomes(frame):
    first, second = (
        Ladder(prepare(experiment(data))) for data in (frame, frame.with_columns(y=-pl.col("w")))
    )
    assert [f.rule(0).text for f in first.families] == [f.rule(0).text for f in second.families]


@given(st.lists(st.floats(-1e15, 1e15), min_size=2, max_size=2, unique=True))
def test_a_short_cut_separates_its_neighbours(ends):
    low, high = sorted(ends)
    assert low <= shortest_between(low, high) < high


def test_a_cut_on_times_a_millisecond_apart_is_printed_as_it_is_evaluated(frame):
    data = frame.with_columns(t=(pl.col("age") * 1_000 + 17 * 10**14).cast(pl.Datetime("us")))
    found = pigou.bound(experiment(data), cutoffs="t").policy
    again = pigou.bound(experiment(data), rule=found.rule).policy
    assert 0.3 < found.share == pytest.approx(again.share)
