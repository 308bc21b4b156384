"""Options in the forms that the command line and Python give them."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from pigou.errors import InputError

Names = str | Sequence[str] | None
Cuts = Names | Mapping[str, Sequence[float] | None]
Numbers = float | Sequence[float] | None
ByArm = float | str | Sequence[str] | Mapping[Any, float] | None


def several(given: Any) -> tuple[Any, ...]:
    """One item or many, as a tuple without repeats."""
    if given is None:
        return ()
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(dict.fromkeys(given)) if many else (given,)


def number(given: object, option: str) -> float:
    try:
        value = float(given)  # type: ignore[arg-type]
    except TypeError, ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f'{option} needs a number, not "{given}".')
    return value


def numbers(given: Any, option: str) -> tuple[float, ...]:
    items: Iterable[Any] = [] if given is None else np.ravel(np.array(given, dtype=object))
    return tuple(number(item, option) for item in items)


def cut_columns(given: Cuts, option: str, columns: Sequence[str]) -> dict[str, list[float]]:
    """`COL` or `COL=c1,c2`, or a mapping, as each column's sorted cuts (none if not cut)."""
    pairs: list[tuple[str, Any]] = []
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        for item in map(str, several(given)):
            name, _, cuts = item.rpartition("=")
            pairs.append((name, cuts.split(",")) if name and item not in columns else (item, None))
    out: dict[str, list[float]] = {}
    for name, values in pairs:
        new = {number(value, f"{option} {name}=") for value in several(values)}
        out[name] = sorted(new.union(out.get(name, ())))
    return out


def by_arm(given: ByArm, option: str, columns: Sequence[str]) -> float | str | dict[Any, float]:
    """`X`, `COLUMN` or `ARM=X ...`, as a number, a name or a mapping."""
    if isinstance(given, Mapping):
        return {arm: number(value, option) for arm, value in given.items()}
    items = several(given)
    if len(items) == 1 and isinstance(items[0], Real):
        return number(items[0], option)
    words = [str(item) for item in items]
    if len(words) == 1 and (words[0] in columns or "=" not in words[0]):
        try:
            return words[0] if words[0] in columns else number(words[0], option)
        except InputError:
            return words[0]
    if not words or not all("=" in word for word in words):
        raise InputError(f"{option} takes one number, one column, or ARM=X for each arm.")
    return {word.rpartition("=")[0]: number(word.rpartition("=")[2], option) for word in words}


def write_call(name: str, arguments: Sequence[object], options: Mapping[str, object]) -> str:
    """Python that repeats a call. A frame is shown as `data`."""

    def written(value: object) -> str:
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        return "data" if hasattr(type(value), "columns") else repr(value)

    parts = [
        *map(written, arguments),
        *(f"{key}={written(value)}" for key, value in options.items()),
    ]
    return f"pigou.{name}({', '.join(parts)})"
