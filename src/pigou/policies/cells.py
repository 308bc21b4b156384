"""Cells: the combinations of some columns' values or intervals that occur in the data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import polars as pl

from pigou.arrays import Floats, Ints, intervals
from pigou.data.tally import Tally, places
from pigou.errors import InputError
from pigou.experiment import Covariate, Rows, Sample
from pigou.experiment.covariates import describe_covariates
from pigou.experiment.sample import values_seen
from pigou.expressions import write_name, write_value
from pigou.policies.families import Family
from pigou.policies.grids import Grid
from pigou.policies.ladder import splittable
from pigou.policies.rule import Rule
from pigou.scores.layouts import Table

MOST_ENUMERATED = 12
MOST_CELLS = 10_000
_UNITS_A_CELL = 40  # in the smallest arm, for the cells that are chosen by default


@dataclass(frozen=True)
class _Column:
    """A value's code is the number of cuts that it is above; the last code is for a missing one."""

    covariate: Covariate
    cuts: Floats
    conditions: list[str]  # each code's

    @property
    def name(self) -> str:
        return self.covariate.name

    def codes(self, rows: Rows) -> Ints:
        values = self.covariate.encode(rows.column(self.name))
        return np.where(np.isnan(values), len(self.conditions) - 1, intervals(self.cuts, values))


def _missing(name: str) -> str:
    return f"{write_name(name)} is None"


def _intervals(covariate: Covariate, cuts: Sequence[float]) -> _Column:
    name = write_name(covariate.name)
    ends = [write_value(covariate.decode(cut)) for cut in cuts]
    conditions = [f"{name} is not None"]
    if ends:
        between = [f"{low} < {name} <= {high}" for low, high in pairwise(ends)]
        conditions = [f"{name} <= {ends[0]}", *between, f"{name} > {ends[-1]}"]
    return _Column(covariate, np.array(cuts), [*conditions, _missing(covariate.name)])


def _levels(covariate: Covariate, seen: Floats, most: int | None = None) -> _Column:
    """One code a value; with `most`, the rarer levels of a category share one with the missing."""
    name = write_name(covariate.name)
    if most is None and len(seen) > MOST_CELLS:
        raise InputError(
            f'"{covariate.name}" has {len(seen):,} values, and the limit is {MOST_CELLS:,} cells. '
            f"Cut it into intervals, as in {covariate.name}=c1,c2."
        )
    rest = _missing(covariate.name)
    pooled = most is not None and len(seen) > most
    seen = seen[: most - 1] if most and pooled else seen
    shown = [write_value(covariate.decode(value)) for value in seen]
    if pooled:
        rest = f"{name} not in [{', '.join(shown)}]" if len(shown) > 1 else f"{name} != {shown[0]}"
    return _Column(covariate, seen, [*(f"{name} == {level}" for level in shown), rest])


class Cells:
    def __init__(self, sample: Sample, columns: list[_Column]) -> None:
        self.arms, self._columns = sample.arms, columns
        self.columns = tuple(column.name for column in columns)
        tally = sample.total(lambda rows: Tally.of(self._codes(rows)))
        self._keys = tally.keys.sort(pl.all())
        self.codes = self._keys.to_numpy()
        if len(self) > MOST_CELLS:
            raise InputError(f"--cells makes {len(self):,} cells; the limit is {MOST_CELLS:,}.")

    def _codes(self, rows: Rows) -> list[pl.Series]:
        return [pl.Series(column.codes(rows), dtype=pl.Int32) for column in self._columns]

    @classmethod
    def named(cls, sample: Sample, cuts: Mapping[str, Sequence[float]]) -> Cells:
        columns = []
        for covariate in describe_covariates(sample.table, list(cuts)):
            if points := cuts[covariate.name]:
                sample.rows.data.numbers(covariate.name)
                columns.append(_intervals(covariate, points))
            else:
                columns.append(_levels(covariate, values_seen(sample, covariate)))
        return cls(sample, columns)

    @classmethod
    def chosen(cls, sample: Sample) -> Cells:
        """Up to about 16, from the first covariates, without looking at outcomes."""
        rows = sample.rows
        usable = [j for j in splittable(sample)[0] if len(np.unique(rows.covariates[:, j])) > 1]
        if not usable:
            raise InputError("there is nothing to make cells from. Give --covariates or --cells.")
        smallest = np.unique_counts(rows.arm[rows.clusters.leaders]).counts.min()
        budget = int(np.clip(smallest // _UNITS_A_CELL, 2, 16))
        usable = usable[: int(np.log2(budget))]
        parts = min(int(budget ** (1 / len(usable)) + 1e-9), 6 if len(usable) == 1 else 3)
        columns = []
        for j in usable:
            covariate, values = sample.covariates[j], rows.covariates[:, j]
            if covariate.categorical:
                columns.append(_levels(covariate, np.arange(len(covariate.levels)), parts))
            else:
                cuts = Grid.fit(covariate, np.sort(values), parts).cuts
                columns.append(_intervals(covariate, cuts.tolist()))
        return cls(sample, columns)

    def __len__(self) -> int:
        return len(self.codes)

    def of(self, rows: Rows) -> Ints:
        return rows.remembered(self, lambda: places(self._codes(rows), self._keys))

    def condition(self, cells: Sequence[int] | Ints) -> str:
        """True in these cells. Those that differ only in the last column are written together."""
        *leading, last = self._columns
        terms = []
        for head, group in groupby(self.codes[np.sort(cells)].tolist(), lambda codes: codes[:-1]):
            tails = [last.conditions[codes[-1]] for codes in group]
            equal = f"{write_name(last.name)} == "
            if len(levels := [t.removeprefix(equal) for t in tails if t.startswith(equal)]) > 1:
                others = [tail for tail in tails if not tail.startswith(equal)]
                tails = [f"{write_name(last.name)} in [{', '.join(levels)}]", *others]
            tail = f"({' or '.join(tails)})" if len(tails) > 1 and leading else " or ".join(tails)
            heads = [column.conditions[code] for column, code in zip(leading, head, strict=True)]
            terms.append(" and ".join([*heads, tail]))
        return terms[0] if len(terms) == 1 else " or ".join(f"({term})" for term in terms)

    def rule(self, cells: Ints, yes: int, no: int) -> Rule:
        if len(cells) == len(self):
            return Rule.always(yes, self.arms)
        if yes == 0:
            cells, yes, no = np.setdiff1d(np.arange(len(self)), cells), no, yes
        return Rule.either(self.condition(cells), yes, no, self.arms)


class Subsets:
    """Every subset of a few cells, with each treated arm."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        members = (np.arange(2 ** len(cells))[:, None] >> np.arange(len(cells))) & 1

        def family(arm: int) -> Family:
            def rule(index: int) -> Rule:
                chosen = np.flatnonzero(members[index])
                return cells.rule(chosen, arm, 0) if index else Rule.always(0, cells.arms)

            return Family(Table(members * arm), rule)

        self.families = [family(arm) for arm in range(1, len(cells.arms))]

    def cells(self, rows: Rows) -> Iterator[Ints]:
        return (self._cells.of(rows) for _ in self.families)
