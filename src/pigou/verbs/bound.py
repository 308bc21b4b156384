"""`bound`: how much does the best targeting gain, at the least?"""

import math
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl
from scipy import special

from pigou.bounds import ClassBound, Summer, bound_class
from pigou.errors import InputError, check_choice, listing
from pigou.experiment import Experiment, Sample, check_randomised, prepare
from pigou.experiment.covariates import read_covariates
from pigou.experiment.options import Cuts, Names, cut_columns, several
from pigou.policies import Baseline, Ladder, NamedClass, PolicyClass, Rule, read_baseline
from pigou.scores import make_scorer
from pigou.verbs.result import DEFAULT_SEED, Result, check_count, check_level, generator
from pigou.views import Block, Sentence, Table, amount, percent

METHODS = ("auto", "ladder", "lf", "gms")
_MOST_PRINTED = 15
_FEW_DEGREES = 10
_BASELINES = {
    "nobody": "treating nobody",
    "everybody": "treating everybody",
    "best": "the best single arm for everybody",
}


@dataclass(frozen=True)
class PolicyGain:
    """`rule` can be given back as `--rule`. `lower_bound` allows for the search."""

    rule: str
    description: str
    share: float
    estimate: float
    std_error: float
    lower_bound: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Bound(Result):
    lower_bound: float
    class_upper_bound: float
    method: str
    level: float
    baseline: str
    asymptotic: bool
    n_rules: int
    policy: PolicyGain
    policies: tuple[PolicyGain, ...]
    _precision: float
    _minimized_level: bool

    def _frame(self) -> pl.DataFrame:
        return pl.DataFrame([asdict(policy) for policy in self.policies])

    def _blocks(self) -> list[Block]:
        shown = sorted(self.policies, key=lambda policy: -policy.lower_bound)[:_MOST_PRINTED]
        rows = [
            [
                policy.description,
                f"{policy.share:.1%}",
                amount(policy.estimate, self._precision),
                amount(policy.std_error, self._precision),
                amount(policy.lower_bound, self._precision, math.floor),
            ]
            for policy in self.policies
            if policy in shown
        ]
        upper = amount(self.class_upper_bound, self._precision, math.ceil)
        return [
            Sentence(self._finding()),
            Table(["rule", "treated", "estimate", "std. error", "lower bound"], rows),
            Sentence(
                f"{self.n:,} rows; method {self.method}; {self.n_rules:,} rule(s) compared. "
                f"The best of them is worth at most {upper}, at the same confidence."
            ),
        ]

    def _finding(self) -> str:
        confidence = f"With {percent(self.level)} confidence"
        least = amount(self.lower_bound, self._precision, math.floor)
        over = _BASELINES.get(self.baseline, f"the rule {self.baseline}")
        if self.baseline == "zero":
            claim = f"the best policy's mean outcome, net of costs, is at least {least} per person"
            if self._minimized_level:
                most = amount(-self.lower_bound, self._precision, math.ceil)
                claim = f"the best policy's mean outcome, with costs, is at most {most} per person"
        elif self.lower_bound > 0:
            claim = f"the best policy gains at least {least} per person over {over}"
        else:
            return f"{confidence}, no rule can be shown to gain over {over}: the bound is 0."
        name = self.policy.description
        return (
            f"{confidence}, {claim}.\n"
            + (f"{name}: this rule" if '"' in name else f'"{name}"')
            + f" attains that bound ({self.policy.share:.1%} treated; "
            f"estimate {amount(self.policy.estimate, self._precision)})."
        )


def bound(
    experiment: Experiment,
    *,
    rule: Names = None,
    cutoffs: Cuts = None,
    method: str = "auto",
    baseline: str = "nobody",
    draws: int | None = None,
    level: float = 0.95,
    seed: int = DEFAULT_SEED,
    asymptotic: bool = False,
) -> Bound:
    """A lower confidence bound on the gain of the best policy, and a rule that attains it.

    Parameters
    ----------
    rule, cutoffs
        The class to search: expressions, and columns to treat at or below a cut ("age=25,40", or
        "age" for every value). Without them, the ladder searches the covariates.
    method
        "ladder", "lf" or "gms". "auto" is "gms" for a named class and "ladder" otherwise.
    baseline
        "nobody", "everybody", "best" (the best one-arm policy), "zero" or an expression.
    draws
        Gaussian draws for the critical values. By default 20,000, or 4,000 for a large class.
    asymptotic
        Use the normal approximation, without the guard against skew.
    """
    check_choice("--method", method, METHODS)
    check_level(level)
    if draws is not None:
        check_count(draws, "--draws", math.ceil(round(10 / (1 - level), 6)))
    rng = generator(seed)
    sample = prepare(experiment)
    notes = list(sample.notes)
    rules = several(rule)
    cuts = cut_columns(cutoffs, "--cutoffs", experiment.data.frame.columns)
    named = bool(rules or cuts)
    if method == "auto":
        method = "gms" if named else "ladder"
    if method == "ladder" and named:
        raise InputError("--method ladder chooses its own rules. Use gms for --rule or --cutoffs.")
    against = read_baseline(baseline, sample.arms)
    policies = _named(sample, rules, cuts) if named else _ladder(sample, against, notes)
    _check_columns(sample, policies, against)

    summer = Summer(sample, make_scorer(sample, rng), policies, against, rng)
    sums = summer.total(sample.rows.batches())
    found = bound_class(summer, sums, method, level, draws, asymptotic, rng)

    listed = {index: _gain(policies, found, index) for index in _listed(found, named)}
    best = max(listed, key=lambda index: (found.distinct[index], round_off(found, index)))
    policy, upper = listed[best], float(found.upper.max())
    rival = against.rivals[found.strongest_rival]
    if rival is not None and policy.lower_bound <= 0:
        share = float(np.average(rival.assign(sample.rows) > 0, weights=sample.rows.weight))
        policy = PolicyGain(rival.text, rival.describe(), share, 0.0, 0.0, 0.0)
    precision = float(found.gains.std_error[best])
    if not named:
        notes += _price_of_search(policies, found, level, asymptotic, precision, policy)
    if sample.received is not None:
        took = (sample.received == sample.rows.arm)[sample.received >= 0].mean()
        notes.append(
            f"{took:.1%} took the arm that they were assigned. A policy can only make the offer, "
            "so the bound is for offers; `estimate` gives the effect on compliers."
        )
    notes += _caveats(found, best, asymptotic)
    return Bound(
        lower_bound=policy.lower_bound,
        class_upper_bound=max(upper, 0.0) if against.is_policy else upper,
        method=method,
        level=level,
        baseline=baseline,
        asymptotic=asymptotic,
        n_rules=len(found.lower) if named else int(found.distinct.sum()),
        policy=policy,
        policies=tuple(listed.values()),
        n=sample.n,
        n_dropped=sample.n_dropped,
        seed=seed,
        notes=tuple(notes),
        _library=experiment.data.library,
        _precision=precision,
        _minimized_level=experiment.minimize,
    )


def round_off(found: ClassBound, index: int) -> float:
    """A bound to ten digits, so that of two equal rules the first and simpler one wins."""
    return float(f"{found.lower[index]:.9e}")


def _named(sample: Sample, rules: tuple[str, ...], cuts: dict[str, list[float]]) -> NamedClass:
    policies = NamedClass(sample, rules, cuts)
    allowed = sample.experiment.split_on
    outside = [name for name in policies.columns if allowed is not None and name not in allowed]
    if outside:
        raise InputError(f"the rules use {listing(outside)}, which --split-on does not allow.")
    return policies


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


def _check_columns(sample: Sample, policies: PolicyClass, baseline: Baseline) -> None:
    """A column that only a rule uses must pass the checks that a covariate has."""
    experiment, rows = sample.experiment, sample.rows
    names = [name for rival in baseline.rivals if rival for name in rival.expression.columns]
    experiment.check_known_beforehand(names, "used in the baseline")
    if isinstance(policies, NamedClass):
        names += policies.columns
    names = [name for name in several(names) if name not in experiment.covariates]
    if sample.trimmed:
        experiment.check_known_for_all(names, "a rule")
    if experiment.record is not None:
        # The design vouches for its own columns. Others are known only for those who remain.
        names = [
            name
            for name in (*names, *experiment.covariates)
            if name not in experiment.record.settings.columns
        ]
    if names and experiment.propensity != "estimate":
        covariates, values = read_covariates(experiment.data, names)
        check_randomised(rows, covariates, values[rows.position])


def _listed(found: ClassBound, named: bool) -> list[int]:
    """Every named rule; or each one-arm rule and the best of each higher rung."""
    if named:
        return list(range(len(found.lower)))
    listed = np.flatnonzero(found.distinct & (found.rung == 0)).tolist()
    for rung in np.unique(found.rung[found.distinct & (found.rung > 0)]):
        rules = np.flatnonzero(found.distinct & (found.rung == rung))
        lower = found.lower[rules]
        listed.append(int(rules[(lower >= lower.max() - 1e-9 * abs(lower.max())).argmax()]))
    return listed


def _rule(policies: PolicyClass, index: int) -> Rule:
    for family in policies.families:
        if index < len(family.table):
            break
        index -= len(family.table)
    return family.rule(index)


def _gain(policies: PolicyClass, found: ClassBound, index: int) -> PolicyGain:
    rule = _rule(policies, index)
    return PolicyGain(
        rule=rule.text,
        description=rule.describe(),
        share=float(found.share[index]),
        estimate=float(found.gains.estimate[index]),
        std_error=math.sqrt(found.gains.variance[index]),
        lower_bound=float(found.lower[index]),
    )


def _price_of_search(
    policies: PolicyClass,
    found: ClassBound,
    level: float,
    asymptotic: bool,
    precision: float,
    policy: PolicyGain,
) -> list[str]:
    simple = np.flatnonzero(found.distinct & (found.rung == 0))
    if not len(simple):
        return []
    alone = found.gains.take(simple).lower(special.ndtri(level), asymptotic)
    if alone.max() <= policy.lower_bound + 1e-6 * precision:
        return []
    name = _rule(policies, int(simple[alone.argmax()])).describe()
    return [
        f"{name}: had this been the only rule, named in advance, its bound would be "
        f"{amount(alone.max(), precision, math.floor)}. The search costs the difference. "
        "Do not report the larger of the two: choosing after seeing both is wrong more than "
        f"{percent(1 - level)} of the time."
    ]


def _caveats(found: ClassBound, best: int, asymptotic: bool) -> list[str]:
    if asymptotic:
        return [
            "This is the normal approximation, which overstates the bound when outcomes are "
            "skewed or arms are small. Leave out --asymptotic to guard against that."
        ]
    if found.distinct[best] and found.gains.degrees[best] < _FEW_DEGREES:
        return [
            f"The standard error rests on about {found.gains.degrees[best] + 1:.0f} independent "
            "units, so the data can support only a loose bound."
        ]
    return []
