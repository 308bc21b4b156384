"""Lower bounds that hold for all rules at once, with or without moment selection."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pigou.arrays import Bools, Floats, Ints
from pigou.bounds.draws import Draws
from pigou.bounds.summing import Summer
from pigou.scores import Means
from pigou.scores.sums import Each

# The rungs' shares of the error. They are fixed, and never depend on outcomes.
RUNG_SHARES = np.array([0.5, 0.35, 0.15])


@dataclass(frozen=True)
class ClassBound:
    """One entry a rule. With several rivals, a rule's figures are against its hardest."""

    gains: Means
    share: Floats
    rung: Ints
    lower: Floats
    upper: Floats
    distinct: Bools  # the rule is not the baseline in disguise
    selected: Bools  # the critical values allow for it
    strongest_rival: int


def bound_class(
    summer: Summer,
    sums: Each,
    method: str,
    level: float,
    draws: int | None,
    asymptotic: bool,
    rng: np.random.Generator,
) -> ClassBound:
    """`lf` and `gms` are Lemmas B.3 and B.4 of Ponomarev and Semenova (2024).

    Selection drops each rule whose `estimate + kappa std_error` is below the bound, recalibrates
    on the same draws, and repeats. The bound only rises, so it stops at the lowest fixed point,
    which is the minimum in Lemma B.4. `ladder` does the same with a critical value a rung.
    """
    families = summer.policies.families
    rung = np.concatenate([np.full(len(family.table), family.rung) for family in families])
    group = rung if method == "ladder" else np.zeros_like(rung)
    draws = draws or math.ceil((1_000 if summer.narrow else 200) / (1 - level))
    centred = summer.means(sums)
    rivals = [summer.restore_origin(means) for means in centred]
    distinct = np.all([means.variance + means.noise > 0 for means in rivals], axis=0)
    errors = [
        Draws(families, targets, part, means.estimate, draws, rng)
        for targets, part, means in zip(summer.targets, sums, centred, strict=True)
    ]

    kappa = np.sqrt(np.log(summer.units))
    reach = np.min([means.upper(kappa, asymptotic) for means in rivals], axis=0)
    selected, lower = distinct, np.full(len(rung), -np.inf)
    while True:
        # A rule that is dropped keeps the bound from the last round that allowed for it.
        live = selected | np.isinf(lower)
        limits = [
            means.take(live).lower(critical_values(each, selected, group, level)[live], asymptotic)
            for means, each in zip(rivals, errors, strict=True)
        ]
        lower[live] = np.min(limits, axis=0)
        kept = selected & (reach >= lower[selected].max(initial=-np.inf))
        if method == "lf" or (kept == selected).all():
            break
        selected = kept

    z = special.ndtri(1 - (1 - level) / len(rivals))
    estimates = np.array([means.estimate for means in rivals])
    hardest = int(estimates[:, 0].argmin())
    return ClassBound(
        gains=rivals[hardest],
        share=summer.shares(sums),
        rung=rung,
        lower=lower,
        upper=summer.upper_limits(rivals, z, asymptotic),
        distinct=distinct,
        selected=selected,
        strongest_rival=hardest,
    )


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
