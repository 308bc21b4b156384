"""The result of `learn`."""

import math
from dataclasses import astuple, dataclass

import polars as pl

from pigou.policies.policy import Policy
from pigou.verbs.result import Result
from pigou.views import Block, Sentence, Table, amount, percent
from pigou.views.figures import Band, Branches, Curve, Intervals, Panel, Row


@dataclass(frozen=True)
class LeafEffect:
    """`effects` are each treated arm's against the control, on the rows that judge the rule."""

    rule: str
    arm: str
    share: float
    effects: dict[str, float]
    std_errors: dict[str, float]


@dataclass(frozen=True)
class BudgetPoint:
    """`lower` and `upper` hold for all budgets at once. `used` is of the budget, in its units."""

    budget: float
    used: float
    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Learned(Result):
    """`objective` is the mean reward on the rows searched; the other figures are honest gains."""

    policy: Policy
    kind: str
    depth: int | None
    objective: float
    exact: bool
    optimality_gap: float | None
    share: float
    estimate: float
    std_error: float
    lower_bound: float
    targeting_estimate: float
    targeting_lower_bound: float
    level: float
    n_searched: int
    leaves: tuple[LeafEffect, ...]
    curve: tuple[BudgetPoint, ...]
    _paths: tuple[tuple[tuple[str, bool], ...], ...]  # each leaf's questions and answers
    _precision: float

    _question = "Whom should we treat?"

    def _panels(self) -> list[Panel]:
        panels: list[Panel] = []
        if self.leaves:
            leaves = [
                (
                    path,
                    f'give "{leaf.arm}"\n{leaf.share:.1%} of people',
                    leaf.arm != self.policy.arms[0],
                )
                for path, leaf in zip(self._paths, self.leaves, strict=True)
            ]
            panels.append(Branches("The rule", leaves))
        rows = [
            Row("over treating nobody", self.estimate, self.lower_bound),
            Row("over one arm for everybody", self.targeting_estimate, self.targeting_lower_bound),
        ]
        title = f"Its gain, and the {percent(self.level)} lower bound"
        panels.append(Intervals(title, "gain per person", rows))
        if self.curve:
            x, _, gain, lower, upper = zip(*map(astuple, self.curve), strict=True)
            band = Band(f"{percent(self.level)}, all at once", lower, upper)
            panels.append(
                Curve(
                    "Gain against budget",
                    "budget: share treated, or mean cost",
                    "gain per person",
                    x,
                    gain,
                    [band],
                )
            )
        return panels

    def _frame(self) -> pl.DataFrame:
        if not self.leaves:
            names = "share", "estimate", "std_error", "lower_bound", "targeting_lower_bound"
            return pl.DataFrame([{"rule": self.policy.rule} | {k: getattr(self, k) for k in names}])
        return pl.DataFrame(
            [
                {"rule": leaf.rule, "arm": leaf.arm, "share": leaf.share}
                | {f"effect_{arm}": value for arm, value in leaf.effects.items()}
                | {f"std_error_{arm}": value for arm, value in leaf.std_errors.items()}
                for leaf in self.leaves
            ]
        )

    def _show(self, value: float) -> str:
        return amount(value, self._precision)

    def _claim(self, bound: float, estimate: float, over: str) -> str:
        if bound <= 0:
            return f"it cannot be shown to gain over {over} (estimate {self._show(estimate)})"
        least = amount(bound, self._precision, math.floor)
        return f"it gains at least {least} per person over {over} (estimate {self._show(estimate)})"

    def _blocks(self) -> list[Block]:
        nobody = self._claim(self.lower_bound, self.estimate, "treating nobody")
        best = self._claim(
            self.targeting_lower_bound, self.targeting_estimate, "one arm for everybody"
        )
        finding = (
            f"The policy treats {self.share:.1%}. With {percent(self.level)} confidence {nobody}.\n"
            f"I{best[1:]}."
        )
        curve = [
            [f"{p.budget:.4g}", f"{p.used:.4g}", *map(self._show, (p.estimate, p.lower, p.upper))]
            for p in self.curve
        ]
        judged = self.n - self.n_searched
        method = (
            f"judged on the other {judged:,}" if judged else "bounded with all others of its kind"
        )
        kind = f"{self.kind} rule" if self.depth is None else f"tree of depth at most {self.depth}"
        if self.depth == 0:
            kind = "single arm"
        return [
            Sentence(finding),
            self._tree() if self.leaves else Sentence(self._rule()),
            *([Table(["budget", "used", "gain", "lower", "upper"], curve)] if curve else []),
            Sentence(
                f"{'The best' if self.exact else 'A'} {kind} on {self.n_searched:,} rows, {method}."
            ),
        ]

    def _rule(self) -> str:
        where = f", by {len(self.policy.definitions)} learned terms" * bool(self.policy.definitions)
        return f"Give {self.policy.rule}{where}."

    def _outline(self) -> list[tuple[str, int | None]]:
        """The tree's lines, and the leaf that each one ends in."""
        lines: list[tuple[str, int | None]] = []
        shown = set()
        for index, (path, leaf) in enumerate(zip(self._paths, self.leaves, strict=True)):
            for depth, (question, answer) in enumerate(path):
                if path[: depth + 1] not in shown:
                    shown.add(path[: depth + 1])
                    rest = "else" if "None" in question else "else, or if missing"
                    lines.append(
                        ("    " * depth + (f"if {question}:" if answer else f"{rest}:"), None)
                    )
            start = lines.pop()[0] if path else "for everybody:"
            lines.append((f'{start} "{leaf.arm}"', index))
        return lines

    def _tree(self) -> Table:
        treated = self.policy.arms[1:]
        rows = []
        for text, index in self._outline():
            leaf = None if index is None else self.leaves[index]
            cells = [""] * (1 + len(treated))
            if leaf is not None:
                effects = (
                    f"{self._show(leaf.effects[arm])} ({self._show(leaf.std_errors[arm])})"
                    if leaf.effects
                    else ""
                    for arm in treated
                )
                cells = [f"{leaf.share:.1%}", *effects]
            rows.append([text, *cells])
        return Table(["rule", "share", *(f'effect of "{arm}" (s.e.)' for arm in treated)], rows)
