"""`apply`: give a saved policy's arm to each row of a file, a batch at a time."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from pigou.arrays import add_up
from pigou.data import Dataset, check_output
from pigou.data.parallel import on_threads
from pigou.data.reading import read_batches
from pigou.data.streams import Filter, settled_types
from pigou.data.writing import check_new_column, write_batches
from pigou.expressions import parse
from pigou.policies.policy import Policy
from pigou.verbs.result import DEFAULT_SEED, Result, verb
from pigou.views import Block, Sentence, Table
from pigou.views.figures import Intervals, Panel, Row


@dataclass(frozen=True, kw_only=True, repr=False)
class Applied(Result):
    counts: dict[str, int]
    out: str

    _question = "Who gets which arm?"
    _assumptions = ("Each column means what it meant in the experiment, in the same units.",)

    def _panels(self) -> list[Panel]:
        return [Intervals("Rows by arm", "rows", [Row(*item) for item in self.counts.items()])]

    def _frame(self) -> pl.DataFrame:
        return pl.DataFrame({"arm": list(self.counts), "rows": list(self.counts.values())})

    def _blocks(self) -> list[Block]:
        rows = [[arm, f"{k:,}", f"{k / max(self.n, 1):.1%}"] for arm, k in self.counts.items()]
        return [
            Sentence(f"Wrote {self.n:,} rows to {self.out}."),
            Table(["arm", "rows", "share"], rows),
        ]


@verb
def apply(
    policy: Policy | str | os.PathLike[str],
    data: object,
    *,
    out: str | os.PathLike[str],
    column: str = "arm",
    force: bool = False,
    where: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Applied:
    """Write the data's columns and each row's arm to `out`. For a frame, see `Policy.apply`."""
    check_output(Path(out), force, data, policy)
    loaded = policy if isinstance(policy, Policy) else Policy.load(policy)
    counts = Counter(dict.fromkeys(loaded.arms, 0))

    batches, chosen = partial(read_batches, data, encoding, sheet), None
    if where is not None:

        def total(function: Callable[[Dataset], Any], _: object) -> Any:
            return add_up(map(function, batches()))

        chosen = Filter(where, settled_types(next(batches()), parse(where).columns, total))

    def extended(batch: Dataset) -> Dataset:
        rows = batch if chosen is None else chosen(batch)
        check_new_column(rows, column)
        return rows.with_typed([loaded.labels(rows).alias(column)])

    def counted() -> Iterator[Dataset]:
        for rows in on_threads(extended, batches()):
            counts.update(dict(rows.frame[column].alias("arm").value_counts().iter_rows()))
            yield rows

    write_batches(counted(), Path(out))
    return Applied(
        counts=dict(counts),
        out=str(out),
        n=counts.total(),
        n_dropped=0,
        seed=DEFAULT_SEED,
        notes=(),
        _library="polars",
    )
