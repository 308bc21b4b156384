"""A rule that stands alone: it can be saved, applied to new rows, and written as SQL."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pigou.data import Dataset, read
from pigou.data.documents import read_document, write_document
from pigou.data.reading import library_of
from pigou.data.writing import check_new_column, with_column
from pigou.errors import InputError
from pigou.experiment import Arms, Rows
from pigou.experiment.arms import label_numbers
from pigou.expressions import Expression, evaluate, parse
from pigou.expressions.sql import quote, to_sql
from pigou.policies.rule import Rule
lazy from pigou.data.spark import head_of, with_text_column

FORMAT, VERSION = "pigou policy", 1
MOST_BYTES = 10_000_000
_KINDS: dict[str, Any] = {
    "number": pl.Float64,
    "text": pl.String,
    "truth": pl.Boolean,
    "date": pl.Date,
    "time": pl.Datetime("us"),
}


@dataclass(frozen=True, repr=False)
class Policy:
    """`rule` is an expression whose value is an arm's label. The control is the first of `arms`.

    `columns` gives the kind of each column that it reads. `definitions` names parts of it.
    """

    rule: str
    arms: tuple[str, ...]
    columns: dict[str, str]
    definitions: dict[str, str]

    @classmethod
    def of(cls, rule: Rule, rows: Rows) -> Policy:
        rule = rule.labelled(rows)
        types = {name: rows.data.column(name).dtype for name in rule.expression.columns}
        kinds = {
            name: next((kind for kind, known in _KINDS.items() if dtype == known), "number")
            for name, dtype in types.items()
        }
        return cls(rule.text, rule.arms.labels, kinds, dict(rule.definitions))

    def __repr__(self) -> str:
        return "\n".join(
            [*(f"{name} = {text}" for name, text in self.definitions.items()), self.rule]
        )

    @cached_property
    def _expression(self) -> Expression:
        return parse(self.rule, self.definitions.items())

    def save(self, path: str | os.PathLike[str]) -> None:
        body = {key: getattr(self, key) for key in ("arms", "columns", "definitions", "rule")}
        write_document(Path(path), FORMAT, VERSION, body)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Policy:
        def build(body: dict[str, Any]) -> Policy:
            arms = tuple(arm.strip() for arm in body["arms"])
            policy = cls(body["rule"], arms, dict(body["columns"]), dict(body["definitions"]))
            names = policy._expression.columns
            empty = [pl.Series(name, [None], _KINDS[policy.columns[name]]) for name in names]
            policy._labels(pl.DataFrame(empty), 1)
            return policy

        return read_document(Path(path), FORMAT, VERSION, build, MOST_BYTES)

    def _labels(self, frame: pl.DataFrame, n: int) -> pl.Series:
        arms = label_numbers(evaluate(self._expression, frame, n), Arms(self.arms), "the policy")
        if (arms < 0).any():
            raise InputError(f"the policy gives no arm to {(arms < 0).sum():,} rows.")
        return pl.Series(self.arms).gather(arms)

    def labels(self, data: Dataset) -> pl.Series:
        columns = [
            data.column_as(name, _KINDS[self.columns[name]]) for name in self._expression.columns
        ]
        return self._labels(pl.DataFrame(columns), len(data))

    def assign(self, data: object) -> Any:
        """Each row's arm, as a NumPy array of labels. Columns are matched by name."""
        return np.asarray(self.labels(read(data)).to_numpy())

    def apply(self, data: object, column: str = "arm") -> Any:
        """The data, in its own frame library, with each row's arm in one more column."""
        if library_of(data) == "pyspark":
            check_new_column(head := head_of(data), column)
            self.labels(head)
            return with_text_column(data, column, self.labels)
        rows = read(data)
        check_new_column(rows, column)
        return with_column(data, rows, self.labels(rows).alias(column))

    def sql(self) -> str:
        """An SQL expression for the arm's label, for DuckDB and SQLite. NULL is a missing value."""
        if not self._expression.columns:
            return quote(self._labels(pl.DataFrame(), 1)[0])
        return to_sql(self._expression, self.columns)

    def for_arms(self, arms: Arms) -> Rule:
        """The rule, for an experiment with these arms."""
        return Rule(self.rule, arms, tuple(self.definitions.items()))
