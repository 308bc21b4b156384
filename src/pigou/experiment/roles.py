"""Which column plays which role."""

import os
from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np

from pigou.arrays import Ints
from pigou.data import Dataset, Source, Table, parallel, streams
from pigou.errors import InputError, NeedsRowsError, check_choice, listing
from pigou.experiment.arms import label_numbers
from pigou.experiment.options import (
    ByArm,
    Cuts,
    Names,
    by_arm,
    cut_columns,
    number,
    several,
    write_call,
)
from pigou.experiment.record import Record
from pigou.expressions import parse

ADJUSTMENTS = ("auto", "none", "linear", "gp", "forest", "boosting")


class Experiment:
    """Data, and the role of each column in it. Every analysis starts from one.

    Parameters
    ----------
    data
        A data frame, lazy or not, a DuckDB relation or a Spark frame; or the path of a delimited
        text, Excel, Stata, SPSS or Parquet file, or a folder or glob of text or Parquet files.
    outcome, minimize
        The outcome's column, and whether smaller is better.
    treatment, control
        The column of the arm assigned, and the control's label unless it is 0, false, no,
        control or placebo. For `optimize`, the column or columns of the dose.
    covariates, categorical
        Columns measured before treatment, and those whose numbers are only labels.
    split_on
        The covariates that a searched rule may use. By default all that are constant in a cluster.
    strata
        Blocks of the randomisation. "income=0,1000" cuts a number into intervals.
    propensity
        The treated arms' known probability, as a number, a column or a mapping by arm; or
        "estimate" for data that were not randomised. By default, each arm's share in its stratum.
    cluster, weights
        The column of the unit of randomisation, and of sampling weights.
    cost, value
        The cost of treating a row, as a number, a column or a mapping by arm; and what a unit of
        the outcome is worth in the cost's units.
    adjust
        The outcome model: "auto", "none", "linear", "gp", "forest", "boosting" or a scikit-learn
        regressor.
    missing
        "drop" missing outcomes, or "trim" as in Lee (2009). "auto" drops if the arms lose alike.
    rewards
        Ready-made scores, one column an arm and named as it, in place of outcome and treatment.
    received
        The column of the treatment actually taken, where it differs from the one assigned.
    design
        The record that `design` wrote. It supplies the arms, strata, clusters, probabilities,
        the covariates to adjust for and the units that were lost.
    where
        An expression that picks the rows to analyse.
    encoding, sheet
        The encoding of text that is not UTF-8, and the sheet of a workbook.
    stream
        Whether to pass over the data in batches, and not load them. By default, if they are large.
    """

    def __init__(
        self,
        data: object,
        *,
        outcome: str = "",
        treatment: Names = None,
        control: object = None,
        minimize: bool = False,
        covariates: Names = None,
        categorical: Names = None,
        split_on: Names = None,
        strata: Cuts = None,
        propensity: ByArm = None,
        cluster: str | None = None,
        weights: str | None = None,
        cost: ByArm = None,
        value: float = 1.0,
        adjust: Any = "auto",
        missing: str = "auto",
        rewards: Names = None,
        received: str | None = None,
        design: str | os.PathLike[str] | Record | None = None,
        where: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        stream: bool | None = None,
    ) -> None:
        given, defaults = locals(), Experiment.__init__.__kwdefaults__ or {}
        chosen = {
            key: given[key] for key, value in defaults.items() if repr(given[key]) != repr(value)
        }
        self._call = write_call("Experiment", [data], chosen)
        if isinstance(adjust, str) or not hasattr(adjust, "get_params"):
            check_choice("--adjust", adjust, ADJUSTMENTS)
        check_choice("--missing", missing, ("auto", "drop", "trim"))
        source = Source(data, encoding, sheet)
        if design is not None and (stream or source.on_spark):
            raise InputError("--design joins its record to all rows at once, so cannot stream.")
        if stream is False and source.on_spark:
            raise InputError("a Spark frame is always streamed. To load it, give its toArrow().")
        most = streams.STREAM_ABOVE if stream is None and design is None else np.inf
        loaded = None if stream or source.on_spark else source.load(most)
        self._source = source if loaded is None else None
        self._may_load = stream is None and not source.on_spark
        self._where = where
        whole = source.head if loaded is None else loaded
        columns = whole.frame.columns
        self.outcome = outcome
        self.treatments: tuple[str, ...] = several(treatment)
        self.control = control
        self.minimize = minimize
        self.categorical: tuple[str, ...] = several(categorical)
        self.covariates: tuple[str, ...] = several(several(covariates) + self.categorical)
        self.split_on: tuple[str, ...] | None = None if split_on is None else several(split_on)
        self.strata = cut_columns(strata, "--strata", columns)
        self.propensity = (
            None if propensity is None else by_arm(propensity, "--propensity", columns)
        )
        self.cluster = cluster
        self.weights = weights
        self.cost = None if cost is None else by_arm(cost, "--cost", columns)
        self.value = number(value, "--value")
        self.adjust = adjust
        self.missing = missing
        self.source = data if isinstance(data, str | os.PathLike) else None
        self.rewards: tuple[str, ...] = several(rewards)
        self.received = received
        self.design = design
        self.record = (
            design if design is None or isinstance(design, Record) else Record.load(design)
        )
        self.absent = 0  # units of the design that the data lack
        self._places = np.empty(0, np.int64)  # in the record, by the row's number
        if loaded is None:
            self.data = whole  # only its columns
        elif self.record is None:
            self.data = whole.filter(whole.matching(where))
        else:
            self.data = self._join(self.record, whole, where)
        self._check()

    def __repr__(self) -> str:
        return self._call

    @property
    def streamed(self) -> bool:
        return self._source is not None

    def open(self, columns: Iterable[str] = ()) -> Table:
        """The rows; if they are streamed, with only the roles' columns and these."""
        if self._source is None:
            return self.data
        single = self.outcome, self.received, self.cluster, self.weights, self.cost, self.propensity
        names = [*self.treatments, *self.rewards, *self.covariates, *self.strata, *columns]
        names += [name for name in single if isinstance(name, str)]
        return self._source.stream(names, self.cluster, self._where)

    def without_data(self) -> Experiment:
        """The roles alone, which are light enough to send to another machine."""
        roles = copy(self)
        roles._source, roles.data = None, Dataset(self.data.frame.clear(), self.data.name)
        return roles

    def loaded(self, refusal: NeedsRowsError) -> Experiment:
        """In memory after all, unless streaming was asked for or the data would not fit."""
        whole = (
            self._source.load(parallel.spare_bytes()) if self._source and self._may_load else None
        )
        if whole is None:
            raise InputError(f"the data are streamed, but {refusal}") from None
        twin = copy(self)
        twin._source, twin.data = None, whole.filter(whole.matching(self._where))
        return twin

    @property
    def treatment(self) -> str:
        if len(self.treatments) != 1:
            raise InputError("--treatment takes one column here: that of the arm assigned.")
        return self.treatments[0]

    @property
    def adjusters(self) -> tuple[str, ...]:
        """The covariates, then any others that the design balanced."""
        return several(self.covariates + (self.record.settings.balanced if self.record else ()))

    def refuse_roles(self, user: str, *roles: str) -> None:
        for role in roles:
            if getattr(self, role) not in (None, (), {}):
                raise InputError(f"{user} cannot use --{role.replace('_', '-')}. Leave it out.")

    def check_known_beforehand(self, names: Names, use: str) -> None:
        """Refuse the outcome and the treatment where only a baseline column will do."""
        for name in several(names):
            self.data.column(name)
            if name in (self.outcome, self.received, *self.treatments, *self.rewards):
                role = "outcome" if name in (self.outcome, *self.rewards) else "treatment"
                raise InputError(
                    f'"{name}" is the {role}, so it cannot be {use}. '
                    "Use only columns that were known before the arms were assigned."
                )

    def _check(self) -> None:
        if (bool(self.outcome), bool(self.treatments)) != (not self.rewards,) * 2:
            raise InputError("give --outcome and --treatment, or else --rewards.")
        for name in self.rewards or (self.outcome,):
            self.data.numbers(name)
        for name in self.treatments:
            self.data.column(name)
        for given in (self.received, self.cost, self.propensity):
            if isinstance(given, str) and given != "estimate":
                self.data.column(given)
        if self.outcome in self.treatments:
            raise InputError(f'"{self.outcome}" cannot be both the outcome and the treatment.')
        self.check_known_beforehand(self.covariates, "a covariate")
        self.check_known_beforehand(list(self.strata), "a stratum")
        self.check_known_beforehand(self.cluster, "the cluster")
        self.check_known_beforehand(self.weights, "the weight")
        if self.cluster in self.covariates:
            raise InputError(
                f'"{self.cluster}" is the id of the cluster, so it cannot be a covariate. '
                "Leave it out of --covariates."
            )
        for name in self.split_on or ():
            if name not in self.covariates:
                raise InputError(f'--split-on names "{name}". Add it to --covariates too.')
        if not self.adjusters and self.adjust not in ("auto", "none"):
            raise InputError(f"--adjust {self.adjust} needs --covariates to adjust for.")
        if not self.covariates and self.propensity == "estimate":
            raise InputError("--propensity estimate needs the --covariates that decided the arm.")

    def _join(self, record: Record, data: Dataset, where: str | None) -> Dataset:
        """Take the strata, clusters, probabilities and lost units from the design."""
        self.refuse_roles("--design", "strata", "cluster", "propensity")
        settings, present = record.settings, len(data)
        data, places = record.join(data)
        self.absent = len(data) - present
        self.check_known_for_all(parse(where).columns if where else (), "--where")

        self.treatments = self.treatments or (record.column,)
        assigned, arms = record.assignment.gather(places), settings.numbered_arms()
        if self.treatment in data.frame.columns or self.treatment != record.column:
            given = label_numbers(data.labelled(self.treatment), arms, f'"{self.treatment}"')
            data.refuse(
                (given >= 0) & (given != label_numbers(assigned, arms, "the record")),
                self.treatment,
                "which is not the arm in the design record. Give the arm taken as --received.",
            )
        data = data.with_typed([assigned.alias(self.treatment)])
        self.control = arms.labels[0] if self.control is None else self.control
        self.strata, self.cluster = settings.strata, settings.cluster
        if self.cluster is None and np.bincount(places).max() > 1:
            self.cluster = settings.id
        shares = np.array(settings.shares)
        if settings.existing is not None:
            shares = np.array([(record.assignment == arm).mean() for arm in settings.arms])
        self.propensity = dict(zip(settings.arms, shares.tolist(), strict=True))
        self._places = np.zeros(data.rows.max() + 1, np.int64)
        self._places[data.rows] = places
        return data.filter(data.matching(where))

    def places_of(self, data: Dataset) -> Ints:
        """Where these rows stand in the design record."""
        return self._places[data.rows]

    def check_known_for_all(self, names: Iterable[str], use: str) -> None:
        """A unit that is absent from the data has only the columns in the design record."""
        known = self.record.settings.columns if self.record else ()
        if self.absent and (unknown := [name for name in names if name not in known]):
            raise InputError(
                f"{use} uses {listing(unknown)}, unknown for the {self.absent:,} units of the "
                "design that are absent from the data. Add their rows, with the outcome empty."
            )
