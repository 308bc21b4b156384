"""Delimited text, read as text. `cells` gives it types.

DuckDB's own sniffer is not used: it takes an apostrophe for a quote, a decimal comma for the
separator, and a file with one ragged line for a single column.
"""

import csv
import glob
import gzip
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl
lazy import duckdb
lazy import pyarrow as pa

from pigou.data.headers import (
    MOST_TITLE_ROWS,
    column_names,
    header_row,
    without_empty_rows,
    without_total_row,
)
from pigou.errors import InputError

_SEPARATORS = "\t;|,"
_QUERY = """
FROM read_csv($path, delim = $separator, columns = $columns, skip = $skip, header = false,
    auto_detect = false, quote = '"', escape = '"', null_padding = true, strict_mode = false,
    parallel = false, hive_partitioning = false)
"""


def _open(path: Path, encoding: str) -> IO[str]:
    opener: Any = gzip.open if path.suffix == ".gz" else open
    return opener(path, "rt", encoding=encoding)


def read_delimited(path: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    try:
        if encoding is None:
            yield from _read(path)
            return
        # DuckDB lacks most encodings, Windows' among them, so it is given a copy in UTF-8.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, path.name.removesuffix(".gz"))
            with _open(path, encoding) as text, copy.open("w", encoding="utf-8") as out:
                shutil.copyfileobj(text, out)
            yield from _read(copy)
    except (
        duckdb.Error,
        pa.ArrowException,
        csv.Error,
        UnicodeError,
        LookupError,
        OSError,
        EOFError,
    ) as error:
        cause = " ".join(str(error).split("Possible")[0].split())
        raise InputError(
            f"cannot read {path.name} as delimited text. If it is not {encoding or 'UTF-8'}, give "
            f"its --encoding (such as cp1252 or utf-16); otherwise mend the file. {cause}"
        ) from None


def _layout(path: Path) -> tuple[str, int, list[str]]:
    """The separator on whose width most lines agree, the rows to skip, and the names."""
    with _open(path, "utf-8-sig") as text:
        lines = list(islice(text, 2 * MOST_TITLE_ROWS))

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        return max(widths.values(), default=0)

    separator = max(_SEPARATORS, key=agreement)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    if not any(rows):
        raise InputError(f"{path.name} is empty.")
    at = header_row(rows[:MOST_TITLE_ROWS])
    return separator, at + 1, column_names(rows[at])


def _read(path: Path) -> Iterator[pl.DataFrame]:
    separator, skip, names = _layout(path)
    # One column more than the header has catches a row with too many cells.
    columns = {f"c{k}": "VARCHAR" for k in range(len(names) + 1)}
    settings = {"path": glob.escape(str(path.resolve())), "separator": separator, "skip": skip}
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET enable_progress_bar = false")
        done = 0
        result: Any = connection.sql(_QUERY, params=settings | {"columns": columns})
        for batch in result.to_arrow_reader():
            frame = without_empty_rows(pl.DataFrame(batch))
            extra = frame.drop_in_place(frame.columns[-1]).str.strip_chars().fill_null("") != ""
            if extra.any():
                raise InputError(
                    f"row {done + extra.arg_true()[0] + 1} of {path.name} has more cells than the "
                    f"header's {len(names)}. Put quotes round a value that holds {separator!r}."
                )
            frame.columns = names
            done += frame.height
            yield without_total_row(frame)
    if not done:
        yield pl.DataFrame(schema=dict.fromkeys(names, pl.String))
