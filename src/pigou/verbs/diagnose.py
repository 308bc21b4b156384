"""`diagnose`: is there anything to target on, and can the usual inference be trusted?"""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from pigou.arrays import Each
from pigou.bounds import Summer, learned
from pigou.bounds.heterogeneity import CellEffects, Interval, learned_spread, most_targeting_gains
from pigou.bounds.judging import Judge
from pigou.errors import InputError
from pigou.experiment import Experiment, Sample, prepare
from pigou.experiment.options import Cuts, Names, Numbers, cut_columns, numbers, several
from pigou.experiment.sample import check_rule_columns
from pigou.policies import NamedClass, Rule, read_baseline
from pigou.policies.cells import MOST_ENUMERATED, Cells
from pigou.policies.families import rule_at
from pigou.policies.ladder import splittable
from pigou.scores import Means, Scorer, make_scorer
from pigou.scores.effects import average_effect
from pigou.verbs.bound import Request, bound_sample, columns_used
from pigou.verbs.bound_result import LEARNED
from pigou.verbs.diagnosis import (
    CellEffect,
    Diagnosis,
    Dropping,
    Gap,
    LearnedSpread,
    Margin,
    Trade,
    Uniqueness,
)
from pigou.verbs.result import DEFAULT_SEED, check_level, generator, verb
from pigou.views import amount, percent

MOST_CELLS = 2_000
_MOST_TRADES = 200
_NEGLIGIBLE = 0.1  # of the average effect


@verb
def diagnose(
    experiment: Experiment,
    *,
    cells: Cuts = None,
    margin: Numbers = None,
    rule: Names = None,
    cutoffs: Cuts = None,
    arm: object = None,
    level: float = 0.95,
    seed: int = DEFAULT_SEED,
    asymptotic: bool = False,
) -> Diagnosis:
    """Effects by cell, the tests of Ponomarev and Semenova (2024), and a verdict on targeting.

    Parameters
    ----------
    cells
        Columns whose combinations are the cells; "age=25,40" cuts a number. By default they are
        chosen from the first covariates, without looking at outcomes.
    margin
        The (eta, delta) of the margin assumption to test.
    rule, cutoffs
        Rules to compare with treating everybody.
    arm
        The arm to compare with the control. By default the first.
    """
    check_level(level)
    rng = generator(seed)
    assumed = numbers(margin, "--margin")
    if len(assumed) not in (0, 2) or min(assumed, default=1) <= 0:
        raise InputError("--margin takes ETA and DELTA, both above 0.")
    sample = prepare(experiment, seed, columns_used(experiment, several(rule), cutoffs, cells))
    treated = 1 if arm is None else sample.arms.number(arm, "--arm")
    if treated == 0:
        raise InputError("--arm names the control. Name the arm to compare with it.")
    notes = list(sample.notes)
    if arm is None and len(sample.arms) > 2:
        notes.append(f'The cells are for arm "{sample.arms.labels[1]}". Choose another with --arm.')
    cuts = cut_columns(cells, "--cells", experiment.data.frame.columns)
    check_rule_columns(sample, list(cuts), "--cells")
    grid = Cells.named(sample, cuts) if cuts else Cells.chosen(sample)
    if not 2 <= len(grid) <= MOST_CELLS:
        raise InputError(
            f"there are {len(grid):,} cell(s), and diagnose takes 2 to {MOST_CELLS:,}."
        )

    scorer = make_scorer(sample, rng)
    effects = CellEffects(sample, scorer, grid, treated, asymptotic, rng)
    average = average_effect(scorer, sample, treated, asymptotic)
    table = tuple(_cell(effects, grid, index, level) for index in range(len(grid)))
    whole = effects.sd_within(np.zeros(len(grid), np.int64))
    sd = effects.spread(whole, level)
    # The gap needs both the spread and the mean, so each gets half the error.
    low, high = average.interval((1 + level) / 2)
    most = most_targeting_gains(max(low, -high, 0), effects.spread(whole, (1 + level) / 2).upper)

    held, spread = None, None
    learnable = splittable(sample)[0] and sample.rows.units.count >= learned.FEWEST_UNITS
    if learnable:
        scores = learned.held_gains(sample, learned.teacher(sample, scorer, rng))
        held = learned.hold_out(sample, scores, "sequential", "gp", rng)
    if held is not None and not sample.trimmed:
        found = learned_spread(sample, scorer, held, treated)
        least = found.lower(special.ndtri(level), asymptotic)[0]
        spread = LearnedSpread(max(float(found.estimate[0]), 0.0), max(float(least), 0.0))
    gap = Gap(
        _certain_gain(
            sample, scorer, grid, cuts, Request("auto", level, asymptotic, seed, "best"), rng
        ),
        most,
        sd.upper,
    )

    tested = None
    if assumed:
        share, loss, required = effects.margin(assumed[0], assumed[1], level)
        tested = Margin(assumed[0], assumed[1], loss < required, share, loss, required)
    mean = Interval(average.estimate, *average.interval(level))
    return Diagnosis(
        arm=sample.arms.labels[treated],
        level=level,
        average_effect=mean,
        cells=table,
        uniqueness=Uniqueness(max(cell.p_value for cell in table)),
        margin=tested,
        effect_sd=sd,
        learned_effect_sd=spread,
        gap=gap,
        dropping=_dropping(effects, grid, level),
        trades=_trades(sample, scorer, treated, rule, cutoffs, held, level, asymptotic, rng),
        verdict=_verdict(gap, mean, level),
        n=sample.n,
        n_dropped=sample.n_dropped,
        seed=seed,
        notes=tuple(notes),
        _library=experiment.data.library,
    )


def _cell(effects: CellEffects, cells: Cells, index: int, level: float) -> CellEffect:
    effect = effects.cell(index)
    return CellEffect(
        cells.condition([index]),
        int(effects.sizes[index]),
        float(effects.share[index]),
        effect.estimate,
        effect.std_error,
        *effect.interval(level),
        p_value=effect.p_value(),
    )


def _certain_gain(
    sample: Sample,
    scorer: Scorer,
    cells: Cells,
    cuts: Cuts,
    request: Request,
    rng: np.random.Generator,
) -> float:
    """The bound on the value of targeting: by the ladder, or without covariates by the cells."""
    if splittable(sample)[0] and not all(np.ptp(x) == 0 for x in sample.rows.covariates.T):
        return bound_sample(sample, scorer, request, rng).lower_bound
    if len(cells) <= MOST_ENUMERATED:
        return bound_sample(sample, scorer, replace(request, cells=cuts), rng).lower_bound
    try:
        sides = (replace(request, cells=cuts, baseline=name) for name in ("nobody", "everybody"))
        return min(bound_sample(sample, scorer, side, rng).lower_bound for side in sides)
    except InputError:  # so many cells cannot be searched in this design, and 0 always holds
        return 0.0


def _dropping(effects: CellEffects, cells: Cells, level: float) -> tuple[Dropping, ...]:
    losses = []
    for j, name in enumerate(cells.columns if len(cells.columns) > 1 else ()):
        group = np.unique(np.delete(cells.codes, j, axis=1), axis=0, return_inverse=True)[1].ravel()
        spread = effects.spread(effects.sd_within(group), level)
        losses.append(Dropping(name, spread.estimate, spread.upper / 2, spread.upper))
    return tuple(losses)


def _trades(
    sample: Sample,
    scorer: Scorer,
    arm: int,
    rules: Names,
    cutoffs: Cuts,
    held: learned.HeldOut | None,
    level: float,
    asymptotic: bool,
    rng: np.random.Generator,
) -> tuple[Trade, ...]:
    nobody, z = read_baseline("nobody", sample.arms), special.ndtri(level)
    cuts = cut_columns(cutoffs, "--cutoffs", sample.experiment.data.frame.columns)
    named = NamedClass(sample, several([Rule.always(arm, sample.arms).text, *several(rules)]), cuts)
    if sum(len(family.layout) for family in named.families) > _MOST_TRADES:
        raise InputError(f"diagnose compares at most {_MOST_TRADES} rules. List the --cutoffs.")
    summer = Summer(sample, scorer, named, nobody, rng)
    judge = Judge.of(sample, scorer, nobody)
    sums, judged = sample.total(lambda x: Each([summer(x), held.sums(judge, x) if held else 0]))
    (means,) = summer.means(sums)
    rows: list[tuple[str, float, Means]] = [
        (rule_at(named.families, k).text, float(share), means.take(np.array([k])))
        for k, share in enumerate(summer.shares(sums))
    ]
    if held is not None:
        found = learned.learned_bound(judge, judged, level, asymptotic)
        rows.append((LEARNED, found.share, found.gains))

    def figures(gain: Means) -> tuple[float, float, float]:
        return (
            float(gain.estimate[0]),
            float(gain.std_error[0]),
            float(gain.lower(z, asymptotic)[0]),
        )

    everybody, error, floor = figures(rows[0][2])
    trades = []
    for name, share, gain in rows:
        estimate, std_error, lower = figures(gain)
        trade = float(z * (std_error - error) - (estimate - everybody))
        relative = 1 - lower / floor if floor > 0 else None
        trades.append(
            Trade(name, share, estimate, std_error, lower, estimate - everybody, relative, trade)
        )
    return tuple(trades)


def _verdict(gap: Gap, average: Interval, level: float) -> str:
    precision = (average.upper - average.lower) / 4
    most = amount(gap.upper, precision, math.ceil)
    if gap.lower > 0:
        return (
            f"Targeting is worth pursuing: with {percent(level)} confidence it gains at least "
            f"{amount(gap.lower, precision, math.floor)} per person over one arm for everybody."
        )
    if gap.upper <= _NEGLIGIBLE * abs(average.estimate):
        return (
            f"Targeting on these cells is not worth pursuing: it gains at most {most} per person, "
            "under a tenth of the average effect."
        )
    return (
        "These data do not show that targeting is worth pursuing: its gain may be nothing, "
        f"and on these cells is at most {most} per person."
    )
