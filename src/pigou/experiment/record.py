"""The design record: everything needed to audit a draw, redraw it, and analyse as designed."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl

from pigou.arrays import Ints
from pigou.data import Dataset
from pigou.data.documents import read_document, write_document
from pigou.errors import InputError, check_choice, listing
from pigou.experiment.arms import MOST_ARMS, Arms, clear_control
from pigou.gp.kernels import KERNELS

FORMAT, VERSION = "pigou design record", 1
SEARCHES = ("auto", "random", "greedy", "anneal")
_TYPES: dict[str, Any] = {
    "integer": pl.Int64,
    "unsigned": pl.UInt64,
    "number": pl.Float64,
    "truth": pl.Boolean,
    "date": pl.Date,
    "time": pl.Datetime("us"),
    "text": pl.String,
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    arms: tuple[str, ...]
    shares: tuple[float, ...]
    id: str | None = None
    covariates: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    strata: dict[str, list[float]] = field(default_factory=dict)
    cluster: str | None = None
    existing: str | None = None
    predicts: str | None = None
    estimator: str = "difference"
    kernel: str = "squared-exponential"
    length_scale: tuple[float, ...] = ()
    r2: float = 0.5
    arm_correlation: float = 1.0
    prior_mean: tuple[str, ...] = ()
    search: str = "auto"
    deterministic: bool = False

    def __post_init__(self) -> None:
        found = Arms(self.arms)
        distinct = [found.find(name) for name in self.arms] == list(range(len(self.arms)))
        if not (distinct and all(self.arms) and 2 <= len(self.arms) <= MOST_ARMS):
            raise InputError(f"--arms needs 2 to {MOST_ARMS} different labels.")
        if len(self.shares) != len(self.arms) or min(self.shares) <= 0:
            raise InputError(f"--shares needs a number above 0 for each of {listing(self.arms)}.")
        if not 0 < self.r2 < 1:
            raise InputError(f"--r2 is {self.r2}, but must be above 0 and below 1.")
        if not 0 <= self.arm_correlation <= 1:
            raise InputError("--arm-correlation must be from 0 to 1.")
        check_choice("--estimator", self.estimator, ("difference", "bayes"))
        check_choice("--kernel", self.kernel, KERNELS)
        check_choice("--search", self.search, SEARCHES)
        for name in (self.id, self.cluster, self.existing):
            if name in self.balanced:
                raise InputError(f'"{name}" names units or arms, so it cannot be a covariate.')

    @property
    def balanced(self) -> tuple[str, ...]:
        return (*self.covariates, self.predicts) if self.predicts else self.covariates

    @property
    def columns(self) -> tuple[str, ...]:
        names = (
            self.id,
            *self.balanced,
            *self.strata,
            self.cluster,
            self.existing,
            *self.prior_mean,
        )
        return tuple(dict.fromkeys(name for name in names if name is not None))

    def numbered_arms(self) -> Arms:
        """The control is the arm whose label says so, or else the first."""
        control = clear_control(self.arms) or self.arms[0]
        return Arms((control, *(name for name in self.arms if name != control)))


@dataclass(frozen=True, eq=False)
class Record:
    """`units` holds the columns that the design used, in the order in which it saw the rows."""

    settings: Settings
    seed: int
    package_version: str
    column: str
    units: pl.DataFrame
    assignment: pl.Series

    @property
    def data(self) -> Dataset:
        return Dataset.of_typed(self.units, len(self.assignment), "the design record")

    def save(self, path: str | os.PathLike[str]) -> None:
        units = {
            column.name: {
                "type": next(name for name, dtype in _TYPES.items() if column.dtype == dtype),
                "values": (
                    column.cast(pl.String) if column.dtype.is_temporal() else column
                ).to_list(),
            }
            for column in self.units
        }
        body = {
            "package_version": self.package_version,
            "seed": self.seed,
            "settings": asdict(self.settings),
            "column": self.column,
            "units": units,
            "assignment": self.assignment.to_list(),
        }
        write_document(Path(path), FORMAT, VERSION, body)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Record:
        return read_document(Path(path), FORMAT, VERSION, cls._from_body)

    @classmethod
    def _from_body(cls, body: dict[str, Any]) -> Record:
        given: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in body["settings"].items()
        }
        for name, kind in get_type_hints(Settings).items():
            if not _is_a(given[name], kind):
                raise ValueError(f'the setting "{name}" is {given[name]!r}')
        settings = Settings(**given)
        assignment = pl.Series(body["assignment"], dtype=pl.String)
        units = pl.DataFrame([_column(name, **body["units"][name]) for name in settings.columns])
        complete = units.height == len(assignment) or not units.width
        if not complete or set(assignment.unique()) != set(settings.arms):
            raise ValueError("the assignment does not match the units and arms")
        seed, version, column = int(body["seed"]), body["package_version"], str(body["column"])
        return cls(settings, seed, version, column, units, assignment)

    def join(self, data: Dataset) -> tuple[Dataset, Ints]:
        """The data, then an empty row for each absent unit; and each row's place in the record.

        The record's columns replace any of the same name, since they are from before treatment.
        """
        place = self._places(data)
        absent = np.flatnonzero(np.bincount(place, minlength=len(self.assignment)) == 0)
        place = np.concatenate([place, absent])
        frame = pl.concat([data.frame, data.frame.clear(len(absent))])
        own = [column.gather(place) for column in self.units]
        return Dataset(frame, data.name, data.library, labels=data.labels).with_typed(own), place

    def _places(self, data: Dataset) -> Ints:
        name = self.settings.id
        if name is None:
            if len(data) != len(self.assignment):
                raise InputError(
                    f"the design had no --id, so {data.name} must have its "
                    f"{len(self.assignment):,} rows in the same order; it has {len(data):,}."
                )
            return np.arange(len(data))
        ours, theirs = self.units[name], data.column(name)
        if ours.dtype.is_numeric() != theirs.dtype.is_numeric():
            # One of the two files has lost its leading zeros, or its only id with a letter.
            ours, theirs = (
                x.cast(pl.String).str.replace(r"^0+(\d+)$", "$1") for x in (ours, theirs)
            )
        theirs = theirs.cast(ours.dtype, strict=False)
        unknown = ~theirs.is_in(ours.implode()).fill_null(False).to_numpy()
        data.refuse(unknown, name, "an id that is not in the design record. Leave the row out.")
        if ours.n_unique() < len(ours):
            raise InputError(f'the ids in "{name}" need their leading zeros. Save them as text.')
        return theirs.replace_strict(ours, np.arange(len(ours)), return_dtype=pl.Int64).to_numpy()


def _is_a(value: Any, kind: Any) -> bool:
    container, parts = get_origin(kind), get_args(kind)
    if container is dict:
        return isinstance(value, dict) and all(_is_a(item, parts[1]) for item in value.values())
    if container in (tuple, list):
        return isinstance(value, container) and all(_is_a(item, parts[0]) for item in value)
    return isinstance(value, int | float if kind is float else kind)


def _column(name: str, type: str, values: list[Any]) -> pl.Series:
    if type in ("date", "time"):
        return pl.Series(name, values, pl.String).str.strptime(_TYPES[type])
    return pl.Series(name, values, _TYPES[type])
