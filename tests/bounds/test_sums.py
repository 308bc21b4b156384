from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

import pigou
from pigou.arrays import add_up
from pigou.bounds import Summer, bound_class
from pigou.experiment import prepare
from pigou.policies import Ladder, NamedClass, read_baseline
from pigou.scenarios import Scenario
from pigou.scenarios.trials import lognormal
from pigou.scores import make_scorer

COMMON = {"outcome": lognormal(1), "effect": lambda x: x[0], "covariates": 3}
SPLIT = {"split_on": ["x1", "x3"]}
DESIGNS = {
    "rows": (Scenario(3_000, weight_spread=0.5, cost_spread=0.3, **COMMON), "nobody"),
    "clusters": (Scenario(90, (0.3, 0.3, 0.4), cluster_rows=9, roles=SPLIT, **COMMON), "best"),
    "blocks": (Scenario(600, block=4, cluster_rows=2, roles=SPLIT, **COMMON), "x2 > 0"),
    "fitted": (Scenario(900, assignment="confounded", **COMMON), "zero"),
}


def summer_for(scenario, baseline, make_class=Ladder):
    trial = scenario.draw(np.random.default_rng(0))
    sample = prepare(pigou.Experiment(trial.frame, **trial.roles))
    rng = np.random.default_rng(1)
    against = read_baseline(baseline, sample.arms)
    return (
        sample,
        sample.rows,
        Summer(sample, make_scorer(sample, rng), make_class(sample), against, rng),
    )


@pytest.mark.parametrize("design", DESIGNS)
def test_seven_batches_give_what_one_gives(design):
    sample, rows, summer = summer_for(*DESIGNS[design])
    assert len(list(rows.batches(7))) == 7
    one, seven = (
        bound_class(sample, summer, sums, "ladder", 0.95, 1_000, False, np.random.default_rng(2))
        for sums in (summer(rows), add_up(map(summer, rows.batches(7))))
    )
    for name, values in asdict(one.gains).items():
        assert getattr(seven.gains, name) == pytest.approx(values, rel=1e-9, abs=1e-12), name
    assert seven.lower == pytest.approx(one.lower, rel=1e-4, abs=1e-5)  # the draws are float32


def unit_errors(rows, summer, family, cells):
    """The slow way: units x rules, from each rule's own scores."""
    values, every = summer.scorer.plan.score(rows).values, np.arange(len(rows))
    rival = summer.baseline.rivals[0]
    base = values[every, rival.assign(rows)] if rival else 0
    table = np.array([family.layout.arms(rule) for rule in range(len(family.layout))])
    gains = (values[every, table[:, cells]] - base).T
    estimate = np.average(gains, axis=0, weights=rows.weight)
    errors = np.zeros((rows.unit.max() + 1, gains.shape[1]))
    np.add.at(errors, rows.unit, rows.weight[:, None] * (gains - estimate) / rows.weight.sum())
    return estimate, errors


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    "make_class",
    [Ladder, lambda sample: NamedClass(sample, [], {"x3": np.linspace(-2, 2, 300).tolist()})],
)
def test_sums_by_cell_equal_each_rule_summed_alone(design, make_class):
    _, rows, summer = summer_for(*DESIGNS[design], make_class)
    means = summer.means(summer(rows))[0]
    pairs = zip(summer.policies.families, summer.policies.cells(rows), strict=True)
    estimates, errors = zip(*(unit_errors(rows, summer, *pair) for pair in pairs), strict=True)
    assert means.estimate == pytest.approx(np.concatenate(estimates))
    assert means.variance == pytest.approx((np.hstack(errors) ** 2).sum(axis=0))


@pytest.mark.parametrize("method", ["lf", "gms"])
def test_bounds_equal_the_lemmas_written_out(method):
    scenario = Scenario(2_000, effect=lambda x: -0.4 * x[0])
    cuts = {"x1": np.linspace(-2, 2, 9).tolist()}
    sample, rows, summer = summer_for(
        scenario, "nobody", lambda sample: NamedClass(sample, [], cuts)
    )
    estimate, errors = unit_errors(
        rows, summer, summer.policies.families[0], next(summer.policies.cells(rows))
    )
    se = np.linalg.norm(errors, axis=0)
    normal = stats.multivariate_normal(cov=errors.T @ errors / np.outer(se, se), seed=0)
    draws = normal.rvs(400_000)
    reach = estimate + np.sqrt(np.log(2_000)) * se
    order = np.argsort(-reach)
    critical = np.quantile(np.maximum.accumulate(draws[:, order], axis=1), 0.95, axis=0)
    theta = (estimate - critical[:, None] * se).max(axis=1)
    steps = np.append(reach[order], -np.inf)
    expected = {"lf": theta[-1], "gms": theta[(steps[:-1] >= theta) & (theta > steps[1:])].min()}
    assert expected["gms"] > expected["lf"] + 0.05 * se.mean()

    sums = summer(rows)
    found = bound_class(sample, summer, sums, method, 0.95, 400_000, True, np.random.default_rng(0))
    assert found.lower.max() == pytest.approx(expected[method], abs=0.015 * se.mean())
