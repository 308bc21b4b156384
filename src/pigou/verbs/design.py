"""`design`: who goes into which arm?"""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from pigou.arrays import Floats, Ints, group_sums, ratio
from pigou.data import Dataset, check_output, read, write
from pigou.data.writing import check_new_column, check_replaceable
from pigou.designs import Procedure
from pigou.designs.procedure import unit_arms
from pigou.errors import InputError
from pigou.experiment import Covariate
from pigou.experiment.arms import label
from pigou.experiment.covariates import note_look_alikes
from pigou.experiment.options import Cuts, Names, Numbers, cut_columns, number, numbers, several
from pigou.experiment.record import Record, Settings
from pigou.verbs.result import Result, generator, verb
from pigou.views import Block, Sentence, Table, amount
from pigou.views.figures import Histogram, Intervals, Panel, Row

Place = str | os.PathLike[str] | None
_LEVELS_SHOWN = 6
_POWER = float(special.ndtri(0.975) + special.ndtri(0.8))


@dataclass(frozen=True)
class Balance:
    """`difference` is the largest gap between two arms' means, in standard deviations."""

    covariate: str
    means: dict[str, float]
    difference: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Design(Result):
    """Risks are expected squared errors, in units of the outcome's variance."""

    risk: float
    risk_random: float
    imbalance: float
    equivalent_n: float
    detectable_effect: float
    deterministic: bool
    counts: dict[str, int]
    balance: tuple[Balance, ...]
    _arms: pl.Series = field(compare=False)
    _record: Record = field(compare=False)

    @property
    def arms(self) -> Any:
        """One label a row, in the rows' order, as a NumPy array."""
        return self._arms.to_numpy()

    @property
    def record(self) -> Record:
        return self._record

    _question = "Who goes into which arm?"
    _assumptions = (
        "The outcome is a smooth function of the covariates, plus noise that no design removes.",
        "Units keep the arm that they are given, and one's treatment does not affect another.",
    )

    def _panels(self) -> list[Panel]:
        procedure = Procedure(self._record.data, self._record.settings)
        arm = procedure.recorded(self._record)
        rng, draws = np.random.default_rng(0), int(np.clip(200_000 // len(arm), 8, 200))
        draws = min(draws, 30) if self._record.settings.estimator == "bayes" else draws
        errors = [procedure.risk(rng.permutation(arm)) ** 0.5 for _ in range(draws)]
        title, axis = "Expected error, among random draws", "expected error, in s.d. of the outcome"
        risk = Histogram(
            title, axis, "complete randomisation", errors, ("this design", self.risk**0.5)
        )
        rows = [Row(row.covariate, row.difference) for row in self.balance[:30]]
        balance = Intervals("Balance", "largest gap between arms' means, in s.d.", rows, reach=0.1)
        return [balance, risk] if rows else [risk]

    def _frame(self) -> pl.DataFrame:
        means = {f"mean_{arm}": [row.means[arm] for row in self.balance] for arm in self.counts}
        return pl.DataFrame(
            {"covariate": [row.covariate for row in self.balance]}
            | means
            | {"difference": [row.difference for row in self.balance]}
        )

    def _blocks(self) -> list[Block]:
        unit = "clusters" if self._record.settings.cluster else "units"
        counts = ", ".join(f'{count:,} to "{arm}"' for arm, count in self.counts.items())
        rows = [
            [
                row.covariate,
                *(amount(x, max(map(abs, row.means.values())) / 10) for x in row.means.values()),
                f"{row.difference:.3f}",
            ]
            for row in self.balance
        ]
        return [
            Sentence(
                f"Assigned {sum(self.counts.values()):,} {unit}: {counts}.\n"
                f"The expected error is {self.risk**0.5:.3g} s.d. of the outcome, against "
                f"{self.risk_random**0.5:.3g} under complete randomisation, which would need "
                f"{self.equivalent_n:,.0f} {unit} to match it.\n"
                f"The smallest detectable effect is {self.detectable_effect:.3g} s.d. "
                "(80% power, two-sided 5% test)."
            ),
            *([Table(["mean of", *self.counts, "gap in s.d."], rows)] if rows else []),
            Sentence(
                f"These figures assume that the covariates explain {self._record.settings.r2:.0%} "
                f"of the outcome's variance. Seed {self.seed}."
            ),
        ]


@verb
def design(
    data: object,
    *,
    seed: int | None = None,
    out: Place = None,
    record: Place = None,
    column: str = "arm",
    force: bool = False,
    where: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    **options: Any,
) -> Design:
    """Assign units to arms with the least expected error. `options` are those of `design_settings`.

    `out` gets the input's columns and `column`; `record` gets what `estimate` needs later.
    Without a `seed`, a fresh one is drawn and recorded.
    """
    seed = secrets.randbits(48) if seed is None else seed
    rng = generator(seed)
    whole = read(data, encoding, sheet)
    units = whole.filter(whole.matching(where))
    settings = design_settings(units, **options)
    if out is not None:
        check_output(Path(out), force, data)
        check_new_column(whole, column)
    if record is not None:
        check_replaceable(Path(record), force, data, out)

    order = _canonical_order(units, settings)
    table = pl.DataFrame([units.column(name).gather(order) for name in settings.columns])
    procedure = Procedure(
        Dataset.of_typed(table, len(order), units.name, units.rows[order]), settings
    )
    arm = procedure.draw(rng)
    by_row = arm[procedure.clusters.index]
    labels = pl.Series(column, procedure.arms.labels).gather(by_row)
    kept = Record(settings, int(seed), version("pigou"), column, table, labels)
    in_order = labels.gather(np.argsort(order))

    risk, random = procedure.risk.beside_random(arm)
    noise = procedure.risk.noise(arm)
    result = Design(
        risk=risk,
        risk_random=random,
        imbalance=max(risk - noise, 0) / (random - noise) if random > noise * (1 + 1e-9) else 1.0,
        equivalent_n=len(arm) * random / risk,
        detectable_effect=_POWER * risk**0.5,
        deterministic=settings.deterministic,
        counts={name: int((arm == procedure.arms.find(name)).sum()) for name in settings.arms},
        balance=_balance(procedure, by_row),
        n=len(units),
        n_dropped=0,
        seed=int(seed),
        notes=_notes(procedure, record is not None),
        _library=units.library,
        _arms=in_order,
        _record=kept,
    )
    if record is not None:
        kept.save(record)
    if out is not None:
        write(units.with_typed([in_order]), Path(out))
    return result


def design_settings(
    data: Dataset,
    *,
    covariates: Names = None,
    categorical: Names = None,
    id: str | None = None,
    arms: Sequence[object] | None = None,
    shares: Numbers = None,
    strata: Cuts = None,
    cluster: str | None = None,
    existing: str | None = None,
    predicts: str | None = None,
    estimator: str = "difference",
    kernel: str = "squared-exponential",
    length_scale: Numbers = None,
    r2: float = 0.5,
    arm_correlation: float = 1.0,
    prior_mean: Names = None,
    search: str = "auto",
    deterministic: bool = False,
) -> Settings:
    """The keywords of `design` and `design_risk`. Each is its flag of `pigou design`."""
    labels = tuple(map(label, ("control", "treated") if arms is None else arms))
    sizes = numbers(shares, "--shares") or (1,) * len(labels)
    whole = all(size == int(size) for size in sizes)
    if not whole and abs(sum(sizes) - 1) > 0.011:
        raise InputError(f"--shares add up to {sum(sizes):g}. Make it 1, or give whole numbers.")
    names = several(several(covariates) + several(categorical))
    return Settings(
        arms=labels,
        shares=tuple(size / (sum(sizes) or 1) for size in sizes),
        id=id,
        covariates=tuple(name for name in names if name != predicts),
        categorical=several(categorical),
        strata=cut_columns(strata, "--strata", data.frame.columns),
        cluster=cluster,
        existing=existing,
        predicts=predicts,
        estimator=estimator,
        kernel=kernel,
        length_scale=numbers(length_scale, "--length-scale"),
        r2=number(r2, "--r2"),
        arm_correlation=number(arm_correlation, "--arm-correlation"),
        prior_mean=(prior_mean,) if isinstance(prior_mean, str) else tuple(prior_mean or ()),
        search=search,
        deterministic=deterministic or existing is not None,
    )


def design_risk(data: object, assignment: str | Sequence[object], **options: Any) -> float:
    """The expected squared error of any assignment: a column's name, or one label a row."""
    units = read(data)
    if not isinstance(assignment, str):
        labels = pl.Series("the assignment", list(assignment))
        if len(labels) != len(units):
            raise InputError(f"the assignment has {len(labels):,} labels for {len(units):,} rows.")
        units, assignment = Dataset(units.frame.with_columns(labels), units.name), labels.name
    column = units.column(assignment)
    units.refuse(column.is_null().to_numpy(), assignment, "but every row needs an arm.")
    options.setdefault("arms", column.unique().sort().to_list())
    settings = design_settings(units, **options)
    procedure = Procedure(units, settings)
    arm = unit_arms(units, assignment, procedure.arms, procedure.clusters)
    if len(np.unique(arm)) < len(settings.arms):
        raise InputError("the assignment leaves an arm empty.")
    return procedure.risk(arm)


def redraw(record: Record | str | os.PathLike[str], seed: int | None = None) -> Any:
    """Another draw of a recorded design, in the record's order. Its own seed gives its own draw."""
    record = record if isinstance(record, Record) else Record.load(record)
    procedure = Procedure(record.data, record.settings)
    arm = procedure.draw(generator(record.seed if seed is None else seed))
    return np.array(procedure.arms.labels, object)[arm[procedure.clusters.index]]


def _canonical_order(data: Dataset, settings: Settings) -> Ints:
    """By id, so that the order of the rows in the file changes nothing."""
    if settings.id is None:
        return np.arange(len(data))
    ids = data.column(settings.id)
    data.refuse(ids.is_null().to_numpy(), settings.id, "but every row needs an id.")
    repeated = ~ids.is_first_distinct().to_numpy()
    data.refuse(repeated, settings.id, "an id that an earlier row has too. Make ids unique.")
    return ids.arg_sort().to_numpy().astype(np.int64)


def _summaries(covariate: Covariate, values: Floats) -> dict[str, Floats]:
    name, missing = covariate.name, np.isnan(values)
    summaries = {name if covariate.kind == "number" else f"{name} (days since 1970)": values}
    if covariate.categorical:
        levels = covariate.levels[:_LEVELS_SHOWN]
        summaries = {f"{name} = {label(x)}": 1.0 * (values == k) for k, x in enumerate(levels)}
    return summaries | ({f"{name} missing": 1.0 * missing} if missing.any() else {})


def _balance(procedure: Procedure, arm: Ints) -> tuple[Balance, ...]:
    rows, arms = [], procedure.arms
    for covariate, column in zip(procedure.covariates, procedure.values.T, strict=True):
        for name, values in _summaries(covariate, column).items():
            known = ~np.isnan(values)
            if known.any():
                counts = np.bincount(arm[known], minlength=len(arms))
                means = ratio(group_sums(arm[known], values[known], len(arms)), counts)
                by_arm = {a: float(means[arms.labels.index(a)]) for a in procedure.settings.arms}
                gap = (
                    np.ptp(means[counts > 0]) / values[known].std() if np.ptp(values[known]) else 0
                )
                rows.append(Balance(name, by_arm, float(gap)))
    return tuple(rows)


def _notes(procedure: Procedure, recorded: bool) -> tuple[str, ...]:
    settings, notes = procedure.settings, note_look_alikes(procedure.covariates)
    stated = dict(zip(settings.arms, settings.shares, strict=True))
    used = dict(zip(procedure.arms.labels, procedure.wheel.shares, strict=True))
    if any(abs(stated[arm] - used[arm]) > 1e-9 for arm in stated):
        notes.append(f"The shares are rounded to {', '.join(f'{used[a]:.4f}' for a in stated)}.")
    if settings.deterministic:
        cause = "A later wave depends on the earlier ones, so this" if settings.existing else "This"
        notes.append(
            f"{cause} design is deterministic: units do not have stated probabilities, there is no "
            "randomisation test, and `estimate` will give the Bayes interval."
        )
    if not recorded:
        notes.append("No record was saved. Add --record FILE.json, to analyse as designed.")
    elif settings.id is None:
        notes.append("Without --id, the endline file must keep every row, in this order.")
    return tuple(notes)
