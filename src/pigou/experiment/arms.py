"""The arms' labels, and their numbers: the control is arm 0."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pigou.arrays import Ints
from pigou.data import Dataset
from pigou.data.cells import without_missing
from pigou.errors import InputError, listing, suggestion

MOST_ARMS = 20
_CONTROLS = ("0", "false", "no", "control", "placebo")


def label(value: object) -> str:
    """One spelling for a value, whatever type the file gave it."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def _key(value: object) -> str:
    return " ".join(label(value).casefold().split())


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


def read_arms(data: Dataset, name: str, control: object, notes: list[str]) -> tuple[Arms, Ints]:
    """The arms, and each row's number among them: -1 where the arm is missing."""
    column = data.column(name)
    if column.dtype == pl.String:
        column = without_missing(column)
    counts = column.drop_nulls().alias("value").value_counts().sort("value")
    spellings: dict[str, list[str]] = {}
    for value in counts.sort("count", descending=True, maintain_order=True)["value"][:1000]:
        spellings.setdefault(_key(value), []).append(label(value))
    if not 2 <= len(spellings) <= MOST_ARMS:
        raise InputError(
            f'the treatment "{name}" takes {counts.height:,} value(s) '
            f"({listing(map(label, counts['value'][:6]), 5)}), and needs 2 to {MOST_ARMS} arms. "
            "Give the column that holds the arm assigned."
        )
    for variants in spellings.values():
        if len(variants) > 1:
            notes.append(f'{listing(variants)} in "{name}" are read as one arm.')
    found = Arms(tuple(dict.fromkeys(spellings[_key(value)][0] for value in counts["value"])))

    if control is None:
        candidates = [key for key in _CONTROLS if key in spellings]
        if len(candidates) != 1:
            raise InputError(
                f'cannot tell which arm of "{name}" is the control. '
                f"Name one of {listing(found.labels)} with --control."
            )
        control = candidates[0]
    first = found.labels[found.number(control, "--control")]
    arms = Arms((first, *(other for other in found.labels if other != first)))
    numbers = [arms.find(value) for value in counts["value"]]
    return arms, column.replace_strict(
        counts["value"], numbers, default=-1, return_dtype=pl.Int64
    ).to_numpy()
