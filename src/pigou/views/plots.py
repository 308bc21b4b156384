"""Panels drawn with matplotlib, one above the other."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from pigou.views.figures import Branches, Curve, Histogram, Intervals, Panel, Surface
from pigou.views.values import shortened

BLUE, ORANGE, GREY, PALE = "#1f5c99", "#c8551b", "#6b7480", "#dbe7f3"
_STYLE: Any = {
    "text.parse_math": False,  # a label with dollar signs is still text
    "svg.fonttype": "none",
    "svg.hashsalt": "pigou",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10.5,
    "legend.frameon": False,
}
_NUMBERS = FuncFormatter(lambda value, _: f"{round(value, 12) + 0:,.10g}")


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def draw(panels: Sequence[Panel]) -> Figure:
    heights = list(map(_height, panels))
    with _styled():
        figure = Figure(figsize=(8, sum(heights)), layout="constrained")
        parts = figure.subfigures(len(panels), squeeze=False, height_ratios=heights, hspace=0.08)[
            :, 0
        ]
        for part, panel in zip(parts, panels, strict=True):
            part.suptitle(
                textwrap.fill(panel.title, 90), x=0.01, ha="left", weight="bold", size=10.5
            )
            _DRAWERS[type(panel)](part.subplots(), panel)
    return figure


def encode(figure: Figure, kind: str) -> bytes:
    unstamped = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type"))}.get(kind)
    with _styled(), io.BytesIO() as buffer:
        figure.savefig(buffer, format=kind, dpi=150, metadata=unstamped)
        return buffer.getvalue()


def _height(panel: Panel) -> float:
    if isinstance(panel, Intervals):
        return 1.1 + 0.36 * len(panel.rows)
    if isinstance(panel, Branches):
        return 1.3 + 1.05 * max(len(path) for path, _, _ in panel.leaves)
    return 4.5 if isinstance(panel, Surface) else 3.0


def _label_axes(axes: Any, across: str, up: str) -> None:
    axes.set(xlabel=shortened(across, 80), ylabel=shortened(up, 40))
    axes.xaxis.set_major_formatter(_NUMBERS)
    axes.yaxis.set_major_formatter(_NUMBERS)


def _two_lines(label: str) -> str:
    """A long rule is broken at the "and" or "or" nearest its middle."""
    joins = [match.start() for match in re.finditer(" (and|or|else) ", label)]
    if len(label) <= 46 or not joins:
        return textwrap.fill(label, 50)
    at = min(joins, key=lambda at: abs(2 * at - len(label)))
    return f"{label[:at]}\n{label[at + 1 :]}"


def _intervals(axes: Any, panel: Intervals) -> None:
    _label_axes(axes, panel.axis, "")
    for at, row in enumerate(panel.rows):
        colour = ORANGE if row.chosen else BLUE
        ends = [end for end in (row.lower, row.upper) if end is not None]
        axes.plot([row.value, *ends], [at] * (1 + len(ends)), color=colour, linewidth=1.6)
        axes.plot(ends, [at] * len(ends), "|", color=colour, markersize=9, markeredgewidth=1.6)
        axes.plot(row.value, at, "o", color=colour, markersize=5.5)
    labels = [_two_lines(shortened(row.label, 96)) for row in panel.rows]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    if any(row.lower is None or row.lower < 20 * (row.value - row.lower) for row in panel.rows):
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    axes.set_xlim(right=max(axes.get_xlim()[1], panel.reach))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="y", color="#eceff2")


def _curve(axes: Any, panel: Curve) -> None:
    _label_axes(axes, panel.across, panel.up)
    for band, colour in zip(panel.bands, (PALE, "#aac6e3"), strict=False):
        axes.fill_between(
            panel.x, band.lower, band.upper, color=colour, label=band.label, linewidth=0
        )
    axes.plot(panel.x, panel.y, color=BLUE, marker="o" if len(panel.x) < 20 else None, markersize=4)
    if panel.points:
        x, y, errors = zip(*panel.points, strict=True)
        axes.errorbar(
            x, y, errors, fmt="o", color="#222222", markersize=3.5, linewidth=1, label="data"
        )
    if panel.mark:
        axes.axvline(panel.mark[1], color=ORANGE, label=panel.mark[0], linewidth=1.4)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _histogram(axes: Any, panel: Histogram) -> None:
    _label_axes(axes, panel.axis, "draws")
    ends = min(*panel.values, panel.mark[1]), max(*panel.values, panel.mark[1]) * (1 + 1e-3)
    axes.hist(panel.values, bins=30, range=ends, color="#aac6e3", label=panel.label)
    axes.axvline(panel.mark[1], color=ORANGE, label=panel.mark[0], linewidth=2)
    axes.legend()


def _surface(axes: Any, panel: Surface) -> None:
    _label_axes(axes, panel.across, panel.up)
    shades = axes.tricontourf(panel.x, panel.y, panel.height, levels=14, cmap="Blues")
    axes.figure.colorbar(shades, ax=axes, format=_NUMBERS)
    axes.plot(*panel.mark, "o", color=ORANGE, markersize=9, markeredgecolor="white", clip_on=False)


def _branches(axes: Any, panel: Branches) -> None:
    count, depth = len(panel.leaves), max(len(path) for path, _, _ in panel.leaves)
    size, width = (9.5, 26) if count <= 4 else (7, 15)

    def box(x: float, level: int, text: str, fill: str) -> None:
        wrapped = "\n".join(textwrap.fill(shortened(line, 60), width) for line in text.split("\n"))
        style = {
            "boxstyle": "round,pad=0.4",
            "facecolor": fill,
            "edgecolor": GREY,
            "linewidth": 0.7,
        }
        axes.text(x, -level, wrapped, ha="center", va="center", size=size, bbox=style)

    def place(leaves: list[int], level: int) -> float:
        path, text, treated = panel.leaves[leaves[0]]
        if len(leaves) == 1:
            box(leaves[0], level, text, PALE if treated else "#f3f4f6")
            return leaves[0]
        sides = (
            [k for k in leaves if panel.leaves[k][0][level][1] == yes] for yes in (True, False)
        )
        ends = [place(side, level + 1) for side in sides]
        x = sum(ends) / 2
        for end, answer in zip(ends, ("yes", "otherwise"), strict=True):
            axes.plot([x, end], [-level, -level - 1], color=GREY, linewidth=0.8, zorder=0)
            cover = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            axes.text(
                0.55 * x + 0.45 * end,
                -level - 0.42,
                answer,
                ha="center",
                va="center",
                size=size - 1,
                color=GREY,
                bbox=cover,
            )
        box(x, level, path[level][0], "white")
        return x

    place(list(range(count)), 0)
    axes.set(xlim=(-0.55, count - 0.45), ylim=(-depth - 0.45, 0.35))
    axes.axis("off")


_DRAWERS: dict[type, Any] = {
    Intervals: _intervals,
    Curve: _curve,
    Histogram: _histogram,
    Surface: _surface,
    Branches: _branches,
}
