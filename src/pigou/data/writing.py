"""Tables back to the user: as a file written whole, or as a frame of their own library."""

import os
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

from pigou.errors import InputError

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def to_native(frame: pl.DataFrame, library: str) -> Any:
    if library == "polars":
        return frame
    import narwhals as nw

    return nw.from_arrow(frame.to_arrow(), backend=nw.Implementation(library)).to_native()  # type: ignore[arg-type]


def check_output(path: Path, force: bool) -> None:
    if path.suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise InputError(f'cannot write "{path}". Name a .csv, .tsv or .parquet file.')
    if path.exists() and not force:
        raise InputError(f'"{path}" exists. Choose another name, or replace it with --force.')


def write(frame: pl.DataFrame, path: Path) -> None:
    """Write beside the target and rename, so that the file appears whole or not at all."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            if path.suffix.lower() == ".parquet":
                frame.write_parquet(draft)
            else:
                frame.write_csv(draft, separator=_SEPARATORS[path.suffix.lower()])
            os.replace(draft, path)
    except OSError as error:
        raise InputError(f'cannot write "{path}": {error.strerror or error}.') from None
