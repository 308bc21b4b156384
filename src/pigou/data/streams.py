"""Data that are not loaded, but passed over a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl

from pigou.arrays import Each
from pigou.data.cells import is_text
from pigou.data.dataset import Dataset
from pigou.data.engines import ROW, Engine
from pigou.data.local import Local
from pigou.data.reading import joined, library_of, read_batches
from pigou.errors import InputError
from pigou.expressions import parse
lazy from pigou.data.spark import Spark, head_of

# The same on every machine, so that a seed gives the same answer on all.
STREAM_ABOVE = 2.5e9


def _working_bytes(data: Dataset) -> float:
    """About what an analysis of these rows in memory takes."""
    return 6 * data.frame.estimated_size() + 500 * len(data)


@dataclass(frozen=True)
class Source:
    """What the user gave as data."""

    data: Any
    encoding: str | None
    sheet: str | None

    @property
    def on_spark(self) -> bool:
        return library_of(self.data) == "pyspark"

    def load(self, most_bytes: float) -> Dataset | None:
        """None if it would take more. What comes as one batch is in memory already."""
        batches, size = [], 0.0
        for batch in read_batches(self.data, self.encoding, self.sheet):
            if size > most_bytes:
                return None
            batches.append(batch)
            size += _working_bytes(batch)
        return joined(batches)

    @cached_property
    def head(self) -> Dataset:
        """The columns, with no rows."""
        if self.on_spark:
            if (self.encoding, self.sheet) != (None, None):
                raise InputError("--encoding and --sheet apply only to files. Leave them out.")
            return head_of(self.data)
        first = next(read_batches(self.data, self.encoding, self.sheet))
        return Dataset(first.frame.clear(), first.name, first.library, labels=first.labels)

    def stream(self, columns: Sequence[str], together: str | None, where: str | None) -> Stream:
        """Rows that share a value of `together` come in one batch."""
        filtered = parse(where).columns if where else ()
        for name in filtered:
            self.head.column(name)
        names = [name for name in self.head.frame.columns if name in (*columns, *filtered)]
        if self.on_spark:
            return Stream(Spark(self.data, names, together), self.head, names, where)
        batches = partial(read_batches, self.data, self.encoding, self.sheet)
        engine = Local(self.data, batches, self.head.name, names, together)
        return Stream(engine, self.head, names, where)


@dataclass(frozen=True)
class Filter:
    """`--where`, with the types that its columns have before any row is left out."""

    text: str
    types: dict[str, pl.DataType]

    def __call__(self, data: Dataset) -> Dataset:
        typed = Dataset(data.frame, data.name, rows=data.rows, types=self.types)
        return data.filter(typed.satisfies(self.text))


class Stream:
    def __init__(self, engine: Engine, head: Dataset, columns: list[str], where: str | None):
        if not engine.rows:
            raise InputError(f"{head.name} has no rows.")
        self.engine, self.columns = engine, columns
        self.head = Dataset(head.frame[columns], head.name, labels=head.labels)
        self.where: Filter | None = None
        self.rows = engine.rows
        if where is not None:
            filtered = parse(where).columns
            self.where = Filter(where, settled_types(self.head, filtered, self.total))
            self.rows = self.total(len, filtered or columns)
        if not self.rows:
            raise InputError(f"--where `{where}` leaves no rows of {head.name}.")
        types = settled_types(self.head, columns, self.total)
        self.head = Dataset(head.frame[columns], head.name, labels=head.labels, types=types)

    def __len__(self) -> int:
        return self.rows

    def total[Sum](self, function: Callable[[Dataset], Sum], columns: Sequence[str] = ()) -> Sum:
        """The function is given no empty batch. It gets these columns, or by default all."""
        head, where = self.head, self.where

        def run(frame: pl.DataFrame) -> Sum | None:
            data = _dataset(frame, head)
            data = data if where is None else where(data)
            return function(data) if len(data) else None

        needed = [*columns, *(parse(where.text).columns if where else ())]
        return self.engine.total(run, needed if columns else self.columns)

    def gathered(self, parts: list[pl.DataFrame]) -> Dataset:
        """Rows that batches have `set_aside`, as one table in their own order."""
        return _dataset(pl.concat(parts).sort(ROW), self.head)


Table = Dataset | Stream


def set_aside(data: Dataset) -> list[pl.DataFrame]:
    return [data.frame.with_columns(pl.Series(ROW, data.rows))]


def _dataset(frame: pl.DataFrame, like: Dataset) -> Dataset:
    rows = frame[ROW].to_numpy()
    return Dataset(frame.drop(ROW), like.name, rows=rows, labels=like.labels, types=like.types)


def settled_types(
    head: Dataset, columns: Sequence[str], total: Callable[..., Any]
) -> dict[str, pl.DataType]:
    """What each text column holds, over all batches: the first may not be typical."""
    names = [
        name for name, dtype in head.frame.schema.items() if name in columns and is_text(dtype)
    ]

    def types(data: Dataset) -> Each:
        return Each([c.dtype] * (c.count() > 0) for c in map(data.column, names))

    settled: dict[str, pl.DataType] = {}
    for name, found in zip(names, total(types, names) if names else (), strict=True):
        kinds = set(found) or {pl.Int64()}
        mixed = pl.Float64() if kinds == {pl.Int64(), pl.Float64()} else pl.String()
        settled[name] = kinds.pop() if len(kinds) == 1 else mixed
    return settled
