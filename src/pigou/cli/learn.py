"""The flags of `pigou learn`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import pigou
from pigou.cli.flags import NO_ROLES, PRINTED, Output, Roles


def learn(
    data: Path,
    /,
    *,
    roles: Roles = NO_ROLES,
    kind: str = "tree",
    depth: int | None = None,
    min_leaf: int | None = None,
    budget: float | None = None,
    spend: float | None = None,
    curve: Annotated[bool | None, Parameter(negative="--no-curve")] = None,
    holdout: float | None = None,
    time_limit: float | None = None,
    out: Path | None = None,
    level: float = 0.95,
    seed: int = 0,
    asymptotic: bool = False,
    output: Output = PRINTED,
) -> None:
    """Whom should we treat?

    Parameters
    ----------
    data
        A CSV, Excel, Stata, SPSS or Parquet file; or a folder or glob.
    kind
        tree, linear (an eligibility score) or score (a learned effect).
    depth
        A tree's depth, from 0 to 3. By default, cross-validation picks it.
    min_leaf
        The fewest rows searched that a tree's leaf may hold.
    budget
        The largest share that may be treated.
    spend
        The largest mean --cost a person.
    curve
        Trace the gain against the limit. By default, when there is one.
    holdout
        The share of units kept from the search to judge the rule: 0.25, or 0 with --rewards.
    time_limit
        Seconds after which the best rule so far is taken.
    out
        The JSON file to save the policy in.
    level
        The confidence level.
    seed
        Seeds the folds and the holdout.
    asymptotic
        Use the normal approximation, without the guard against skew.
    """
    output.show(
        lambda: pigou.learn(
            pigou.Experiment(data, **asdict(roles)),
            kind=kind,
            depth=depth,
            min_leaf=min_leaf,
            budget=budget,
            spend=spend,
            curve=curve,
            holdout=holdout,
            time_limit=time_limit,
            out=out,
            force=output.force,
            level=level,
            seed=seed,
            asymptotic=asymptotic,
        ),
        data,
    )
