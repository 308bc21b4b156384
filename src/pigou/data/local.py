"""The engine for one machine: Parquet files, read a batch at a time on all cores.

Anything else is first copied to a temporary Parquet file, so that every pass sees the same rows in
the same order, and text is parsed or a query run only once.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from pigou.arrays import add_up
from pigou.data.cells import as_text, interpret, is_text
from pigou.data.dataset import Dataset
from pigou.data.engines import GROUP, ROW, on_all_cores, whole_groups
from pigou.data.files import PARQUET, files_named
from pigou.data.reading import CHUNK_ROWS, chunks, scan_parquet
from pigou.data.writing import write_batches
from pigou.progress import track

_SORT_MEMORY = "800MB"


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
        files = files_named(data)
        if not files or files[0].suffix.lower() not in PARQUET:
            files = [Path(self._folder.name, "copy.parquet")]
            narrow = (Dataset(batch.frame[list(columns)], name) for batch in batches())
            write_batches(narrow, files[0])
        self.scan = scan_parquet(files)
        self.rows: int = next(chunks(self.scan.select(pl.len()), name)).item()
        if together is not None and self.rows:
            self.scan = self._regrouped(list(columns), together)

    def _frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        names, done = self.scan.collect_schema().names(), 0
        places = [k for k, name in enumerate(names) if name in (*columns, ROW, GROUP)]
        frames = chunks(self.scan.select(pl.nth(places)), self.name)
        for frame in track(frames, "batches", -(-self.rows // CHUNK_ROWS)):
            if ROW not in names:
                numbers = pl.int_range(done + 1, done + frame.height + 1, eager=True)
                frame.insert_column(frame.width, numbers.alias(ROW))
            done += frame.height
            yield frame

    def total(self, function: Callable[[pl.DataFrame], Any], columns: Sequence[str]) -> Any:
        return add_up(on_all_cores(function, whole_groups(self._frames(columns))))

    def _regrouped(self, columns: list[str], together: str) -> pl.LazyFrame:
        """DuckDB sorts the rows by group, spilling to disk. It ignores case, so sees no names."""
        import duckdb
        import pyarrow as pa

        names = {f"c{k}": name for k, name in enumerate([GROUP, ROW, *columns])}

        def plain(frame: pl.DataFrame) -> Any:
            parts = [
                column.cast(pl.String) if is_text(column.dtype) else interpret(column)
                for column in frame[[ROW, *columns]]
            ]
            group = parts[1 + columns.index(together)]
            group = as_text(group) if group.dtype == pl.String else group
            return pl.DataFrame(dict(zip(names, [group.hash(), *parts], strict=True))).to_arrow()

        schema = plain(next(self._frames(columns))).schema
        tables = map(plain, self._frames(columns))
        reader = pa.RecordBatchReader.from_batches(
            schema, (b for t in tables for b in t.to_batches())
        )
        path = Path(self._folder.name, "regrouped.parquet")
        settings: Any = {"memory_limit": _SORT_MEMORY, "temp_directory": self._folder.name}
        with duckdb.connect(
            config=settings | {"threads": min(os.cpu_count() or 1, 4)}
        ) as connection:
            connection.execute("SET enable_progress_bar = false")
            ordered = connection.from_arrow(reader).order("c0, c1")
            ordered.to_parquet(str(path), compression="uncompressed")
        return scan_parquet([path]).rename(names)
