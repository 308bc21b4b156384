"""The flags that several verbs share."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from pigou.verbs.result import Result

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Numbers = Annotated[list[float] | None, Parameter(consume_multiple=True)]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object and nothing else.")]


@Parameter(name="*", group="Roles")
@dataclass(frozen=True, kw_only=True)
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
        drop missing outcomes, or trim as in Lee (2009). auto trims if the arms lose unalike.
    rewards
        Ready-made scores, one column an arm and named as it, in place of outcome and treatment.
    received
        The column of the treatment actually taken.
    design
        The record that `pigou design` wrote.
    where
        An expression that picks the rows to analyse.
    encoding
        The encoding of delimited text that is not UTF-8.
    """

    outcome: Annotated[str, Parameter(show_default=False)] = ""
    treatment: Words = None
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
    rewards: Words = None
    received: str | None = None
    design: Path | None = None
    where: str | None = None
    encoding: str | None = None


NO_ROLES = Roles()


def show(result: "Result", as_json: bool) -> None:
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result)
