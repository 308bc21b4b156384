"""Excel, Stata and SPSS files, which hold typed columns and may hold value labels."""

import logging
from pathlib import Path
from typing import Any

import polars as pl
lazy import fastexcel
lazy import pyreadstat
lazy from xlsxwriter import Workbook

from pigou.data.dataset import Dataset
from pigou.data.headers import (
    MOST_TITLE_ROWS,
    column_names,
    header_row,
    without_empty_rows,
    without_total_row,
)
from pigou.errors import InputError, listing, suggestion

EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
LABELLED = (".dta", ".sav", ".zsav")
_MOST_SHEET_ROWS = 1_048_575


def _tidied(column: pl.Series) -> pl.Series:
    """These formats keep whole numbers as floats, and Excel keeps dates as midnights."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if ((column == column.round()) & (column.abs() < 2**53)).all():
            return column.cast(pl.Int64)
    if column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
        return column.dt.date()
    return column


def read_excel(path: Path, sheet: str | None) -> Dataset:
    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it warns of every empty column
    try:
        book = fastexcel.read_excel(path)
        name = _choose_sheet(book, path, sheet)
        top = book.load_sheet(
            name, header_row=None, skip_rows=0, n_rows=MOST_TITLE_ROWS, dtypes="string"
        )
        header = header_row(top.to_polars().rows())
        frame = book.load_sheet(name, header_row=header, schema_sample_rows=None).to_polars()
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"cannot read {path.name} as a workbook: {str(error).splitlines()[0]}"
        ) from None
    used = [c for c in frame if not (c.name.startswith("__UNNAMED__") and c.null_count() == len(c))]
    names = column_names([column.name for column in used])
    frame = without_empty_rows(pl.DataFrame(dict(zip(names, map(_tidied, used), strict=True))))
    return Dataset(
        without_total_row(frame),
        path.name if len(book.sheet_names) == 1 else f'{path.name}, sheet "{name}"',
    )


def _choose_sheet(book: Any, path: Path, sheet: str | None) -> str:
    names: list[str] = book.sheet_names
    if sheet is not None:
        if sheet not in names:
            raise InputError(f'{path.name} has no sheet "{sheet}". {suggestion(str(sheet), names)}')
        return sheet
    if len(names) == 1:
        return names[0]
    # Notes and codebooks are far smaller than the data.
    sheets = [book.load_sheet(name, header_row=None) for name in names]
    sizes = sorted((each.height * each.width, each.name) for each in sheets)
    if sizes[-1][0] < 5 * sizes[-2][0]:
        raise InputError(f"{path.name} has the sheets {listing(names)}. Name one with --sheet.")
    return sizes[-1][1]


def read_labelled(path: Path, encoding: str | None) -> Dataset:
    """Extended and user-defined missing codes come back as missing."""
    reader: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        frame, about = reader(str(path), output_format="polars", encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"cannot read {path.name}: {error}. If its text is not UTF-8, give its --encoding."
        ) from None
    columns = pl.DataFrame([_tidied(column) for column in frame])
    return Dataset(columns, path.name, labels=about.variable_value_labels)


def _typed(column: pl.Series) -> pl.Series:
    """Text that is a number, and would be written back the same, becomes one."""
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any():
        return column.cast(pl.String)  # these formats would round it
    for dtype in (pl.Int64, pl.Float64) if column.dtype == pl.String else ():
        values = column.cast(dtype, strict=False)
        same = (
            values.cast(pl.String).str.strip_suffix(".0").eq_missing(column.str.strip_suffix(".0"))
        )
        if same.all() and (values.abs() < 1e15).all():
            return values
    return column


def write_workbook(frame: pl.DataFrame, path: Path, labels: dict[str, Any]) -> None:
    frame = pl.DataFrame([_typed(column) for column in frame])
    if path.suffix.lower() == ".xlsx":
        _write_excel(frame, path)
        return
    writer: Any = pyreadstat.write_dta if path.suffix.lower() == ".dta" else pyreadstat.write_sav
    try:
        writer(frame, str(path), variable_value_labels=labels or None)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"cannot write {path.name}: {error}. Write a .csv file instead.") from None


def _write_excel(frame: pl.DataFrame, path: Path) -> None:
    if frame.height > _MOST_SHEET_ROWS:
        raise InputError(f"a sheet holds {_MOST_SHEET_ROWS:,} rows. Write a .csv file instead.")
    options = {"nan_inf_to_errors": True, "remove_timezone": True, "constant_memory": True}
    with Workbook(path, options) as book:
        sheet = book.add_worksheet()
        # Text is always written as text, so that it never becomes a formula or a link.
        sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))
        codes = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}
        styles = {dtype: book.add_format({"num_format": code}) for dtype, code in codes.items()}
        formats = [styles.get(dtype.base_type()) for dtype in frame.dtypes]
        sheet.set_column(0, frame.width, 14)
        sheet.write_row(0, 0, frame.columns)
        for at, row in enumerate(frame.iter_rows(), 1):
            for column, (value, style) in enumerate(zip(row, formats, strict=True)):
                sheet.write(at, column, value, style)
