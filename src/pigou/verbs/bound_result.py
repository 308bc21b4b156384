"""The result of `bound`."""

import math
from dataclasses import asdict, dataclass

import polars as pl

from pigou.policies import Rule
from pigou.verbs.result import Result
from pigou.views import Block, Sentence, Table, amount, percent, shortened
from pigou.views.figures import Intervals, Panel, Row

LEARNED = "learned policy"
_MOST_PRINTED = 15
_BASELINES = {
    "nobody": "treating nobody",
    "everybody": "treating everybody",
    "best": "the best single arm for everybody",
}


@dataclass(frozen=True)
class PolicyGain:
    """`rule` can be given back as `--rule`, unless it is "learned policy".

    `lower_bound` allows for the search.
    """

    rule: str
    description: str
    share: float
    estimate: float
    std_error: float
    lower_bound: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Bound(Result):
    """`readable_policy` is `policy`, or where that is the learned one, the best rule."""

    lower_bound: float
    class_upper_bound: float | None
    method: str
    level: float
    baseline: str
    asymptotic: bool
    n_rules: int
    policy: PolicyGain
    readable_policy: PolicyGain | None
    policies: tuple[PolicyGain, ...]
    _rule: Rule | None  # the readable policy's
    _precision: float
    _minimized: bool

    _question = "How much does the best targeting gain, at the least?"

    def _panels(self) -> list[Panel]:
        rows = [
            Row(p.description, p.estimate, p.lower_bound, chosen=p == self.policy)
            for p in self._shown()
        ]
        over = _BASELINES.get(self.baseline, self.baseline)
        title = f"Each rule's estimate, and its {percent(self.level)} lower bound"
        return [Intervals(title, f"gain per person over {over}", rows)]

    def _shown(self) -> list[PolicyGain]:
        best = sorted(self.policies, key=lambda policy: -policy.lower_bound)[:_MOST_PRINTED]
        return [policy for policy in self.policies if policy in best]

    def _frame(self) -> pl.DataFrame:
        return pl.DataFrame([asdict(policy) for policy in self.policies])

    def _show(self, value: float) -> str:
        return amount(value, self._precision)

    def _floor(self, value: float) -> str:
        return amount(value, self._precision, math.floor)

    def _blocks(self) -> list[Block]:
        rows = [
            [
                shortened(policy.description),
                f"{policy.share:.1%}",
                self._show(policy.estimate),
                self._show(policy.std_error),
                self._floor(policy.lower_bound),
            ]
            for policy in self._shown()
        ]
        summary = f"{self.n:,} rows; method {self.method}."
        if self.class_upper_bound is not None:
            count = (
                f"{self.n_rules:,}" if self.n_rules < 10**9 else f"2^{self.n_rules.bit_length()}"
            )
            upper = amount(self.class_upper_bound, self._precision, math.ceil)
            which = "rule" if self.n_rules == 1 else f"best of the {count} rules compared"
            summary += f" The {which} is worth at most {upper}."
        return [
            Sentence(self._finding()),
            Table(["rule", "treated", "estimate", "std. error", "lower bound"], rows),
            Sentence(summary),
        ]

    def _finding(self) -> str:
        confidence = f"With {percent(self.level)} confidence"
        least = self._floor(self.lower_bound)
        over = _BASELINES.get(self.baseline, f"the rule {self.baseline}")
        if self.baseline == "zero":
            claim = f"the best policy's mean outcome, net of costs, is at least {least} per person"
            if self._minimized:
                most = amount(-self.lower_bound, self._precision, math.ceil)
                claim = f"the best policy's mean outcome, with costs, is at most {most} per person"
        elif self.lower_bound > 0:
            claim = f"the best policy gains at least {least} per person over {over}"
        else:
            return f"{confidence}, no rule can be shown to gain over {over}: the bound is 0."
        lines = [f"{confidence}, {claim}."]
        if self.policy.rule != LEARNED:
            lines.append(
                f"{self._name(self.policy)} attains that bound {self._facts(self.policy)}."
            )
        else:
            lines.append("That bound comes from a learned policy: it is for no named rule.")
            if rule := self.readable_policy:
                lines.append(
                    f"{self._name(rule)} is the best readable one, with its own bound of "
                    f"{self._floor(rule.lower_bound)} {self._facts(rule)}."
                )
        return "\n".join(lines)

    def _name(self, policy: PolicyGain) -> str:
        name = shortened(policy.description, 400)
        return f"{name}: this rule" if '"' in name else f'"{name}"'

    def _facts(self, policy: PolicyGain) -> str:
        return f"({policy.share:.1%} treated; estimate {self._show(policy.estimate)})"
