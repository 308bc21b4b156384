import duckdb
import numpy as np
import polars as pl
import pytest

import pigou
from pigou.data import engines, local, parallel, streams
from pigou.experiment import prepare
from pigou.policies.search.binned import Histograms
from tests.streams.comparing import (
    BY_ROW,
    BY_USER,
    DESIGNS,
    assert_default_bound_agrees,
    assert_named_class_agrees,
    figures,
)


def folder(frame, path, write="write_parquet"):
    path.mkdir(exist_ok=True)
    for k, part in enumerate(frame.iter_slices(9_000)):
        getattr(part, write)(path / f"part-{k}.{write.removeprefix('write_')}")
    (path / "_SUCCESS").touch()
    return path


def partitioned(frame, path):
    frame.write_parquet(path, partition_by="day")
    return path


SOURCES = {
    "Parquet files": folder,
    "a glob of CSV files": lambda frame, path: f"{folder(frame, path, 'write_csv')}/*.csv",
    "folders by day": partitioned,
    "a lazy frame": lambda frame, _: frame.lazy(),
    "a relation": lambda frame, _: duckdb.from_arrow(frame.to_arrow()),
}


def both(frame, verb, roles, **options):
    return (verb(pigou.Experiment(frame, **roles, stream=s), **options) for s in (True, False))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("source", SOURCES)
def test_a_named_class_is_the_same_streamed_and_in_memory(visits, tmp_path, source, design):
    data = SOURCES[source](visits, tmp_path / "data")
    assert_named_class_agrees(visits, data, DESIGNS[design], stream=True)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("order", [["arm", "coin"], ["day"], ["age"]])
def test_the_order_of_the_files_changes_nothing(visits, tmp_path, order, design):
    data = folder(visits.sort(order), tmp_path)
    assert_named_class_agrees(visits, data, DESIGNS[design], stream=True)
    assert_default_bound_agrees(visits, data, DESIGNS[design], stream=True)


@pytest.mark.parametrize(
    ("roles", "options"),
    [
        ({"where": "day < 20", "minimize": True}, {"cells": ["region", "age=40"]}),
        ({}, {"cutoffs": "age", "baseline": "best"}),
        ({"propensity": "p"}, {"cells": ["day"], "baseline": "everybody"}),
        ({"strata": "site"}, {"rule": "age < 40", "baseline": "x > 0"}),
        ({"outcome": "gappy", "missing": "drop"}, {"rule": "age < 40", "baseline": "zero"}),
        (
            {"outcome": "", "treatment": None, "strata": None, "rewards": ["x", "y"]},
            {"cutoffs": "day"},
        ),
    ],
)
def test_every_role_streams(visits, roles, options):
    row = pl.int_range(pl.len())
    frame = visits.with_columns(
        p=pl.when(region="north").then(0.3).otherwise(0.5),
        gappy=pl.when(row % 9 > 0).then("y_coin"),
        # Twenty pairs, whose rows lie far apart.
        site=pl.when(row.over("coin") % 700 == 0, row.over("coin") < 14_000)
        .then((row.over("coin") // 700).cast(str))
        .otherwise("region"),
    )
    assert_named_class_agrees(frame, frame, BY_ROW | roles, options, stream=True)


@pytest.mark.parametrize("design", DESIGNS)
def test_worker_processes_give_the_same_sums(visits, tmp_path, monkeypatch, design):
    monkeypatch.setattr(local, "TASK_ROWS", 13_000)
    data = folder(visits, tmp_path)
    assert_named_class_agrees(visits, data, DESIGNS[design], stream=True)
    assert_default_bound_agrees(visits, data, DESIGNS[design], stream=True)
    with pytest.raises(pigou.InputError, match="a weight must be 0 or more"):
        pigou.bound(pigou.Experiment(data, **DESIGNS[design] | {"weights": "x"}, stream=True))


def test_the_rows_held_come_from_all_over_the_data(visits):
    sample = prepare(pigou.Experiment(visits, **BY_ROW, stream=True))
    counts = np.histogram(sample.rows.data.rows, 10, (0, len(visits)))[0]
    assert counts == pytest.approx([500] * 10, abs=80)
    assert sample.total(len) == len(visits)


def test_trimming_and_compliers_stream(visits):
    frame = visits.with_columns(
        lost=pl.when((pl.col("coin") == 1) | (pl.col("day") > 2)).then("y_coin"),
        took=pl.col("coin") * (pl.col("day") < 20),
    )
    ours, theirs = (r.effects[0] for r in both(frame, pigou.estimate, BY_ROW | {"outcome": "lost"}))
    assert ours.trimming_bounds == pytest.approx(theirs.trimming_bounds, abs=theirs.std_error / 4)
    ours, theirs = (
        r.effects[0] for r in both(frame, pigou.estimate, BY_ROW | {"received": "took"})
    )
    assert vars(ours.compliers) == pytest.approx(vars(theirs.compliers))


@pytest.mark.parametrize("design", DESIGNS)
def test_diagnose_is_the_same_streamed_and_in_memory(visits, design):
    roles = DESIGNS[design] | {"covariates": "age", "adjust": "none"}
    ours, theirs = both(visits, pigou.diagnose, roles, cells=["region", "age=40"])
    assert figures(ours.cells) == pytest.approx(figures(theirs.cells), rel=1e-9)
    assert ours.gap.upper == pytest.approx(theirs.gap.upper, rel=0.03)
    assert vars(ours.learned_effect_sd) == pytest.approx(vars(theirs.learned_effect_sd), rel=0.15)


@pytest.mark.parametrize(
    "roles",
    [
        {"covariates": ["x", "region"], "strata": "day=10,20", "weights": "w"},
        {"treatment": "by_user", "cluster": "user", "covariates": "x"},
        {"treatment": "w", "outcome": "gappy"},
    ],
)
def test_optimize_is_the_same_streamed_and_in_memory(visits, roles):
    frame = visits.with_columns(
        by_user=pl.col("dose").first().over("user"), gappy=pl.when(pl.col("day") > 0).then("y")
    )
    roles = {"outcome": "y_dose", "treatment": "dose"} | roles
    ours, theirs = both(frame, pigou.optimize, roles, objective="production", prices=0.5)
    names = "at", "estimate", "std_error"
    assert figures(ours.doses, names) == pytest.approx(figures(theirs.doses, names), rel=1e-9)
    assert ours.optimum == pytest.approx(theirs.optimum, abs=1e-6)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_histograms_as_rows_give_every_tree_its_total(visits, depth):
    frame = visits.with_columns(x=pl.when(pl.col("day") > 2).then("x"))
    sample = prepare(pigou.Experiment(frame, **BY_ROW, covariates=["age", "x", "region", "w"]))
    rows, histograms = sample.rows, Histograms(sample, [0, 1, 2, 3], depth, 2)
    features, fold, channels = histograms.as_rows(histograms.sums(rows, rows.arm, [rows.outcome]))
    rng = np.random.default_rng(depth)
    for _ in range(20):
        asked = [(j, rng.choice(histograms.grids[j].cuts)) for j in rng.integers(4, size=depth)]
        signs = rng.random(depth) < 0.5

        def leaf(x, asked=asked, signs=signs):
            return np.all([(x[:, j] <= c) == s for (j, c), s in zip(asked, signs, strict=True)], 0)

        total = rows.outcome[leaf(rows.covariates) & (rows.arm == 1)].sum()
        assert channels[leaf(features) & (fold == 1), 0].sum() == pytest.approx(total, abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"depth": 2, "holdout": 0}, {"depth": 3, "budget": 0.2}])
def test_a_streamed_tree_is_marked_as_binned_and_nearly_as_good(visits, options):
    roles = BY_ROW | {"covariates": ["age", "x", "region"]}
    result = pigou.learn(pigou.Experiment(visits, **roles, stream=True), **options)
    treated = result.policy.assign(visits) == "1"
    gain = np.mean(treated * np.where(visits["age"] <= 40, 0.5, -0.3))
    assert treated.mean() == pytest.approx(result.share)
    assert result.share <= options.get("budget", 1)
    assert 0.85 * 0.5 * options.get("budget", 23 / 52) < gain
    assert gain / 2 < result.lower_bound < gain
    assert not result.exact
    assert any("bins" in note for note in result.notes)


def test_a_value_that_only_a_late_batch_has_is_read_as_in_memory(visits, tmp_path):
    last = pl.int_range(pl.len()) == pl.len() - 1
    frame = visits.with_columns(
        day=pl.when(last).then(pl.lit("2.5")).otherwise(pl.col("day").cast(str)),
        size=pl.when(last).then(pl.lit("3+")).otherwise((pl.col("day") % 3).cast(str)),
        age=pl.when(~last).then("age"),
    )
    options = {"rule": ["day == 2.5", 'size in ["1", "3+"]'], "cutoffs": "age=40"}
    assert_named_class_agrees(
        frame, folder(frame, tmp_path, "write_csv"), BY_ROW, options, stream=True
    )
    experiment = pigou.Experiment(frame, **BY_ROW, covariates=["age", "size"], stream=True)
    age, size = prepare(experiment).covariates
    assert age.gappy
    assert "3+" in size.levels


def test_a_stray_word_in_a_late_batch_is_named_with_its_row(visits):
    frame = visits.with_columns(visits["y_coin"].cast(str).scatter(39_000, "none"))
    with pytest.raises(pigou.InputError, match=r'row 39001 .* "none" in column "y_coin"'):
        pigou.bound(pigou.Experiment(frame, **BY_ROW, stream=True))


def test_large_data_stream_by_themselves_and_are_loaded_for_what_cannot(
    visits, tmp_path, monkeypatch
):
    monkeypatch.setattr(streams, "STREAM_ABOVE", 1e6)
    experiment = pigou.Experiment(folder(visits, tmp_path), **BY_ROW, covariates="age")
    assert "streamed" in pigou.bound(experiment).notes[-1]
    assert pigou.bound(experiment, cutoffs="x").n_rules == len(visits)
    monkeypatch.setattr(parallel, "spare_bytes", lambda: 1e6)
    with pytest.raises(pigou.InputError, match=r'streamed, but "x" has over 10,000 values'):
        pigou.bound(experiment, cutoffs="x")


@pytest.mark.parametrize(
    ("verb", "roles", "options", "reason"),
    [
        (pigou.bound, {}, {"method": "cross-fit"}, "cross-fit needs all rows"),
        (pigou.estimate, {}, {"method": "bayes"}, "bayes needs all rows"),
        (pigou.learn, {}, {"kind": "linear"}, "linear needs all rows"),
        (pigou.learn, {}, {"min_leaf": 50}, "min-leaf needs all rows"),
        (pigou.bound, {"strata": "user", "propensity": 0.45}, {}, "small strata have"),
        (
            pigou.bound,
            {"treatment": "arm", "strata": None, "cluster": "arm2"},
            {},
            "cluster has over",
        ),
        (pigou.bound, {"where": "day > 99"}, {}, "leaves no rows"),
    ],
)
def test_what_cannot_stream_is_refused_with_the_reason(
    visits, monkeypatch, verb, roles, options, reason
):
    monkeypatch.setattr(engines, "MOST_GROUP_ROWS", 10_000)
    frame = visits.with_columns(arm2="arm")
    with pytest.raises(pigou.InputError, match=reason):
        verb(pigou.Experiment(frame, **(BY_ROW | roles), covariates="x", stream=True), **options)


def test_a_cluster_whose_arms_differ_between_files_is_refused(visits, tmp_path):
    other = pl.when(arm="control").then(pl.lit("treated")).otherwise(pl.lit("control"))
    frame = pl.concat([visits, visits.head(1).with_columns(arm=other)])
    with pytest.raises(pigou.InputError, match=r"more than one arm \(row 40001\)"):
        pigou.bound(pigou.Experiment(folder(frame, tmp_path), **BY_USER, stream=True))


@pytest.mark.parametrize("source", SOURCES)
def test_apply_writes_every_row_of_any_source(visits, tmp_path, source):
    policy = pigou.Policy('"b" if age <= 40 else "a"', ("a", "b"), {"age": "number"}, {})
    data, out = SOURCES[source](visits, tmp_path / "data"), tmp_path / "out.parquet"
    assert pigou.apply(policy, data, out=out, column="offer").n == len(visits)
    written = pl.read_parquet(out)
    assert ((written["age"].cast(int) <= 40) == (written["offer"] == "b")).all()


def test_files_that_do_not_belong_together_are_refused(visits, tmp_path, command):
    flags = "--outcome", "y", "--treatment", "arm"
    folder(visits, tmp_path)
    visits.drop("x").write_parquet(tmp_path / "part-9.parquet")
    assert 'has "x"' in command("bound", tmp_path, *flags)[2]
    (tmp_path / "notes.txt").touch()
    assert "with a glob" in command("bound", tmp_path, *flags)[2]
    assert command("estimate", tmp_path / "part-[0-4].parquet", *flags, "--json")[1]["n"] == 40_000
    (tmp_path / "_delta_log").mkdir()
    assert "Delta" in command("bound", tmp_path, *flags)[2]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_only_folders_below_the_one_given_make_columns(visits, tmp_path, stream, kind):
    root = tmp_path / "age=5" / "data"
    for k, site in enumerate(["01", "1", "2%2FA", "__HIVE_DEFAULT_PARTITION__"]):
        (root / f"site={site}").mkdir(parents=True)
        getattr(visits[k::4], f"write_{kind}")(root / f"site={site}" / f"part.{kind}")
    rules = ['site == "01"', 'site == "2/A"', "site is None", "age == 5"]
    result = pigou.bound(pigou.Experiment(root, **BY_ROW, stream=stream), rule=rules)
    assert [each.share for each in result.policies] == pytest.approx([0.25, 0.25, 0.25, 0])


def test_an_id_written_as_7_and_as_7_point_0_is_one_cluster(visits):
    number = visits["user"].str.slice(1)
    frame = visits.with_columns(user=number.zip_with(visits["day"] < 15, number + ".0"))
    assert_named_class_agrees(visits, frame, BY_USER, stream=True)


def test_a_word_that_where_leaves_out_does_not_make_a_column_text(visits):
    frame = visits.with_columns(visits["age"].cast(str).scatter(30_000, "refused"))
    assert_named_class_agrees(frame, frame, BY_ROW | {"where": 'age != "refused"'}, stream=True)


def test_small_strata_are_held_with_the_same_chance_as_other_rows(visits):
    row = pl.int_range(pl.len()).over("coin")
    frame = visits.with_columns(site=pl.when(row < 2_000).then(row).otherwise(-1))
    sample = prepare(pigou.Experiment(frame, **BY_ROW | {"strata": "site"}, stream=True))
    assert sample.rows.in_block.mean() == pytest.approx(0.1, abs=0.02)
    assert sample.total(len) == len(frame)
