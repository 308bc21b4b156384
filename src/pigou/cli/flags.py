"""The flags that several verbs share."""

import json
import shlex
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

lazy from pigou.data.writing import check_replaceable
lazy from pigou.progress import working
lazy from pigou.verbs.result import PICTURES, Result, check_suffix

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Numbers = Annotated[list[float] | None, Parameter(consume_multiple=True)]
WORDS: ContextVar[list[str]] = ContextVar("the command line")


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
        The encoding of text that is not UTF-8.
    sheet
        The sheet of a workbook.
    stream
        Pass over the data in batches; --no-stream loads them. By default, large data are streamed.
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
    sheet: str | None = None
    stream: Annotated[bool | None, Parameter(negative="--no-stream")] = None


NO_ROLES = Roles()


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where the result goes.

    Parameters
    ----------
    json
        Print one JSON object and nothing else.
    report
        Write a self-contained page to this .html file.
    plot
        Write the figure to this .png, .svg or .pdf file.
    force
        Replace files that exist, but never an input.
    """

    json: bool = False
    report: Path | None = None
    plot: Path | None = None
    force: bool = False

    def show(self, run: Callable[[], Result], *files: object) -> None:
        """`files` are the command's others. Everything is checked before the work starts."""
        for path, suffixes in ((self.report, (".html", ".htm")), (self.plot, PICTURES)):
            if path is not None:
                check_suffix(path, suffixes)
                check_replaceable(path, self.force, *files)
        with working("working"):
            result = run()
            if self.plot is not None:
                result.plot(self.plot)
            if self.report is not None:
                words = ["pigou", *WORDS.get()]
                seeded = result.seed and not any(word.startswith("--seed") for word in words)
                result.report(self.report, shlex.join(words) + f" --seed {result.seed}" * seeded)
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if self.json else result)


PRINTED = Output()
