"""What an engine does: add up a function of each batch. A batch holds whole groups of rows."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, Protocol, TypeVar

import polars as pl

from pigou.errors import NeedsRowsError

ROW, GROUP = "pigou row", "pigou group"  # a row's number, and a hash of its group
MOST_GROUP_ROWS = 1_000_000

Item = TypeVar("Item")
Out = TypeVar("Out")


class Engine(Protocol):
    rows: int

    def total(self, function: Callable[[pl.DataFrame], Any], columns: Sequence[str]) -> Any:
        """Each frame has `ROW` too. The function may give None, which adds nothing."""


def whole_groups(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Cut frames that are in order of `GROUP` between groups. Without it, they pass as they are."""
    waiting = None
    for frame in frames:
        if GROUP not in frame.columns:
            yield frame
            continue
        frame = frame if waiting is None else pl.concat([waiting, frame])
        size = int((frame[GROUP] == frame[GROUP].last()).sum())
        if size > MOST_GROUP_ROWS:
            raise NeedsRowsError(
                f"a cluster has over {MOST_GROUP_ROWS:,} rows, and a batch must hold it whole. "
                "Give each cluster's mean as a row, with its size as --weights."
            )
        waiting = frame.tail(size)
        yield frame.head(frame.height - size).drop(GROUP)
    if waiting is not None:
        yield waiting.drop(GROUP)


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def on_all_cores(function: Callable[[Item], Out], items: Iterable[Item]) -> Iterator[Out]:
    """In order, and never far ahead of the reader. `POLARS_MAX_THREADS` caps the threads."""
    threads = min(pl.thread_pool_size(), os.cpu_count() or 1)
    if threads == 1 or (isinstance(items, Sized) and len(items) == 1):
        yield from map(function, items)
        return
    pool, running = ThreadPoolExecutor(threads), deque[Future[Out]]()
    try:
        with _libraries().limit(limits=1):
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > threads + 1:
                    yield running.popleft().result()
            yield from (future.result() for future in running)
    finally:
        pool.shutdown(cancel_futures=True)
