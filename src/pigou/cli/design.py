"""The flags of `pigou design`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import pigou
from pigou.cli.flags import PRINTED, Numbers, Output, Words


@Parameter(name="*")
@dataclass(kw_only=True)
class Options:
    """The keywords of `pigou.design`.

    Parameters
    ----------
    covariates
        Columns to balance: numbers, text or dates.
    categorical
        Covariates whose numbers are only labels.
    id
        The column that names each row. The endline file is joined to the record by it.
    arms
        The arms' labels. By default: control treated.
    shares
        The arms' shares, in the same order. By default, equal.
    strata
        Blocks within which the shares are kept. COLUMN=c1,c2 cuts a number into intervals.
    cluster
        The column of groups that are assigned whole.
    existing
        The column of arms given in earlier waves. Rows where it is empty are assigned.
    predicts
        A baseline outcome. It is balanced, and sets the covariates' importance.
    estimator
        Whose risk to minimise: difference (in means) or bayes.
    kernel
        squared-exponential, matern-5/2, matern-3/2, matern-1/2 or linear.
    length_scale
        In standard deviations: one, or one for each covariate. By default, their count's root.
    r2
        The share of the outcome's variance that the covariates are expected to explain.
    arm_correlation
        The prior correlation between the arms' responses. 1 is a constant effect.
    prior_mean
        A column of expected outcomes in standard deviations, or one for each arm.
    search
        random, greedy or anneal. auto is a short annealing, and a long one if deterministic.
    deterministic
        Take the best assignment found, with no lottery.
    seed
        By default a fresh one, which is printed and recorded.
    out
        The file to write: the input's columns and one more.
    record
        The JSON file to write, for `estimate --design` and for audit.
    column
        The name of the new column.
    where
        An expression that picks the rows to assign.
    encoding
        The encoding of text that is not UTF-8.
    sheet
        The sheet of a workbook.
    """

    covariates: Words = None
    categorical: Words = None
    id: str | None = None
    arms: Words = None
    shares: Numbers = None
    strata: Words = None
    cluster: str | None = None
    existing: str | None = None
    predicts: str | None = None
    estimator: str = "difference"
    kernel: str = "squared-exponential"
    length_scale: Numbers = None
    r2: Annotated[float, Parameter(name="--r2")] = 0.5
    arm_correlation: float = 1.0
    prior_mean: Words = None
    search: str = "auto"
    deterministic: bool = False
    seed: int | None = None
    out: Path | None = None
    record: Path | None = None
    column: str = "arm"
    where: str | None = None
    encoding: str | None = None
    sheet: str | None = None


def design(data: Path, /, *, options: Options | None = None, output: Output = PRINTED) -> None:
    """Who goes into which arm?

    Parameters
    ----------
    data
        A CSV, Excel, Stata, SPSS or Parquet file, with one row a unit.
    """
    chosen = asdict(options or Options())
    output.show(lambda: pigou.design(data, force=output.force, **chosen), data)
