"""Covariates as float64, and back to the values that a rule prints."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
import polars as pl

from pigou.arrays import Floats
from pigou.data import Dataset
from pigou.errors import InputError

_EPOCH = datetime(1970, 1, 1)
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)([\W_]|$))|[a-z]I[dD]$")


@dataclass(frozen=True)
class Covariate:
    """A category is numbered by its place in `levels`, commonest first; a date in days."""

    name: str
    kind: Literal["number", "category", "date"]
    levels: tuple[object, ...] = ()

    @property
    def categorical(self) -> bool:
        return self.kind == "category"

    def encode(self, column: pl.Series) -> Floats:
        if self.kind == "category":
            levels = pl.Series(self.levels, dtype=column.dtype)
            column = column.replace_strict(levels, range(len(levels)), default=None)
        elif self.kind == "date":
            column = column.dt.epoch("s") / 86_400
        return column.cast(pl.Float64).to_numpy()

    def decode(self, value: float) -> object:
        if self.kind == "category":
            return self.levels[int(value)]
        if self.kind == "date":
            moment = _EPOCH + timedelta(seconds=round(value * 86_400))
            return moment.date() if value == int(value) else moment
        return float(value)


def read_covariates(
    data: Dataset, names: Sequence[str], categorical: Sequence[str] = ()
) -> tuple[tuple[Covariate, ...], Floats]:
    covariates = tuple(_describe(data, name, name in categorical) for name in names)
    values = np.empty((len(data), len(names)), order="F")
    for j, covariate in enumerate(covariates):
        values[:, j] = covariate.encode(data.column(covariate.name))
    return covariates, values


def _describe(data: Dataset, name: str, categorical: bool) -> Covariate:
    column = data.column(name)
    if column.dtype.is_temporal() and not categorical:
        return Covariate(name, "date")
    if column.dtype.is_numeric() and not categorical:
        data.numbers(name)
        return Covariate(name, "number")
    counts = column.drop_nulls().alias("level").value_counts()
    levels = counts.sort("count", "level", descending=[True, False])["level"]
    if not categorical and column.dtype == pl.String and len(levels) > 20:
        numeric = levels.str.contains(r"^[+-]?(0|[1-9]\d*)([.,]\d+)?$")
        if numeric.sum() > 0.9 * len(levels) and not levels.str.contains(r"^0\d+$").any():
            data.numbers(name, "Correct it, or declare the column with --categorical.")
        if levels.str.contains(r"^\d\d?[./-]\d\d?[./-]\d{2,4}$").all():
            remedy = "which may have the day or the month first. Write dates as 2024-01-31."
            data.refuse(column.is_not_null().to_numpy(), name, remedy)
    return Covariate(name, "category", tuple(levels))


def refuse_ids(data: Dataset, names: Sequence[str]) -> None:
    """An id is text, or whole numbers, that never repeats where a measurement would have."""
    for name in names:
        column = data.column(name).drop_nulls()
        start = column.head(2_000)
        whole = column.dtype.is_numeric() and (start == start.round()).all()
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
