"""`estimate`: did it work, on average?"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from pigou.errors import InputError, check_choice
from pigou.experiment import Experiment, Sample, prepare
from pigou.scores import make_scorer
from pigou.scores.compliers import Compliers, complier_effect
from pigou.scores.effects import Effect, average_effect
from pigou.verbs.result import DEFAULT_SEED, Result, check_count, check_level, generator, verb
from pigou.views import Block, Sentence, Table, amount, p_value, percent
from pigou.views.figures import Intervals, Panel, Row
lazy from pigou.designs import Procedure
lazy from pigou.designs.posterior import bayes_effects
lazy from pigou.designs.redraws import default_redraws, randomisation_p_values

METHODS = ("auto", "difference", "adjusted", "bayes")
_NAMES = {
    "difference": "difference in means",
    "adjusted": "adjusted for covariates",
    "bayes": "Bayes estimator, with its posterior s.d. and a credible interval",
}


@dataclass(frozen=True)
class ArmEffect:
    """With trimmed outcomes, the effect lies within `trimming_bounds`, and `estimate` is midway."""

    arm: str
    estimate: float
    std_error: float
    lower: float
    upper: float
    p_value: float
    randomisation_p_value: float | None
    trimming_bounds: tuple[float, float] | None
    compliers: Compliers | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Estimate(Result):
    effects: tuple[ArmEffect, ...]
    control: str
    method: str
    level: float
    redraws: int
    _verb: str

    _question = "Did it work, on average?"

    def _panels(self) -> list[Panel]:
        rows = []
        for effect in self.effects:
            rows.append(Row(f'arm "{effect.arm}"', effect.estimate, effect.lower, effect.upper))
            if (taken := effect.compliers) and taken.estimate and taken.lower and taken.upper:
                rows.append(Row("its compliers", taken.estimate, taken.lower, taken.upper))
        title = f"Average effects, with {percent(self.level)} intervals"
        return [Intervals(title, f'effect against "{self.control}"', rows)]

    def _frame(self) -> pl.DataFrame:
        rows = []
        for effect in self.effects:
            row = asdict(effect)
            bounds, compliers = row.pop("trimming_bounds"), row.pop("compliers")
            row |= dict(zip(("trimming_lower", "trimming_upper"), bounds or (), strict=False))
            rows.append(row | {f"complier_{k}": v for k, v in (compliers or {}).items()})
        frame = pl.DataFrame(rows)
        return frame if self.redraws else frame.drop("randomisation_p_value")

    def _blocks(self) -> list[Block]:
        kind = "Bayes credible interval" if self.method == "bayes" else "interval"
        lines, rows = [], []
        for effect in self.effects:

            def show(value: float, precision: float = effect.std_error) -> str:
                return amount(value, precision)

            size = show(effect.estimate)
            if effect.trimming_bounds:
                size = "between " + " and ".join(map(show, effect.trimming_bounds))
            lines.append(
                f'Against "{self.control}", arm "{effect.arm}" {self._verb} {size} '
                f"({percent(self.level)} {kind} {show(effect.lower)} to {show(effect.upper)})."
            )
            if taken := effect.compliers:
                lines.append(f"It raises take-up by {100 * taken.share:.1f} points.")
                if taken.estimate is None or taken.lower is None or taken.upper is None:
                    lines[-1] += " That is too little to bound the effect on compliers."
                else:
                    lines[-1] += (
                        f" The effect on compliers is {show(taken.estimate)} "
                        f"({show(taken.lower)} to {show(taken.upper)})."
                    )
            figures = map(show, (effect.estimate, effect.std_error, effect.lower, effect.upper))
            tests = (effect.p_value, effect.randomisation_p_value)
            rows.append([effect.arm, *figures, *(p_value(p) for p in tests if p is not None)])
        headings = ["arm", "estimate", "std. error", "lower", "upper", "p"]
        return [
            Sentence("\n".join(lines)),
            Table(headings + [f"p, {self.redraws:,} redraws"] * bool(self.redraws), rows),
            Sentence(f"{self.n:,} rows; {_NAMES[self.method]}."),
        ]


@verb
def estimate(
    experiment: Experiment,
    *,
    method: str = "auto",
    redraws: int | None = None,
    level: float = 0.95,
    seed: int = DEFAULT_SEED,
    asymptotic: bool = False,
) -> Estimate:
    """Each arm's average effect against the control, with a two-sided interval.

    Parameters
    ----------
    method
        "difference", "adjusted" or "bayes". "auto" adjusts if there are covariates, and is
        "bayes" after a deterministic design.
    redraws
        Of the design, for the randomisation test. By default up to 999, fewer for more units.
    asymptotic
        Use the normal approximation, without the guard against skew.
    """
    check_choice("--method", method, METHODS)
    check_level(level)
    generator(seed)
    sample = prepare(experiment, seed)
    method = _choose_method(sample, method, asymptotic)
    redraws, redrawn = _randomisation_test(sample, redraws, seed)
    effects_of = _estimator(method, seed, asymptotic)
    found = effects_of(sample)

    def summary(arm: int) -> ArmEffect:
        effect, compliers = found(arm), None
        if experiment.received is not None:

            def effect_on(a: float, b: float) -> Effect:
                mixed = sample.mapped(lambda x: x.with_net(a * x.net + b * (x.received == arm)))
                return effects_of(mixed)(arm)

            compliers = complier_effect(effect_on, level)
        ends = sorted([float(effect.least.estimate[0]), float(effect.most.estimate[0])])
        return ArmEffect(
            sample.arms.labels[arm],
            effect.estimate,
            effect.std_error,
            *effect.interval(level),
            p_value=effect.p_value(),
            randomisation_p_value=redrawn.get(sample.arms.labels[arm]),
            trimming_bounds=(ends[0], ends[1]) if sample.trimmed else None,
            compliers=compliers,
        )

    plain = experiment.cost is None and experiment.value == 1
    change = "lowers" if experiment.minimize else "changes"
    return Estimate(
        effects=tuple(map(summary, range(1, len(sample.arms)))),
        control=sample.arms.labels[0],
        method=method,
        level=level,
        redraws=redraws,
        n=sample.n,
        n_dropped=sample.n_dropped,
        seed=seed,
        notes=sample.notes,
        _library=experiment.data.library,
        _verb=f"{change} {experiment.outcome or 'the reward'} by"
        if plain
        else "gains, net of costs,",
    )


def _choose_method(sample: Sample, method: str, asymptotic: bool) -> str:
    experiment = sample.experiment
    adjusting = bool(sample.covariates) and experiment.adjust != "none"
    if experiment.record is not None and experiment.record.settings.deterministic:
        if method not in ("auto", "bayes"):
            raise InputError("a deterministic design has only the Bayes interval: --method bayes.")
        method = "bayes"
    if experiment.rewards:
        if method not in ("auto", "adjusted"):
            raise InputError(f"--method {method} needs --outcome and --treatment, not --rewards.")
        return "adjusted"
    if method == "auto":
        return "adjusted" if adjusting or experiment.propensity == "estimate" else "difference"
    if method == "adjusted" and not adjusting:
        raise InputError("--method adjusted needs --covariates, and an --adjust other than none.")
    if method != "adjusted" and experiment.adjust not in (
        "auto",
        "none" if method != "bayes" else "gp",
    ):
        raise InputError(f"--method {method} cannot use --adjust {experiment.adjust}.")
    if method == "bayes" and (asymptotic or isinstance(experiment.propensity, str)):
        raise InputError("--method bayes cannot use --asymptotic, or a --propensity for each row.")
    return method


def _estimator(
    method: str, seed: int, asymptotic: bool
) -> Callable[[Sample], Callable[[int], Effect]]:
    def by_scores(sample: Sample) -> Callable[[int], Effect]:
        scorer = make_scorer(sample, generator(seed))
        return lambda arm: average_effect(scorer, sample, arm, asymptotic)

    def difference(sample: Sample) -> Callable[[int], Effect]:
        plain = by_scores(replace(sample, adjust="none"))
        if sample.experiment.record is None or not sample.covariates:
            return plain
        # The design balanced what the covariates explain, so only the rest is variance.
        adjusted = by_scores(replace(sample, adjust="gp"))
        return lambda arm: adjusted(arm).recentred(plain(arm))

    if method == "bayes":
        return bayes_effects
    return difference if method == "difference" else by_scores


def _randomisation_test(
    sample: Sample, count: int | None, seed: int
) -> tuple[int, dict[str, float]]:
    record, rows = sample.experiment.record, sample.rows
    if count is not None:
        check_count(count, "--redraws", 0)
    if record is None or record.settings.deterministic or count == 0:
        if count:
            raise InputError("--redraws needs the --design record of a randomised design.")
        return 0, {}
    count = count or default_redraws(len(record.assignment))
    if not count:
        return 0, {}
    procedure = Procedure(record.data, record.settings)
    arms, clusters = procedure.arms, procedure.clusters
    seen = ~np.isnan(rows.outcome)
    p_values = randomisation_p_values(
        procedure,
        procedure.recorded(record),
        clusters.index[sample.experiment.places_of(rows.data)[rows.position[seen]]],
        rows.outcome[seen],
        rows.weight[seen],
        arms.number(sample.arms.labels[0], "--control"),
        count,
        np.random.default_rng([seed, 1]),
    )
    return count, {
        name: float(p_values[arms.number(name, "the data")]) for name in sample.arms.labels
    }
