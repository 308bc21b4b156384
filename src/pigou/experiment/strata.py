"""The structure of the randomisation: strata and clusters, as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from pigou.arrays import Groups, Ints
from pigou.data import Dataset, Table
from pigou.data.tally import MOST_VALUES, Tally, places
from pigou.errors import InputError, NeedsRowsError
from pigou.expressions import write_value

Cuts = Mapping[str, Sequence[float]]


def _keys(data: Dataset, cuts: Cuts) -> list[pl.Series]:
    """A column's values, or the numbers of their intervals."""

    def intervals(name: str) -> pl.Series:
        values = data.numbers(name)
        return pl.Series(np.searchsorted(cuts[name], values)).set(pl.Series(np.isnan(values)), None)

    return [intervals(name) if points else data.column(name) for name, points in cuts.items()]


@dataclass(frozen=True)
class Strata:
    """Numbered in order of appearance, so that renaming them changes nothing."""

    cuts: Cuts
    keys: pl.DataFrame
    labels: dict[str, dict[Any, str]]

    @classmethod
    def read(cls, table: Table, cuts: Cuts) -> Strata:
        if not cuts:
            return cls(cuts, pl.DataFrame(), {})
        tally = table.total(lambda data: Tally.of(_keys(data, cuts), data.rows), list(cuts))
        if not tally.complete:
            raise NeedsRowsError(
                f"there are over {MOST_VALUES:,} strata. If the arms' shares are the same in all, "
                "leave out --strata: the result is then on the safe side."
            )
        return cls(cuts, tally.keys, table.head.labels)

    def __len__(self) -> int:
        return max(self.keys.height, 1)

    def of(self, data: Dataset) -> Ints:
        if not self.cuts:
            return np.zeros(len(data), np.int64)
        return places(_keys(data, self.cuts), self.keys)

    def name(self, stratum: int) -> str:
        parts = []
        for (name, points), column in zip(self.cuts.items(), self.keys, strict=True):
            value = column[int(stratum)]
            if points and value is not None:
                low, high = [-np.inf, *points, np.inf][value : value + 2]
                parts.append(f"{name} in ({write_value(low)}, {write_value(high)}]")
            else:
                parts.append(f"{name}={write_value(self.labels.get(name, {}).get(value, value))}")
        return "stratum " + ", ".join(parts) if parts else "the experiment"


def read_clusters(data: Dataset, name: str | None, strata: Strata, stratum: Ints) -> Groups:
    if name is None:
        return Groups(None, len(data))
    column = data.column(name)
    remedy = f'so its cluster is unknown. Fill it in, or add --where "{name} is not None".'
    data.refuse(column.is_null().to_numpy(), name, remedy)
    clusters = Groups((column if column.dtype.is_integer() else column.rank("dense")).to_numpy(), 0)
    row = first_split(clusters, stratum)
    if row is not None:
        first = stratum[clusters.first[clusters.index[row]]]
        raise InputError(
            f"cluster {name}={write_value(column[row])} spans {strata.name(first)} and "
            f"{strata.name(stratum[row])}. A cluster must lie in one stratum; "
            "if ids start again in each stratum, make them unique."
        )
    return clusters


def check_treated_whole(data: Dataset, name: str, clusters: Groups, given: Ints, what: str) -> None:
    if (row := first_split(clusters, given)) is not None:
        raise InputError(
            f"cluster {name}={write_value(data.column(name)[row])} holds more than one {what} "
            f"(row {data.rows[row]}), but --cluster is the unit that was randomised. "
            "If rows were randomised within it, declare it as --strata."
        )


def first_split(clusters: Groups, values: Ints) -> int | None:
    """The first row whose value is not its cluster's."""
    if clusters.single:
        return None
    differs = values != values[clusters.first][clusters.index]
    return int(differs.argmax()) if differs.any() else None


def unit_keys(data: Dataset, cluster: str | None) -> Ints:
    """A number for each row's cluster that is the same in whichever batch it comes."""
    if cluster is None:
        return data.rows
    return data.column(cluster).hash().to_numpy().view(np.int64)
