"""A path or a frame to a `Dataset`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy import duckdb
lazy import narwhals as nw

from pigou.data.dataset import Dataset
from pigou.data.delimited import read_delimited
from pigou.data.files import PARQUET, Files, files_to_read
from pigou.data.workbooks import EXCEL, LABELLED, read_excel, read_labelled
from pigou.errors import InputError, listing

CHUNK_ROWS = 131_072
FRAME = "the data"
_PANDAS_INDEX = "__index_level_0__"


def read(data: object, encoding: str | None = None, sheet: str | None = None) -> Dataset:
    return joined(list(read_batches(data, encoding, sheet)))


def joined(batches: list[Dataset]) -> Dataset:
    first = batches[0]
    if len(batches) == 1:
        return first
    return Dataset(pl.concat([b.frame for b in batches], rechunk=True), first.name, first.library)


def library_of(data: object) -> str:
    """The package that defines the data's class, without importing any."""
    return type(data).__module__.partition(".")[0].lstrip("_")


def read_batches(
    data: object, encoding: str | None = None, sheet: str | None = None
) -> Iterator[Dataset]:
    """At least one batch, which may be empty. Rows are numbered through them all."""
    files = files_to_read(data) if isinstance(data, str | os.PathLike) else {}
    first = next(iter(files), Path())
    suffix = first.suffix.lower()
    delimited = bool(files) and suffix not in (*PARQUET, *EXCEL, *LABELLED)
    if encoding is not None and not (delimited or suffix in LABELLED):
        raise InputError("--encoding applies only to delimited text, Stata and SPSS. Leave it out.")
    if sheet is not None and suffix not in EXCEL:
        raise InputError("--sheet applies only to a workbook. Leave it out.")
    name, library = Path(str(data)).name if files else FRAME, "polars"
    if suffix in (*EXCEL, *LABELLED):
        yield read_excel(first, sheet) if suffix in EXCEL else read_labelled(first, encoding)
        return
    if files:
        frames = (
            _read_texts(files, encoding)
            if delimited
            else chunks(pl.concat(scan_parquet(files)), name)
        )
    elif isinstance(data, pl.LazyFrame):
        frames = chunks(data, name)
    elif library_of(data) == "duckdb":
        frames, library = _read_relation(data), "pyarrow"
    elif library_of(data) == "pyspark":
        raise InputError(
            "this would bring a Spark frame's rows to the driver. To give each its arm, use "
            "Policy.apply(frame), which returns a Spark frame; otherwise give its toArrow()."
        )
    else:
        yield _read_frame(data)
        return
    done = 0
    for frame in frames:
        yield Dataset(frame, name, library, np.arange(done + 1, done + frame.height + 1))
        done += frame.height


def _from_folders(columns: dict[str, str | None], own: list[str]) -> list[pl.Expr]:
    return [pl.lit(x, pl.String).alias(name) for name, x in columns.items() if name not in own]


def _read_texts(files: Files, encoding: str | None) -> Iterator[pl.DataFrame]:
    names: list[str] = []
    for file, columns in files.items():
        for frame in read_delimited(file, encoding):
            frame = frame.with_columns(_from_folders(columns, frame.columns))
            names = names or frame.columns
            _check_alike(next(iter(files)), names, file, frame.columns)
            yield frame[names]


def _check_alike(first: Path, names: list[str], file: Path, its: list[str]) -> None:
    if odd := sorted(set(names) ^ set(its)):
        raise InputError(
            f"only one of {first} and {file} has {listing(odd)}. The files need the same columns."
        )


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"cannot read {name}: {error}") from None


def scan_parquet(files: Files) -> list[pl.LazyFrame]:
    """With the same types in all: pandas makes a whole number a float where one is missing."""
    scans, names, first = [], list[str](), next(iter(files))
    for file, columns in files.items():
        with _reading(f"{file.name} as Parquet"):
            scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
            scan = scan.with_columns(_from_folders(columns, scan.collect_schema().names()))
            its = scan.collect_schema().names()
        kept = [name for name in its if len(files) == 1 or name != _PANDAS_INDEX]
        names = names or kept
        _check_alike(first, names, file, kept)
        scans.append(scan.select(pl.nth([its.index(name) for name in names])))
    with _reading(f"the files beside {first.name} as one table"):
        schemas = [pl.DataFrame(schema=scan.collect_schema()) for scan in scans]
        types = pl.concat(schemas, how="vertical_relaxed").dtypes
    casts = [pl.nth(k).cast(each, strict=not each.is_nested()) for k, each in enumerate(types)]
    return [scan.select(casts) for scan in scans]


def chunks(scan: pl.LazyFrame, name: str) -> Iterator[pl.DataFrame]:
    with _reading(name):
        frames = iter(scan.collect_batches(chunk_size=CHUNK_ROWS))
        yield next(frames, pl.DataFrame(schema=scan.collect_schema()))
        yield from frames


def _read_relation(relation: Any) -> Iterator[pl.DataFrame]:
    if len(set(relation.columns)) < len(relation.columns):
        raise InputError("the data repeats a column name. Rename one.")
    # Polars has no type for an interval with months in it.
    columns = (
        (f"epoch(#{k})" if str(kind) == "INTERVAL" else f"#{k}", name)
        for k, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1)
    )
    with _reading(FRAME):
        plain = relation.select(*(duckdb.SQLExpression(x).alias(name) for x, name in columns))
        reader = plain.to_arrow_reader(CHUNK_ROWS)
        frames = map(pl.DataFrame, reader)
        yield next(frames, pl.DataFrame(reader.schema.empty_table()))
        yield from frames


def _read_frame(data: object) -> Dataset:
    if isinstance(data, pl.DataFrame):
        return Dataset(data, FRAME)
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
        series = None
        with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            series = column.to_polars()
        if series is None or isinstance(series.dtype, pl.BaseExtension):
            # A pandas column may mix numbers and words, or hold intervals. A file would have text.
            cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
            series = pl.Series([None if missing else str(cell) for cell, missing in cells])
        columns.append(series.alias(str(column.name)))
    return Dataset(pl.DataFrame(columns), FRAME, frame.implementation.value)
