"""A path or a frame to a `Dataset`."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from pigou.data.dataset import Dataset
from pigou.data.delimited import read_delimited
from pigou.data.workbooks import EXCEL, LABELLED, read_excel, read_labelled
from pigou.errors import InputError

_PARQUET_ROWS = 1_000_000


def read(data: object, encoding: str | None = None, sheet: str | None = None) -> Dataset:
    first, *others = read_batches(data, encoding, sheet)
    return (
        Dataset(pl.concat([first.frame, *(d.frame for d in others)]), first.name)
        if others
        else first
    )


def read_batches(
    data: object, encoding: str | None = None, sheet: str | None = None
) -> Iterator[Dataset]:
    """At least one batch, which may be empty. Rows are numbered through them all."""
    path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    if path is not None and not path.is_file():
        raise InputError(f'no file "{path}". Check the path.')
    suffix = "" if path is None else path.suffix.lower()
    delimited = path is not None and suffix not in (".parquet", ".pq", *EXCEL, *LABELLED)
    if encoding is not None and not (delimited or suffix in LABELLED):
        raise InputError("--encoding applies only to delimited text, Stata and SPSS. Leave it out.")
    if sheet is not None and suffix not in EXCEL:
        raise InputError("--sheet applies only to a workbook. Leave it out.")
    if path is None:
        yield _read_frame(data)
        return
    if suffix in (*EXCEL, *LABELLED):
        yield read_excel(path, sheet) if suffix in EXCEL else read_labelled(path, encoding)
        return
    frames = _read_parquet(path)
    if delimited:
        frames = read_delimited(path, encoding)
    done = 0
    for frame in frames:
        yield Dataset(frame, path.name, rows=np.arange(done + 1, done + frame.height + 1))
        done += frame.height


def _read_parquet(path: Path) -> Iterator[pl.DataFrame]:
    try:
        scan = pl.scan_parquet(path, glob=False)
        for start in range(0, max(scan.select(pl.len()).collect().item(), 1), _PARQUET_ROWS):
            yield scan.slice(start, _PARQUET_ROWS).collect()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"cannot read {path.name} as Parquet: {error}") from None


def _read_frame(data: object) -> Dataset:
    if isinstance(data, pl.DataFrame):
        return Dataset(data, "the data")
    import narwhals as nw

    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"the data repeats a column name. Rename one. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise InputError(f"data must be a path or a data frame, not {type(data).__name__}.")
    columns = []
    for column in frame.iter_columns():
        try:
            series = column.to_polars()
        except (TypeError, ValueError):
            # A pandas column may mix numbers and words; a file would hold them all as text.
            cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
            series = pl.Series([None if missing else str(cell) for cell, missing in cells])
        columns.append(series.alias(str(column.name)))
    return Dataset(pl.DataFrame(columns), "the data", frame.implementation.value)
