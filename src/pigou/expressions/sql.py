"""An expression as SQL that DuckDB and SQLite evaluate as `evaluate` does."""

import ast
from collections.abc import Mapping
from datetime import datetime

from pigou.expressions.syntax import NEGATED, Expression

_SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.And: " AND ", ast.Or: " OR "},
    **{ast.Eq: "=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def to_sql(expression: Expression, kinds: Mapping[str, str]) -> str:
    """`kinds` says whether each column is a number, text, truth, date or time."""
    return _Writer(kinds).value(expression.tree)


class _Writer:
    def __init__(self, kinds: Mapping[str, str]) -> None:
        self.kinds = kinds

    def kind(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=name):
                return self.kinds[name]
            case (
                ast.Constant(value=bool())
                | ast.Compare()
                | ast.BoolOp()
                | ast.UnaryOp(op=ast.Not())
            ):
                return "truth"
            case ast.Constant(value=str()):
                return "text"
            case ast.IfExp(body=body):
                return self.kind(body)
        return "number"

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=name):
                column = '"' + name.replace('"', '""') + '"'
                return (
                    f"NULLIF(TRIM(CAST({column} AS TEXT)), '')"
                    if self.kinds[name] == "text"
                    else column
                )
            case ast.Constant(value=str(text)):
                return quote(text)
            case ast.Constant(value=float(number)):
                # With an exponent it is a double. Without, DuckDB would make it a decimal.
                return (
                    repr(number)
                    if "e" in repr(number)
                    else f"{number!r}e0".replace("infe0", "1e999")
                )
            case ast.Constant(value=value):
                return "NULL" if value is None else str(value).upper()
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return f"(NOT {self.truth(operand)})"
            case ast.UnaryOp(op=sign, operand=operand):
                return f"({'-' if isinstance(sign, ast.USub) else '+'}{self.number(operand)})"
            case ast.BinOp(left=left, op=op, right=right):
                return _arithmetic(self.number(left), op, self.number(right))
            case ast.BoolOp(op=joiner, values=values):
                return f"({_SYMBOLS[type(joiner)].join(map(self.truth, values))})"
            case ast.Compare(left=left, ops=ops, comparators=rights):
                links = list(map(self.compare, [left, *rights[:-1]], ops, rights, strict=True))
                return links[0] if len(links) == 1 else f"({' AND '.join(links)})"
        branches = []
        while isinstance(node, ast.IfExp):
            branches.append(f"WHEN {self.truth(node.test)} THEN {self.value(node.body)}")
            node = node.orelse
        return f"CASE {' '.join(branches)} ELSE {self.value(node)} END"

    def number(self, node: ast.expr) -> str:
        ready = isinstance(node, ast.BinOp) or isinstance(getattr(node, "value", None), float)
        return self.value(node) if ready else f"CAST({self.value(node)} AS DOUBLE)"

    def truth(self, node: ast.expr) -> str:
        if isinstance(node, ast.Compare | ast.BoolOp | ast.UnaryOp) and self.kind(node) == "truth":
            return self.value(node)
        return f"COALESCE({self.number(node)} <> 0, FALSE)"

    def beside(self, node: ast.expr, other: ast.expr) -> str:
        """An operand, in the form that the other one calls for."""
        kind = self.kind(other)
        if kind in ("date", "time") and isinstance(node, ast.Constant):
            moment = str(datetime.fromisoformat(str(node.value)))
            return quote(moment.removesuffix(" 00:00:00") if kind == "date" else moment)
        return (
            self.number(node)
            if (self.kind(node), kind) == ("truth", "number")
            else self.value(node)
        )

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> str:
        if type(op) in NEGATED:
            return f"(NOT {self.compare(left, NEGATED[type(op)](), right)})"
        if isinstance(right, ast.Constant) and right.value is None:
            return f"({self.value(left)} IS NULL)"
        if isinstance(right, ast.List | ast.Tuple | ast.Set):
            items = [item for item in right.elts if getattr(item, "value", 0) is not None]
            listed = ", ".join(self.beside(item, left) for item in items)
            found = (
                f"{self.beside(left, items[0])} IN ({listed})"
                if items
                else f"{self.value(left)} IS NULL"
            )
            return f"COALESCE({found}, {len(items) < len(right.elts)})" if right.elts else "FALSE"
        a, b = self.beside(left, right), self.beside(right, left)
        return f"COALESCE({a} {_SYMBOLS[type(op)]} {b}, FALSE)"


def _arithmetic(a: str, op: ast.operator, b: str) -> str:
    quotient = f"({a} / NULLIF({b}, 0))"
    match op:
        case ast.Div():
            return quotient
        case ast.FloorDiv():
            return f"FLOOR{quotient}"
        case ast.Mod():
            return f"({a} - {b} * FLOOR{quotient})"
        case ast.Pow():
            return f"POWER({a}, {b})"
    return f"({a} {_SYMBOLS[type(op)]} {b})"
