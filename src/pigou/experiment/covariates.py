"""Covariates as float64, and back to the values that a rule prints."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
import polars as pl

from pigou.arrays import Floats, Ints
from pigou.data import Dataset, Table
from pigou.data.tally import MOST_VALUES, Tally
from pigou.errors import InputError, NeedsRowsError, listing

_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400e6  # in microseconds
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)([\W_]|$))|[a-z]I[dD]$")


@dataclass(frozen=True)
class Covariate:
    """A category is numbered by its place in `levels`, commonest first; a date in days."""

    name: str
    kind: Literal["number", "category", "date"]
    levels: pl.Series = field(default_factory=pl.Series, compare=False)
    gappy: bool = False  # some row of a stream lacks it, though none of those held may

    @property
    def categorical(self) -> bool:
        return self.kind == "category"

    def encode(self, column: pl.Series) -> Floats:
        if self.kind == "category":
            numbers = pl.int_range(len(self.levels), eager=True)
            column = column.replace_strict(self.levels, numbers, default=None)
        elif self.kind == "date":
            column = column.dt.epoch("us") / _DAY
        return column.cast(pl.Float64).to_numpy()

    def decode(self, value: float) -> object:
        if self.kind == "category":
            return self.levels[int(value)]
        if self.kind == "date":
            moment = _EPOCH + timedelta(microseconds=round(value * _DAY))
            return moment.date() if value == int(value) else moment
        return float(value)


def read_covariates(
    data: Dataset, names: Sequence[str], categorical: Sequence[str] = ()
) -> tuple[tuple[Covariate, ...], Floats]:
    covariates = describe_covariates(data, names, categorical)
    return covariates, encode_covariates(data, covariates, slice(None))


def describe_covariates(
    table: Table, names: Sequence[str], categorical: Sequence[str] = (), gappy: Sequence[str] = ()
) -> tuple[Covariate, ...]:
    described = (_describe(table, name, name in categorical) for name in names)
    return tuple(replace(each, gappy=each.name in gappy) for each in described)


def encode_covariates(data: Dataset, covariates: Sequence[Covariate], pick: Ints | slice) -> Floats:
    """The rows picked x covariates, with each column contiguous."""
    values = np.empty((len(covariates), len(data.rows[pick])))
    for out, covariate in zip(values, covariates, strict=True):
        plain, name = covariate.kind == "number", covariate.name
        out[:] = (data.numbers(name) if plain else covariate.encode(data.column(name)))[pick]
    return values.T


def _describe(table: Table, name: str, categorical: bool) -> Covariate:
    dtype = table.head.column(name).dtype
    if (dtype.is_temporal() or dtype.is_numeric()) and not categorical:
        return Covariate(name, "date" if dtype.is_temporal() else "number")
    tally = table.total(lambda data: Tally.of([data.column(name)]), [name])
    levels = tally.commonest

    def refuse_words(data: Dataset) -> None:
        data.numbers(name, "Correct it, or declare the column with --categorical.")

    def refuse_dates(data: Dataset) -> None:
        remedy = "which may have the day or the month first. Write dates as 2024-01-31."
        data.refuse(data.column(name).is_not_null().to_numpy(), name, remedy)

    if not categorical and dtype == pl.String and len(levels) > 20:
        numeric = levels.str.contains(r"^[+-]?(0|[1-9]\d*)([.,]\d+)?$")
        if numeric.sum() > 0.9 * len(levels) and not levels.str.contains(r"^0\d+$").any():
            table.total(refuse_words, [name])
        if levels.str.contains(r"^\d\d?[./-]\d\d?[./-]\d{2,4}$").all():
            table.total(refuse_dates, [name])
    if not tally.complete:
        raise NeedsRowsError(f'"{name}" has over {MOST_VALUES:,} levels. Group them first.')
    return Covariate(name, "category", levels)


def note_look_alikes(covariates: Sequence[Covariate]) -> list[str]:
    """Levels that differ only as slips of typing do. They may be meant, so they are not merged."""
    notes = []
    for covariate in covariates:
        if (levels := covariate.levels).dtype == pl.String:
            plain = levels.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s|\.$", "")
            if len(repeated := plain.filter(plain.is_duplicated())):
                notes.append(
                    f'In "{covariate.name}", {listing(levels.filter(plain == repeated[0]))} count '
                    "as different levels. If they are one, correct the spelling."
                )
    return notes


def refuse_ids(data: Dataset, names: Sequence[str]) -> None:
    """An id is text, or whole numbers, that never repeats where a measurement would have."""
    for name in names:
        column = data.column(name).drop_nulls()
        start = column.head(2_000)
        whole = column.dtype.is_numeric() and (start.to_numpy() == start.to_numpy().round()).all()
        if len(column) < 20 or not (whole or column.dtype == pl.String):
            continue
        if start.n_unique() < len(start) or column.n_unique() < len(column):
            continue
        _describe(data, name, categorical=False)  # a stray word among numbers has its own message
        if whole:
            expected_repeats = len(column) ** 2 / (2 * float(np.ptp(column.to_numpy())))
            if expected_repeats < 20 and not _ID_NAME.search(name):
                continue
        raise InputError(
            f'"{name}" looks like an id: no two rows share a value. Leave it out of --covariates.'
        )
