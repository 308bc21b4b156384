"""The flags of `pigou apply`."""

import json
from pathlib import Path

import pigou
from pigou.cli.flags import Json, show
from pigou.errors import InputError


def apply(
    policy: Path,
    data: Path | None = None,
    /,
    *,
    out: Path | None = None,
    sql: bool = False,
    column: str = "arm",
    force: bool = False,
    where: str | None = None,
    encoding: str | None = None,
    as_json: Json = False,
) -> None:
    """Give each row of a file its arm, or print the policy as SQL.

    Parameters
    ----------
    policy
        The file that `learn --out` or `bound --out` saved.
    data
        A delimited text or Parquet file. Its columns are matched by name.
    out
        The file to write: the input's columns and one more.
    sql
        Print an SQL expression for the arm, for DuckDB and SQLite.
    column
        The name of the new column.
    force
        Replace an earlier --out.
    where
        An expression that picks the rows to write.
    encoding
        The encoding of delimited text that is not UTF-8.
    """
    if sql and (data, out, where, encoding) == (None,) * 4:
        text = pigou.Policy.load(policy).sql()
        print(
            json.dumps({"sql": text, "n": 0, "n_dropped": 0, "seed": 0, "notes": []})
            if as_json
            else text
        )
    elif sql or data is None or out is None:
        raise InputError("give either DATA and --out FILE, or --sql alone.")
    else:
        show(
            pigou.apply(
                policy, data, out=out, column=column, force=force, where=where, encoding=encoding
            ),
            as_json,
        )
