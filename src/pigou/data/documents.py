"""Versioned JSON files: design records and policies."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from pigou.data.writing import whole_file
from pigou.errors import InputError


def write_document(path: Path, kind: str, version: int, body: dict[str, Any]) -> None:
    entries = {"format": kind, "version": version} | body
    lines = (f"  {json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in entries.items())
    with whole_file(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read_document[Saved](
    path: Path,
    kind: str,
    version: int,
    build: Callable[[dict[str, Any]], Saved],
    most_bytes: int = 4_000_000_000,
) -> Saved:
    try:
        if path.stat().st_size > most_bytes:
            raise ValueError(f"it is larger than the limit of {most_bytes // 10**6:,} MB")
        body = json.loads(path.read_bytes())
        if body["format"] != kind:
            raise ValueError(f"it is a {body['format']}")
        if body["version"] > version:
            raise ValueError(f"its format is version {body['version']}; upgrade pigou")
        return build(body)
    except OSError as error:
        raise InputError(f'cannot read "{path}": {error.strerror}.') from None
    except KeyError as error:
        raise InputError(f"{path.name} is not a whole {kind}: it lacks {error}.") from None
    except (
        *(ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError),
        pl.exceptions.PolarsError,
    ) as error:
        raise InputError(f"cannot read {path.name} as a {kind}: {error}") from None
