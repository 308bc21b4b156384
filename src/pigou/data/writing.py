"""Tables back to the user: as a file written whole, or as a frame of their own library."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
lazy import narwhals as nw
lazy from pyarrow.parquet import ParquetWriter

from pigou.data.dataset import Dataset
from pigou.data.files import files_named
from pigou.data.workbooks import write_workbook
from pigou.errors import InputError

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_WORKBOOKS = (".xlsx", ".dta", ".sav")


def to_native(frame: pl.DataFrame, library: str) -> Any:
    if library == "polars":
        return frame
    return nw.from_arrow(frame.to_arrow(), backend=nw.Implementation(library)).to_native()  # type: ignore[arg-type]


def check_output(path: Path, force: bool, *others: object) -> None:
    if path.suffix.lower() not in (*_SEPARATORS, ".parquet", *_WORKBOOKS):
        raise InputError(
            f'cannot write "{path}". Name a .csv, .tsv, .xlsx, .dta, .sav or .parquet file.'
        )
    check_replaceable(path, force, *others)


def check_replaceable(path: Path, force: bool, *others: object) -> None:
    """`others` are the command's other files, which not even `force` may replace."""
    for other in others:
        named = [Path(other), *files_named(other)] if isinstance(other, str | os.PathLike) else []
        if path.resolve() in map(Path.resolve, named):
            raise InputError(f'"{path}" is another of this command\'s files. Choose another name.')
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f'cannot write "{path}": name a file in a folder that exists.')
    if path.exists() and not force:
        raise InputError(f'"{path}" exists. Choose another name, or replace it with --force.')


def check_new_column(data: Dataset, name: str) -> None:
    if name in data.frame.columns:
        raise InputError(f'{data.name} has a column "{name}". Name the new one with --column.')


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A draft beside the target, renamed at the end, so the file appears whole or not at all."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            yield Path(folder, path.name)
            os.replace(Path(folder, path.name), path)
    except OSError as error:
        raise InputError(f'cannot write "{path}": {error.strerror or error}.') from None


def write(data: Dataset, path: Path) -> None:
    write_batches(iter([data]), path)


def write_batches(batches: Iterator[Dataset], path: Path) -> None:
    start, frames = next(batches), (batch.frame for batch in batches)
    first = start.frame
    for name, dtype in first.schema.items() if path.suffix.lower() != ".parquet" else ():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Object):
            raise InputError(f'column "{name}" holds {dtype} values. Write a .parquet file.')
    if path.suffix.lower() in _WORKBOOKS:
        with whole_file(path) as draft:
            write_workbook(pl.concat([first, *frames]), draft, start.labels)
        return
    with whole_file(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() == ".parquet":
            with ParquetWriter(file, first.head(0).to_arrow().schema) as writer:
                for frame in chain([first], frames):
                    writer.write_table(frame.to_arrow())
            return
        separator = _SEPARATORS[path.suffix.lower()]
        for frame in chain([first], frames):
            frame.write_csv(file, separator=separator, include_header=frame is first)


def with_column(data: object, rows: Dataset, column: pl.Series) -> Any:
    """The user's own frame, its index and types untouched, with one more column."""
    if rows.library == "polars":
        return rows.frame.with_columns(column)
    frame: Any = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return to_native(rows.frame.with_columns(column), rows.library)
    added = nw.new_series(column.name, column.to_list(), nw.String(), backend=frame.implementation)
    return frame.with_columns(added).to_native()
