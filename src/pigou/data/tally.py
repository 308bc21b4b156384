"""The distinct values of some columns, counted a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pigou.arrays import Ints

MOST_VALUES = 1_000_000


@dataclass(frozen=True)
class Tally:
    """Columns "0", "1" and so on hold the values; "count" their rows; "first" the earliest,
    if rows are numbered.

    A sum that would pass `MOST_VALUES` keeps some of them, and is not `complete`.
    """

    frame: pl.DataFrame
    complete: bool = True

    @classmethod
    def of(cls, columns: Sequence[pl.Series], rows: Ints | None = None) -> Tally:
        frame = keyed(columns)
        if rows is None and len(columns) == 1:  # much the quicker
            counted = frame.to_series().value_counts()
            return cls(counted.with_columns(pl.col("count").cast(pl.Int64), first=0))
        counts = pl.len().cast(pl.Int64).alias("count"), pl.col("first").min()
        return cls(
            frame.with_columns(first=0 if rows is None else rows)
            .group_by(frame.columns)
            .agg(*counts)
        )

    def __add__(self, other: Tally) -> Tally:
        if not self.complete:
            return self
        both = pl.concat([self.frame, other.frame]).group_by(self.frame.columns[:-2])
        frame = both.agg(pl.col("count").sum(), pl.col("first").min())
        return Tally(frame.head(MOST_VALUES), other.complete and frame.height <= MOST_VALUES)

    @property
    def keys(self) -> pl.DataFrame:
        """In order of appearance."""
        return self.frame.sort("first").drop("count", "first")

    @property
    def commonest(self) -> pl.Series:
        """The first column's values, but for a missing one."""
        return self.frame.drop_nulls().sort("count", "0", descending=[True, False])["0"]


def keyed(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(str(k)) for k, column in enumerate(columns)])


def places(columns: Sequence[pl.Series], keys: pl.DataFrame) -> Ints:
    """Where each row's values stand among the keys; -1 if they are none of them."""
    numbered = keys.with_row_index("place")
    found = keyed(columns).join(
        numbered, keys.columns, "left", nulls_equal=True, maintain_order="left"
    )
    return found["place"].cast(pl.Int64).fill_null(-1).to_numpy()
