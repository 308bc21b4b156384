"""What a result is made of, and how its numbers are written."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Sentence:
    text: str


@dataclass(frozen=True)
class Table:
    """The first column is text, and the others are numbers already written out."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Notes:
    items: Sequence[str]


Block = Sentence | Table | Notes


def amount(value: float, precision: float, rounding: Callable[[float], int] = round) -> str:
    """The value, with as many decimals as give `precision` three digits."""
    places = min(max(0, 2 - math.floor(math.log10(precision))), 15) if precision > 0 else 2
    return f"{rounding(round(value * 10**places, 6)) / 10**places:,.{places}f}"


def percent(share: float) -> str:
    return f"{round(100 * share, 4):g}%"


def p_value(value: float, relation: str = "") -> str:
    return f"<{' ' * bool(relation)}0.001" if value < 0.001 else f"{relation}{value:.3f}"


def shortened(text: str, most: int = 100) -> str:
    return text if len(text) <= most else text[: most - 4] + " ..."
