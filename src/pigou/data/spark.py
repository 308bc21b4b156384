"""The engine for Spark. Executors reduce their partitions to sums, and only those come back."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
lazy from pyspark import StorageLevel
lazy from pyspark.sql import functions
lazy from pyspark.sql.types import StringType, StructField, StructType

from pigou.arrays import add_up
from pigou.data.dataset import Dataset
from pigou.data.engines import GROUP, ROW, whole_groups
from pigou.data.reading import CHUNK_ROWS, FRAME
from pigou.errors import InputError

# Partitions' sums are added up to this many before they go to the driver.
FINAL_SUMS = 4
_ROW_BITS = 33  # Spark's increasing id has the partition above these


@dataclass(frozen=True)
class _Refusal:
    """Bad input, carried to the driver as a value: an exception would be retried, and wrapped."""

    error: InputError

    def __add__(self, other: object) -> _Refusal:
        return self


def _column(name: str) -> Any:
    return functions.col(f"`{name.replace('`', '``')}`")


def head_of(frame: Any) -> Dataset:
    return Dataset(pl.DataFrame(frame.limit(0).toArrow()), FRAME)


class Spark:
    def __init__(self, frame: Any, columns: Sequence[str], together: str | None) -> None:
        frame = frame.select(*map(_column, columns))
        frame = frame.withColumn(ROW, functions.monotonically_increasing_id())
        if together is not None:
            # Texts that will be read as one value, such as 7 and " 7.0", must go together.
            text = functions.regexp_replace(_column(together).cast("string"), r"\s", "")
            group = functions.xxhash64(
                functions.coalesce(text.try_cast("double").cast("string"), text)
            )
            frame = frame.withColumn(GROUP, group).repartition(GROUP)
            frame = frame.sortWithinPartitions(GROUP, ROW)
        # Kept on the executors' disks, so that every pass sees the same rows with the same numbers.
        self.frame = frame.persist(StorageLevel.DISK_ONLY)
        weakref.finalize(self, _release, self.frame).atexit = False
        counts = dict(self.frame.groupBy(functions.shiftright(ROW, _ROW_BITS)).count().collect())
        sizes = [counts.get(k, 0) for k in range(max(counts, default=0) + 1)]
        self.rows, self.starts = sum(sizes), np.cumsum([1, *sizes])

    def total(self, function: Callable[[pl.DataFrame], Any], columns: Sequence[str]) -> Any:
        starts = self.starts

        def numbered(frame: pl.DataFrame) -> pl.DataFrame:
            partition, row = np.divmod(frame[ROW].to_numpy(), 2**_ROW_BITS)
            return frame.with_columns(pl.Series(ROW, starts[partition] + row))

        def partition_sum(batches: Iterable[Any]) -> Iterator[Any]:
            try:
                frames = whole_groups(map(numbered, _gathered(batches)))
                yield _packed(add_up(map(function, frames)))
            except InputError as error:
                yield _packed(_Refusal(error))

        def merged(batches: Iterable[Any]) -> Iterator[Any]:
            yield _packed(_unpacked(cell.as_py() for batch in batches for cell in batch[0]))

        # A task hands over its sum only by finishing, so one that is retried counts once.
        names = [name for name in self.frame.columns if name in (*columns, ROW, GROUP)]
        sums = self.frame.select(*map(_column, names)).mapInArrow(partition_sum, "sum binary")
        sums = sums.repartition(FINAL_SUMS).mapInArrow(merged, "sum binary")
        total = _unpacked(row[0] for row in sums.collect())
        if isinstance(total, _Refusal):
            raise total.error
        return total


def _release(frame: Any) -> None:
    if frame.sparkSession.getActiveSession() is not None:
        frame.unpersist()


def _gathered(batches: Iterable[Any]) -> Iterator[pl.DataFrame]:
    """Spark's batches are too small to be worth a pass of their own."""
    waiting = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= CHUNK_ROWS:
            yield pl.DataFrame(pa.Table.from_batches(waiting))
            waiting = []
    if waiting:
        yield pl.DataFrame(pa.Table.from_batches(waiting))


def _packed(total: Any) -> Any:
    return pa.record_batch({"sum": [pickle.dumps(total)]})


def _unpacked(packed: Iterable[bytes]) -> Any:
    def add(total: Any, part: Any) -> Any:
        return part if isinstance(part, _Refusal) else add_up([total, part])

    return reduce(add, map(pickle.loads, packed), None)


def with_text_column(frame: Any, name: str, values: Callable[[Dataset], pl.Series]) -> Any:
    """The Spark frame with one more column, worked out on the executors when it is asked for."""

    def extended(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            added = values(Dataset(pl.DataFrame(batch), "a batch of the data"))
            yield batch.append_column(name, added.to_arrow().cast(pa.string()))

    schema = StructType([*frame.schema.fields, StructField(name, StringType())])
    return frame.mapInArrow(extended, schema)
