"""The one pass that judges the rules that `learn` has found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pigou.arrays import Bools, Each, Floats, Ints, pick
from pigou.bounds.judging import Judge
from pigou.bounds.learned import arm_gains
from pigou.experiment import Rows, Sample
from pigou.expressions import Expression, parse
from pigou.policies import read_baseline
from pigou.policies.search.task import Found
from pigou.scores import Scorer
from pigou.verbs.learn_result import BudgetPoint, LeafEffect

Assignment = Callable[[Rows], Ints]
Choice = Callable[[Rows], Bools]


@dataclass(frozen=True)
class Roles:
    """`judges` picks the rows that the search never saw; without it, all rows do both."""

    scorer: Scorer
    teacher: Scorer
    judges: Choice | None
    usage: Callable[[Rows], Floats]


class Judgement:
    """Of the rule found, the rule that gives the honest estimate, and then the curve's rules."""

    def __init__(
        self,
        sample: Sample,
        roles: Roles,
        found: Found,
        others: Sequence[Assignment],
        level: float,
        asymptotic: bool,
    ) -> None:
        self.sample, self.found, self.asymptotic = sample, found, asymptotic
        # The log of the error that each rule may have.
        self.log_error = np.log1p(-level) - (0 if roles.judges else found.log_rules or 0)
        assignments = [found.rule.assign, *others]
        leaves = [parse(_leaf_rule(path)) for path, _ in found.leaves]
        with_level = not sample.trimmed  # under trimming only gains are known

        def passed(judge: Judge) -> Each:
            def sums(rows: Rows) -> Each:
                arms = [assign(rows) for assign in assignments]
                judging = roles.judges and roles.judges(rows)
                return Each(
                    [
                        judge.sums(rows, arms, judging),
                        _use(rows, arms, roles.usage(rows)),
                        _searched(rows, arms[0], judging, roles, with_level),
                        _leaf_sums(rows, leaves, judging, roles.scorer),
                    ]
                )

            return sample.total(sums)

        judge = Judge.of(sample, roles.scorer, read_baseline("best", sample.arms))
        gains, use, searched, self._leaves = passed(judge)
        self.rivals = judge.means(gains)  # the first is nobody
        self.hopeful = self.rivals[0]
        if len(others) > 1 and (other := roles.scorer.optimistic()) is not roles.scorer:
            judge = Judge.of(sample, other, read_baseline("nobody", sample.arms))
            (self.hopeful,) = judge.means(passed(judge)[0])
        self.share, *self.used = (use[1:] / use[0]).tolist()
        self.n_searched = int(searched[0])
        self.objective = float(searched[2] / searched[1]) + (with_level and roles.scorer.origin)

    def gain(self, rule: int, over_best: bool = False) -> tuple[float, float]:
        rivals = self.rivals if over_best else self.rivals[:1]
        return min((float(m.estimate[rule]), float(m.std_error[rule])) for m in rivals)

    def _critical_value(self, claims: int) -> float:
        return float(-special.ndtri_exp(self.log_error - np.log(claims)))

    def lower(self, rule: int, over_best: bool = False, claims: int = 1) -> float:
        rivals, z = self.rivals if over_best else self.rivals[:1], self._critical_value(claims)
        return min(float(means.lower(z, self.asymptotic)[rule]) for means in rivals)

    def curve(self, limits: Sequence[float]) -> tuple[BudgetPoint, ...]:
        claims = 2 * len(limits)
        return tuple(
            BudgetPoint(
                limit,
                self.used[rule],
                self.gain(rule)[0],
                self.lower(rule, claims=claims),
                float(self.hopeful.upper(self._critical_value(claims), self.asymptotic)[rule]),
            )
            for rule, limit in enumerate(limits, 2)
        )

    def leaves(self) -> tuple[LeafEffect, ...]:
        labels, out = self.sample.arms.labels, []
        mass = sum(sizes[0] for sizes, _ in self._leaves)
        for (path, arm), (sizes, gains) in zip(self.found.leaves, self._leaves, strict=True):
            (weight, units, w, ww), (u, uw, uu) = sizes, gains
            effects, errors = {}, {}
            if units > 1:
                error = np.sqrt(np.maximum(uu - 2 * u / w * uw + (u / w) ** 2 * ww, 0)) / w
                effects = dict(zip(labels[1:], (u / w).tolist(), strict=True))
                errors = dict(zip(labels[1:], error.tolist(), strict=True))
            out.append(LeafEffect(_leaf_rule(path), labels[arm], weight / mass, effects, errors))
        return tuple(out)


def _leaf_rule(path: tuple[tuple[str, bool], ...]) -> str:
    return " and ".join(f"({ask})" if answer else f"not ({ask})" for ask, answer in path) or "True"


def _use(rows: Rows, arms: list[Ints], usage: Floats) -> Floats:
    """The weight of all rows and of those treated, and what each rule uses of the limit."""
    used = (rows.weight @ pick(usage, arm) for arm in arms)
    return np.array([rows.weight.sum(), rows.weight @ (arms[0] > 0), *used])


def _searched(
    rows: Rows, arm: Ints, judging: Bools | None, roles: Roles, with_level: bool
) -> Floats:
    """Of the rows searched: the count, the weight, and the rule's total reward."""
    kept = np.ones(len(rows), bool) if judging is None else ~judging
    reward = pick(arm_gains(roles.teacher, rows), (arm - 1).clip(0)) * (arm > 0)
    if with_level:
        reward += roles.scorer(rows)(None, (0,)).values[:, 0]
    weight = rows.weight * kept
    return np.array([(kept & ~np.isnan(rows.outcome)).sum(), weight.sum(), weight @ reward])


def _leaf_sums(rows: Rows, leaves: list[Expression], judging: Bools | None, scorer: Scorer) -> Each:
    gains, out = arm_gains(scorer, rows), []
    for leaf in leaves:
        weight = rows.weight * rows.evaluate(leaf).to_numpy()
        own = weight if judging is None else weight * judging
        w, u = rows.units.totals(own), rows.units.totals(own[:, None] * gains)
        sizes = np.array([weight.sum(), np.count_nonzero(w), w.sum(), w @ w])
        out.append(Each([sizes, np.array([u.sum(axis=0), w @ u, (u * u).sum(axis=0)])]))
    return Each(out)
