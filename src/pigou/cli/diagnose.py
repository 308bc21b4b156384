"""The flags of `pigou diagnose`."""

from dataclasses import asdict
from pathlib import Path

import pigou
from pigou.cli.flags import NO_ROLES, PRINTED, Numbers, Output, Roles, Words


def diagnose(
    data: Path,
    /,
    *,
    roles: Roles = NO_ROLES,
    cells: Words = None,
    margin: Numbers = None,
    rule: Words = None,
    cutoffs: Words = None,
    arm: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    asymptotic: bool = False,
    output: Output = PRINTED,
) -> None:
    """Is there anything to target on, and can the usual inference be trusted?

    Parameters
    ----------
    data
        A CSV, Excel, Stata, SPSS or Parquet file; or a folder or glob.
    cells
        Columns whose combinations are the cells. COLUMN=c1,c2 cuts a number into intervals.
    margin
        ETA DELTA of the margin assumption to test.
    rule
        A rule to compare with treating everybody. Repeat it for more.
    cutoffs
        More such rules: treat if COLUMN <= c, for COLUMN=c1,c2.
    arm
        The arm to compare with the control. By default the first.
    level
        The confidence level.
    seed
        Seeds the folds and the draws.
    asymptotic
        Use the normal approximation, without the guard against skew.
    """
    output.show(
        lambda: pigou.diagnose(
            pigou.Experiment(data, **asdict(roles)),
            cells=cells,
            margin=margin,
            rule=rule,
            cutoffs=cutoffs,
            arm=arm,
            level=level,
            seed=seed,
            asymptotic=asymptotic,
        ),
        data,
    )
