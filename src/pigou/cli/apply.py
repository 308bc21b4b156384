"""The flags of `pigou apply`."""

import json
from pathlib import Path

import pigou
from pigou.cli.flags import PRINTED, Output
from pigou.errors import InputError


def apply(
    policy: Path,
    data: Path | None = None,
    /,
    *,
    out: Path | None = None,
    sql: bool = False,
    column: str = "arm",
    where: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    output: Output = PRINTED,
) -> None:
    """Give each row of a file its arm, or print the policy as SQL.

    Parameters
    ----------
    policy
        The file that `learn --out` or `bound --out` saved.
    data
        A CSV, Excel, Stata, SPSS or Parquet file, or a folder or glob.
        Its columns are matched by name.
    out
        The file to write: the input's columns and one more.
    sql
        Print an SQL expression for the arm, for DuckDB and SQLite.
    column
        The name of the new column.
    where
        An expression that picks the rows to write.
    encoding
        The encoding of text that is not UTF-8.
    sheet
        The sheet of a workbook.
    """
    if sql and (data, out, where, encoding, sheet, output.report, output.plot) == (None,) * 7:
        text = pigou.Policy.load(policy).sql()
        printed = {"sql": text, "n": 0, "n_dropped": 0, "seed": 0, "notes": []}
        print(json.dumps(printed) if output.json else text)
        return
    if sql or data is None or out is None:
        raise InputError("give either DATA and --out FILE, or --sql alone.")
    source = {"where": where, "encoding": encoding, "sheet": sheet}
    output.show(
        lambda: pigou.apply(policy, data, out=out, column=column, force=output.force, **source),
        data,
    )
