"""What an engine does: add up a function of each batch. A batch holds whole groups of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import polars as pl

from pigou.errors import NeedsRowsError

ROW, GROUP = "pigou row", "pigou group"  # a row's number, and a hash of its group
MOST_GROUP_ROWS = 1_000_000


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
