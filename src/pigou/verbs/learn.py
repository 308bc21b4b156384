"""`learn`: whom should we treat?"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pigou.arrays import Each, Floats, Groups
from pigou.bounds import learned
from pigou.data.writing import check_replaceable
from pigou.errors import InputError, check_choice
from pigou.experiment import Experiment, Rows, Sample, prepare
from pigou.experiment.options import number
from pigou.expressions import write_name, write_value
from pigou.policies.policy import Policy
from pigou.policies.search.binned import BINS, Histograms
from pigou.policies.search.clock import Clock
from pigou.policies.search.linear import find_linear
from pigou.policies.search.score import find_score
from pigou.policies.search.task import Found, Task
from pigou.policies.search.trees import FOLDS, MOST_DEPTH, TreeSearch
from pigou.scores import make_scorer
from pigou.scores.dealing import Folds
from pigou.verbs.learn_judging import Assignment, Choice, Judgement, Roles
from pigou.verbs.learn_result import Learned
from pigou.verbs.result import DEFAULT_SEED, check_count, check_level, generator, verb
from pigou.views import amount

HOLDOUT = 0.25
_PARTS = 20  # the holdout is a whole number of these
_CURVE = np.linspace(0.1, 1, 10)

Tasks = Callable[[Choice], Task]  # from the rows that teach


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
    sample = prepare(experiment, seed)
    if kind != "tree":
        sample.need_rows(f"--kind {kind}", "Learn a tree, or pick some rows with --where.")
    if min_leaf is not None:
        sample.need_rows("--min-leaf", "Leave it out.")
    scorer = make_scorer(sample, rng)
    judges = _judges(sample, kind, holdout, rng)
    usage, terms, limit = _limit(sample, budget, spend)
    roles = Roles(scorer, learned.teacher(sample, scorer, rng), judges, usage)
    traced = bool(np.isfinite(limit)) if curve is None else curve
    if sample.rest is None:
        task = _tasks(sample, roles, terms, limit)
    else:
        task = _binned_tasks(sample, roles, terms, traced or bool(np.isfinite(limit)), depth, rng)
    searched = task(lambda rows: ~judges(rows) if judges else np.ones(len(rows), bool))
    clock = Clock(time_limit)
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

    limits = (_CURVE * (searched.weight @ searched.usage).max()).tolist() if traced else []
    found, *others = find(searched, [limit, *limits])
    honest: Assignment = found.rule.assign
    if judges is None:
        honest = _crossed(sample, lambda half: find(task(half), [limit])[0].rule.assign, rng)
    assignments = [honest, *(each.rule.assign for each in others)]
    judged = Judgement(sample, roles, found, assignments, level, asymptotic)
    gain, over_best = judged.gain(1), judged.gain(1, over_best=True)

    policy = Policy.of(found.rule, sample.rows)
    if out is not None:
        policy.save(out)
    return Learned(
        policy=policy,
        kind=kind,
        depth=depth,
        objective=judged.objective,
        exact=found.exact,
        optimality_gap=found.gap,
        share=judged.share,
        estimate=gain[0],
        std_error=gain[1],
        lower_bound=judged.lower(0),
        targeting_estimate=over_best[0],
        targeting_lower_bound=judged.lower(0, over_best=True),
        level=level,
        n_searched=judged.n_searched,
        leaves=judged.leaves(),
        curve=judged.curve(limits),
        n=sample.n,
        n_dropped=sample.n_dropped,
        seed=seed,
        notes=(*sample.notes, *_notes(found, kind, clock, searched, judges is not None)),
        _library=experiment.data.library,
        _paths=tuple(path for path, _ in found.leaves),
        _precision=gain[1] or over_best[1],
    )


def _tasks(sample: Sample, roles: Roles, terms: tuple[str, ...], limit: float) -> Tasks:
    rows, columns = sample.rows, learned.policy_columns(sample)
    gains = np.column_stack([np.zeros(len(rows)), learned.held_gains(sample, roles.teacher)])
    features = learned.columns_of(rows.covariates, columns)

    def task(teaches: Choice) -> Task:
        """A limit is to hold on all rows, so the others then come too, without their gains."""
        taught = teaches(rows)
        keep = taught | np.isfinite(limit)
        return Task(
            arms=sample.arms,
            covariates=tuple(sample.covariates[j] for j in columns),
            features=features[keep],
            gains=gains[keep],
            weight=rows.weight[keep] / rows.weight[keep].sum(),
            teaching=(rows.weight * taught)[keep] / rows.weight[taught].sum(),
            unit=Groups(rows.unit[keep], 0).index,
            usage=roles.usage(rows)[keep],
            usage_terms=terms,
        )

    return task


def _binned_tasks(
    sample: Sample,
    roles: Roles,
    terms: tuple[str, ...],
    limited: bool,
    depth: int | None,
    rng: np.random.Generator,
) -> Tasks:
    columns, treated = learned.policy_columns(sample), len(sample.arms) - 1
    folds = Folds.deal(sample.rows, FOLDS if depth is None else 1, rng)
    histograms = Histograms(sample, columns, depth, folds.count)

    def task(teaches: Choice) -> Task:
        def sums(rows: Rows) -> Each:
            teaching = rows.weight * teaches(rows)
            channels = list(learned.arm_gains(roles.teacher, rows).T * teaching)
            channels += list(roles.usage(rows).T[1:] * rows.weight) if limited else []
            masses = np.array([teaching.sum(), rows.weight.sum()])
            return Each([histograms.sums(rows, folds(rows), channels), masses])

        tables, (teaching, weight) = sample.total(sums)
        features, fold, channels = histograms.as_rows(tables)
        (gains, usage), ones = np.zeros((2, len(fold), 1 + treated)), np.ones(len(fold))
        gains[:, 1:] = channels[:, :treated] / teaching
        usage[:, 1:] = channels[:, treated:] / weight if limited else 0
        covariates = tuple(sample.covariates[j] for j in columns)
        parts = covariates, features, gains, ones, ones, fold, usage, terms
        return Task(sample.arms, *parts, binned_depth=histograms.depth)

    return task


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


def _judges(
    sample: Sample, kind: str, holdout: float | None, rng: np.random.Generator
) -> Choice | None:
    """A ready-made reward may carry another row's outcome, so by default none is held out."""
    rows = sample.rows
    if holdout is None:
        holdout = 0 if sample.experiment.rewards and kind != "score" else HOLDOUT
    if holdout == 0 and kind != "score":
        return None
    if not 0.05 <= number(holdout, "--holdout") <= 0.9:
        raise InputError("--holdout must be from 0.05 to 0.9, or 0 for --kind tree and linear.")
    if rows.units.count < learned.FEWEST_UNITS:
        raise InputError(
            f"learn needs {learned.FEWEST_UNITS} independent units or more to judge a rule."
        )
    parts, first = Folds.deal(rows, _PARTS, rng), _PARTS - round(holdout * _PARTS)
    return lambda batch: parts(batch) >= first


def _limit(
    sample: Sample, budget: float | None, spend: float | None
) -> tuple[Callable[[Rows], Floats], tuple[str, ...], float]:
    """What each arm uses of the limit, by row and as an expression, and the limit."""
    rows, arms, cost = sample.rows, len(sample.arms), sample.experiment.cost
    if spend is None:
        if budget is not None and not 0 < number(budget, "--budget") <= 1:
            raise InputError(f"--budget is {budget}, but is a share: above 0 and at most 1.")

        def treated(batch: Rows) -> Floats:
            return np.broadcast_to(1.0 * (np.arange(arms) > 0), batch.cost.shape)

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
    return lambda batch: batch.cost, tuple(terms), spend


def _crossed(
    sample: Sample, search: Callable[[Choice], Assignment], rng: np.random.Generator
) -> Assignment:
    """Each half of the rows gets its arms from the same search on the other half."""
    halves = Folds.deal(sample.rows, 2, rng)
    if np.ptp(halves(sample.rows)) == 0:
        return lambda rows: np.zeros(len(rows), np.int64)
    first, second = search(lambda rows: halves(rows) == 0), search(lambda rows: halves(rows) == 1)
    return lambda rows: np.where(halves(rows) == 0, second(rows), first(rows))


def _notes(found: Found, kind: str, clock: Clock, task: Task, held_out: bool) -> list[str]:
    notes = []
    if task.binned_depth is not None:
        notes.append(
            f"Each covariate was cut into at most {BINS} bins, and trees to depth "
            f"{task.binned_depth} were searched on those. Finer cuts may do a little better."
        )
    elif not found.exact and kind != "score":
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
