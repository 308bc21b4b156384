import numpy as np
import polars as pl
import pytest

import pigou
from pigou.scenarios import Scenario
from studies import diagnostics, theorem1, theorem2
from tests.building import FLAGS, experiment

CELLS = ["x1=0", "x2=0"]


def diagnose(effect, n=20_000, **options):
    trial = Scenario(n, effect=effect).draw(np.random.default_rng(0))
    return pigou.diagnose(pigou.Experiment(trial.frame, **trial.roles), **options)


def test_a_cells_effect_is_its_own_difference_in_means(frame):
    trial = experiment(frame, covariates=None, strata="site")
    for cell in pigou.diagnose(trial, cells="site").cells:
        alone = pigou.estimate(experiment(frame, covariates=None, where=cell.cell))
        (effect,) = alone.effects
        assert (cell.n, cell.estimate, cell.std_error) == pytest.approx(
            (alone.n, effect.estimate, effect.std_error)
        )


def test_default_cells_do_not_depend_on_outcomes(frame):
    first, second = (pigou.diagnose(experiment(frame, outcome=name)).tidy() for name in ("y", "w"))
    assert first["cell"].to_list() == second["cell"].to_list()
    assert first["share"].sum() == pytest.approx(1)


def test_effects_of_both_signs_make_targeting_worth_pursuing():
    result = diagnose(lambda x: np.where(x[0] > 0, 1, -0.5), cells=CELLS, margin=(0.5, 5))
    assert result.effect_sd.lower < 0.75 < result.effect_sd.upper < 0.85
    assert 0.55 < result.learned_effect_sd.lower < 0.75
    assert 0.2 < result.gap.lower < 0.25 < result.gap.upper < result.gap.paper_upper / 2
    assert result.uniqueness.p_value < 0.001
    assert not result.margin.rejected
    without_x1, without_x2 = result.dropping
    assert without_x2.upper < 0.06 < 0.25 < without_x1.upper
    assert str(result).splitlines()[-1].startswith("Targeting is worth pursuing")


def test_a_constant_effect_leaves_nothing_to_target():
    result = diagnose(lambda x: 1, cells=CELLS)
    assert (result.effect_sd.lower, result.gap.lower, result.margin) == (0, 0, None)
    assert "not worth pursuing" in result.verdict


def test_the_effects_sd_is_rid_of_the_cells_noise():
    result = diagnose(lambda x: 0.3 * (x[0] > 0), 4_000, cells=[*CELLS, "x3=0", "x4=0"])
    share, effect, error = result.tidy()["share", "estimate", "std_error"].to_numpy().T
    seen, noise = share @ (effect - share @ effect) ** 2, (share * (1 - share)) @ error**2
    assert result.effect_sd.estimate**2 == pytest.approx(seen - noise, abs=0.05 * noise)


def test_a_tie_fails_uniqueness_and_the_margin():
    result = diagnose(lambda x: 1 * (x[0] > 0), cells=CELLS, margin=(1, 5))
    assert result.uniqueness.p_value > 0.05
    assert result.margin.rejected
    assert result.margin.required == pytest.approx(5 * (result.margin.share / 6) ** 1.2)


def test_the_trade_is_the_gap_between_the_bounds():
    everybody, rule, _ = diagnose(lambda x: 1 + x[0], 2_000, rule="x1 > -1", asymptotic=True).trades
    assert rule.trade == pytest.approx(everybody.lower_bound - rule.lower_bound)
    assert rule.bound_gap == pytest.approx(rule.trade / everybody.lower_bound)


def test_the_command_has_the_agreed_keys(command, frame, tmp_path):
    frame.with_columns(y=pl.when((pl.col("arm") == 1) | (pl.col("w") > 0.8)).then("y")).write_csv(
        tmp_path / "t.csv"
    )
    _, found, _ = command("diagnose", tmp_path / "t.csv", *FLAGS, "--margin", 1, 1, "--json")
    assert {"cells", "uniqueness", "margin", "effect_sd", "gap"} < set(found)
    assert (
        found["effect_sd"]["lower"] <= found["effect_sd"]["estimate"] < found["effect_sd"]["upper"]
    )


def test_every_claim_is_seldom_wrong():
    misses = diagnostics.errors("lognormal 1, n 500, p 0.8, ties", diagnostics.COLUMNS, range(120))
    assert np.nansum(misses, axis=0).max() <= 11


def test_the_theorems_hold_in_their_examples():
    everybody, oracle, gap = theorem1.compare(2_000, 20_000)
    assert everybody < oracle
    assert gap > theorem1.Z / 12
    slope = np.log(theorem2.largest_advantage(1e10, 3) / theorem2.largest_advantage(1e8, 3))
    assert slope / np.log(100) == pytest.approx(-2 / 3, abs=0.01)


def test_the_interval_for_the_spread_allows_for_the_cells_shares():
    misses = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        rare, arm = rng.random(2_000) < 0.1, np.arange(2_000) % 2
        data = pl.DataFrame({"y": rng.normal(size=2_000), "arm": arm, "rare": rare, "c": 15 * rare})
        experiment = pigou.Experiment(data, outcome="y", treatment="arm", cost="c")
        spread = pigou.diagnose(experiment, cells="rare").effect_sd
        misses += not spread.lower < 15 * 0.3 < spread.upper
    assert misses <= 3
