"""The flags of `pigou optimize`."""

from dataclasses import asdict
from pathlib import Path

import pigou
from pigou.cli.flags import NO_ROLES, PRINTED, Numbers, Output, Roles


def optimize(
    data: Path,
    /,
    *,
    roles: Roles = NO_ROLES,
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
    output: Output = PRINTED,
) -> None:
    """Which copay, tax rate, price or input mix is best?

    Parameters
    ----------
    data
        A CSV, Excel, Stata, SPSS or Parquet file; or a folder or glob.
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
    output.show(
        lambda: pigou.optimize(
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
        ),
        data,
    )
