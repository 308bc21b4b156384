"""`bound`: how much does the best targeting gain, at the least?"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from pigou.arrays import Each
from pigou.bounds import ClassBound, Summer, bound_class, learned
from pigou.bounds.judging import Judge
from pigou.bounds.subsets import bound_subsets
from pigou.data.writing import check_replaceable
from pigou.errors import InputError, check_choice, listing
from pigou.experiment import Experiment, Rows, Sample, prepare
from pigou.experiment.options import Cuts, Names, cut_columns, several
from pigou.experiment.sample import check_rule_columns
from pigou.learners.effects import LEARNERS
from pigou.policies import Baseline, Ladder, NamedClass, PolicyClass, Rule, read_baseline
from pigou.policies.cells import MOST_ENUMERATED, Cells, Subsets
from pigou.policies.families import rule_at
from pigou.policies.policy import Policy
from pigou.scores import Scorer, make_scorer
from pigou.verbs.bound_result import LEARNED, Bound, PolicyGain
from pigou.verbs.result import DEFAULT_SEED, check_count, check_level, generator, verb
from pigou.views import amount, percent

METHODS = ("auto", "ladder", "lf", "gms", "two-step", "self-normalized", *learned.METHODS)
LEARNED_SHARE = 0.2  # of the error, set aside for the ladder's learned rung
LEARNED_UNITS = 500  # with fewer, there is no such rung
Saved = Policy | str | os.PathLike[str]
_MOST_LISTED = 200
_FEW_DEGREES = 10


@dataclass(frozen=True)
class Request:
    method: str
    level: float
    asymptotic: bool
    seed: int
    baseline: str = "nobody"
    rule: Any = None
    cutoffs: Cuts = None
    cells: Cuts = None
    learner: Any = None
    draws: int | None = None

    @property
    def named(self) -> bool:
        return bool(several(self.rule) or several(self.cutoffs) or several(self.cells))


@verb
def bound(
    experiment: Experiment,
    *,
    rule: Names = None,
    policy: Saved | Sequence[Saved] | None = None,
    cutoffs: Cuts = None,
    cells: Cuts = None,
    method: str = "auto",
    learner: Any = None,
    baseline: str = "nobody",
    draws: int | None = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    level: float = 0.95,
    seed: int = DEFAULT_SEED,
    asymptotic: bool = False,
) -> Bound:
    """A lower confidence bound on the gain of the best policy, and a rule that attains it.

    Parameters
    ----------
    rule, cutoffs, cells
        The class to search: expressions; columns to treat at or below a cut ("age=25,40", or
        "age" for every value); or every subset of the cells of some columns. Without them, the
        ladder searches the covariates.
    policy, out
        Policies, or their files, to add to the class; and a file to save the best readable rule in.
    method
        For a class: "ladder", "lf", "gms", "two-step" or "self-normalized". For a learned policy:
        "split", "cross-fit" or "sequential". "auto" is "gms" for a named class, else "ladder".
    learner
        "gp" (the default), "series", "forest", "boosting" or a scikit-learn regressor.
    baseline
        "nobody", "everybody", "best" (the best one-arm policy), "zero" or an expression.
    draws
        Gaussian draws for the critical values. By default 20,000, or 4,000 for a large class.
    asymptotic
        Use the normal approximation, without the guard against skew.
    """
    files = [policy] if isinstance(policy, Policy | str | os.PathLike) else list(policy or ())
    saved = [each if isinstance(each, Policy) else Policy.load(each) for each in files]
    if out is not None:
        check_replaceable(Path(out), force, experiment.source, *files)
        if method in learned.METHODS:
            raise InputError(f"--method {method} names no rule to save. Use `learn --kind score`.")
    rng = generator(seed)
    used = columns_used(experiment, [baseline, *several(rule)], cutoffs, cells)
    sample = prepare(experiment, seed, [*used, *(name for each in saved for name in each.columns)])
    loaded = [each.for_arms(sample.arms) for each in saved]
    rules = (*several(rule), *loaded)
    request = Request(
        method, level, asymptotic, seed, baseline, rules, cutoffs, cells, learner, draws
    )
    _check(request)
    result = bound_sample(sample, make_scorer(sample, rng), request, rng)
    if out is not None and result._rule is not None:
        Policy.of(result._rule, sample.rows).save(out)
    return result


def columns_used(
    experiment: Experiment, rules: Sequence[str], cutoffs: Cuts, cells: Cuts
) -> list[str]:
    known = experiment.data.frame.columns
    cut = [*cut_columns(cutoffs, "--cutoffs", known), *cut_columns(cells, "--cells", known)]
    return [*cut, *Rule.columns_in(rules)] if experiment.streamed else []


def _check(request: Request) -> None:
    method = request.method
    check_choice("--method", method, METHODS)
    check_level(request.level)
    if request.named and method in ("ladder", *learned.METHODS):
        raise InputError(f"--method {method} chooses its own rules. Use gms for a named class.")
    if several(request.cells) and (several(request.rule) or several(request.cutoffs)):
        raise InputError("--cells is a class of its own. Leave out --rule and --cutoffs.")
    if request.draws is not None:
        check_count(request.draws, "--draws", math.ceil(round(10 / (1 - request.level), 6)))
        if method in ("self-normalized", *learned.METHODS):
            raise InputError(f"--method {method} makes no draws. Leave out --draws.")
    if request.learner is not None:
        if not hasattr(request.learner, "get_params"):
            check_choice("--learner", request.learner, LEARNERS)
        if request.named or method not in ("auto", "ladder", *learned.METHODS):
            raise InputError("--learner is only for the ladder, split, cross-fit and sequential.")


def bound_sample(
    sample: Sample, scorer: Scorer, request: Request, rng: np.random.Generator
) -> Bound:
    notes = list(sample.notes)
    baseline = read_baseline(request.baseline, sample.arms)
    for rival in baseline.rivals:
        check_rule_columns(sample, rival.expression.columns if rival else (), "the baseline")
    method, found, taught = _bounds(sample, scorer, baseline, request, notes, rng)

    listed = [] if found is None else _listed(found, request.named)
    policies = [_gain(found, index) for index in listed if found]
    readable, chosen, rival, degrees = None, None, baseline.rivals[0], np.inf
    if found is not None:
        best = max(listed, key=lambda index: (found.distinct[index], _rounded(found.lower[index])))
        readable, rival = policies[listed.index(best)], baseline.rivals[found.strongest_rival]
        chosen = rule_at(found.families, best) if readable.lower_bound > 0 or not rival else rival
        degrees = found.gains.degrees[best] if found.distinct[best] else np.inf
    policies += [taught] if taught else []
    policy = max(filter(None, [readable, taught]), key=lambda gain: gain.lower_bound)
    precision = max(policy.std_error, 0) or max(other.std_error for other in policies)

    def floored(gain: PolicyGain) -> PolicyGain:
        if rival is None or gain.lower_bound > 0:
            return gain
        if found is None and baseline.name == "best":
            return PolicyGain("best", "The best single arm", gain.share, 0.0, 0.0, 0.0)
        return PolicyGain(rival.text, rival.describe(), _share(sample, rival), 0.0, 0.0, 0.0)

    policy, upper = floored(policy), None
    if found is not None:
        upper = max(float(found.upper.max()), 0.0 if baseline.is_policy else -np.inf)
        if not request.named:
            notes += _price_of_search(found, request, precision, policy.lower_bound)
    return Bound(
        lower_bound=policy.lower_bound,
        class_upper_bound=upper,
        method=method,
        level=request.level,
        baseline=request.baseline,
        asymptotic=request.asymptotic,
        n_rules=0 if found is None else found.count,
        policy=policy,
        readable_policy=readable and floored(readable),
        policies=tuple(policies),
        n=sample.n,
        n_dropped=sample.n_dropped,
        seed=request.seed,
        notes=(*notes, *_caveats(sample, request, degrees)),
        _library=sample.experiment.data.library,
        _rule=chosen,
        _precision=precision,
        _minimized=sample.experiment.minimize,
    )


def _rounded(value: Any) -> float:
    """To ten digits, so that of two equal rules the first and simpler one wins."""
    return float(f"{value:.9e}")


def _share(sample: Sample, rule: Rule) -> float:
    if not rule.expression.columns:
        return float(rule.assign(sample.rows.take(slice(1)))[0] > 0)
    return float(sample.mean(lambda rows: rule.assign(rows) > 0))


def _bounds(
    sample: Sample,
    scorer: Scorer,
    baseline: Baseline,
    request: Request,
    notes: list[str],
    rng: np.random.Generator,
) -> tuple[str, ClassBound | None, PolicyGain | None]:
    """The method used, the class's bounds, and a learned policy's. One pass sums for both."""
    method, options = request.method, (request.level, request.draws, request.asymptotic, rng)
    policies, spent = None, 1 - request.level  # the error that goes to a learned policy
    if method not in learned.METHODS:
        policies, spent = _class(sample, baseline, request, notes)
    if isinstance(policies, Cells):
        return "lf", bound_subsets(sample, scorer, policies, baseline, *options), None
    if method == "auto":
        method = "gms" if request.named else "ladder"
    learner = "gp" if request.learner is None else request.learner
    summer = Summer(sample, scorer, policies, baseline, rng) if policies else None
    judge, held = Judge.of(sample, scorer, baseline), None
    if spent:
        scores = learned.held_gains(sample, learned.teacher(sample, scorer, rng))
        held = learned.hold_out(sample, scores, "sequential" if summer else method, learner, rng)

    def sums(rows: Rows) -> Each:
        return Each([summer(rows) if summer else 0, held.sums(judge, rows) if held else 0])

    by_rule, judged = sample.total(sums)
    found = bound_class(sample, summer, by_rule, method, *options, spent) if summer else None
    if held is None:
        return method, found, None
    taught = learned.learned_bound(judge, judged, 1 - spent, request.asymptotic)
    name = f"A learned policy ({learner if isinstance(learner, str) else type(learner).__name__})"
    figures = float(taught.gains.estimate[0]), float(taught.gains.std_error[0]), taught.lower
    return method, found, PolicyGain(LEARNED, name, taught.share, *figures)


def _class(
    sample: Sample, baseline: Baseline, request: Request, notes: list[str]
) -> tuple[PolicyClass | Cells, float]:
    """The rules, or cells with too many subsets to list; and the error for a learned rung."""
    method, columns = request.method, sample.experiment.data.frame.columns
    if cuts := cut_columns(request.cells, "--cells", columns):
        check_rule_columns(sample, list(cuts), "--cells")
        cells = Cells.named(sample, cuts)
        if len(cells) > MOST_ENUMERATED and method not in ("auto", "lf"):
            raise InputError(f"with more than {MOST_ENUMERATED} cells, the --method is lf.")
        return cells if len(cells) > MOST_ENUMERATED else Subsets(cells), 0.0
    if request.named:
        cuts = cut_columns(request.cutoffs, "--cutoffs", columns)
        return NamedClass(sample, several(request.rule), cuts), 0.0
    ladder = _ladder(sample, baseline, notes)
    if method in ("auto", "ladder") and ladder.fine and sample.rows.units.count >= LEARNED_UNITS:
        return ladder, LEARNED_SHARE * (1 - request.level)
    if request.learner is not None:
        raise InputError(
            f"the ladder learns a policy only from --covariates and {LEARNED_UNITS} units or "
            "more. Leave out --learner, or use --method sequential."
        )
    return ladder, 0.0


def _ladder(sample: Sample, baseline: Baseline, notes: list[str]) -> Ladder:
    ladder = Ladder(sample)
    if baseline.name == "best" and not ladder.fine:
        raise InputError(
            "--baseline best is the value of targeting, and there is nothing to target on. "
            "Give --covariates that vary between units, --split-on or a --rule."
        )
    if ladder.varying:
        notes.append(
            f"Rules do not use {listing(ladder.varying)}, which vary within clusters. "
            "If treatment does not spill over within a cluster, allow them with --split-on."
        )
    return ladder


def _listed(found: ClassBound, named: bool) -> list[int]:
    """Every named rule, or the best of very many; or the one-arm rules and each rung's best."""
    if named:
        most = _MOST_LISTED if found.count <= len(found.lower) else 10
        return np.sort(np.argsort(-found.lower, kind="stable")[:most]).tolist()
    listed = np.flatnonzero(found.distinct & (found.rung == 0)).tolist()
    for rung in np.unique(found.rung[found.distinct & (found.rung > 0)]):
        rules = np.flatnonzero(found.distinct & (found.rung == rung))
        lower = found.lower[rules]
        listed.append(int(rules[(lower >= lower.max() - 1e-9 * abs(lower.max())).argmax()]))
    return listed


def _gain(found: ClassBound, index: int) -> PolicyGain:
    rule = rule_at(found.families, index)
    return PolicyGain(
        rule=rule.text,
        description=rule.describe(),
        share=float(found.share[index]),
        estimate=float(found.gains.estimate[index]),
        std_error=math.sqrt(found.gains.variance[index]),
        lower_bound=float(found.lower[index]),
    )


def _price_of_search(
    found: ClassBound, request: Request, precision: float, bound: float
) -> list[str]:
    simple = np.flatnonzero(found.distinct & (found.rung == 0))
    if not len(simple):
        return []
    alone = found.gains.take(simple).lower(special.ndtri(request.level), request.asymptotic)
    if alone.max() <= bound + 1e-6 * precision:
        return []
    name = rule_at(found.families, int(simple[alone.argmax()])).describe()
    return [
        f"{name}: had this been the only rule, named in advance, its bound would be "
        f"{amount(alone.max(), precision, math.floor)}. The search costs the difference. "
        "Do not report the larger of the two: choosing after seeing both is wrong more than "
        f"{percent(1 - request.level)} of the time."
    ]


def _caveats(sample: Sample, request: Request, degrees: float) -> list[str]:
    notes = []
    if sample.experiment.received is not None:
        known, took = sample.mean(lambda x: np.array([x.received != -1, x.received == x.arm]).T)
        took /= known
        notes.append(
            f"{took:.1%} took the arm that they were assigned. A policy can only make the offer, "
            "so the bound is for offers; `estimate` gives the effect on compliers."
        )
    if request.method == "cross-fit":
        notes.append(
            "cross-fit has no guarantee where the effect is zero for some units (Ponomarev and "
            "Semenova 2024, Remark 3). sequential and the default do."
        )
    if request.asymptotic:
        notes.append(
            "This is the normal approximation, which overstates the bound when outcomes are "
            "skewed or arms are small. Leave out --asymptotic to guard against that."
        )
    elif degrees < _FEW_DEGREES:
        notes.append(
            f"The standard error rests on about {degrees + 1:.0f} independent units, "
            "so the data can support only a loose bound."
        )
    return notes
