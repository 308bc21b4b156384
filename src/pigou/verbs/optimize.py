"""`optimize`: which copay, tax rate, price or input mix is best?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pigou.arrays import Floats
from pigou.errors import InputError, check_choice
from pigou.experiment import Experiment
from pigou.experiment.doses import DoseSample, prepare_doses
from pigou.experiment.options import Numbers, number, numbers
from pigou.gp import Kernel, Posterior, Prior
from pigou.responses import Objective, Region, Welfare, read_objective
from pigou.responses.evidence import gather_evidence
from pigou.responses.objectives import constant_elasticity
from pigou.responses.welfare import Belief
from pigou.verbs.optimum import (
    Alternative,
    DoseMean,
    Elasticity,
    Gain,
    Optimum,
    Point,
)
from pigou.verbs.result import DEFAULT_SEED, check_level, generator, verb

ALMOST_AS_GOOD = 0.05


@verb
def optimize(
    experiment: Experiment,
    *,
    objective: str | Objective,
    value: float | None = None,
    prices: Numbers = None,
    spend: float | None = None,
    range: Sequence[Any] | None = None,
    status_quo: Numbers = None,
    std_error: str | None = None,
    kernel: str | Kernel | None = None,
    length_scale: Numbers = None,
    signal_sd: float | None = None,
    prior: Prior | None = None,
    noise: str | float = "auto",
    control_scales: Mapping[str, float] | None = None,
    level: float = 0.95,
    seed: int = DEFAULT_SEED,
) -> Optimum:
    """The dose with the highest expected welfare, under a Gaussian-process prior for the response.

    Parameters
    ----------
    objective, value
        "insurance", "tax", "production", "profit" or an `Objective`; and its lambda.
    prices, spend
        The inputs' prices (for "profit", the unit cost), and a budget for them.
    range
        The low and high end of the search, for each input. By default, the doses tried.
    status_quo
        A policy to compare the optimum with.
    std_error
        The column of standard errors, where the rows are published estimates.
    kernel, length_scale, signal_sd, prior
        Parts of the prior, or all of it. What is left open is averaged over.
    noise
        "auto" lets it differ by dose, "pooled" does not, and a number is a row's known s.d.
    control_scales
        Under `adjust="gp"`, length scales for covariates in their own units. By default 5 s.d.
    """
    check_level(level)
    rng = generator(seed)
    _check_roles(experiment, std_error, noise)
    if prior is None:
        lengths = numbers(length_scale, "--length-scale") or None
        prior = Prior(kernel, lengths, signal_sd, roots=objective == "production")
    elif (kernel, length_scale, signal_sd) != (None, None, None):
        raise InputError("give a prior or its parts (kernel, length_scale, signal_sd), not both.")
    names = experiment.treatments
    costs = numbers(prices, "--prices")
    lam = experiment.value if value is None else number(value, "--value")
    goal = read_objective(objective, lam, costs, len(names), experiment.minimize)
    sample = prepare_doses(experiment, seed, filter(None, [std_error]))
    region = _region(sample, goal, range, costs, spend)
    marks = np.array(numbers(status_quo, "--status-quo"))
    if len(marks) not in (0, len(names)):
        raise InputError(f"--status-quo needs {len(names)} number(s), one for each --treatment.")
    marks = marks.reshape(-1, len(names))
    _check_shares(goal, sample, region, marks)

    means, evidence = gather_evidence(
        experiment, sample, prior, noise, std_error, control_scales, rng
    )
    posterior = Posterior(evidence, prior)
    welfare = Welfare(goal, region, marks)
    best = welfare.optimum(posterior, goal)
    size = len(welfare.grid)
    response, utility, slope = welfare.beliefs(
        posterior, np.vstack([welfare.grid, best, marks]), rng
    )
    top = utility[size]

    def named(point: Iterable[Any]) -> dict[str, Any]:
        return dict(zip(names, np.asarray(point).tolist(), strict=True))

    def at(point: Floats) -> Any:
        return float(point[0]) if len(names) == 1 else named(point)

    def alternative(change: str, other: Posterior, other_goal: Objective) -> Alternative:
        return Alternative(change, named(welfare.optimum(other, other_goal)))

    loss = top.mean - utility.mean[:size]
    near = np.vstack([best, welfare.grid[loss <= ALMOST_AS_GOOD * loss.max()]])
    bands = means.bands()
    usual = constant_elasticity(goal, *bands)
    comparison = None
    if usual is not None:
        choice = np.clip([[usual[1]]], region.low, region.top)
        worth = float(welfare.expected(posterior, goal, choice)[0])
        comparison = Elasticity(usual[0], named(choice[0]), worth)
    return Optimum(
        objective=goal.name,
        value=goal.value,
        level=level,
        optimum=named(best),
        welfare=float(top.mean[0]),
        welfare_sd=float(top.sd[0]),
        gradient=named(welfare.gradient(posterior, best)),
        credible_set=named(welfare.credible_box(utility[:size], best, level)),
        almost_as_good=named(np.array([near.min(axis=0), near.max(axis=0)]).T),
        status_quo=_gain(named(marks[0]), top - utility[-1], level) if len(marks) else None,
        constant_elasticity=comparison,
        sensitivity=(
            *(alternative(f"value {other.value:.4g}", posterior, other) for other in goal.nearby()),
            *(alternative(name, other, goal) for name, other in posterior.variants().items()),
        ),
        doses=tuple(DoseMean(at(t), float(m), float(se)) for t, m, se in zip(*bands, strict=True)),
        curve=_curve(
            [at(point) for point in welfare.grid],
            {"response": response, "welfare": utility, "marginal": slope},
            level,
        ),
        n=sample.n,
        n_dropped=len(sample.table) - sample.n,
        seed=seed,
        notes=(*sample.notes, *_edge_notes(sample, region, best, marks)),
        _library=experiment.data.library,
        _outcome=experiment.outcome,
    )


def _check_roles(experiment: Experiment, std_error: str | None, noise: str | float) -> None:
    experiment.refuse_roles(
        "optimize", "control", "split_on", "propensity", "cost", "received", "design", "rewards"
    )
    check_choice("--missing for optimize", experiment.missing, ("auto", "drop"))
    check_choice("--adjust for optimize", experiment.adjust, ("auto", "none", "linear", "gp"))
    if isinstance(noise, str):
        check_choice("--noise", noise, ("auto", "pooled"))
    elif number(noise, "noise") <= 0:
        raise InputError("a known noise s.d. must be above 0.")
    if std_error is not None:
        experiment.refuse_roles("--std-error", "covariates", "strata", "cluster", "weights")
        if noise != "auto":
            raise InputError("--std-error gives the noise, so leave out --noise.")


def _region(
    sample: DoseSample, goal: Objective, ends: Any, prices: Sequence[float], spend: float | None
) -> Region:
    low, high = sample.low, sample.high
    if given := numbers(ends, "--range"):
        if len(given) not in (2, 2 * len(low)):
            raise InputError("--range takes LO HI, once for all inputs or once for each.")
        low, high = np.broadcast_to(np.reshape(given, (-1, 2)), (len(low), 2)).T
        if (low >= high).any():
            raise InputError("--range takes LO HI, with LO below HI.")
    region = Region(low, high, np.array(prices))
    if spend is None:
        return region
    if goal.name in ("insurance", "tax", "profit") or len(prices) != len(low) or min(prices) < 0:
        raise InputError("--spend is a budget for production's inputs, at --prices of 0 or more.")
    return replace(region, spend=number(spend, "--spend"))


def _check_shares(goal: Objective, sample: DoseSample, region: Region, marks: Floats) -> None:
    if goal.name not in ("insurance", "tax"):
        return
    for source, values in (
        (f'"{sample.names[0]}"', [sample.low[0], sample.high[0]]),
        ("--range", [region.low[0], region.high[0]]),
        ("--status-quo", marks.ravel().tolist()),
    ):
        if outside := [value for value in values if not 0 <= value <= 1]:
            raise InputError(
                f"{source} reaches {outside[-1]:g}, but {goal.name} needs a share on a scale of "
                "0 to 1. If it is a percentage, from 0 to 100, divide it by 100."
            )


def _gain(policy: dict[str, float], gain: Belief, level: float) -> Gain:
    (lower,), (upper,) = gain.pointwise(level).tolist()
    return Gain(policy, float(gain.mean[0]), float(gain.sd[0]), lower, upper)


def _curve(points: list[Any], beliefs: dict[str, Belief | None], level: float) -> tuple[Point, ...]:
    columns: dict[str, list[Any]] = {"at": points}
    for name, whole in beliefs.items():
        if whole is not None:
            belief = whole[: len(points)]
            columns[name], columns[f"{name}_sd"] = belief.mean.tolist(), belief.sd.tolist()
            columns[f"{name}_lower"], columns[f"{name}_upper"] = belief.pointwise(level).tolist()
            band = belief.simultaneous(level).tolist()
            columns[f"{name}_band_lower"], columns[f"{name}_band_upper"] = band
    rows = zip(*columns.values(), strict=True)
    return tuple(Point(**dict(zip(columns, row, strict=True))) for row in rows)


def _edge_notes(sample: DoseSample, region: Region, best: Floats, marks: Floats) -> list[str]:
    notes = []
    slack = 1e-6 * (region.high - region.low)
    for j, name in enumerate(sample.names):
        tried = f"{sample.low[j]:g} to {sample.high[j]:g}"
        if not sample.low[j] - slack[j] <= best[j] <= sample.high[j] + slack[j]:
            notes.append(
                f'The optimum of "{name}" is outside the doses tried ({tried}), '
                "so it rests on the prior."
            )
        if not all(sample.low[j] <= mark <= sample.high[j] for mark in marks[:, j]):
            notes.append(f'The status quo of "{name}" is outside the doses tried ({tried}).')
        if min(best[j] - region.low[j], region.high[j] - best[j]) <= slack[j]:
            widened = (region.low[j], region.high[j]) != (sample.low[j], sample.high[j])
            edge = "--range" if widened else f"the doses tried ({tried})"
            notes.append(
                f'The optimum of "{name}" is at the edge of {edge}. A better policy may lie beyond.'
            )
    if region.spend is not None and region.prices @ best >= region.spend * (1 - 1e-6):
        notes.append(f"The optimum spends the whole budget of {region.spend:g}.")
    return notes
