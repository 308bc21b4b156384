import numpy as np
import polars as pl
import pytest

import pigou
from studies import corn, rand, regret

INSURANCE = {"objective": "insurance", "value": 1.5}
T, Y = pl.col("t"), pl.col("y")


def rows(curve, n=4_000, doses=21, noise=0.2, low=0.0, high=1.0):
    rng = np.random.default_rng(0)
    t = rng.choice(np.linspace(low, high, doses), n) if doses else rng.uniform(low, high, n)
    return pl.DataFrame({"t": t, "y": curve(t) + noise * rng.standard_normal(n)})


def optimize(frame, roles=None, **options):
    trial = pigou.Experiment(frame, **({"outcome": "y", "treatment": "t"} | (roles or {})))
    return pigou.optimize(trial, **options)


CUBIC = rows(lambda t: 1 + t**3)


@pytest.mark.parametrize("doses", [21, None])
@pytest.mark.parametrize(
    ("curve", "options", "truth"),
    [
        (lambda t: 1 + t**3, INSURANCE, 0.2 ** (1 / 3)),
        (lambda t: 4 - 4 * t, {"objective": "tax", "value": 0.5}, 1 / 3),
        (lambda t: 5 - 5 * t, {"objective": "profit", "prices": 0.2}, 0.6),
        (lambda t: 4 * t - 2 * t**2, {"objective": "production", "value": 2, "prices": 4}, 0.5),
        (
            lambda t: np.sin(3 * t),
            {"objective": pigou.Objective(lambda m, t, value: -m.derivative(t) + 6 * m(t))},
            np.pi / 3 - np.arctan(2) / 3,
        ),
    ],
)
def test_each_objective_finds_its_true_optimum(curve, options, truth, doses):
    result = optimize(rows(curve, doses=doses), **options)
    assert result.optimum["t"] == pytest.approx(truth, abs=0.04)
    low, high = result.credible_set["t"]
    assert low <= truth <= high
    assert result.almost_as_good["t"][0] < result.optimum["t"] < result.almost_as_good["t"][1]


def test_the_higher_of_two_peaks_is_found():
    frame = rows(lambda t: np.sin(12 * t) + t, noise=0.05, doses=60)
    result = optimize(frame, objective="production", prices=0)
    assert result.optimum["t"] == pytest.approx(0.661, abs=0.01)


def test_two_inputs_respect_bounds_and_a_budget():
    a, b = np.random.default_rng(0).uniform(0, 4, (2, 3_000))
    frame = pl.DataFrame({"a": a, "b": b, "y": np.random.default_rng(1).normal(0, 0.2, 3_000)})
    frame = frame.with_columns(y=Y - (a - 3) ** 2 - (b - 3) ** 2)
    options = {"roles": {"treatment": ["a", "b"]}, "objective": "production", "prices": [1, 2]}
    assert optimize(frame, **options).optimum == pytest.approx({"a": 2.5, "b": 2}, abs=0.05)
    capped = optimize(frame, **options, spend=4)
    assert capped.optimum == pytest.approx({"a": 2, "b": 1}, abs=0.05)
    assert "whole budget" in capped.notes[-1]
    assert (capped.tidy()["at_a"] + 2 * capped.tidy()["at_b"]).max() <= 4 + 1e-9
    bounded = optimize(frame, **options, range=[(0, 1), (0, 4)])
    assert bounded.optimum == pytest.approx({"a": 1, "b": 2}, abs=0.05)


def test_a_constant_elasticity_is_recovered():
    frame = rows(lambda t: (1 - t) ** -0.3, doses=5, noise=0.01, high=0.8)
    usual = optimize(frame, **INSURANCE).constant_elasticity
    assert (usual.elasticity, usual.optimum["t"]) == pytest.approx((0.3, 0.625), abs=0.002)
    frame = rows(lambda t: (1 - t) ** 0.5, doses=5, noise=0.01, high=0.8)
    usual = optimize(frame, objective="tax", value=0).constant_elasticity
    assert (usual.elasticity, usual.optimum["t"]) == pytest.approx((0.5, 2 / 3), abs=0.002)


def test_the_gain_over_the_status_quo_and_the_sensitivity():
    result = optimize(CUBIC, **INSURANCE, status_quo=1)
    assert result.status_quo.gain == pytest.approx(result.welfare - result.curve[-1].welfare)
    assert result.status_quo.lower < 0.375 * 0.2 ** (1 / 3) + 0.125 < result.status_quo.upper
    moved = {other.change: other.optimum["t"] for other in result.sensitivity}
    assert moved["value 1.25"] < result.optimum["t"] < moved["value 2"]
    assert len(moved) == 6


def test_the_default_prior_does_not_depend_on_units():
    frame = rows(lambda t: 5 - 5 * t**2, n=300)
    plain = optimize(frame, objective="profit", prices=0.2)
    cents = optimize(frame.with_columns(T * 100, Y * 7), objective="profit", prices=20)
    assert cents.optimum["t"] == pytest.approx(100 * plain.optimum["t"])
    assert cents.welfare_sd == pytest.approx(700 * plain.welfare_sd)


def test_doses_that_differ_by_rounding_are_one():
    jittered = CUBIC.with_columns(T * (1 - 1e-12 * (pl.int_range(pl.len()) % 2)))
    assert optimize(jittered, **INSURANCE).welfare == pytest.approx(
        optimize(CUBIC, **INSURANCE).welfare
    )


def test_published_estimates_stand_for_their_rows():
    options = INSURANCE | {"length_scale": 0.5, "signal_sd": 1}
    frame = rows(lambda t: 1 + t**3, doses=5)
    whole = optimize(frame, **options)
    table = pl.DataFrame(
        [(d.at, d.estimate, d.std_error) for d in whole.doses], ["t", "y", "se"], orient="row"
    )
    short = optimize(table, **options, std_error="se")
    assert (short.welfare, short.welfare_sd) == pytest.approx((whole.welfare, whole.welfare_sd))
    with pytest.raises(pigou.InputError, match="--std-error"):
        optimize(table, **options)


def test_noise_follows_the_dose_and_the_clusters():
    frame = rows(lambda t: 0 * t, doses=2, noise=1).with_columns(Y * (1 + 2 * T))
    low, high = optimize(frame, **INSURANCE).doses
    assert high.std_error / low.std_error == pytest.approx(3, rel=0.1)
    low, high = optimize(frame, **INSURANCE, noise="pooled").doses
    assert high.std_error / low.std_error == pytest.approx(1, rel=0.05)
    numbered = CUBIC.with_row_index("family")
    copied = optimize(pl.concat([numbered] * 3), {"cluster": "family"}, **INSURANCE)
    assert copied.welfare_sd == pytest.approx(optimize(CUBIC, **INSURANCE).welfare_sd, rel=1e-3)


@pytest.mark.parametrize("doses", [4, None])
def test_weights_set_the_population(doses):
    frame = rows(lambda t: 1 + t, doses=doses).with_columns(w=1 + 3 * (pl.int_range(pl.len()) % 2))
    result = optimize(frame.with_columns(Y + (pl.col("w") > 1)), {"weights": "w"}, **INSURANCE)
    assert result.curve[50].response == pytest.approx(1.5 + 0.8, abs=0.05)


@pytest.mark.parametrize("adjust", ["auto", "gp"])
def test_strata_and_controls_are_removed(adjust):
    rng = np.random.default_rng(0)
    site, x = rng.integers(2, size=2_000), rng.standard_normal(2_000)
    t = rng.binomial(3, 0.3 + 0.4 * site) / 3
    y = 1 + t + 3 * (site - site.mean()) + 2 * (x - x.mean()) + 0.3 * rng.standard_normal(2_000)
    frame = pl.DataFrame({"t": t, "y": y, "x": x, "site": site})
    point = optimize(frame, {"strata": "site", "covariates": "x", "adjust": adjust}, **INSURANCE)
    assert point.curve[-1].response == pytest.approx(2, abs=0.07)
    assert point.curve[-1].response_sd < 0.06


def test_an_optimum_at_the_edge_is_said_plainly():
    frame = rows(lambda t: 1 + 0 * t, low=0.2, high=0.6)
    inside = optimize(frame, **INSURANCE)
    assert inside.optimum["t"] == 0.6
    assert "edge of the doses tried" in str(inside)
    wider = optimize(frame, **INSURANCE, range=(0, 0.7))
    assert wider.optimum["t"] == 0.7
    assert "outside the doses tried" in str(wider)


@pytest.mark.parametrize(
    ("frame", "roles", "options", "message"),
    [
        (CUBIC.with_columns(T * 100), {}, INSURANCE, "0 to 100"),
        (CUBIC.with_columns(t=0.5), {}, INSURANCE, "two doses"),
        (CUBIC.with_columns(y=pl.when((T < 0.5) | (Y > 1.3)).then(Y)), {}, INSURANCE, "--missing"),
        (CUBIC.with_columns(s=T > 0.5), {"strata": "s"}, INSURANCE, "determine the dose"),
        (CUBIC, {}, {"objective": "insurance"}, "--value above 1"),
        (CUBIC, {}, {"objective": "profit"}, "needs --prices"),
        (CUBIC, {"cost": 1}, INSURANCE, "cannot use --cost"),
        (CUBIC, {}, INSURANCE | {"spend": 1}, "--spend"),
        (CUBIC, {}, {"objective": pigou.Objective(lambda m, t, value: m(t) ** 2)}, "linear"),
        (
            CUBIC.with_columns(u=2 * T),
            {"treatment": ["t", "u"]},
            {"objective": "production", "prices": [1, 1]},
            "move together",
        ),
    ],
)
def test_bad_input_is_refused(frame, roles, options, message):
    with pytest.raises(pigou.InputError, match=message):
        optimize(frame, roles, **options)


def test_bands_cover_a_kinked_curve():
    assert np.mean([regret.trial("kinked", 50, 2_000, seed)[4] for seed in range(30)]) > 0.9


def test_the_command_reproduces_the_slides_formulas_on_rand(command, real):
    flags = "--outcome spending --treatment share_covered --objective insurance --value 1.5 "
    flags += "--length-scale 1 --signal-sd 5593 --noise pooled --json"
    _, result, _ = command("optimize", real("rand_hie.csv"), *flags.split())
    assert result["optimum"]["share_covered"] == pytest.approx(0.756, abs=0.005)
    assert (result["welfare"], result["curve"][-1]["welfare"]) == pytest.approx((571, 372), abs=1)


def test_rands_plan_means_match_the_slides(real):
    real("rand_hie.csv")
    published = rand.PUBLISHED["spending", False]
    for found, (mean, error) in zip(rand.plan_means("spending", False), published, strict=True):
        assert found.estimate == pytest.approx(mean, abs=0.5)
        assert found.std_error == pytest.approx(error, rel=0.03)


@pytest.mark.parametrize("prices", corn.PRICES)
def test_corn_is_within_3_percent_of_the_classical_optimum(real, prices):
    real("heady_fertilizer.txt")
    _, ours, best = corn.compare(prices)
    assert ours >= 0.97 * best


def test_a_large_control_group_does_not_hide_the_noise_at_unrepeated_doses():
    rng = np.random.default_rng(0)
    data = pl.DataFrame(
        {"t": np.append(np.zeros(500), rng.random(500)), "y": rng.normal(size=1_000)}
    )
    experiment = pigou.Experiment(data, outcome="y", treatment="t")
    doses = pigou.optimize(experiment, objective="production", prices=0).doses
    assert [each.std_error for each in doses[1:]] == pytest.approx([125**-0.5] * 4, rel=0.2)


def test_pairs_of_clusters_use_up_degrees_of_freedom():
    rng, cluster = np.random.default_rng(0), np.arange(200).repeat(10)
    y = rng.normal(size=200)[cluster]
    data = pl.DataFrame({"t": cluster % 2, "y": y, "c": cluster, "pair": cluster // 2})
    experiment = pigou.Experiment(data, outcome="y", treatment="t", cluster="c", strata="pair")
    doses = pigou.optimize(experiment, objective="production", prices=0).doses
    paired = (y[10::20] - y[::20]).std(ddof=1) / 10
    assert np.hypot(*(each.std_error for each in doses)) == pytest.approx(paired, rel=0.03)


def test_outcomes_lost_at_random_among_many_doses_are_not_refused():
    rng = np.random.default_rng(0)
    for _ in range(4):
        y = np.where(rng.random(20_000) < 0.5, np.nan, rng.normal(size=20_000))
        data = pl.DataFrame({"t": rng.normal(size=20_000), "y": y})
        experiment = pigou.Experiment(data, outcome="y", treatment="t")
        assert pigou.optimize(experiment, objective="production", prices=0).n_dropped > 9_000
