"""Where a sheet's or a text file's table starts and ends, and what its columns are called."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import polars as pl

MOST_TITLE_ROWS = 30
_TOTAL = re.compile(r"\s*((grand )?total|sum)", re.IGNORECASE)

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


def without_total_row(frame: pl.DataFrame) -> pl.DataFrame:
    """The last row goes if it says that it is a total, and some column bears that out."""
    if len(frame) < 3 or not _TOTAL.match(str(frame.item(-1, 0))):
        return frame
    number = pl.all().cast(pl.String).str.strip_chars().str.replace(",", ".")
    values = np.nan_to_num(frame.select(number.cast(pl.Float64, strict=False)).to_numpy())
    is_sum = np.isclose(values[-1], values[:-1].sum(axis=0), rtol=1e-4, atol=0)
    return frame.head(-1) if (is_sum & ((values[:-1] != 0).sum(axis=0) > 1)).any() else frame
