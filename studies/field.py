"""`estimate` and `bound` in the field: after a design, with attrition, and with non-compliance.

The effect is the same for everybody unless a case says otherwise. Every column is a one-sided 5%
claim: an end of a 90% interval, or the default bound where no rule truly gains.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

import pigou
from pigou.scenarios import Scenario
from pigou.scenarios.trials import binary, halved, lognormal
from studies.running import coverage_test, generator

COLUMNS = ["lower", "upper", "bound"]


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    design: dict | None = None
    losses: tuple[float, float] | None = None  # by arm
    loses_best: bool = False
    noise_in_loss: float = 0.0
    take_up: float | None = None
    options: dict = field(default_factory=dict)


VILLAGES = Scenario(40, cluster_rows=25, cluster_spread=0.7)
CASES = {
    "design, n 200": Case(Scenario(200), {}),
    "design, n 40": Case(Scenario(40), {}),
    "design, difference in means": Case(Scenario(200), {}, options={"method": "difference"}),
    "design, lognormal, p 0.8": Case(Scenario(300, (0.2, 0.8), lognormal(1)), {}),
    "design, halved spread, p 0.8": Case(Scenario(300, (0.2, 0.8), halved), {}),
    "design, binary 5%, three arms": Case(Scenario(600, (0.4, 0.4, 0.2), binary(0.05)), {}),
    "design, 40 unequal clusters": Case(VILLAGES, {"cluster": "cluster"}),
    "design, strata": Case(Scenario(200), {"strata": ["x1=-1,0,1", "x2=-1,0,1"]}),
    "deterministic design": Case(Scenario(100), {"deterministic": True, "search": "greedy"}),
    "deterministic design, lognormal": Case(
        Scenario(200, outcome=lognormal(1)), {"deterministic": True, "search": "greedy"}
    ),
    "Bayes estimator, 40 unequal clusters": Case(VILLAGES, options={"method": "bayes"}),
    "treated lose the worst 19%, n 2,000": Case(Scenario(2_000), losses=(0.1, 0.19)),
    "treated lose the worst 19%, n 500": Case(Scenario(500), losses=(0.1, 0.19)),
    "treated lose the worst 19%, n 300": Case(Scenario(300), losses=(0.1, 0.19)),
    "treated lose the worst 19%, n 200": Case(Scenario(200), losses=(0.1, 0.19)),
    "controls lose the best 19%, lognormal, n 1,000": Case(
        Scenario(1_000, outcome=lognormal(1)), losses=(0.19, 0.1), loses_best=True
    ),
    "loss loosely tied to the outcome, n 1,000": Case(
        Scenario(1_000), losses=(0.1, 0.19), noise_in_loss=1.0
    ),
    "design, then the treated lose the worst 19%": Case(Scenario(800), {}, losses=(0.1, 0.19)),
    "half comply, lognormal, n 500": Case(Scenario(500, outcome=lognormal(1)), take_up=0.5),
    "3% comply, n 500": Case(Scenario(500), take_up=0.03),
    "half comply, 40 unequal clusters": Case(VILLAGES, take_up=0.5),
}


def experiment(case, rng, effect):
    trial = case.scenario.draw(rng)
    frame, roles, untreated = (
        trial.frame.with_row_index("id"),
        dict(trial.roles),
        trial.potential[:, 0],
    )
    arm = frame["arm"].to_numpy()
    if case.design is not None:
        shares = case.scenario.shares
        settings = {"covariates": roles["covariates"], "arms": range(len(shares)), "shares": shares}
        plan = pigou.design(frame, id="id", seed=rng.integers(2**40), **settings, **case.design)
        arm = plan.arms.astype(int)
        roles = {"outcome": "y", "covariates": roles["covariates"], "design": plan.record}
    took = arm
    if case.take_up is not None:  # those with the best prospects comply
        took = arm * (untreated > np.quantile(untreated, 1 - case.take_up))
        roles["received"] = "took"
    y = trial.potential[np.arange(len(arm)), took] + effect * (took > 0)
    frame = frame.with_columns(arm=arm, took=took, y=y)
    if case.losses is not None:
        prospects = untreated + case.noise_in_loss * rng.standard_normal(len(arm))
        rank = np.argsort(np.argsort(-prospects if case.loses_best else prospects)) / len(arm)
        lost = rank < np.array(case.losses)[arm]
        blank = frame.with_columns(y=pl.when(pl.Series(~lost)).then("y"))
        frame = blank if case.design is None else frame.filter(~lost)
    return pigou.Experiment(frame, **roles)


def errors(name, columns, seeds):
    case, misses = CASES[name], np.full((len(seeds), 3), np.nan)
    effect = 1.0 if case.take_up else 0.0
    for i, seed in enumerate(seeds):
        try:
            trial = experiment(case, generator(name, seed), effect)
            found = pigou.estimate(trial, level=0.9, seed=seed, redraws=0, **case.options).effects[
                0
            ]
            found = found.compliers or found
            misses[i, 0] = found.lower is not None and found.lower > effect
            misses[i, 1] = found.upper is not None and found.upper < effect
            misses[i, 2] = 0
            if "bound" in columns and not case.take_up:
                misses[i, 2] = pigou.bound(trial, draws=1_000, seed=seed).lower_bound > 0
        except pigou.InputError:
            continue
    return misses[:, [COLUMNS.index(column) for column in columns]]


if __name__ == "__main__":
    coverage_test(errors, CASES, COLUMNS, __doc__)
