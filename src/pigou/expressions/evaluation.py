"""Evaluate an expression on a frame.

Logic has two values. As in Python, a missing value equals nothing and differs from everything;
it is also neither below nor above anything. So every row takes a defined branch.
Dividing by zero gives a missing value.
"""

import ast
import math
import operator
from collections.abc import Callable
from datetime import datetime
from functools import reduce
from typing import Any

import polars as pl

from pigou.errors import InputError
from pigou.expressions.syntax import NEGATED, Expression

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.Eq: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_NUMBER, _TEXT, _DATE, _TRUTH, _NOTHING = "a number", "text", "a date", "true or false", "None"

_Typed = tuple[pl.Expr, str]


class _MismatchError(Exception):
    """The operands' kinds do not fit the operation."""


def evaluate(expression: Expression, frame: pl.DataFrame, n: int) -> pl.Series:
    """The expression's value in each of the `n` rows; the frame may have no columns."""
    try:
        value, _ = _Compiler(frame).value(expression.tree)
    except _MismatchError as error:
        raise InputError(f"in the expression `{expression.text}`, {error}.") from None
    series = frame.select(value).to_series()
    return series if len(series) == n else series.new_from_index(0, n)


class _Compiler:
    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame, self.schema = frame, frame.schema
        self.worked: dict[ast.expr, tuple[pl.Series, str]] = {}

    def value(self, node: ast.expr) -> _Typed:
        if not isinstance(node, ast.BinOp | ast.IfExp):
            return self.compile(node)
        series, kind = self.series(node)
        return pl.lit(series) if len(series) != 1 else pl.lit(series[0], series.dtype), kind

    def series(self, node: ast.expr) -> tuple[pl.Series, str]:
        """Arithmetic and branches are worked out at once: Polars cannot plan hundreds of them."""
        if node in self.worked:
            return self.worked[node]
        if isinstance(node, ast.BinOp):
            return self.arithmetic(node), _NUMBER
        if isinstance(node, ast.Constant) and isinstance(node.value, float):
            return pl.Series([node.value]), _NUMBER
        value, kind = self.compile(node)
        found = self.frame.select(value).to_series(), kind
        if isinstance(node, ast.IfExp):  # a definition's node stands in many places
            self.worked[node] = found
        return found

    def arithmetic(self, node: ast.BinOp) -> pl.Series:
        operands = []
        for operand in (node.left, node.right):
            series, kind = self.series(operand)
            _need_number(operand, kind)
            operands.append(series.cast(pl.Float64))
        a, b = operands
        if isinstance(node.op, ast.Div | ast.FloorDiv | ast.Mod):
            b = b.set((b == 0).fill_null(False), None)
        result = _OPERATORS[type(node.op)](a, b)
        return result.fill_nan(None) if math.isnan(result.sum()) else result

    def compile(self, node: ast.expr) -> _Typed:
        match node:
            case ast.Name(id=name):
                return self.column(name)
            case ast.Constant(value=None):
                return pl.lit(None), _NOTHING
            case ast.Constant(value=bool(truth)):
                return pl.lit(truth), _TRUTH
            case ast.Constant(value=str(text)):
                return pl.lit(text), _TEXT
            case ast.Constant(value=int(whole)) if whole < 2**63:
                return pl.lit(whole, pl.Int64), _NUMBER
            case ast.Constant(value=int(number) | float(number)):
                return pl.lit(float(str(number)), pl.Float64), _NUMBER
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self.truth(operand), _TRUTH
            case ast.UnaryOp(op=sign, operand=operand):
                size = self.number(operand)
                return (-size if isinstance(sign, ast.USub) else size), _NUMBER
            case ast.BoolOp(op=joiner, values=values):
                join = pl.all_horizontal if isinstance(joiner, ast.And) else pl.any_horizontal
                return join(map(self.truth, values)), _TRUTH
            case ast.Compare(left=left, ops=ops, comparators=rights):
                links = map(self.compare, [left, *rights[:-1]], ops, rights, strict=True)
                return reduce(operator.and_, links), _TRUTH
            case ast.IfExp(test=test, body=body, orelse=orelse):
                yes, no, kind = self.alike(body, orelse)
                return pl.when(self.truth(test)).then(yes).otherwise(no), kind
        raise _MismatchError("a list can only follow `in`")

    def column(self, name: str) -> _Typed:
        # By position, because Polars reads a name such as "^a$" or "*" as a pattern.
        column, dtype = pl.nth(self.schema.names().index(name)), self.schema[name]
        if dtype == pl.Boolean:
            return column, _TRUTH
        if dtype.is_temporal():
            return column.cast(pl.Datetime("us")), _DATE
        return column, _NUMBER if dtype.is_numeric() else _TEXT

    def number(self, node: ast.expr) -> pl.Expr:
        value, kind = self.value(node)
        _need_number(node, kind)
        return value.cast(pl.Float64)

    def truth(self, node: ast.expr) -> pl.Expr:
        value, kind = self.value(node)
        if kind not in (_NUMBER, _TRUTH):
            raise _MismatchError(f"{ast.unparse(node)} is {kind}: compare it with something")
        return value.cast(pl.Boolean).fill_null(False)

    def alike(self, left: ast.expr, right: ast.expr) -> tuple[pl.Expr, pl.Expr, str]:
        """Two operands, brought to one kind."""
        (a, kind), (b, other) = self.value(left), self.value(right)
        if kind == other:
            return a, b, kind
        if {kind, other} == {_NUMBER, _TRUTH}:
            return a.cast(pl.Float64), b.cast(pl.Float64), _NUMBER
        if (kind, other) == (_DATE, _TEXT):
            return a, _date(right), _DATE
        if (kind, other) == (_TEXT, _DATE):
            return _date(left), b, _DATE
        raise _MismatchError(
            f"{ast.unparse(left)} is {kind} but {ast.unparse(right)} is {other}. "
            "Put text in quotes and numbers without; test for a missing value with `is None`"
        )

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> pl.Expr:
        if type(op) in NEGATED:
            return ~self.compare(left, NEGATED[type(op)](), right)
        match op, right:
            case ast.Is() | ast.Eq(), ast.Constant(value=None):
                return self.value(left)[0].is_null()
            case ast.Is(), _:
                raise _MismatchError("`is` can only be followed by None; use == for other values")
            case ast.In(), ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                matches = [self.compare(left, ast.Eq(), item) for item in items]
                return pl.any_horizontal(self.value(left)[0].is_null() & False, *matches)
            case ast.In(), _:
                raise _MismatchError("`in` needs a list, such as [1, 2]")
        a, b, _ = self.alike(left, right)
        return _OPERATORS[type(op)](a, b).fill_null(False)


def _need_number(node: ast.expr, kind: str) -> None:
    if kind not in (_NUMBER, _TRUTH):
        raise _MismatchError(f"{ast.unparse(node)} is {kind}, where a number is needed")


def _date(node: ast.expr) -> pl.Expr:
    try:
        return pl.lit(datetime.fromisoformat(ast.literal_eval(node)), pl.Datetime("us"))
    except ValueError:
        raise _MismatchError(f'{ast.unparse(node)} is not a date such as "2024-01-31"') from None
