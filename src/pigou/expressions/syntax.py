"""Text to a checked syntax tree, and names and values back to text. Nothing is ever executed."""

import ast
import json
import keyword
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

from pigou.errors import InputError

MOST_CHARACTERS = 1_000_000
MOST_DEPTH = 100

NEGATED: dict[type, type[ast.cmpop]] = {ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is}
_ALLOWED = (
    *(ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.Set, ast.IfExp),
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.UAdd),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.Compare, ast.cmpop),
)
_CONSTANTS = (str, int, float, type(None))
# String literals come first, so that a backtick inside one is left alone.
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`((?:[^`]|``)+)`""")
_GRAMMAR = (
    "An expression holds column names (in backticks if they have spaces), numbers, quoted text, "
    "comparisons (== for equality), arithmetic, in, is None, and, or, not, and if ... else."
)


@dataclass(frozen=True)
class Expression:
    text: str
    tree: ast.expr
    columns: tuple[str, ...]


@dataclass(frozen=True)
class _Part:
    """A checked tree, with its size and depth as if every definition were written out."""

    tree: Any
    size: int
    depth: int
    columns: dict[str, None]


def parse(text: str, definitions: Iterable[tuple[str, str]] = ()) -> Expression:
    """A name that is defined stands for its own expression, which may use earlier ones."""
    known: dict[str, _Part] = {}
    for name, part in (*definitions, ("", text)):
        known[name] = _checked(*_parse_alone(part), known, part.strip())
    return Expression(text.strip(), known[""].tree, tuple(known[""].columns))


def _parse_alone(text: str) -> tuple[ast.expr, dict[str, str]]:
    """The tree, and the names in backticks by what stands in for them."""
    if not isinstance(text, str):
        raise InputError(f'an expression must be text, such as "age <= 30", not {text!r}.')
    text = text.strip()
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"an expression has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}."
        )
    stand_ins: dict[str, str] = {}
    prefix = "column_"
    while prefix in text:
        prefix += "x"

    def stand_in(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        name = f"{prefix}{len(stand_ins)}"
        stand_ins[name] = match[1].replace("``", "`")
        return f" {name} "

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_QUOTED.sub(stand_in, text).strip(), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise InputError(f"cannot read the expression `{text}`. {_GRAMMAR}") from None
    return tree, stand_ins


def _checked(
    tree: ast.expr, stand_ins: dict[str, str], known: dict[str, _Part], text: str
) -> _Part:
    columns: dict[str, None] = {}
    size = deepest = 0

    def visit(node: Any, depth: int) -> Any:
        nonlocal size, deepest
        part = None
        if isinstance(node, ast.Name):
            node.id = stand_ins.get(node.id, node.id)
            part = known.get(node.id) or _Part(node, 1, 0, {node.id: None})
            columns.update(part.columns)
        size, deepest = (
            size + (part.size if part else 1),
            max(deepest, depth + (part.depth if part else 0)),
        )
        if deepest > MOST_DEPTH:
            raise InputError(f"an expression is nested more than {MOST_DEPTH} deep. Simplify it.")
        if size > MOST_CHARACTERS:
            raise InputError(
                f"an expression has over {MOST_CHARACTERS:,} parts, which is the limit."
            )
        odd = isinstance(node, ast.Constant) and not isinstance(node.value, _CONSTANTS)
        if odd or not isinstance(node, _ALLOWED):
            raise InputError(
                f"the expression `{text}` uses something that is not allowed. {_GRAMMAR}"
            )
        for field, child in () if part else ast.iter_fields(node):
            if isinstance(child, list):
                child[:] = [visit(item, depth + 1) for item in child]
            elif isinstance(child, ast.AST):
                setattr(node, field, visit(child, depth + 1))
        return part.tree if part else node

    tree = visit(tree, 0)
    return _Part(tree, size, deepest, columns)


def write_name(name: str) -> str:
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else "`" + name.replace("`", "``") + "`"


def write_value(value: object) -> str:
    if isinstance(value, str | date):
        return json.dumps(str(value), ensure_ascii=False)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return repr(value)
