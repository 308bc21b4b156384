"""A user's table, with columns looked up by name and errors that point at a row."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from pigou.arrays import Bools, Floats, Ints
from pigou.data.cells import as_text, interpret, read_numbers, without_missing
from pigou.errors import InputError, suggestion
from pigou.expressions import Expression, evaluate, parse


class Dataset:
    """Columns are interpreted when first asked for, so one that is not used cannot fail."""

    def __init__(
        self,
        frame: pl.DataFrame,
        name: str,
        library: str = "polars",
        rows: Ints | None = None,
        typed: frozenset[str] = frozenset(),
        labels: dict[str, dict[Any, str]] | None = None,
        types: Mapping[str, pl.DataType] | None = None,
    ) -> None:
        self.frame = frame
        self.name = name
        self.library = library
        self.rows = np.arange(1, frame.height + 1) if rows is None else rows
        self._columns: dict[str, pl.Series] = {}
        self._typed = typed
        self.labels = labels or {}  # by column: Stata's or SPSS's names for its values
        self.types = types or {}  # of text columns, where these rows are a batch of many
        self._part_of: tuple[Dataset, Bools] | None = None

    @classmethod
    def of_typed(cls, frame: pl.DataFrame, n: int, name: str, rows: Ints | None = None) -> Dataset:
        """From columns that are interpreted already. There may be none."""
        numbers = np.arange(1, n + 1) if rows is None else rows
        return cls(frame, name, rows=numbers, typed=frozenset(frame.columns))

    def with_typed(self, columns: list[pl.Series]) -> Dataset:
        typed = self._typed.union(column.name for column in columns)
        replaced = {column.name for column in columns}
        labels = {name: names for name, names in self.labels.items() if name not in replaced}
        return Dataset(
            self.frame.with_columns(columns), self.name, self.library, self.rows, typed, labels
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def head(self) -> Dataset:
        """Rows that show each column's type. With `total`, this is all that a stream has too."""
        return self

    def total[Sum](self, function: Callable[[Dataset], Sum], columns: Sequence[str] = ()) -> Sum:
        return function(self)

    def column(self, name: str) -> pl.Series:
        if name not in self._columns:
            if name not in self.frame.columns:
                hint = suggestion(str(name), self.frame.columns)
                raise InputError(f'no column "{name}" in {self.name}. {hint}')
            column = self.frame.get_column(name)
            if self._part_of is not None:
                column = self._part_of[0].column(name).filter(self._part_of[1])
            elif name not in self._typed:
                column = interpret(column, self.types.get(name))
            self._columns[name] = column
        return self._columns[name]

    def labelled(self, name: str) -> pl.Series:
        """The column with its value labels in place of its codes, if it has any."""
        column, names = self.column(name), self.labels.get(name)
        if not names:
            return column
        codes = column.drop_nulls().unique()
        texts = [names.get(code, str(code)) for code in codes]
        return column.replace_strict(codes, texts, default=None, return_dtype=pl.String)

    def column_as(self, name: str, dtype: pl.DataType) -> pl.Series:
        """A column as a saved policy expects it, whatever these rows alone would make of it."""
        if dtype == pl.String and name in self.frame.columns:
            raw = self.frame.get_column(name)
            text = as_text(raw)
            text = text.str.strip_suffix(".0").replace("NaN", "") if raw.dtype.is_float() else text
            return text.set(text == "", None)
        column = self.column(name)
        if dtype.is_temporal():
            wrong = column.is_not_null().to_numpy() & (not column.dtype.is_temporal())
            self.refuse(wrong, name, "but the policy needs a column of dates such as 2024-01-31.")
            return column if column.dtype.is_temporal() else column.cast(dtype)
        if column.dtype.is_integer() and dtype != pl.Boolean:
            return column
        return pl.Series(name, self.numbers(name)).fill_nan(None).cast(dtype)

    def subset(self, keep: Bools) -> Dataset:
        """Some rows, whose columns mean what they mean in all."""
        part = self.filter(keep)
        if part is not self:
            part._part_of = self, keep
        return part

    def filter(self, keep: Bools) -> Dataset:
        """As if the other rows were not there, so a stray word among them does no harm."""
        if keep.all():
            return self
        frame = self.frame.filter(keep) if self.frame.width else self.frame
        parts = self._typed, self.labels, self.types
        return Dataset(frame, self.name, self.library, self.rows[keep], *parts)

    def matching(self, where: str | None) -> Bools:
        if not len(self):
            raise InputError(f"{self.name} has no rows.")
        keep = self.satisfies(where)
        if not keep.any():
            raise InputError(f"--where `{where}` leaves no rows of {self.name}.")
        return keep

    def satisfies(self, where: str | None) -> Bools:
        if where is None:
            return np.ones(len(self), bool)
        keep = self.evaluate(parse(where))
        if keep.dtype != pl.Boolean:
            raise InputError(
                f"--where `{where}` must be true or false in each row: use a comparison."
            )
        return keep.fill_null(False).to_numpy()

    def evaluate(self, expression: Expression) -> pl.Series:
        frame = pl.DataFrame([self.column(name) for name in expression.columns])
        return evaluate(expression, frame, len(self))

    def numbers(self, name: str, remedy: str = "Correct it, or leave the cell empty.") -> Floats:
        """A column that must hold finite numbers; NaN where one is missing."""
        column = self.column(name)
        if column.dtype.is_temporal():
            raise InputError(f'column "{name}" holds dates, where numbers are needed.')
        if column.dtype == pl.String:
            text = without_missing(column)
            answers = text.str.to_lowercase().replace({"yes": "1", "no": "0"})
            column = read_numbers(answers if text.n_unique() <= 6 else text)
            stray = (column.is_null() & text.is_not_null()).to_numpy()
            self.refuse(stray, name, f"which is not a number. {remedy}")
        values: Floats = column.cast(pl.Float64).to_numpy()
        if not -1e30 <= values.min(initial=0) <= values.max(initial=0) <= 1e30:
            reason = f"which is too large to compute with. {remedy}"
            self.refuse(np.abs(values) > 1e30, name, reason)
        return values

    def refuse(self, bad: Bools, name: str, reason: str) -> None:
        """Raise for the first bad cell of a column, if there is one."""
        if bad.any():
            at = int(bad.argmax())
            cell = self.frame.get_column(name)[at]
            shown = "no value" if cell is None else f'"{cell}"'
            raise InputError(
                f'row {self.rows[at]} of {self.name} has {shown} in column "{name}", {reason}'
            )
