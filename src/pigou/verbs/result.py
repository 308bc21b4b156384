"""What every verb's result has, and the options that every verb checks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, is_dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from pigou.data import to_native
from pigou.errors import InputError
from pigou.experiment.options import number
from pigou.views import Block, Notes, render

DEFAULT_SEED = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    n: int
    n_dropped: int
    seed: int
    notes: tuple[str, ...]
    _library: str = field(compare=False)

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    @abstractmethod
    def _frame(self) -> pl.DataFrame: ...

    def tidy(self) -> Any:
        """The main table, in the frame library that the data came in; Polars for a file."""
        return to_native(self._frame(), self._library)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return _plain(self)

    def __repr__(self) -> str:
        return render([*self._blocks(), Notes(self.notes)])


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        names = (f.name for f in fields(value) if not f.name.startswith("_"))
        return {name: _plain(getattr(value, name)) for name in names}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def check_level(level: float) -> None:
    if not 0.5 < number(level, "--level") < 1:
        raise InputError(f"--level is {level}, but must be above 0.5 and below 1, such as 0.95.")


def check_count(value: object, option: str, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} is {value}, but must be a whole number, {least:,} or more.")


def generator(seed: int) -> np.random.Generator:
    check_count(seed, "--seed", 0)
    return np.random.default_rng(seed)
