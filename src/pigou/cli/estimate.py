"""The flags of `pigou estimate`."""

from dataclasses import asdict
from pathlib import Path

import pigou
from pigou.cli.flags import NO_ROLES, PRINTED, Output, Roles


def estimate(
    data: Path,
    /,
    *,
    roles: Roles = NO_ROLES,
    method: str = "auto",
    redraws: int | None = None,
    level: float = 0.95,
    seed: int = 0,
    asymptotic: bool = False,
    output: Output = PRINTED,
) -> None:
    """Did it work, on average?

    Parameters
    ----------
    data
        A CSV, Excel, Stata, SPSS or Parquet file; or a folder or glob.
    method
        difference, adjusted or bayes. auto adjusts if there are covariates.
    redraws
        Of the --design, for the randomisation test. By default up to 999, fewer for more units.
    level
        The confidence level.
    seed
        Seeds the folds and the redraws.
    asymptotic
        Use the normal approximation, without the guard against skew.
    """
    output.show(
        lambda: pigou.estimate(
            pigou.Experiment(data, **asdict(roles)),
            method=method,
            redraws=redraws,
            level=level,
            seed=seed,
            asymptotic=asymptotic,
        ),
        data,
    )
