"""The arms' labels, and their numbers: the control is arm 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import polars as pl

from pigou.arrays import Ints
from pigou.data import Dataset, Table
from pigou.data.cells import without_missing
from pigou.data.tally import Tally
from pigou.errors import InputError, listing, suggestion

MOST_ARMS = 20
_CONTROLS = ("0", "false", "no", "control", "placebo")


def label(value: object) -> str:
    """One spelling for a value, whatever type the file gave it."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def _key(value: object) -> str:
    return " ".join(normalize("NFC", label(value)).casefold().split())


@dataclass(frozen=True)
class Arms:
    labels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.labels)

    def find(self, value: object) -> int | None:
        keys = [_key(name) for name in self.labels]
        return keys.index(_key(value)) if _key(value) in keys else None

    def number(self, value: object, source: str) -> int:
        found = self.find(value)
        if found is None:
            hint = suggestion(label(value), self.labels)
            raise InputError(f'{source} names "{label(value)}", which is not an arm. {hint}')
        return found


def read_arms(table: Table, name: str, control: object, notes: list[str]) -> Arms:
    def count(data: Dataset) -> Tally:
        return Tally.of([_labels(data.labelled(name))])

    values = table.total(count, [name]).commonest
    by_code = {label(code): text for code, text in table.head.labels.get(name, {}).items()}
    spellings: dict[str, list[str]] = {}
    for value in values[:1000]:
        spellings.setdefault(_key(value), []).append(label(value))
    if not 2 <= len(spellings) <= MOST_ARMS:
        raise InputError(
            f'the treatment "{name}" takes {len(values):,} value(s) '
            f"({listing(map(label, values.sort()[:6]), 5)}), and needs 2 to {MOST_ARMS} arms. "
            "Give the column that holds the arm assigned."
        )
    for variants in spellings.values():
        if len(variants) > 1:
            notes.append(f'{listing(variants)} in "{name}" are read as one arm.')
    found = Arms(tuple(dict.fromkeys(spellings[_key(value)][0] for value in values.sort())))

    if control is None:
        control = clear_control(found.labels) or by_code.get("0")
        if control is None:
            raise InputError(
                f'cannot tell which arm of "{name}" is the control. '
                f"Name one of {listing(found.labels)} with --control."
            )
    if found.find(control) is None:
        control = by_code.get(label(control), control)
    first = found.labels[found.number(control, "--control")]
    return Arms((first, *(other for other in found.labels if other != first)))


def _labels(column: pl.Series) -> pl.Series:
    return without_missing(column) if column.dtype == pl.String else column


def clear_control(labels: Sequence[str]) -> str | None:
    candidates = [name for name in labels if _key(name) in _CONTROLS]
    return candidates[0] if len(candidates) == 1 else None


def label_numbers(column: pl.Series, arms: Arms, source: str) -> Ints:
    """Each label's arm; -1 where it is missing."""
    if column.dtype.is_integer() and arms.labels == tuple(map(str, range(len(arms)))):
        codes = column.to_numpy()  # they are the arms' numbers already, unless some are not arms
        if 0 <= codes.min(initial=0) <= codes.max(initial=0) < len(arms):
            return codes.astype(np.int64, copy=False)
    labels = _labels(column.unique()).drop_nulls().sort()
    if not len(labels):
        return np.full(len(column), -1)
    numbers = [arms.number(value, source) for value in labels]
    return column.replace_strict(labels, numbers, default=-1, return_dtype=pl.Int64).to_numpy()


def read_received(data: Dataset, name: str, arms: Arms) -> Ints:
    """The arm that each row took: by its label, or with two arms as 0 and 1 or no and yes."""
    column = data.labelled(name)
    if len(arms) == 2 and any(arms.find(x) is None for x in column.drop_nulls().unique()[:9]):
        remedy = f"Use the labels {listing(arms.labels)}, or 0 and 1."
        taken = data.numbers(name, remedy)
        odd = ~np.isnan(taken) & (taken != 0) & (taken != 1)
        data.refuse(odd, name, f"which is not an arm. {remedy}")
        return np.nan_to_num(taken, nan=-1).astype(np.int64)
    return label_numbers(column, arms, f'"{name}"')
