"""An experiment's rows, checked and encoded, and the way to sum anything over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pigou.arrays import Floats, Ints, add_up
from pigou.data import Table
from pigou.data.tally import Tally
from pigou.errors import InputError, NeedsRowsError, listing
from pigou.experiment.arms import Arms
from pigou.experiment.covariates import Covariate, read_covariates
from pigou.experiment.randomisation import check_randomised
from pigou.experiment.roles import Experiment
from pigou.experiment.rows import Rows
from pigou.progress import track

MOST_STREAMED_VALUES = 10_000
Pass = Callable[[Callable[[Rows], Any]], Any]


@dataclass(frozen=True)
class Sample:
    """`rows` are in memory: all of them, or of a stream those on which models are fitted.

    A function given to `total` may be sent to another machine, so it must not hold the sample.
    """

    experiment: Experiment
    table: Table
    arms: Arms
    covariates: tuple[Covariate, ...]
    rows: Rows  # when trimmed, also those whose outcome is missing, as NaN
    rest: Pass | None  # sums a function over a stream's other rows
    sizes: Ints  # levels x arms: all rows, held or not
    units: int
    n: int
    adjust: Any
    trimmed: bool = False
    notes: tuple[str, ...] = ()

    @property
    def n_dropped(self) -> int:
        return len(self.table) - self.n

    @cached_property
    def batches(self) -> list[Rows]:
        return list(self.rows.batches())

    def total[Sum](self, function: Callable[[Rows], Sum]) -> Sum:
        held = add_up(map(function, track(self.batches, "batches", len(self.batches))))
        return add_up([held, self.rest and self.rest(function)])

    def mean(self, values: Callable[[Rows], Floats]) -> Any:
        """The weighted mean of a number, or a row of numbers, for each row."""
        sums = self.total(lambda rows: np.append(rows.weight @ values(rows), rows.weight.sum()))
        return (sums[:-1] / sums[-1]).squeeze()

    def mapped(self, change: Callable[[Rows], Rows]) -> Sample:
        rest = self.rest

        def changed(function: Callable[[Rows], Any]) -> Any:
            return rest and rest(lambda rows: function(change(rows)))

        return replace(self, rows=change(self.rows), rest=rest and changed)

    def need_rows(self, what: str, remedy: str) -> None:
        if self.rest is not None:
            raise NeedsRowsError(f"{what} needs all rows at once. {remedy}")


def values_seen(sample: Sample, covariate: Covariate) -> Floats:
    """A column's distinct values in order, but for a missing one."""

    def distinct(rows: Rows) -> Floats:
        values = np.unique(covariate.encode(rows.column(covariate.name)))
        return values[~np.isnan(values)]

    def tally(rows: Rows) -> Tally:
        if len(values := distinct(rows)) > MOST_STREAMED_VALUES:
            raise refusal
        return Tally.of([pl.Series(values)])

    if sample.rest is None:
        return distinct(sample.rows)
    refusal = NeedsRowsError(
        f'"{covariate.name}" has over {MOST_STREAMED_VALUES:,} values. '
        f"List some cuts, as in {covariate.name}=c1,c2."
    )
    tally(sample.rows)  # refuses a continuous column without a pass
    if len(values := sample.total(tally).commonest) > MOST_STREAMED_VALUES:
        raise refusal
    return values.sort().to_numpy()


def check_rule_columns(sample: Sample, names: Sequence[str], use: str) -> None:
    """A column that only a rule uses must pass the checks that a covariate has."""
    experiment, names = sample.experiment, list(dict.fromkeys(names))
    experiment.check_known_beforehand(names, f"used in {use}")
    allowed = names if experiment.split_on is None or use == "the baseline" else experiment.split_on
    if outside := [name for name in names if name not in allowed]:
        raise InputError(f"{use} uses {listing(outside)}, which --split-on does not allow.")
    if sample.trimmed:
        experiment.check_known_for_all(names, use)
    names = [name for name in names if name not in experiment.adjusters]
    if names and experiment.propensity != "estimate" and not experiment.rewards:
        covariates, values = read_covariates(sample.rows.data, names)
        check_randomised(sample.rows, covariates, values[sample.rows.position])
