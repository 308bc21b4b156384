"""What a column's cells mean: numbers, dates, truth values or text."""

import math

import polars as pl

from pigou.errors import InputError

MISSING = ["", ".", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]

_LABEL = r"^(0\d+|\d{19,})$"  # such as 007, or too long to be a measurement
_DECIMAL_COMMA = r"^[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+([eE][+-]?\d+)?)?$"
_THOUSANDS_COMMA = r"^[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$"


def is_text(dtype: pl.DataType) -> bool:
    """Whether a column's meaning depends on its cells, and not on its type alone."""
    long_whole = isinstance(dtype, pl.Decimal) and dtype.scale == 0  # too long for a float, maybe
    return long_whole or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Time)


def interpret(column: pl.Series, settled: pl.DataType | None = None) -> pl.Series:
    """The column as Int64, Float64, Boolean, Date, Datetime or String, with null for missing.

    `settled` is the type of the whole column, where this is only a batch of it.
    """
    dtype = column.dtype
    if dtype.is_nested() or dtype == pl.Object or isinstance(dtype, pl.BaseExtension):
        raise InputError(f'column "{column.name}" holds {dtype} values. Use numbers or text.')
    if dtype == pl.Binary:  # such as a UUID
        return column.bin.encode("hex")
    if dtype.is_integer():
        return column if dtype == pl.UInt64 else column.cast(pl.Int64)
    if (dtype.is_numeric() and not is_text(dtype)) or dtype == pl.Null:
        column = column.cast(pl.Float64)
        return column.fill_nan(None) if math.isnan(column.sum()) else column
    if dtype == pl.Datetime:
        return column.dt.replace_time_zone(None).cast(pl.Datetime("us"))
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype in (pl.Boolean, pl.Date):
        return column
    text, keep = column.cast(pl.String), settled == pl.String
    if len(text) > 5_000 and text.head(1_000).n_unique() < 300:
        levels = text.unique()
        values = text.replace_strict(levels, _interpret_text(levels, keep))
    else:
        values = _interpret_text(text, keep)
    return values if settled is None else values.cast(settled)


def _interpret_text(text: pl.Series, keep: bool) -> pl.Series:
    for dtype in () if keep else (pl.Int64, pl.Float64):  # clean numbers need no tidying
        values = text.cast(dtype, strict=False)
        if values.null_count() == text.null_count() and not text.str.contains(_LABEL).any():
            return interpret(values)
    text = as_text(text)
    present = without_missing(text)
    if not keep and not present.str.contains(_LABEL).any():
        for attempt in (_numbers, _truths, _dates):
            values = attempt(present)
            if values.null_count() == present.null_count():
                return interpret(values)
    return text.set(text == "", None)


def as_text(column: pl.Series) -> pl.Series:
    """Without surrounding spaces, and with each accented letter in one form."""
    return column.cast(pl.String).str.strip_chars().str.normalize("NFC")


def without_missing(text: pl.Series) -> pl.Series:
    return text.set(text.is_in(MISSING).fill_null(False), None)


def _numbers(text: pl.Series) -> pl.Series:
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == text.null_count() else read_numbers(text)


def read_numbers(text: pl.Series) -> pl.Series:
    """Text as numbers, with null where a cell is not one. Commas are read one way a column."""
    if text.str.contains(r"\d\s\d{3}").any():
        grouped = text.str.contains(r"^[+-]?\d{1,3}(\s\d{3})+([.,]\d+)?$").fill_null(False)
        text = text.str.replace_all(r"\s", "").zip_with(grouped, text)
    if text.str.contains(",", literal=True).any():
        numeric = text.filter(text.str.contains(r"^[+-]?\d[\d.,eE+-]*$"))
        decimal = numeric.str.contains(_DECIMAL_COMMA).all()
        thousands = numeric.str.contains(_THOUSANDS_COMMA).all()
        examples = numeric.filter(numeric.str.contains(",", literal=True))
        if decimal and thousands and len(examples):
            raise InputError(
                f'column "{text.name}" holds "{examples[0]}", which may mean '
                f"{examples[0].replace(',', '.')} or {examples[0].replace(',', '')}. "
                "Save the file with decimal points and no thousands separators."
            )
        if decimal and len(examples):
            text = text.str.replace_many([".", ","], ["", "."])
        elif thousands:
            text = text.str.replace_all(",", "", literal=True)
    return text.cast(pl.Float64, strict=False)


def _truths(text: pl.Series) -> pl.Series:
    truths = {"true": True, "false": False}
    return text.str.to_lowercase().replace_strict(truths, default=None, return_dtype=pl.Boolean)


def _dates(text: pl.Series) -> pl.Series:
    """Only forms that leave no doubt: 01/02/2024 stays text."""
    if text.str.contains(r"^\d{4}-\d\d-\d\d[ T]").any():
        return text.str.replace("T", " ").str.to_datetime(
            "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False
        )
    if text.str.contains(r"^\d\d? [A-Za-z]{3} \d{4}$").any():
        return text.str.to_date("%d %b %Y", strict=False)
    ordered = text.str.replace(r"^(\d{4})/(\d+)/", "$1-$2-").str.extract(r"^(\d{4}-.*)")
    return ordered.str.to_date("%Y-%m-%d", strict=False)
