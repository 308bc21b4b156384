"""Published figures, from files that are not distributed with pigou."""

import pytest

import pigou

JTPA = {"outcome": "earnings_30m", "treatment": "assigned"}
PAPER = JTPA | {"strata": "pre_earnings=0,1000,3000,5000", "adjust": "none"}


def test_jtpa_estimates_match_the_paper(real):
    trial = pigou.Experiment(real("jtpa.csv"), **PAPER)
    alone = pigou.bound(trial, asymptotic=True)
    assert alone.policy.estimate == pytest.approx(1289.66, abs=0.005)
    assert alone.policy.std_error == pytest.approx(347.82, abs=0.05)
    assert alone.lower_bound == pytest.approx(717.52, abs=0.05)
    rule = pigou.bound(trial, rule="education <= 15").policy
    assert rule.estimate == pytest.approx(1440.25, abs=0.005)
    assert rule.std_error == pytest.approx(335.09, abs=0.05)
    assert rule.share == pytest.approx(0.959, abs=0.0005)
    plain = pigou.bound(pigou.Experiment(real("jtpa.csv"), **JTPA)).policy
    assert plain.estimate == pytest.approx(1176.97, abs=0.005)
    assert plain.std_error == pytest.approx(369.15, abs=0.05)


@pytest.mark.parametrize(
    ("cutoffs", "lf", "gms"),
    [
        ("education=11,15,18", 783.28, 783.28),
        ("education=11,12,15,16,18", 758.25, 758.25),
        ("education", 649.53, 724.26),
    ],
)
def test_jtpa_bounds_match_table_2(real, cutoffs, lf, gms):
    trial = pigou.Experiment(real("jtpa.csv"), **PAPER)
    for method, published in (("lf", lf), ("gms", gms)):
        result = pigou.bound(trial, cutoffs=cutoffs, method=method, draws=100_000, asymptotic=True)
        assert result.lower_bound == pytest.approx(published, abs=6)
        assert result.policy.rule == "education <= 15"


def test_hillstrom_favours_the_mens_email(real):
    trial = pigou.Experiment(
        real("hillstrom_email.csv"),
        outcome="spend",
        treatment="segment",
        control="No E-Mail",
        covariates=["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"],
    )
    result = pigou.bound(trial)
    assert result.policies[0].estimate == pytest.approx(1.423 - 0.653, abs=0.02)
    assert 0.3 < result.lower_bound < 0.77
    assert "Mens E-Mail" in result.policy.rule


def test_social_pressure_favours_the_neighbors_mailing(real):
    trial = pigou.Experiment(
        real("social_pressure.csv.gz"),
        outcome="primary_06",
        treatment="treatment",
        control="No Postcard",
        strata="cluster",
        cluster="household",
        covariates=["age", "hh_size", "primary_04"],
    )
    result = pigou.bound(trial)
    assert result.policy.rule == '"Neighbors"'
    assert result.policy.estimate == pytest.approx(0.3779 - 0.2966, abs=0.002)
    assert 0.07 < result.lower_bound < 0.08


def test_star_needs_one_school_left_out(real):
    roles = {"outcome": "gktmathss", "treatment": "gkclasstype", "control": 2, "strata": "gkschid"}
    with pytest.raises(pigou.InputError, match="244764"):
        pigou.bound(pigou.Experiment(real("star_kindergarten.csv"), **roles))
    trial = pigou.Experiment(
        real("star_kindergarten.csv"), **roles, cluster="gktchid", where="gkschid != 244764"
    )
    result = pigou.bound(trial)
    assert result.policy.rule == '"1"'
    assert 2 < result.lower_bound < 8
