"""`learn`: whom should we treat?"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy import special

from pigou.arrays import Bools, Floats, Ints
from pigou.bounds.learned import (
    FEWEST_UNITS,
    all_gains,
    assignment_means,
    policy_features,
    teaching_scores,
)
from pigou.data.writing import check_replaceable
from pigou.errors import InputError, check_choice
from pigou.experiment import Experiment, Sample, prepare
from pigou.experiment.options import number
from pigou.experiment.strata import numbered
from pigou.expressions import parse, write_name, write_value
from pigou.policies import read_baseline
from pigou.policies.ladder import splittable
from pigou.policies.policy import Policy
from pigou.policies.search.clock import Clock
from pigou.policies.search.linear import find_linear
from pigou.policies.search.score import find_score
from pigou.policies.search.task import Found, Task
from pigou.policies.search.trees import MOST_DEPTH, TreeSearch
from pigou.scores import Means, Scorer, make_scorer
from pigou.scores.dealing import Folds
from pigou.verbs.learn_result import BudgetPoint, LeafEffect, Learned
from pigou.verbs.result import DEFAULT_SEED, check_count, check_level, generator, verb
from pigou.views import amount

HOLDOUT = 0.25
_PARTS = 20  # the holdout is a whole number of these
_CURVE = np.linspace(0.1, 1, 10)

Finder = Callable[[Task, Sequence[float]], list[Found]]


@verb
def learn(
    experiment: Experiment,
    *,
    kind: str = "tree",
    depth: int | None = None,
    min_leaf: int | None = None,
    budget: float | None = None,
    spend: float | None = None,
    curve: bool | None = None,
    holdout: float | None = None,
    time_limit: float | None = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    level: float = 0.95,
    seed: int = DEFAULT_SEED,
    asymptotic: bool = False,
) -> Learned:
    """A rule for whom to treat, with an estimate and a lower bound that hold for that rule.

    Parameters
    ----------
    kind
        "tree", "linear" (an eligibility score) or "score" (a learned effect).
    depth, min_leaf
        A tree's depth, from 0 to 3, by default cross-validated; and the fewest rows in a leaf.
    budget, spend
        The largest share treated, or the largest mean cost a person.
    curve
        Whether to trace the gain against the limit. By default, when there is one.
    holdout
        The share of units kept from the search to judge the rule: by default 0.25, or 0 with
        ready-made rewards. At 0 the bound allows for every rule of the kind, and is looser.
    time_limit
        Seconds after which the best rule so far is taken.
    """
    check_choice("--kind", kind, ("tree", "linear", "score"))
    check_level(level)
    _check_options(kind, depth, min_leaf, time_limit)
    if out is not None:
        check_replaceable(Path(out), force, experiment.source)
    rng = generator(seed)
    sample = prepare(experiment)
    rows, scorer = sample.rows, make_scorer(sample, rng)
    judges = _judges(sample, kind, holdout, rng)
    usage, terms, limit = _limit(sample, budget, spend)
    gains = np.column_stack([np.zeros(len(rows)), teaching_scores(sample, scorer, rng)])
    features, _ = policy_features(sample)

    def task(taught: Bools) -> Task:
        """A limit is to hold on all rows, so the others then come too, without their gains."""
        keep = taught | np.isfinite(limit)
        teaching = (rows.weight * taught)[keep] / rows.weight[taught].sum()
        covariates = tuple(sample.covariates[j] for j in splittable(sample)[0])
        weight, unit = rows.weight[keep] / rows.weight[keep].sum(), numbered(rows.unit[keep])
        return Task(
            sample.arms,
            covariates,
            features[keep],
            gains[keep],
            weight,
            teaching,
            unit,
            usage[keep],
            terms,
        )

    searched, clock = task(~judges), Clock(time_limit)
    hurry = depth is None and time_limit is None
    trees = TreeSearch(searched, min_leaf or 1, clock) if kind == "tree" else None
    if trees is not None and depth is None:
        depth = trees.choose_depth(limit, rng)

    def find(task: Task, limits: Sequence[float]) -> list[Found]:
        if trees is None or depth is None:
            return (
                find_score(task, limits)
                if kind == "score"
                else find_linear(task, limits, clock, rng)
            )
        search = trees if task is searched else TreeSearch(task, trees.min_leaf, clock)
        return search.find(depth, limits, hurry)

    traced = np.isfinite(limit) if curve is None else curve
    limits = (_CURVE * (searched.weight @ searched.usage).max()).tolist() if traced else []
    found, *others = find(searched, [limit, *limits])
    arm = found.rule.assign(rows)
    judge = _Judge(sample, scorer, judges, found.log_rules, level, asymptotic)
    lower, targeting = (judge.lower(arm, name) for name in ("nobody", "best"))
    # Without a holdout, the estimate is of the same search on one half, judged on the other.
    honest = arm if judges.any() else _crossed(sample, task, find, limit, rng)
    gain, over_best = (judge.means(honest, name) for name in ("nobody", "best"))

    policy = Policy.of(found.rule, rows)
    if out is not None:
        policy.save(out)
    return Learned(
        policy=policy,
        kind=kind,
        depth=depth,
        objective=_objective(sample, scorer, gains[np.arange(len(arm)), arm], ~judges),
        exact=found.exact,
        optimality_gap=found.gap,
        share=float(np.average(arm > 0, weights=rows.weight)),
        estimate=gain[0],
        std_error=gain[1],
        lower_bound=lower,
        targeting_estimate=over_best[0],
        targeting_lower_bound=targeting,
        level=level,
        n_searched=int((~judges & ~np.isnan(rows.outcome)).sum()),
        leaves=_leaves(sample, found, all_gains(sample, scorer), judges),
        curve=tuple(
            judge.point(x, each.rule.assign(rows), usage, len(limits))
            for x, each in zip(limits, others, strict=True)
        ),
        n=sample.n,
        n_dropped=sample.n_dropped,
        seed=seed,
        notes=(*sample.notes, *_notes(found, kind, clock, bool(judges.any()))),
        _library=experiment.data.library,
        _paths=tuple(path for path, _ in found.leaves),
        _precision=gain[1] or over_best[1],
    )


def _check_options(
    kind: str, depth: int | None, min_leaf: int | None, time_limit: float | None
) -> None:
    if kind != "tree" and (depth, min_leaf) != (None, None):
        raise InputError("--depth and --min-leaf are only for --kind tree.")
    if depth is not None:
        check_count(depth, "--depth", 0)
        if depth > MOST_DEPTH:
            raise InputError(
                f"--depth is {depth}, and the limit is {MOST_DEPTH}. Try --kind score."
            )
    if min_leaf is not None:
        check_count(min_leaf, "--min-leaf", 1)
    if time_limit is not None and (kind == "score" or number(time_limit, "--time-limit") <= 0):
        raise InputError("--time-limit must be above 0, and is only for --kind tree and linear.")


def _judges(sample: Sample, kind: str, holdout: float | None, rng: np.random.Generator) -> Bools:
    """A ready-made reward may carry another row's outcome, so by default none is held out."""
    rows = sample.rows
    if holdout is None:
        holdout = 0 if sample.experiment.rewards and kind != "score" else HOLDOUT
    if holdout == 0 and kind != "score":
        return np.zeros(len(rows), bool)
    if not 0.05 <= number(holdout, "--holdout") <= 0.9:
        raise InputError("--holdout must be from 0.05 to 0.9, or 0 for --kind tree and linear.")
    if rows.units.count < FEWEST_UNITS:
        raise InputError(f"learn needs {FEWEST_UNITS} independent units or more to judge a rule.")
    return Folds.deal(rows, _PARTS, rng)(rows) >= _PARTS - round(holdout * _PARTS)


def _limit(
    sample: Sample, budget: float | None, spend: float | None
) -> tuple[Floats, tuple[str, ...], float]:
    """What each arm uses of the limit, by row and as an expression, and the limit."""
    rows, arms, cost = sample.rows, len(sample.arms), sample.experiment.cost
    if spend is None:
        if budget is not None and not 0 < number(budget, "--budget") <= 1:
            raise InputError(f"--budget is {budget}, but is a share: above 0 and at most 1.")
        treated = np.broadcast_to(1.0 * (np.arange(arms) > 0), (len(rows), arms))
        return treated, ("0", *["1"] * (arms - 1)), np.inf if budget is None else budget
    if budget is not None:
        raise InputError("give --budget or --spend, not both.")
    if (
        cost is None
        or not rows.cost.min() >= 0
        or rows.cost[:, 0].any()
        or number(spend, "--spend") <= 0
    ):
        raise InputError(
            "--spend must be above 0, and needs a --cost of 0 or more for treated arms."
        )
    terms = [
        write_name(cost) if isinstance(cost, str) else write_value(x) for x in rows.cost[0].tolist()
    ]
    return rows.cost, tuple(terms), spend


class _Judge:
    def __init__(
        self,
        sample: Sample,
        scorer: Scorer,
        judges: Bools,
        log_rules: float | None,
        level: float,
        asymptotic: bool,
    ) -> None:
        self.sample, self.scorer, self.asymptotic = sample, scorer, asymptotic
        self.weight = 1.0 * (judges if judges.any() else ~judges)
        # The log of the error that each rule may have.
        self.log_error = np.log1p(-level) - (0 if judges.any() else log_rules or 0)
        self._seen: dict[tuple[bytes, str], list[Means]] = {}

    def _rivals(self, arm: Ints, baseline: str) -> list[Means]:
        key = arm.tobytes(), baseline
        if key not in self._seen:
            against = read_baseline(baseline, self.sample.arms)
            self._seen[key] = assignment_means(self.sample, self.scorer, against, arm, self.weight)
        return self._seen[key]

    def means(self, arm: Ints, baseline: str) -> tuple[float, float]:
        return min(
            (float(m.estimate[0]), float(m.std_error[0])) for m in self._rivals(arm, baseline)
        )

    def lower(self, arm: Ints, baseline: str, claims: int = 1) -> float:
        z = -special.ndtri_exp(self.log_error - np.log(claims))
        return min(
            float(means.lower(z, self.asymptotic)[0]) for means in self._rivals(arm, baseline)
        )

    def point(self, budget: float, arm: Ints, usage: Floats, points: int) -> BudgetPoint:
        sample, z = self.sample, -special.ndtri_exp(self.log_error - np.log(2 * points))
        (most,), other = self._rivals(arm, "nobody"), self.scorer.optimistic()
        if other is not self.scorer:
            (most,) = assignment_means(
                sample, other, read_baseline("nobody", sample.arms), arm, self.weight
            )
        return BudgetPoint(
            budget,
            float(np.average(usage[np.arange(len(arm)), arm], weights=sample.rows.weight)),
            self.means(arm, "nobody")[0],
            self.lower(arm, "nobody", 2 * points),
            float(most.upper(z, self.asymptotic)[0]),
        )


def _crossed(
    sample: Sample,
    task: Callable[[Bools], Task],
    find: Finder,
    limit: float,
    rng: np.random.Generator,
) -> Ints:
    rows = sample.rows
    half, arm = Folds.deal(rows, 2, rng)(rows) == 0, np.zeros(len(rows), np.int64)
    for own in (half, ~half) if 0 < half.sum() < len(half) else ():
        arm[~own] = find(task(own), [limit])[0].rule.assign(rows)[~own]
    return arm


def _objective(sample: Sample, scorer: Scorer, gain: Floats, keep: Bools) -> float:
    """The mean reward. Under trimming only gains are known, so the control's counts as 0."""
    if not sample.trimmed:
        gain = gain + all_gains(sample, scorer, of_control=True)[:, 0] + scorer.origin
    return float(np.average(gain[keep], weights=sample.rows.weight[keep]))


def _leaves(sample: Sample, found: Found, gains: Floats, judges: Bools) -> tuple[LeafEffect, ...]:
    rows, out = sample.rows, []
    for path, arm in found.leaves:
        text = (
            " and ".join(f"({ask})" if answer else f"not ({ask})" for ask, answer in path) or "True"
        )
        inside = rows.evaluate(parse(text)).to_numpy()
        weight = rows.weight * (inside & (judges if judges.any() else True))
        effects, errors = {}, {}
        if np.count_nonzero(rows.units.totals(weight)) > 1:
            mean = weight @ gains / weight.sum()
            error = np.linalg.norm(rows.units.totals(weight[:, None] * (gains - mean)), axis=0)
            effects = dict(zip(sample.arms.labels[1:], mean.tolist(), strict=True))
            errors = dict(zip(effects, (error / weight.sum()).tolist(), strict=True))
        share = float(np.average(inside, weights=rows.weight))
        out.append(LeafEffect(text, sample.arms.labels[arm], share, effects, errors))
    return tuple(out)


def _notes(found: Found, kind: str, clock: Clock, held_out: bool) -> list[str]:
    notes = []
    if not found.exact and kind != "score":
        cause = (
            "The covariates were binned, since the exact search would be long; --depth asks for it"
        )
        if found.gap is not None:
            cause = (
                f"Another may gain up to {amount(found.gap, found.gap)} more on the rows searched"
            )
        notes.append(
            f"This rule is not proven optimal. {cause if clock.exact else 'Time ran out'}."
        )
    if not held_out:
        notes.append(
            "The estimate is cross-validated, on halves. The leaves' effects and the curve's "
            "gains are from the rows searched, so they flatter the rule."
        )
    return notes
