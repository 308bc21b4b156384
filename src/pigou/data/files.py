"""The files that a path, a folder or a glob names."""

import glob
import os
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from pigou.errors import InputError, listing

PARQUET = (".parquet", ".pq")
_DELIMITED = (".csv", ".tsv", ".txt", ".gz")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"

# Each file, with the columns that its folders give it by being named `column=value`.
Files = dict[Path, dict[str, str | None]]


def files_named(data: object) -> list[Path]:
    """In order of name; none for a frame. As in Spark, a folder's `_x` and `.x` are left out."""
    if not isinstance(data, str | os.PathLike):
        return []
    path = Path(data).expanduser()
    if path.is_dir():
        inside = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
        return sorted(path / file for file in inside if not any(p[0] in "._" for p in file.parts))
    matches = [path] if path.is_file() else map(Path, glob.glob(str(path), recursive=True))
    return sorted(file for file in matches if file.is_file())


def files_to_read(data: str | os.PathLike[str]) -> Files:
    files = files_named(data)
    if not files:
        raise InputError(f'no file "{data}". Check the path.')
    if Path(data, "_delta_log").expanduser().is_dir():
        raise InputError(
            f'"{data}" is a Delta table, whose folder also holds rows that were replaced. '
            "In Python, give polars.scan_delta(folder) or a Spark frame as the data."
        )
    suffixes = {file.suffix.lower() for file in files}
    if len(files) > 1 and not (suffixes <= set(PARQUET) or suffixes <= set(_DELIMITED)):
        raise InputError(
            f'"{data}" has files that end in {listing(sorted(suffixes))}. They must all be '
            'Parquet or all delimited text: pick them with a glob, such as "folder/**/*.parquet".'
        )
    fixed = takewhile(lambda part: not glob.has_magic(part), Path(data).expanduser().parts)
    given = Path(data).expanduser()
    depth = len(given.parts if given.exists() else list(fixed))
    return {file.absolute(): _partition(file.parts[depth:-1]) for file in files}


def _partition(folders: tuple[str, ...]) -> dict[str, str | None]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    return {name: None if value == _NO_VALUE else value for name, value in pairs}
