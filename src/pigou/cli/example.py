"""The flags of `pigou example`."""

from pathlib import Path

import pigou
from pigou.cli.flags import Json, show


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
    show(pigou.example(name, out=out, n=n, seed=seed, force=force), as_json)
