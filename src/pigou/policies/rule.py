"""A rule is an expression that gives each row an arm. What is printed is what is applied."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pigou.arrays import Ints
from pigou.errors import InputError
from pigou.experiment import Arms, Rows
from pigou.experiment.arms import label_numbers
from pigou.expressions import Expression, parse, write_value

_CONDITION = re.compile(r"[^\"']*[<>=]")
_WORDS = {"nobody": "False", "everybody": "True"}


@dataclass(frozen=True)
class Rule:
    """`text` is true where a row is treated, or is the arm's label; or "everybody" or "nobody"."""

    text: str
    arms: Arms
    definitions: tuple[tuple[str, str], ...] = ()

    @classmethod
    def always(cls, arm: int, arms: Arms) -> Rule:
        if arm == 0 or len(arms) == 2:
            return cls("everybody" if arm else "nobody", arms)
        return cls(write_value(arms.labels[arm]), arms)

    @classmethod
    def either(cls, condition: str, yes: int, no: int, arms: Arms) -> Rule:
        if len(arms) == 2 and yes:
            return cls(condition, arms)
        first, second = (write_value(arms.labels[arm]) for arm in (yes, no))
        return cls(f"{first} if {condition} else {second}", arms)

    @cached_property
    def expression(self) -> Expression:
        text = _WORDS.get(self.text, self.text) if isinstance(self.text, str) else self.text
        return parse(text, self.definitions)

    def values(self, rows: Rows) -> pl.Series:
        """Truth values, or else arm numbers."""
        values = rows.evaluate(self.expression)
        if values.dtype == pl.Boolean:
            return values.fill_null(False)
        numbers = label_numbers(values, self.arms, f"the rule `{self.text}`")
        if numbers.min() < 0:
            raise InputError(
                f"the rule `{self.text}` gives no arm to {(numbers < 0).sum():,} rows. "
                "Make it a comparison, or say what happens when a value `is None`."
            )
        return pl.Series(numbers)

    def assign(self, rows: Rows) -> Ints:
        if self.text == "nobody":
            return np.broadcast_to(0, len(rows))
        values = self.values(rows)
        if values.dtype == pl.Boolean and len(self.arms) > 2 and values.any():
            raise InputError(
                f"`{self.text}` does not say which of the {len(self.arms) - 1} treated arms "
                "to give. "
                f"Name it, as in {Rule.either('CONDITION', 1, 0, self.arms).text}."
            )
        return values.to_numpy().astype(np.int64)

    def labelled(self, rows: Rows) -> Rule:
        """The same rule, with the arm's label for its value."""
        first, labels = rows.take(slice(1)), [write_value(label) for label in self.arms.labels]
        if not self.expression.columns:
            return Rule(labels[self.assign(first)[0]], self.arms)
        if self.values(first).dtype != pl.Boolean:
            return self
        bare = not isinstance(self.expression.tree, ast.IfExp)
        condition = self.text if bare else f"({self.text})"
        return Rule(f"{labels[1]} if {condition} else {labels[0]}", self.arms, self.definitions)

    @staticmethod
    def columns_in(rules: Iterable[Rule | str]) -> list[str]:
        """The columns that some rules read, known before their arms are."""
        whole = (rule if isinstance(rule, Rule) else Rule(rule, Arms(())) for rule in rules)
        return [name for rule in whole for name in rule.expression.columns]

    def describe(self) -> str:
        if self.text in _WORDS:
            return f"Treat {self.text}"
        if " if " not in self.text and _CONDITION.match(self.text):  # spares parsing a long one
            return f"Treat if {self.text}"
        tree = self.expression.tree
        if isinstance(tree, ast.Constant):
            return f"Give {self.text} to everybody"
        return f"Give {self.text}" if isinstance(tree, ast.IfExp) else f"Treat if {self.text}"
