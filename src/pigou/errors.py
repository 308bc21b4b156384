"""The error that bad input raises."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy."""


class NeedsRowsError(InputError):
    """The work cannot be done a batch at a time. It is tried again in memory, if the data fit."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(wrong: str, names: Sequence[str]) -> str:
    """The sentence that follows "no such name": the nearest name, or else all of them."""
    folded = {name.casefold(): name for name in names}
    close = get_close_matches(wrong.casefold(), folded, n=1)
    return f'Did you mean "{folded[close[0]]}"?' if close else f"Choose from {listing(names)}."


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f'{option} cannot be "{value}". {suggestion(str(value), choices)}')
