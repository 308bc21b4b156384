"""The command line: flags to a verb, and its result to standard output."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, CycloptsError, Parameter

import pigou
from pigou.errors import InputError

if TYPE_CHECKING:
    from pigou.verbs.result import Result

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Numbers = Annotated[list[float] | None, Parameter(consume_multiple=True)]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object and nothing else.")]

app = App(
    name="pigou",
    help="From a randomised experiment to a policy, with guarantees.",
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    result_action="return_none",
)


@Parameter(name="*", group="Roles")
@dataclass(kw_only=True)
class Roles:
    """Which column plays which role.

    Parameters
    ----------
    outcome
        The outcome's column.
    treatment
        The column of the arm assigned; for optimize, the column or columns of the dose.
    control
        The control's label, unless it is 0, false, no, control or placebo.
    minimize
        Smaller outcomes are better.
    covariates
        Columns measured before treatment: numbers, text or dates.
    categorical
        Covariates whose numbers are only labels.
    split_on
        The covariates that a searched rule may use. By default, all that are constant in a cluster.
    strata
        Blocks of the randomisation. COLUMN=c1,c2 cuts a number into intervals.
    propensity
        Known probabilities (P, COLUMN or ARM=P ...), or "estimate" if arms were not randomised.
    cluster
        The column of the unit of randomisation.
    weights
        The column of sampling weights.
    cost
        The cost of treating a row: X, COLUMN or ARM=X ...
    value
        What a unit of the outcome is worth, in the cost's units; for optimize, lambda.
    adjust
        The outcome model: auto, none, linear, gp, forest or boosting.
    missing
        auto drops missing outcomes only where the arms lose alike; drop always does.
    where
        An expression that picks the rows to analyse.
    encoding
        The encoding of delimited text that is not UTF-8.
    """

    outcome: str
    treatment: Annotated[list[str], Parameter(consume_multiple=True)]
    control: str | None = None
    minimize: bool = False
    covariates: Words = None
    categorical: Words = None
    split_on: Words = None
    strata: Words = None
    propensity: Words = None
    cluster: str | None = None
    weights: str | None = None
    cost: Words = None
    value: float = 1.0
    adjust: str = "auto"
    missing: str = "auto"
    where: str | None = None
    encoding: str | None = None


def _show(result: "Result", as_json: bool) -> None:
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result)


@app.command
def bound(
    data: Path,
    /,
    *,
    roles: Roles,
    rule: Words = None,
    cutoffs: Words = None,
    method: str = "auto",
    baseline: str = "nobody",
    draws: int | None = None,
    level: float = 0.95,
    seed: int = 0,
    asymptotic: bool = False,
    as_json: Json = False,
) -> None:
    """How much does the best targeting gain, at the least?

    Parameters
    ----------
    data
        A delimited text or Parquet file.
    rule
        A rule to consider, such as "age <= 30". Repeat it for more.
    cutoffs
        Treat if COLUMN <= c, for COLUMN=c1,c2 or for every value of COLUMN.
    method
        ladder, lf or gms. auto is gms for --rule and --cutoffs, and ladder without them.
    baseline
        nobody, everybody, best (the best one-arm policy), zero or an expression.
    draws
        Gaussian draws for the critical values. By default 20,000, or 4,000 for a large class.
    level
        The confidence level.
    seed
        Seeds the folds and the draws.
    asymptotic
        Use the normal approximation, without the guard against skew.
    """
    result = pigou.bound(
        pigou.Experiment(data, **asdict(roles)),
        rule=rule,
        cutoffs=cutoffs,
        method=method,
        baseline=baseline,
        draws=draws,
        level=level,
        seed=seed,
        asymptotic=asymptotic,
    )
    _show(result, as_json)


@app.command
def optimize(
    data: Path,
    /,
    *,
    roles: Roles,
    objective: str,
    prices: Numbers = None,
    spend: float | None = None,
    range: Numbers = None,
    status_quo: Numbers = None,
    std_error: str | None = None,
    kernel: str | None = None,
    length_scale: Numbers = None,
    signal_sd: float | None = None,
    noise: str = "auto",
    level: float = 0.95,
    seed: int = 0,
    as_json: Json = False,
) -> None:
    """Which copay, tax rate, price or input mix is best?

    Parameters
    ----------
    data
        A delimited text or Parquet file.
    objective
        insurance, tax, production or profit.
    prices
        For production, each input's price; for profit, the cost of one unit.
    spend
        A budget for the inputs of production.
    range
        LO HI of the search, for each input. By default, the doses tried.
    status_quo
        A policy to compare the optimum with.
    std_error
        The column of standard errors, where the rows are published estimates.
    kernel
        squared-exponential, matern-5/2, matern-3/2, matern-1/2 or linear. By default, an average.
    length_scale
        In the dose's units, for each input. By default, an average over lengths.
    signal_sd
        The prior s.d. of the curve about a line. By default, an average over sizes.
    noise
        auto lets the noise differ by dose; pooled does not.
    level
        The probability of the bands and intervals.
    seed
        Seeds the draws from the posterior.
    """
    result = pigou.optimize(
        pigou.Experiment(data, **asdict(roles)),
        objective=objective,
        prices=prices,
        spend=spend,
        range=range,
        status_quo=status_quo,
        std_error=std_error,
        kernel=kernel,
        length_scale=length_scale,
        signal_sd=signal_sd,
        noise=noise,
        level=level,
        seed=seed,
    )
    _show(result, as_json)


@app.command
def example(
    name: str = "training",
    /,
    *,
    out: Path,
    n: int | None = None,
    seed: int = 0,
    force: bool = False,
    as_json: Json = False,
) -> None:
    """Write a simulated experiment whose truth is known.

    Parameters
    ----------
    name
        training, emails or villages.
    out
        The .csv, .tsv or .parquet file to write.
    n
        The number of rows.
    seed
        Another seed gives another sample from the same population.
    force
        Replace the file if it exists.
    """
    _show(pigou.example(name, out=out, n=n, seed=seed, force=force), as_json)


def main(arguments: list[str] | None = None) -> int:
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except (InputError, CycloptsError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0
