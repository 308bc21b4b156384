"""The result of `diagnose`."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import polars as pl

from pigou.bounds.heterogeneity import Interval
from pigou.verbs.result import Result
from pigou.views import Block, Sentence, Table, amount, p_value, percent, shortened
from pigou.views.figures import Intervals, Panel, Row

_MOST_PRINTED = 24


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

    def _show(self, *values: float, rounding: Callable[[float], int] = round) -> list[str]:
        precision = (self.average_effect.upper - self.average_effect.lower) / 4
        return [amount(value, precision, rounding) for value in values]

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
                *self._show(self.gap.upper, self.gap.paper_upper, rounding=math.ceil)
            ),
            *(
                f"Leaving out {d.covariate} loses at most "
                f"{self._show(d.upper, rounding=math.ceil)[0]}."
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
