"""Cells: the combinations of some columns' values or intervals that occur in the data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.errors import InputError
from pigou.experiment import Covariate, Rows, Sample
from pigou.experiment.covariates import read_covariates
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
    name: str
    codes: Ints  # each row's
    conditions: list[str]  # each code's


def _missing(name: str) -> str:
    return f"{write_name(name)} is None"


def _intervals(covariate: Covariate, values: Floats, cuts: Sequence[float]) -> _Column:
    name = write_name(covariate.name)
    ends = [write_value(covariate.decode(cut)) for cut in cuts]
    conditions = [f"{name} is not None"]
    if ends:
        between = [f"{low} < {name} <= {high}" for low, high in pairwise(ends)]
        conditions = [f"{name} <= {ends[0]}", *between, f"{name} > {ends[-1]}"]
    codes = np.where(np.isnan(values), len(conditions), np.searchsorted(cuts, values))
    return _Column(covariate.name, codes, [*conditions, _missing(covariate.name)])


def _levels(covariate: Covariate, values: Floats, most: int | None = None) -> _Column:
    """One code a value; with `most`, the rarer levels of a category share one."""
    name = write_name(covariate.name)
    seen = np.unique(values[~np.isnan(values)])
    if most is None and len(seen) > MOST_CELLS:
        raise InputError(
            f'"{covariate.name}" has {len(seen):,} values, and the limit is {MOST_CELLS:,} cells. '
            f"Cut it into intervals, as in {covariate.name}=c1,c2."
        )
    if most is not None and len(seen) > most:
        shown = [write_value(covariate.decode(value)) for value in seen[: most - 1]]
        conditions = [
            *(f"{name} == {level}" for level in shown),
            f"{name} not in [{', '.join(shown)}]",
        ]
        if len(shown) == 1:
            conditions[-1] = f"{name} != {shown[0]}"
        return _Column(covariate.name, np.searchsorted(seen[: most - 1], values), conditions)
    conditions = [f"{name} == {write_value(covariate.decode(value))}" for value in seen]
    return _Column(
        covariate.name, np.searchsorted(seen, values), [*conditions, _missing(covariate.name)]
    )


class Cells:
    def __init__(self, sample: Sample, columns: list[_Column]) -> None:
        self.arms, self._columns = sample.arms, columns
        self.columns = tuple(column.name for column in columns)
        cell: Ints = np.zeros(len(sample.rows), np.int64)
        for column in columns:
            key = cell * len(column.conditions) + column.codes
            _, first, cell = np.unique(key, return_index=True, return_inverse=True)
        if len(first) > MOST_CELLS:
            raise InputError(f"--cells makes {len(first):,} cells; the limit is {MOST_CELLS:,}.")
        self.codes = np.column_stack([column.codes[first] for column in columns])
        self._by_position = np.zeros(len(sample.rows.data), np.int64)
        self._by_position[sample.rows.position] = cell

    @classmethod
    def named(cls, sample: Sample, cuts: Mapping[str, Sequence[float]]) -> "Cells":
        data, columns = sample.rows.data, []
        covariates, matrix = read_covariates(data, list(cuts))
        for covariate, values in zip(covariates, matrix[sample.rows.position].T, strict=True):
            if points := cuts[covariate.name]:
                data.numbers(covariate.name)
            columns.append(
                _intervals(covariate, values, points) if points else _levels(covariate, values)
            )
        return cls(sample, columns)

    @classmethod
    def chosen(cls, sample: Sample) -> "Cells":
        """Up to about 16, from the first covariates, without looking at outcomes."""
        rows = sample.rows
        usable = [j for j in splittable(sample)[0] if len(np.unique(rows.covariates[:, j])) > 1]
        if not usable:
            raise InputError("there is nothing to make cells from. Give --covariates or --cells.")
        smallest = np.unique_counts(rows.arm[rows.clusters.first]).counts.min()
        budget = int(np.clip(smallest // _UNITS_A_CELL, 2, 16))
        usable = usable[: int(np.log2(budget))]
        parts = min(int(budget ** (1 / len(usable)) + 1e-9), 6 if len(usable) == 1 else 3)
        columns = []
        for j in usable:
            covariate, values = sample.covariates[j], rows.covariates[:, j]
            if covariate.categorical:
                columns.append(_levels(covariate, values, parts))
            else:
                cuts = Grid.fit(covariate, np.sort(values), parts).cuts
                columns.append(_intervals(covariate, values, cuts.tolist()))
        return cls(sample, columns)

    def __len__(self) -> int:
        return len(self.codes)

    def of(self, rows: Rows) -> Ints:
        return self._by_position[rows.position]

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
