"""The structure of the randomisation: strata and clusters, as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pigou.arrays import Groups, Ints
from pigou.data import Dataset
from pigou.errors import InputError
from pigou.expressions import write_value


def numbered(keys: Ints) -> Ints:
    """Keys numbered in order of appearance, so that renaming them changes nothing."""
    groups = Groups(keys, len(keys))
    return np.argsort(np.argsort(groups.first))[groups.index]


def _ranks(column: pl.Series) -> Ints:
    return column.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()


@dataclass(frozen=True)
class Strata:
    data: Dataset
    cuts: Mapping[str, Sequence[float]]
    index: Ints  # each row's stratum

    @classmethod
    def read(cls, data: Dataset, cuts: Mapping[str, Sequence[float]]) -> "Strata":
        index: Ints = np.zeros(len(data), np.int64)
        for name, points in cuts.items():
            if points:
                values = data.numbers(name)
                codes = np.where(np.isnan(values), 0, 1 + np.searchsorted(points, values))
            else:
                codes = _ranks(data.column(name))
            index = numbered(index * (codes.max() + 1) + codes)
        return cls(data, cuts, index)

    def name(self, stratum: int) -> str:
        row = int((self.index == stratum).argmax())
        parts = []
        for name, points in self.cuts.items():
            value = self.data.labelled(name)[row]
            if points and value is not None:
                ends = [-np.inf, *points, np.inf]
                at = int(np.searchsorted(points, self.data.numbers(name)[row]))
                parts.append(f"{name} in ({write_value(ends[at])}, {write_value(ends[at + 1])}]")
            else:
                parts.append(f"{name}={write_value(value)}")
        return "stratum " + ", ".join(parts) if parts else "the experiment"


def read_clusters(data: Dataset, name: str | None, strata: Strata) -> Groups:
    if name is None:
        return Groups(None, len(data))
    column = data.column(name)
    remedy = f'so its cluster is unknown. Fill it in, or add --where "{name} is not None".'
    data.refuse(column.is_null().to_numpy(), name, remedy)
    clusters = Groups(numbered(_ranks(column)), len(data))
    row = first_split(clusters, strata.index)
    if row is not None:
        first = strata.index[clusters.first[clusters.index[row]]]
        raise InputError(
            f"cluster {name}={write_value(column[row])} spans {strata.name(first)} and "
            f"{strata.name(strata.index[row])}. A cluster must lie in one stratum; "
            "if ids start again in each stratum, make them unique."
        )
    return clusters


def first_split(clusters: Groups, values: Ints) -> int | None:
    """The first row whose value is not its cluster's."""
    differs = values != values[clusters.first][clusters.index]
    return int(differs.argmax()) if differs.any() else None
