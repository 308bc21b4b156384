"""The engine for one machine: Parquet files, read a batch at a time on all cores.

Anything else is first copied to a temporary Parquet file, so that every pass sees the same rows in
the same order, and text is parsed or a query run only once.
"""

import os
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy import duckdb
lazy import pyarrow as pa

from pigou.arrays import add_up
from pigou.data.cells import as_text, interpret, is_text
from pigou.data.dataset import Dataset
from pigou.data.engines import GROUP, ROW, whole_groups
from pigou.data.files import PARQUET, files_to_read
from pigou.data.parallel import in_processes
from pigou.data.reading import chunks, scan_parquet
from pigou.data.writing import write_batches
from pigou.progress import track

TASK_ROWS = 1_048_576
_SORT_MEMORY = "800MB"


@dataclass(frozen=True)
class _Task:
    scan: pl.LazyFrame
    first_row: int | None  # None if the rows carry their numbers

    def frames(self, columns: Sequence[str], name: str) -> Iterator[pl.DataFrame]:
        names, row = self.scan.collect_schema().names(), self.first_row
        places = [k for k, each in enumerate(names) if each in (*columns, ROW, GROUP)]
        for frame in chunks(self.scan.select(pl.nth(places)), name):
            if row is not None:
                frame.insert_column(frame.width, pl.Series(ROW, np.arange(row, row + len(frame))))
                row += len(frame)
            yield frame


class Local:
    def __init__(
        self,
        data: object,
        batches: Callable[[], Iterator[Dataset]],
        name: str,
        columns: Sequence[str],
        together: str | None,
    ) -> None:
        self.name, self._folder = name, tempfile.TemporaryDirectory(prefix="pigou-")
        files = files_to_read(data) if isinstance(data, str | os.PathLike) else {}
        if not any(file.suffix.lower() in PARQUET for file in files):
            copy = Path(self._folder.name, "copy.parquet")
            narrow = (Dataset(batch.frame[list(columns)], name) for batch in batches())
            write_batches(narrow, copy)
            files = {copy: {}}
        scans = scan_parquet(files)
        sizes = [next(chunks(scan.select(pl.len()), name)).item() for scan in scans]
        self.rows: int = sum(sizes)
        self.tasks = _in_runs(scans, sizes)
        if together is not None and self.rows:
            self.tasks = _by_group(self._regrouped(list(columns), together), len(self.tasks))

    def total(self, function: Callable[[pl.DataFrame], Any], columns: Sequence[str]) -> Any:
        name = self.name

        def run(task: _Task) -> Any:
            return add_up(map(function, whole_groups(task.frames(columns, name))))

        return add_up(track(in_processes(run, self.tasks), "batches", len(self.tasks)))

    def _regrouped(self, columns: list[str], together: str) -> pl.LazyFrame:
        """DuckDB sorts the rows by group, spilling to disk. It ignores case, so sees no names."""
        names = {f"c{k}": name for k, name in enumerate([GROUP, ROW, *columns])}

        def plain(frame: pl.DataFrame) -> Any:
            parts = [
                column.cast(pl.String) if is_text(column.dtype) else interpret(column)
                for column in frame[[ROW, *columns]]
            ]
            group = parts[1 + columns.index(together)]
            if group.dtype == pl.String:  # 7 and 7.0 will be read as one number
                text = as_text(group)
                group = text.cast(pl.Float64, strict=False).cast(pl.String).fill_null(text)
            return pl.DataFrame(dict(zip(names, [group.hash(), *parts], strict=True))).to_arrow()

        tables = (plain(frame) for task in self.tasks for frame in task.frames(columns, self.name))
        first = next(tables)
        batches = (batch for table in chain([first], tables) for batch in table.to_batches())
        reader = pa.RecordBatchReader.from_batches(first.schema, batches)
        path = Path(self._folder.name, "regrouped.parquet")
        settings: Any = {"memory_limit": _SORT_MEMORY, "temp_directory": self._folder.name}
        with duckdb.connect(
            config=settings | {"threads": min(os.cpu_count() or 1, 4)}
        ) as connection:
            connection.execute("SET enable_progress_bar = false")
            ordered = connection.from_arrow(reader).order("c0, c1")
            ordered.to_parquet(str(path), compression="uncompressed")
        return scan_parquet({path: {}})[0].rename(names)


def _in_runs(scans: list[pl.LazyFrame], sizes: list[int]) -> list[_Task]:
    """Runs of `TASK_ROWS` rows through the files. They do not depend on the number of cores."""
    starts, tasks = np.cumsum([0, *sizes]).tolist(), []
    for low in range(0, starts[-1], TASK_ROWS):
        high = min(low + TASK_ROWS, starts[-1])
        parts = [
            scans[k].slice(max(low - starts[k], 0), high - max(low, starts[k]))
            for k in range(bisect_right(starts, low) - 1, bisect_left(starts, high))
        ]
        tasks.append(_Task(pl.concat(parts), low + 1))
    return tasks


def _by_group(scan: pl.LazyFrame, count: int) -> list[_Task]:
    """Equal ranges of the hash. The file is in its order, so each task reads only its own part."""
    ends = [k * 2**64 // count for k in range(count + 1)]
    return [
        _Task(scan.filter(pl.col(GROUP) >= low, pl.col(GROUP) <= high - 1), None)
        for low, high in pairwise(ends)
    ]
