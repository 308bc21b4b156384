"""The flags of `pigou bound`."""

from dataclasses import asdict
from pathlib import Path

import pigou
from pigou.cli.flags import NO_ROLES, PRINTED, Output, Roles, Words


def bound(
    data: Path,
    /,
    *,
    roles: Roles = NO_ROLES,
    rule: Words = None,
    policy: Words = None,
    cutoffs: Words = None,
    cells: Words = None,
    method: str = "auto",
    learner: str | None = None,
    baseline: str = "nobody",
    draws: int | None = None,
    out: Path | None = None,
    level: float = 0.95,
    seed: int = 0,
    asymptotic: bool = False,
    output: Output = PRINTED,
) -> None:
    """How much does the best targeting gain, at the least?

    Parameters
    ----------
    data
        A CSV, Excel, Stata, SPSS or Parquet file; or a folder or glob.
    rule
        A rule to consider, such as "age <= 30". Repeat it for more.
    policy
        A saved policy to consider. Repeat it for more.
    out
        The JSON file to save the best readable rule in.
    cutoffs
        Treat if COLUMN <= c, for COLUMN=c1,c2 or for every value of COLUMN.
    cells
        Consider every subset of these columns' cells. COLUMN=c1,c2 cuts a number into intervals.
    method
        For a class of rules: ladder, lf, gms, two-step or self-normalized. For a learned policy:
        split, cross-fit or sequential. auto is gms for a named class, and else ladder.
    learner
        gp (the default), series, forest or boosting.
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
    output.show(
        lambda: pigou.bound(
            pigou.Experiment(data, **asdict(roles)),
            rule=rule,
            policy=policy,
            out=out,
            force=output.force,
            cutoffs=cutoffs,
            cells=cells,
            method=method,
            learner=learner,
            baseline=baseline,
            draws=draws,
            level=level,
            seed=seed,
            asymptotic=asymptotic,
        ),
        data,
    )
