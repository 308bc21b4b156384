"""From roles to the rows of an experiment whose treatment is an amount."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from pigou.arrays import Bools, Each, Extent, Floats, Groups, Ints, group_sums, ratio
from pigou.data import Dataset, Stream, Table
from pigou.data.tally import Tally, places
from pigou.errors import InputError, NeedsRowsError, counted
from pigou.experiment import held
from pigou.experiment.amounts import read_weights
from pigou.experiment.covariates import (
    Covariate,
    describe_covariates,
    encode_covariates,
    refuse_ids,
)
from pigou.experiment.roles import Experiment
from pigou.experiment.strata import Strata, check_treated_whole, read_clusters
from pigou.gp.evidence import MOST_INPUTS

# Past this many rows, doses closer than one step of this many across the range are one dose.
_STEPS, _FINEST = 4_096, 2**30
MOST_STREAMED_DOSES = 200_000
_REFUSAL_P = 0.01


@dataclass(frozen=True)
class DosedRows:
    """A batch of whole clusters."""

    data: Dataset
    inputs: Floats
    dose: Ints
    outcome: Floats
    weight: Floats
    controls: Floats
    stratum: Ints
    clusters: Groups


@dataclass(frozen=True)
class _Columns:
    inputs: Floats  # inputs x rows
    outcome: Floats
    weight: Floats
    given: Bools
    used: Bools

    @classmethod
    def read(cls, data: Dataset, roles: Experiment) -> _Columns:
        inputs = np.array([data.numbers(name) for name in roles.treatments])
        outcome, given = data.numbers(roles.outcome), ~np.isnan(inputs).any(axis=0)
        answered = given & ~np.isnan(outcome)
        weight = read_weights(data, roles.weights, answered)
        return cls(inputs, outcome, weight, given, answered & (weight != 0))

    @cached_property
    def pick(self) -> Bools | slice:
        return slice(None) if self.used.all() else self.used


@dataclass(frozen=True)
class _Steps:
    """Doses that differ only by rounding fall on one step."""

    low: Floats
    size: Floats

    def __call__(self, inputs: Floats) -> list[pl.Series]:
        steps = np.floor((inputs - self.low[:, None]) / self.size[:, None] + 0.5)
        return [pl.Series(each.astype(np.int64)) for each in steps]


@dataclass(frozen=True)
class DoseSample:
    """Doses are numbered in order. `centres` are the steps that they fall on."""

    table: Table
    names: tuple[str, ...]
    low: Floats
    high: Floats
    centres: Floats
    n: int
    outcome_mean: float
    covariates: tuple[Covariate, ...]
    covariate_means: Floats  # NaN for one that is always missing
    strata: int
    encode: Callable[[Dataset], DosedRows]
    notes: tuple[str, ...]

    @cached_property
    def _rows(self) -> DosedRows | None:
        return self.encode(self.table) if isinstance(self.table, Dataset) else None

    def all_rows(self, user: str, remedy: str) -> DosedRows:
        if self._rows is None:
            raise NeedsRowsError(f"{user} needs all rows at once. {remedy}")
        return self._rows

    def total[Sum](self, function: Callable[[DosedRows], Sum]) -> Sum:
        if self._rows is not None:
            return function(self._rows)
        encode = self.encode
        return self.table.total(lambda data: function(encode(data)))


def prepare_doses(experiment: Experiment, seed: int, columns: Iterable[str]) -> DoseSample:
    names = experiment.treatments
    if len(names) > MOST_INPUTS:
        raise InputError(f"--treatment names {len(names)} inputs; the limit is {MOST_INPUTS}.")
    table, roles = experiment.open(columns), experiment.without_data()
    covariates = describe_covariates(table, roles.covariates, roles.categorical)

    def count(data: Dataset) -> Each:
        read = _Columns.read(data, roles)
        kinds = read.given, read.given & ~np.isnan(read.outcome), read.used
        values = encode_covariates(data, covariates, read.pick)
        return Each(
            [
                np.array([np.count_nonzero(kind) for kind in kinds]),
                Each(Extent.of(x[read.pick]) for x in read.inputs),
                np.array([read.weight[read.pick].sum(), read.outcome[read.pick].sum()]),
                np.array([np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0)]),
            ]
        )

    if isinstance(table, Stream):
        totals, shown, _ = held.survey(table, count, held.Lottery.over(table, roles.cluster, seed))
    else:
        totals, shown = count(table), table
    (given, answered, n), extents, (weight, outcome), (sums, present) = totals
    if not n:
        raise InputError(f'no row has both a dose and a value of "{roles.outcome}".')
    refuse_ids(shown, roles.covariates)
    low, high = np.array([(extent.low, extent.high) for extent in extents]).T
    for name, a, b in zip(names, low, high, strict=True):
        if b - a <= 1e-9 * max(abs(a), abs(b)):
            raise InputError(
                f'"{name}" is {a:g} in every row, but a curve needs two doses or more.'
            )
    steps = _Steps(
        low, (high - low) / (_FINEST if n <= _STEPS else _STEPS if len(low) == 1 else 256)
    )
    strata = Strata.read(table, roles.strata)
    if roles.missing == "auto" and answered < given:
        _check_losses(table, roles, _Steps(low, (high - low) / _FINEST), strata)
    keys = _doses_used(table, roles, steps)

    def encode(data: Dataset) -> DosedRows:
        read = _Columns.read(data, roles)
        data, inputs = data.subset(read.used), read.inputs[:, read.pick]
        dose, stratum = places(steps(inputs), keys), strata.of(data)
        clusters = read_clusters(data, roles.cluster, strata, stratum)
        if roles.cluster is not None:
            check_treated_whole(data, roles.cluster, clusters, dose, "dose")
        controls = encode_covariates(data, covariates, slice(None))
        amounts = read.outcome[read.pick], read.weight[read.pick] * (n / weight)
        return DosedRows(data, inputs.T, dose, *amounts, controls, stratum, clusters)

    reasons = "no dose", f'no "{roles.outcome}"', "a weight of 0"
    drops = zip(-np.diff([len(table), given, answered, n]), reasons, strict=True)
    return DoseSample(
        table=table,
        names=names,
        low=low,
        high=high,
        centres=low + keys.to_numpy() * steps.size,
        n=int(n),
        outcome_mean=outcome / n,
        covariates=tuple(
            replace(c, gappy=bool(k < n)) for c, k in zip(covariates, present, strict=True)
        ),
        covariate_means=np.where(present > 0, ratio(sums, present), np.nan),
        strata=len(strata),
        encode=encode,
        notes=tuple(
            f"Dropped {counted(count, 'row')} with {reason}." for count, reason in drops if count
        ),
    )


def _doses_used(table: Table, roles: Experiment, steps: _Steps) -> pl.DataFrame:
    def tally(data: Dataset) -> Tally:
        read = _Columns.read(data, roles)
        return Tally.of(steps(read.inputs[:, read.pick]))

    names = [*roles.treatments, roles.outcome, *filter(None, [roles.weights])]
    keys = table.total(tally, names).keys
    if isinstance(table, Stream) and keys.height > MOST_STREAMED_DOSES:
        raise NeedsRowsError(f"there are over {MOST_STREAMED_DOSES:,} mixes of inputs. Round them.")
    return keys.sort(pl.all())


def _check_losses(table: Table, roles: Experiment, steps: _Steps, strata: Strata) -> None:
    """A score test that the loss of outcomes has no trend or curvature in the dose.

    A repeated dose with no outcome at all was not tried, as in an incomplete factorial.
    """

    def tallies(data: Dataset) -> Each:
        read = _Columns.read(data, roles)
        kinds = read.given, read.given & ~np.isnan(read.outcome)
        return Each(Tally.of(steps(read.inputs[:, kind])) for kind in kinds)

    every, answered = table.total(tallies)
    repeated = Tally(every.frame.filter((pl.col("count") > 1) & every.complete)).keys
    untried = repeated.join(answered.keys, repeated.columns, "anti")

    def columns(data: Dataset) -> tuple[Dataset, Ints, Floats]:
        read = _Columns.read(data, roles)
        keep = read.given.copy()
        keep[keep] = places(steps(read.inputs[:, keep]), untried) < 0
        data, scaled = data.subset(keep), (read.inputs.T[keep] - steps.low) / (steps.size * _FINEST)
        lost = np.isnan(read.outcome[keep])
        return data, strata.of(data), np.column_stack([scaled, (scaled - 0.5) ** 2, lost])

    def by_stratum(data: Dataset) -> Floats:
        _, stratum, values = columns(data)
        return group_sums(stratum, np.column_stack([values, np.ones(len(values))]), len(strata))

    sums = table.total(by_stratum)
    means = ratio(sums[:, :-1], sums[:, -1:])

    def moments(data: Dataset) -> Any:
        data, stratum, values = columns(data)
        values -= means[stratum]
        clusters = read_clusters(data, roles.cluster, strata, stratum)
        terms = clusters.totals(values[:, :-1] * values[:, -1:])
        return Each([terms.T @ terms, terms.sum(axis=0)])

    gram, total = table.total(moments)
    fit, _, rank, _ = np.linalg.lstsq(gram, total, rcond=1e-10)
    if rank and special.chdtrc(rank, total @ fit) < _REFUSAL_P:
        raise InputError(
            f'the share of rows with no "{roles.outcome}" changes with the dose, so those '
            "who remain are not comparable. If the loss is unrelated to the outcome, add "
            "--missing drop."
        )
