"""Which column plays which role."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from pigou.data import Dataset, read
from pigou.errors import InputError, check_choice
from pigou.experiment.options import ByArm, Cuts, Names, by_arm, cut_columns, number, several
from pigou.expressions import parse

ADJUSTMENTS = ("auto", "none", "linear", "gp", "forest", "boosting")


class Experiment:
    """Data, and the role of each column in it. Every analysis starts from one.

    Parameters
    ----------
    data
        The path of a delimited text or Parquet file, or a data frame.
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
        "auto" drops missing outcomes only where the arms lose alike; "drop" always does.
    where
        An expression that picks the rows to analyse.
    encoding
        The encoding of delimited text that is not UTF-8.
    """

    def __init__(
        self,
        data: object,
        *,
        outcome: str,
        treatment: str | Sequence[str],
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
        where: str | None = None,
        encoding: str | None = None,
    ) -> None:
        if isinstance(adjust, str) or not hasattr(adjust, "get_params"):
            check_choice("--adjust", adjust, ADJUSTMENTS)
        check_choice("--missing", missing, ("auto", "drop"))
        self.data = _select(read(data, encoding), where)
        columns = self.data.frame.columns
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
        self._check()

    def __repr__(self) -> str:
        return (
            f"<Experiment: {self.outcome} by {', '.join(self.treatments)}, {len(self.data):,} rows>"
        )

    @property
    def treatment(self) -> str:
        if len(self.treatments) != 1:
            raise InputError("--treatment takes one column here: that of the arm assigned.")
        return self.treatments[0]

    def refuse_roles(self, user: str, *roles: str) -> None:
        for role in roles:
            if getattr(self, role) not in (None, (), {}):
                raise InputError(f"{user} cannot use --{role.replace('_', '-')}. Leave it out.")

    def check_known_beforehand(self, names: Names, use: str) -> None:
        """Refuse the outcome and the treatment where only a baseline column will do."""
        for name in several(names):
            self.data.column(name)
            if name == self.outcome or name in self.treatments:
                role = "outcome" if name == self.outcome else "treatment"
                raise InputError(
                    f'"{name}" is the {role}, so it cannot be {use}. '
                    "Use only columns that were known before the arms were assigned."
                )

    def _check(self) -> None:
        self.data.numbers(self.outcome)
        for name in self.treatments or ("",):
            self.data.column(name)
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
        if not self.covariates and self.adjust not in ("auto", "none"):
            raise InputError(f"--adjust {self.adjust} needs --covariates to adjust for.")
        if not self.covariates and self.propensity == "estimate":
            raise InputError("--propensity estimate needs the --covariates that decided the arm.")


def _select(data: Dataset, where: str | None) -> Dataset:
    if not len(data):
        raise InputError(f"{data.name} has no rows.")
    if where is None:
        return data
    keep = data.evaluate(parse(where))
    if keep.dtype != pl.Boolean:
        raise InputError(f"--where `{where}` must be true or false in each row: use a comparison.")
    if not keep.any():
        raise InputError(f"--where `{where}` leaves no rows of {data.name}.")
    return data.filter(keep.fill_null(False).to_numpy())
