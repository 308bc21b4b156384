"""What a figure's panels are made of. Nothing here imports a plotting library."""

from collections.abc import Sequence
from dataclasses import dataclass

Values = Sequence[float]


@dataclass(frozen=True)
class Row:
    label: str
    value: float
    lower: float | None = None
    upper: float | None = None
    chosen: bool = False


@dataclass(frozen=True)
class Intervals:
    title: str
    axis: str
    rows: Sequence[Row]
    reach: float = float("-inf")  # the axis goes at least this far


@dataclass(frozen=True)
class Band:
    label: str
    lower: Values
    upper: Values


@dataclass(frozen=True)
class Curve:
    """`bands` go from the widest in. `points` are (x, y, half the error bar)."""

    title: str
    across: str
    up: str
    x: Values
    y: Values
    bands: Sequence[Band] = ()
    mark: tuple[str, float] | None = None
    points: Sequence[tuple[float, float, float]] = ()


@dataclass(frozen=True)
class Histogram:
    title: str
    axis: str
    label: str
    values: Values
    mark: tuple[str, float]


@dataclass(frozen=True)
class Surface:
    title: str
    across: str
    up: str
    x: Values
    y: Values
    height: Values
    mark: tuple[float, float]


@dataclass(frozen=True)
class Branches:
    """Each leaf's questions and answers from the root, its text, and whether it is treated."""

    title: str
    leaves: Sequence[tuple[Sequence[tuple[str, bool]], str, bool]]


Panel = Intervals | Curve | Histogram | Surface | Branches
