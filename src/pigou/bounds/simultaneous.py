"""Lower bounds that hold for all rules of a class at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pigou.arrays import Bools, Each, Floats, Ints
from pigou.bounds.draws import Draws
from pigou.bounds.summing import Summer
from pigou.experiment import Sample
from pigou.policies import Family
from pigou.scores import Means

# The rungs' shares of the error. They are fixed, and never depend on outcomes.
RUNG_SHARES = np.array([0.5, 0.35, 0.15])
FIRST_STEP_SHARE = 0.1  # of the error, for the selection in two-step and self-normalized


@dataclass(frozen=True)
class ClassBound:
    """One entry a rule. With several rivals, a rule's figures are against the hardest."""

    families: list[Family]
    gains: Means
    share: Floats
    rung: Ints
    lower: Floats
    upper: Floats
    distinct: Bools  # the rule is not the baseline in disguise
    strongest_rival: int
    count: int  # of the rules that the bounds allow for


@dataclass(frozen=True)
class _Problem:
    rivals: list[Means]
    distinct: Bools
    asymptotic: bool

    def reach(self, critical_value: float) -> Floats:
        return np.min(
            [means.upper(critical_value, self.asymptotic) for means in self.rivals], axis=0
        )

    def lower(self, critical_values: list[Floats], rules: Bools) -> Floats:
        pairs = zip(self.rivals, critical_values, strict=True)
        return np.min([m.take(rules).lower(c[rules], self.asymptotic) for m, c in pairs], axis=0)


def default_draws(level: float, narrow: bool) -> int:
    return math.ceil((1_000 if narrow else 200) / (1 - level))


def bound_class(
    sample: Sample,
    summer: Summer,
    sums: Each,
    method: str,
    level: float,
    draws: int | None,
    asymptotic: bool,
    rng: np.random.Generator,
    spent: float = 0.0,
) -> ClassBound:
    """`spent` is a part of the error that is set aside for another bound."""
    families = summer.policies.families
    rung = np.concatenate([np.full(len(family.layout), family.rung) for family in families])
    centred = summer.means(sums)
    rivals = [summer.restore_origin(means) for means in centred]
    distinct = np.all([means.variance + means.noise > 0 for means in rivals], axis=0)
    problem, alpha = _Problem(rivals, distinct, asymptotic), 1 - level - spent

    if method == "self-normalized":
        lower = _self_normalized(problem, alpha, summer.units)
    else:
        layouts, count = [f.layout for f in families], draws or default_draws(level, summer.narrow)
        errors = [
            Draws(layouts, targets, part, means.estimate, count, rng)
            for targets, part, means in zip(summer.targets, sums, centred, strict=True)
        ]
        group = rung if method == "ladder" else np.zeros_like(rung)
        if method == "two-step":
            lower = _two_step(problem, errors, alpha)
        else:
            lower = _select(
                problem,
                problem.reach(np.sqrt(np.log(summer.units))) if method != "lf" else np.inf,
                lambda chosen: [critical_values(each, chosen, group, 1 - alpha) for each in errors],
            )
    hardest = int(np.argmin([means.estimate[0] for means in rivals]))
    z = special.ndtri(1 - (1 - level) / len(rivals))
    return ClassBound(
        families=families,
        gains=rivals[hardest],
        share=summer.shares(sums),
        rung=rung,
        lower=lower,
        upper=summer.upper_limits(sample, rivals, z, asymptotic),
        distinct=distinct,
        strongest_rival=hardest,
        count=int(distinct.sum()),
    )


def _select(
    problem: _Problem, reach: Floats | float, calibrate: Callable[[Bools], list[Floats]]
) -> Floats:
    """Drop each rule that cannot reach the bound, recalibrate, and repeat.

    The bound only rises, so it stops at the lowest fixed point: the minimum in Lemma B.4 of
    Ponomarev and Semenova (2024). If every rule can reach it, this is their Lemma B.3.
    """
    selected, lower = problem.distinct, np.full(len(problem.distinct), -np.inf)
    while True:
        # A rule that is dropped keeps the bound from the last round that allowed for it.
        live = selected | np.isinf(lower)
        lower[live] = problem.lower(calibrate(selected), live)
        kept = selected & (reach >= lower[selected].max(initial=-np.inf))
        if (kept == selected).all():
            return lower
        selected = kept


def _self_normalized(problem: _Problem, alpha: float, units: int) -> Floats:
    """The critical value of Chernozhukov, Chetverikov and Kato (2019), with their selection."""

    def critical_value(error: float, selected: Bools) -> float:
        z = special.ndtri(1 - error / max(selected.sum(), 1))
        return float(z / np.sqrt(max(1 - z**2 / units, 1e-6)))

    beta = FIRST_STEP_SHARE * alpha / 2
    return _select(
        problem,
        problem.reach(2 * critical_value(beta, problem.distinct)),
        lambda chosen: (
            [np.full(len(chosen), critical_value(alpha - 2 * beta, chosen))] * len(problem.rivals)
        ),
    )


def _two_step(problem: _Problem, errors: list[Draws], alpha: float) -> Floats:
    """Romano, Shaikh and Wolf (2014): each rule is recentred by how surely it falls short."""
    beta, rules = FIRST_STEP_SHARE * alpha, problem.distinct
    every = np.ones(len(rules), bool)
    if not rules.any():
        return problem.lower([np.zeros(len(rules))] * len(errors), every)
    first = [each.maximum(rules) for each in errors]
    ceilings = [
        means.upper(np.quantile(maxima, 1 - beta), problem.asymptotic)
        for means, maxima in zip(problem.rivals, first, strict=True)
    ]
    floor, least = special.ndtri(1 - alpha + beta), -np.inf
    maxima, lower = first, np.full(len(rules), -np.inf)
    while True:
        values = [max(np.quantile(each, 1 - alpha + beta), floor) for each in maxima]
        found = problem.lower([np.full(len(rules), value) for value in values], every)
        best = int(np.where(rules, found, -np.inf).argmax())
        # Only a rule that the draws still count in full is given the smaller critical value.
        counted = np.min(ceilings, axis=0) >= least
        lower[counted] = found[counted]
        if found[best] <= least + 1e-3 * problem.rivals[0].std_error[best]:
            return lower
        least = found[best]
        maxima = []
        for each, means, ceiling in zip(errors, problem.rivals, ceilings, strict=True):
            shift = np.minimum(ceiling - least, 0) / np.maximum(means.std_error, 1e-300)
            maxima.append(each.maximum(rules & (shift > -6), shift.clip(-6)))


def critical_values(draws: Draws, selected: Bools, group: Ints, level: float) -> Floats:
    """Each rule's. The groups' tail probabilities keep their shares, and jointly make 1 - level."""
    z = float(special.ndtri(level))
    values = np.full(len(RUNG_SHARES), z)
    if selected.sum() > 1:
        present = np.unique(group[selected])
        maxima = np.array([draws.maximum(selected & (group == g)) for g in present])
        count = maxima.shape[1]
        # Only draws in a group's own tail can be in the joint one.
        allowed = int((1 - level) * count + 1e-9)
        tops = np.argsort(-maxima, axis=1)[:, : allowed + 1]
        surprise = np.full(count, np.inf)
        for top, share in zip(tops, RUNG_SHARES[present], strict=True):
            surprise[top] = np.minimum(surprise[top], np.arange(1, allowed + 2) / share)
        scale = np.partition(surprise, allowed - 1)[allowed - 1]
        ranks = np.minimum((scale * RUNG_SHARES[present] + 1e-9).astype(int), allowed)
        at = np.arange(len(present))
        values[present] = np.maximum(maxima[at, tops[at, ranks]], z)
    return values[group]
