import json
import sqlite3
from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import pigou
from tests.building import FLAGS, bound, experiment

ROW = pl.int_range(pl.len())
NAMES = ['net "pay"; --', "it's", "select", "when `x`", "seen at"]
ARMS = ["control", 'O\'Neil "1"', "=SUM(A1)"]
SAVED = Path(__file__).parents[1] / "saved" / "policy-1.json"


def awkward(n, seed, levels=("a'b", "007", "<b>", "é; DROP", None)):
    rng = np.random.default_rng(seed)
    columns = [
        pl.Series(np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(0, 2, n))).fill_nan(None),
        pl.Series([levels[k] for k in rng.integers(len(levels), size=n)]),
        pl.Series([(True, False, None)[k] for k in rng.integers(3, size=n)]),
        pl.Series([date(2024, 1, 1) + timedelta(days=int(k)) for k in rng.integers(40, size=n)]),
        pl.Series(
            [datetime(2024, 1, 1) + timedelta(hours=6 * int(k)) for k in rng.integers(9, size=n)]
        ),
    ]
    return pl.DataFrame(dict(zip(NAMES, columns, strict=True)))


def in_databases(policy, frame):
    query = f"SELECT {policy.sql()} FROM people"
    lite = sqlite3.connect(":memory:")
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in frame.columns)
    lite.execute(f"CREATE TABLE people ({names})")
    rows = [[str(x) if isinstance(x, date) else x for x in row] for row in frame.iter_rows()]
    lite.executemany(f"INSERT INTO people VALUES ({', '.join('?' * frame.width)})", rows)
    duck = duckdb.connect().register("people", frame.to_arrow())
    return [[arm for (arm,) in engine.execute(query).fetchall()] for engine in (lite, duck)]


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        *((seed, {"depth": 3}) for seed in range(6)),
        (0, {"kind": "linear"}),
        (0, {"kind": "score", "budget": 0.4}),
    ],
)
def test_the_printed_rule_the_saved_rule_and_the_sql_agree(tmp_path, seed, options):
    rng = np.random.default_rng(seed)
    data = awkward(150, seed)
    gains = 0.5 * rng.standard_normal((3, 150)) + np.outer(
        [0, 1, -1], data[NAMES[0]].fill_null(3).log()
    )
    data = data.with_columns(**dict(zip(ARMS, gains, strict=True)))
    trial = pigou.Experiment(data, rewards=ARMS, covariates=NAMES[: 5 if "depth" in options else 3])
    policy = pigou.learn(trial, out=tmp_path / "p.json", **options).policy
    new = awkward(400, 99, ("a'b", "007", "<b>", "unseen", None)).select(reversed(NAMES))
    expected = policy.assign(new).tolist()
    assert len(set(expected)) > 1
    assert pigou.Policy.load(tmp_path / "p.json").assign(new).tolist() == expected
    assert in_databases(policy, new) == [expected, expected]
    new.write_csv(tmp_path / "new.csv")
    pigou.apply(policy, tmp_path / "new.csv", out=tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["arm"].to_list() == expected
    if not policy.definitions:
        printed = pigou.bound(trial, rule=str(policy)).policies[0]
        assert printed.share == pytest.approx(np.mean(policy.assign(data) != "control"))


@pytest.mark.parametrize(
    "rule",
    [
        "age % 7 < 3 and -age // 9 != -4",
        "income / (age - 30) > 0.05 or site in ['Butte', None]",
        "not 30 < age <= 50.5",
        "(age > 40) + (income ** 2 > 1) == 1",
        "site not in []",
    ],
)
def test_any_rule_that_bound_saves_has_the_same_sql(frame, tmp_path, rule):
    data = frame.with_columns(
        pl.when(ROW % 5 > 0).then(pl.col("age", "site")), y=pl.col("y") + 9 * pl.col("arm")
    )
    found = bound(data, {"rule": rule, "out": tmp_path / "p.json"})
    policy = pigou.Policy.load(tmp_path / "p.json")
    expected = policy.assign(data).tolist()
    assert expected.count("1") / 1_200 == pytest.approx(found.policy.share)
    assert in_databases(policy, data) == [expected, expected]
    assert bound(data, {"policy": tmp_path / "p.json"}).lower_bound == found.lower_bound


def test_apply_keeps_the_users_frame(frame):
    policy = pigou.learn(experiment(frame), depth=1).policy
    people = frame.drop("arm").to_pandas().set_index("w")
    applied = policy.apply(people)
    assert applied.drop(columns="arm").equals(people)
    assert applied["arm"].tolist() == policy.assign(frame).tolist()
    with pytest.raises(pigou.InputError, match="--column"):
        policy.apply(frame)
    with pytest.raises(pigou.InputError, match='no column "age"'):
        policy.apply(frame.drop("age", "arm"))


def test_the_commands_learn_save_and_apply(command, frame, tmp_path):
    trial, saved, people, out = (
        tmp_path / name for name in ("t.csv", "p.json", "in.csv", "out.csv")
    )
    frame.write_csv(trial)
    _, result, _ = command("learn", trial, *FLAGS, "--out", saved, "--json")
    assert {"objective", "exact", "estimate", "lower_bound", "targeting_lower_bound"} < set(result)
    assert result["policy"]["rule"] == json.loads(saved.read_text())["rule"]
    people.write_text("id,site,income,age\n007,x,1.50,20\n008,x,,65\n009,,1,NA\n")
    assert command("apply", saved, people, "--out", out)[0] == 0
    assert out.read_text() == "id,site,income,age,arm\n007,x,1.50,20,1\n008,x,,65,0\n009,,1,NA,0\n"
    assert command("apply", saved, people, "--out", people, "--force")[0] == 2
    assert command("apply", saved, "--sql")[1].startswith("CASE WHEN")

    people.write_text("age\n" + "30\n" * 1_200_000 + "old\n")
    assert "row 1200001" in command("apply", saved, people, "--out", tmp_path / "new.csv")[2]
    assert not (tmp_path / "new.csv").exists()


def test_a_policy_of_version_1_opens_whole():
    people = pl.DataFrame({"age": [20, 20, 70, None], "site": ["007", "7", "007", "007"]})
    assert pigou.Policy.load(SAVED).assign(people).tolist() == [
        "course",
        "grant",
        "control",
        "control",
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"version": 1', '"version": 2'),
        ("_young and", "open(1) and"),
        ('"number"', '"colour"'),
        ("}", ""),
    ],
)
def test_a_damaged_policy_is_refused(tmp_path, old, new):
    (tmp_path / "p.json").write_text(SAVED.read_text().replace(old, new))
    with pytest.raises(pigou.InputError, match="policy"):
        pigou.Policy.load(tmp_path / "p.json")
