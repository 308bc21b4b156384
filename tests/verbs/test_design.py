import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pigou

ROW = pl.int_range(pl.len())
BALANCED = {"covariates": ["age", "income", "site"], "id": "id", "seed": 7}


@pytest.fixture
def units(frame):
    return frame.head(300).drop("arm").with_columns(id=ROW.cast(str).str.zfill(4))


def test_a_design_balances_and_says_what_that_is_worth(units):
    holes = units.with_columns(income=pl.when(ROW % 10 > 0).then("income"))
    plan = pigou.design(holes, **BALANCED)
    assert plan.counts == {"control": 150, "treated": 150}
    assert plan.imbalance < 0.05
    assert plan.tidy()["difference"].max() < 0.08
    assert "income missing" in plan.tidy()["covariate"]
    assert plan.equivalent_n == pytest.approx(300 * plan.risk_random / plan.risk)
    assert plan.detectable_effect == pytest.approx(2.8016 * plan.risk**0.5, rel=1e-4)
    assert plan.risk == pytest.approx(
        pigou.design_risk(holes, plan.arms, covariates=BALANCED["covariates"])
    )


def test_shares_follow_the_order_given(units):
    plan = pigou.design(units, arms=["b", "a"], shares=[0.2, 0.8], **BALANCED)
    assert ((plan.arms == "b").sum(), (plan.arms == "a").sum()) == (60, 240)
    assert plan.imbalance < 0.2


def test_row_order_changes_nothing_with_an_id(units):
    first, second = (pigou.design(data, **BALANCED).arms for data in (units, units.reverse()))
    assert (first == second[::-1]).all()


def test_the_seed_is_fresh_unless_given(units):
    first, second = (pigou.design(units, covariates="age") for _ in range(2))
    assert (first.arms != second.arms).any()
    assert (pigou.design(units, covariates="age", seed=first.seed).arms == first.arms).all()


def test_clusters_are_assigned_whole(units):
    plan = pigou.design(units.with_columns(village=ROW // 10), cluster="village", **BALANCED)
    assert (plan.arms.reshape(30, 10) == plan.arms[::10, None]).all()
    assert plan.counts == {"control": 15, "treated": 15}


def test_a_later_wave_makes_up_for_the_first(units):
    first = pl.when(ROW < 60).then(
        pl.when(pl.col("age") > 35).then(pl.lit("treated")).otherwise(pl.lit("control"))
    )
    data = units.with_columns(wave=first)
    plan = pigou.design(data, existing="wave", **BALANCED)
    assert plan.arms[:60].tolist() == data["wave"][:60].to_list()
    assert plan.counts == {"control": 150, "treated": 150}
    assert plan.deterministic
    assert plan.balance[0].difference < 0.02


def test_a_baseline_outcome_sets_the_importance():
    x = pl.DataFrame(np.random.default_rng(0).standard_normal((100, 30)))
    x = x.with_columns(before=pl.col("column_0") + 0.5 * pl.col("column_29"))

    def gap(**options):
        plans = [pigou.design(x, covariates=x.columns[:29], seed=s, **options) for s in range(60)]
        return np.mean([plan.balance[0].difference for plan in plans])

    assert gap(predicts="before") < 0.6 * gap()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"id": ROW // 2}, {}, 'row 2 of the data has "0" in column "id"'),
        ({"village": ROW // 10}, {"cluster": "village", "strata": "site"}, "village=0 spans"),
        ({}, {"shares": [0.2, 0.7]}, "add up to"),
        ({}, {"shares": [1, 1, 1]}, "for each of"),
        ({}, {"arms": ["a", "A"]}, "different labels"),
        ({}, {"r2": 1}, "--r2"),
        ({"wave": pl.lit("treatd")}, {"existing": "wave"}, "not an arm"),
    ],
)
def test_bad_input_is_refused(units, change, options, message):
    with pytest.raises(pigou.InputError, match=message):
        pigou.design(units.with_columns(**change), **BALANCED, **options)


def test_the_command_writes_the_input_back_and_protects_files(command, units, tmp_path):
    source, out, record = (tmp_path / name for name in ("units.csv", "out.csv", "record.json"))
    units.write_csv(source)
    words = [
        "design",
        source,
        "--covariates",
        "age",
        "--id",
        "id",
        "--r2",
        "0.3",
        "--record",
        record,
    ]
    code, printed, _ = command(*words, "--out", out, "--json")
    assert (code, {"risk", "risk_random", "balance", "seed"} < set(printed)) == (0, True)
    written = [line.rpartition(",") for line in out.read_text().splitlines()]
    assert [line for line, _, _ in written] == source.read_text().splitlines()
    assert [arm for _, _, arm in written] == ["arm", *pigou.redraw(record)]

    before = out.read_text(), record.read_text(), source.read_text()
    assert "exists" in command(*words, "--out", tmp_path / "new.csv")[2]
    assert command(*words, "--out", source, "--force")[0] == 2
    assert "--column" in command("design", out, "--out", tmp_path / "again.csv")[2]
    assert (out.read_text(), record.read_text(), source.read_text()) == before


def test_a_record_keeps_every_kind_of_column(units, tmp_path):
    days = [date(2024, 1, 1) + timedelta(days=i % 90) for i in range(300)]
    data = units.with_columns(day=pl.Series(days), member=pl.when(ROW > 3).then(ROW % 2 == 0))
    data = data.with_columns(moment=pl.col("day").cast(pl.Datetime) + timedelta(hours=3))
    names = ["day", "moment", "member", "income", "site"]
    plan = pigou.design(
        data, covariates=names, strata="age=40", id="id", record=tmp_path / "r.json"
    )
    loaded = pigou.Record.load(tmp_path / "r.json")
    assert loaded.units.equals(plan.record.units)
    assert loaded.settings == plan.record.settings
    assert (pigou.redraw(loaded) == plan.arms).all()
    assert (pigou.redraw(loaded, seed=1) != plan.arms).any()


def test_a_record_of_version_1_opens_whole():
    path = Path(__file__).parents[1] / "saved" / "design-record-1.json"
    saved, record = json.loads(path.read_text()), pigou.Record.load(path)
    assert record.assignment.to_list() == saved["assignment"]
    assert record.units["age"].to_list() == saved["units"]["age"]["values"]
    assert (record.seed, record.settings.shares) == (saved["seed"], (0.25, 0.75))


@pytest.mark.parametrize(
    "damage",
    [lambda t: t[:200], lambda t: t.replace('"version": 1', '"version": 2'), lambda t: "[]"],
)
def test_a_damaged_record_is_refused(tmp_path, damage):
    text = (Path(__file__).parents[1] / "saved" / "design-record-1.json").read_text()
    (tmp_path / "r.json").write_text(damage(text))
    with pytest.raises(pigou.InputError, match="design record"):
        pigou.Record.load(tmp_path / "r.json")
