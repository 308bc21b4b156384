"""`diagnose`: is there anything to target on, and can the usual inference be trusted?"""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from pigou.bounds import Summer, learned
from pigou.bounds.heterogeneity import CellEffects, Interval, learned_spread, most_targeting_gains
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
from pigou.verbs.bound import Request, bound_sample
from pigou.verbs.bound_result import LEARNED
from pigou.verbs.result import DEFAULT_SEED, Result, check_level, generator, verb
from pigou.views import Block, Sentence, Table, amount, p_value, percent, shortened
from pigou.views.figures import Intervals, Panel, Row

MOST_CELLS = 2_000
_MOST_PRINTED = 24
_MOST_TRADES = 200
_NEGLIGIBLE = 0.1  # of the average effect


@dataclass(frozen=True)
class CellEffect:
    cell: str
    n: int
    share: float
    estimate: float
    std_error: float
    lower: float
    upper: float
    p_value: float


@dataclass(frozen=True)
class Uniqueness:
    """The null is that some cell's effect is zero, so that the best policy is not unique."""

    p_value: float


@dataclass(frozen=True)
class Margin:
    """Treating `share` of people wrongly loses at most `loss`; the assumption needs `required`."""

    eta: float
    delta: float
    rejected: bool
    share: float
    loss: float
    required: float


@dataclass(frozen=True)
class Gap:
    """What targeting gains over the best one-arm policy.

    `upper` and the paper's looser `paper_upper` speak for the cells; `lower` for the covariates.
    """

    lower: float
    upper: float
    paper_upper: float


@dataclass(frozen=True)
class LearnedSpread:
    estimate: float
    lower: float


@dataclass(frozen=True)
class Dropping:
    """Targeting without this column loses at most half of Lemma B.2's mean s.d."""

    covariate: str
    effect_sd: float
    upper: float
    paper_upper: float


@dataclass(frozen=True)
class Trade:
    """Against treating everybody. `trade` is (24): above 0, everybody has the higher bound."""

    rule: str
    share: float
    estimate: float
    std_error: float
    lower_bound: float
    welfare_gap: float
    bound_gap: float | None
    trade: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Diagnosis(Result):
    arm: str
    level: float
    average_effect: Interval
    cells: tuple[CellEffect, ...]
    uniqueness: Uniqueness
    margin: Margin | None
    effect_sd: Interval
    learned_effect_sd: LearnedSpread | None
    gap: Gap
    dropping: tuple[Dropping, ...]
    trades: tuple[Trade, ...]
    verdict: str

    _question = "Is there anything to target on?"

    def _panels(self) -> list[Panel]:
        rows = [Row(c.cell, c.estimate, c.lower, c.upper) for c in self.cells[:_MOST_PRINTED]]
        mean = self.average_effect
        rows.append(Row("everybody", mean.estimate, mean.lower, mean.upper, chosen=True))
        title = f"Effects by cell, each with its own {percent(self.level)} interval"
        return [Intervals(title, f'effect of arm "{self.arm}"', rows)]

    def _report_blocks(self) -> list[Block]:
        return [Sentence(self.verdict), *self._blocks()]

    def _frame(self) -> pl.DataFrame:
        return pl.DataFrame([asdict(cell) for cell in self.cells])

    def _show(self, *values: float) -> list[str]:
        precision = (self.average_effect.upper - self.average_effect.lower) / 4
        return [amount(value, precision) for value in values]

    def _blocks(self) -> list[Block]:
        cells = [
            [
                shortened(c.cell),
                f"{c.share:.1%}",
                *self._show(c.estimate, c.std_error, c.lower, c.upper),
                p_value(c.p_value),
            ]
            for c in self.cells[:_MOST_PRINTED]
        ]
        trades = [
            [
                shortened(t.rule),
                f"{t.share:.1%}",
                *self._show(t.estimate, t.lower_bound, t.welfare_gap, t.trade),
            ]
            for t in self.trades[:_MOST_PRINTED]
        ]
        opening = 'Arm "{}" has an average effect of {} ({} to {}), in {:,} rows and {:,} cells.'
        figures = self._show(*asdict(self.average_effect).values())
        return [
            Sentence(opening.format(self.arm, *figures, self.n, len(self.cells))),
            Table(["cell", "share", "effect", "std. error", "lower", "upper", "p"], cells),
            Sentence("\n".join(self._findings())),
            Table(
                ["rule, taken alone", "treated", "gain", "bound", "welfare gap", "trade"], trades
            ),
        ]

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self.verdict}"

    def _findings(self) -> list[str]:
        unique = self.uniqueness.p_value < 1 - self.level
        lines = [
            "The effect's s.d. across these cells is {} ({} to {}).".format(
                *self._show(*asdict(self.effect_sd).values())
            ),
            "Targeting these cells gains at most {} over one arm for all (paper's bound {}). "
            "Finer cells could gain more.".format(
                *self._show(self.gap.upper, self.gap.paper_upper)
            ),
            *(
                f"Leaving out {d.covariate} loses at most {self._show(d.upper)[0]}."
                for d in self.dropping
            ),
            f"Uniqueness: p {p_value(self.uniqueness.p_value, '= ')}. "
            + (
                "Every cell's effect is clear of zero, so the best policy on them is unique."
                if unique
                else "Some cell's effect may be zero, so inference that assumes a unique best "
                "policy, such as cross-fit, cannot be trusted."
            ),
        ]
        if spread := self.learned_effect_sd:
            figures = self._show(spread.estimate, spread.lower)
            lines.insert(1, "Learned from the covariates, it is {} (at least {}).".format(*figures))
        if margin := self.margin:
            loss, required = self._show(margin.loss, margin.required)
            lines.append(
                f"Margin: {'rejected' if margin.rejected else 'not rejected'}. Treating "
                f"{margin.share:.1%} wrongly loses at most {loss}; the assumption needs {required}."
            )
        return lines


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
    sample = prepare(experiment)
    treated = 1 if arm is None else sample.arms.number(arm, "--arm")
    if treated == 0:
        raise InputError("--arm names the control. Name the arm to compare with it.")
    notes = list(sample.notes)
    if arm is None and len(sample.arms) > 2:
        notes.append(f'The cells are for arm "{sample.arms.labels[1]}". Choose another with --arm.')
    cuts = cut_columns(cells, "--cells", experiment.data.frame.columns)
    check_rule_columns(sample, list(cuts), "--cells")
    grid = Cells.named(sample, cuts) if cuts else Cells.chosen(sample)
    _check_cells(sample, grid, treated)

    scorer = make_scorer(sample, rng)
    effects = CellEffects(sample, scorer, grid, treated, asymptotic, rng)
    average = average_effect(scorer, sample.rows, treated, asymptotic)
    table = tuple(_cell(effects, grid, index, level) for index in range(len(grid)))
    whole = effects.sd_within(np.zeros(len(grid), np.int64))
    sd = effects.spread(whole, level)
    # The gap needs both the spread and the mean, so each gets half the error.
    low, high = average.interval((1 + level) / 2)
    most = most_targeting_gains(max(low, -high, 0), effects.spread(whole, (1 + level) / 2).upper)

    held, spread = None, None
    learnable = splittable(sample)[0] and sample.rows.units.count >= learned.FEWEST_UNITS
    if learnable:
        held = learned.hold_out(
            sample, learned.teaching_scores(sample, scorer, rng), "sequential", "gp", rng
        )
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


def _check_cells(sample: Sample, cells: Cells, arm: int) -> None:
    if not 2 <= len(cells) <= MOST_CELLS:
        raise InputError(
            f"there are {len(cells):,} cell(s), and diagnose takes 2 to {MOST_CELLS:,}."
        )
    rows = sample.rows
    for side in (0, arm):
        seen = rows.shows(side) & ~np.isnan(rows.outcome)
        counts = np.bincount(cells.of(rows)[seen], minlength=len(cells))
        if counts.min() == 0:
            raise InputError(
                f"the cell {cells.condition([int(counts.argmin())])} has no outcome in arm "
                f'"{sample.arms.labels[side]}". Give coarser --cells, as in COLUMN=c1,c2.'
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
    sums = summer.total(sample.rows.batches())
    (means,) = summer.means(sums)
    rows: list[tuple[str, float, Means]] = [
        (rule_at(named.families, k).text, float(share), means.take(np.array([k])))
        for k, share in enumerate(summer.shares(sums))
    ]
    if held is not None:
        found = learned.bound_held_out(sample, scorer, nobody, held, level, asymptotic)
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
