"""Where a sheet's or a text file's table starts, and what its columns are called."""

from collections.abc import Sequence
from unicodedata import normalize

import polars as pl

MOST_TITLE_ROWS = 30

Cells = Sequence[str | None]


def header_row(rows: Sequence[Cells]) -> int:
    """A title fills a cell or two of its row; the header fills most of the widest row."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    return next((k for k, cells in enumerate(filled) if cells > 0.6 * max(filled)), 0)


def column_names(header: Cells) -> list[str]:
    """A repeated name gets a number, as does a column without one."""
    names: list[str] = []
    for k, cell in enumerate(header):
        name = base = normalize("NFC", cell or "").strip() or f"column{k}"
        while name in names:
            name = f"{base}_{k}" if name == base else f"{name}_"
        names.append(name)
    return names


def without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    if (
        not frame.width
        or (frame.to_series().cast(pl.String).str.strip_chars().fill_null("") != "").all()
    ):
        return frame
    return frame.filter(pl.any_horizontal(pl.all().cast(pl.String).str.strip_chars() != ""))
