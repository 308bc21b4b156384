import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import pigou
from pigou.designs.bayes import Regression
from pigou.gp import Nystrom, SquaredExponential
from studies import field, intervals
from tests.building import bound, experiment

ROW, Y, ARM = pl.int_range(pl.len()), pl.col("y"), pl.col("arm")


def effect(data, options=None, **roles):
    return pigou.estimate(experiment(data, **roles), **(options or {})).effects[0]


def test_the_difference_in_means_has_the_textbook_interval(frame):
    treated, control = (frame.filter(arm=arm)["y"].to_numpy() for arm in (1, 0))
    found = effect(frame, {"method": "difference", "asymptotic": True})
    se = np.sqrt((treated.var() + control.var()) / 600)
    assert (found.estimate, found.std_error) == pytest.approx((treated.mean() - control.mean(), se))
    assert found.upper - found.estimate == pytest.approx(1.959964 * se)
    assert found.p_value == pytest.approx(2 * stats.norm.sf(abs(found.estimate) / se))


def test_the_p_value_is_where_the_guarded_interval_meets_zero(frame):
    skewed = frame.head(150).with_columns(y=pl.col("income") + 0.5 * ARM)
    p = effect(skewed, covariates=None).p_value
    assert effect(skewed, {"level": 1 - p}, covariates=None).lower == pytest.approx(0, abs=1e-3)


def test_every_method_reports_each_arm(frame):
    three = frame.with_columns(arm=ROW % 3).with_columns(
        y=pl.col("income").log() + pl.col("w") + ARM
    )
    for method in ("difference", "adjusted", "bayes"):
        result = pigou.estimate(experiment(three), method=method)
        assert result.tidy()["arm"].to_list() == ["1", "2"]
        for found, truth in zip(result.effects, (1, 2), strict=True):
            assert found.estimate == pytest.approx(truth, abs=3 * found.std_error)
            assert (found.std_error < 0.05) == (method != "difference")


def test_the_bayes_estimator_is_the_slides_formula():
    rng = np.random.default_rng(0)
    x, y, arm = rng.standard_normal((30, 2)), rng.standard_normal(30), np.arange(30) % 2
    gram = SquaredExponential()(x, x)
    prior = np.kron([[1, 0.6], [0.6, 1]], 2 * gram) + 1e7 * np.kron(np.eye(2), np.ones((30, 30)))
    seen = arm * 30 + np.arange(30)
    cross = prior[seen] @ np.repeat([-1, 1], 30) / 30
    features = Nystrom.fit(SquaredExponential(), x)(x)
    found = Regression(features - features.mean(axis=0), arm, 0.6, np.ones(30)).fit(y, 2)[0]
    expected = cross @ np.linalg.solve(prior[np.ix_(seen, seen)] + np.eye(30), y)
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("more", [0, 1])
def test_trimming_gives_lees_bounds(frame, more):
    data = frame.sort("arm").with_columns(y=pl.when(1 + 2 * (more != ARM) <= ROW % 10).then(Y))
    full, short = (np.sort(data.filter(arm=arm)["y"].drop_nulls()) for arm in (more, 1 - more))
    ends = np.array([full[: len(short)].mean(), full[-len(short) :].mean()]) - short.mean()
    found = effect(data, covariates=None)
    assert found.trimming_bounds == pytest.approx(sorted(ends if more else -ends), abs=1e-9)
    assert found.lower < found.trimming_bounds[0] < found.trimming_bounds[1] < found.upper
    gain = bound(data, {"rule": "everybody"}, covariates=None).policies[0]
    loss = bound(data, {"rule": "nobody", "baseline": "everybody"}, covariates=None).policies[0]
    assert (gain.estimate, -loss.estimate) == pytest.approx(found.trimming_bounds)


@pytest.mark.parametrize(("rows", "dropped"), [(100, False), (1_200, True)])
def test_equal_losses_are_dropped_only_if_a_wide_gap_is_ruled_out(rows, dropped):
    row = np.arange(rows)
    data = pl.DataFrame({"y": np.where(row % 5, np.sin(row), np.nan), "arm": row % 2})
    result = pigou.estimate(experiment(data, covariates=None))
    assert result.n_dropped == rows / 5
    assert (result.effects[0].trimming_bounds is None) == dropped


def test_the_effect_on_compliers_is_the_wald_ratio(frame):
    data = frame.with_columns(took=ARM * (ROW % 3 > 0)).with_columns(
        y=pl.col("w") + 2 * pl.col("took")
    )
    found = effect(data, received="took", covariates=None)
    assert found.compliers.share == pytest.approx(data.filter(arm=1)["took"].mean())
    assert found.compliers.estimate == pytest.approx(found.estimate / found.compliers.share)
    assert 1.85 < found.compliers.lower < 2 < found.compliers.upper < 2.15
    at_limit = data.with_columns(Y - found.compliers.lower * pl.col("took"))
    assert effect(at_limit, covariates=None).lower == pytest.approx(0, abs=1e-3)
    assert "offers" in bound(data, received="took").notes[-1]


def test_a_weak_first_stage_leaves_the_interval_open(frame):
    result = pigou.estimate(experiment(frame.with_columns(took=ROW % 2), received="took"))
    assert (result.effects[0].compliers.lower, result.effects[0].compliers.upper) == (None, None)
    assert "too little" in str(result)


@pytest.fixture
def designed(frame):
    units = frame.head(300).select("age", "income", "w", id=ROW)
    plan = pigou.design(units, covariates=["age", "income"], id="id", seed=1)
    y = pl.col("age") / 10 + pl.col("w") + 0.2 * pl.Series(plan.arms == "treated")
    return plan.record, units.select("id", y=y, arm=pl.Series(plan.arms))


@pytest.mark.parametrize("method", ["auto", "difference", "bayes"])
def test_the_interval_keeps_what_the_design_bought(designed, method):
    record, endline = designed
    trial = pigou.Experiment(endline.reverse(), outcome="y", design=record)
    found = pigou.estimate(trial, method=method, redraws=199).effects[0]
    neyman = effect(endline, covariates=None)
    assert found.lower < 0.2 < found.upper
    assert found.std_error < 0.4 * neyman.std_error
    assert found.randomisation_p_value < 0.05 < neyman.p_value


def test_the_randomisation_test_keeps_its_level_when_units_are_absent():
    rng, p_values = np.random.default_rng(0), []
    for seed in range(100):
        x = rng.standard_normal(30)
        units = pl.DataFrame(
            {"id": np.arange(30), "x": x, "y": np.exp(x + rng.standard_normal(30))}
        )
        record = pigou.design(units, covariates="x", id="id", seed=seed).record
        trial = pigou.Experiment(
            units.tail(25), outcome="y", design=record, missing="drop", adjust="none"
        )
        p_values.append(pigou.estimate(trial, redraws=19).effects[0].randomisation_p_value)
    assert 0.1 <= np.mean(np.array(p_values) <= 0.2) <= 0.3


def test_absent_units_count_as_lost(designed):
    record, endline = designed
    present = endline.filter((ARM == "control") | (Y > 4))
    trial = pigou.Experiment(present, outcome="y", design=record, covariates="age")
    result = pigou.estimate(trial, redraws=0)
    assert (result.n, result.n_dropped) == (len(present), 300 - len(present))
    assert result.effects[0].lower < 0.2 < result.effects[0].upper
    assert pigou.bound(trial).lower_bound < 0.2
    with pytest.raises(pigou.InputError, match="absent from the data"):
        pigou.Experiment(present, outcome="y", design=record, where="y > 0")


def test_an_endline_that_contradicts_the_record_is_refused(designed):
    record, endline = designed
    for data, roles, message in [
        (endline.with_columns(arm=pl.lit("treated")), {}, "--received"),
        (endline.with_columns(id=ROW + 1), {}, "not in the design record"),
        (endline, {"cluster": "id"}, "cannot use --cluster"),
    ]:
        with pytest.raises(pigou.InputError, match=message):
            pigou.Experiment(data, outcome="y", design=record, **roles)


def test_a_deterministic_design_gets_the_bayes_interval(frame, command, tmp_path):
    frame.head(100).write_csv(tmp_path / "units.csv")
    files = [tmp_path / "out.csv", "--design", tmp_path / "r.json", "--outcome", "y"]
    flags = ["--covariates", "income", "--deterministic", "--column", "group"]
    command("design", tmp_path / "units.csv", *flags, "--out", files[0], "--record", files[2])
    assert "Bayes credible interval" in command("estimate", *files)[1]
    assert command("estimate", *files, "--method", "difference")[0] == 2


@pytest.mark.parametrize(
    ("study", "case"),
    [
        (intervals, "lognormal 1.48, n 200, p 0.9"),
        (intervals, "20 unequal clusters, lognormal, p 0.75"),
        (field, "treated lose the worst 19%, n 2,000"),
        (field, "design, n 40"),
    ],
)
def test_each_end_of_the_interval_is_seldom_wrong(study, case):
    assert np.nansum(study.errors(case, ["lower", "upper"], range(200)), axis=0).max() <= 16


def test_published_effects(real):
    jtpa = pigou.Experiment(real("jtpa.csv"), outcome="earnings_30m", treatment="assigned")
    assert pigou.estimate(jtpa).effects[0].estimate == pytest.approx(1176.97, abs=0.005)


def test_the_bayes_estimator_averages_over_strata_whose_shares_differ():
    rng, stratum = np.random.default_rng(0), np.arange(2_000) % 2
    arm = (rng.random(2_000) < np.where(stratum, 0.5, 0.05)).astype(int)
    data = pl.DataFrame({"y": 2 * arm * stratum + rng.normal(size=2_000), "arm": arm, "s": stratum})
    experiment = pigou.Experiment(data, outcome="y", treatment="arm", strata="s")
    (effect,) = pigou.estimate(experiment, method="bayes").effects
    assert effect.lower < 1 < effect.upper < effect.lower + 0.45


def test_trimming_follows_the_fitted_propensities():
    """Treatment lowers response, though the treated respond more: x raises both."""
    rng, n = np.random.default_rng(0), 20_000
    x, y = rng.integers(2, size=n), rng.normal(size=n)
    arm = (rng.random(n) < 0.2 + 0.6 * x).astype(int)
    answers = special.ndtr(-y) < 0.6 + 0.35 * x - 0.1 * arm
    data = pl.DataFrame({"y": np.where(answers, y, np.nan), "arm": arm, "x": x})
    roles = {"outcome": "y", "treatment": "arm", "covariates": "x", "propensity": "estimate"}
    (effect,) = pigou.estimate(pigou.Experiment(data, **roles)).effects
    assert effect.lower < 0 < effect.upper
