"""The flags of `pigou example`."""

from pathlib import Path

import pigou
from pigou.cli.flags import PRINTED, Output


def example(
    name: str = "training",
    /,
    *,
    out: Path,
    n: int | None = None,
    seed: int = 0,
    output: Output = PRINTED,
) -> None:
    """Write a simulated experiment whose truth is known.

    Parameters
    ----------
    name
        training, emails or villages.
    out
        The file to write.
    n
        The number of rows.
    seed
        Another seed gives another sample from the same population.
    """
    output.show(lambda: pigou.example(name, out=out, n=n, seed=seed, force=output.force))
