"""Text to a checked syntax tree, and names and values back to text. Nothing is ever executed."""

import ast
import json
import keyword
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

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


def parse(text: str, definitions: Iterable[tuple[str, str]] = ()) -> Expression:
    """A name that is defined stands for its own expression, which may use earlier ones."""
    known: dict[str, tuple[ast.expr, int]] = {}  # each one's tree, and its count of nodes

    class Expand(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return known[node.id][0] if node.id in known else node

    for name, part in (*definitions, ("", text)):
        tree = _parse_alone(part)
        size = sum(known.get(getattr(node, "id", ""), (node, 1))[1] for node in ast.walk(tree))
        if size > MOST_CHARACTERS:
            raise InputError(f"an expression has {size:,} parts; the limit is {MOST_CHARACTERS:,}.")
        known[name] = Expand().visit(tree) if known else tree, size
    tree = known[""][0]
    _check(tree, text, depth=0)
    names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    return Expression(text.strip(), tree, tuple(dict.fromkeys(names)))


def _parse_alone(text: str) -> ast.expr:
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
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"cannot read the expression `{text}`. {_GRAMMAR}") from None
    _check(tree, text, depth=0)
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    for node in names:
        node.id = stand_ins.get(node.id, node.id)
    return tree


def _check(node: ast.AST, text: str, depth: int) -> None:
    if depth > MOST_DEPTH:
        raise InputError(f"an expression is nested more than {MOST_DEPTH} deep. Simplify it.")
    odd = isinstance(node, ast.Constant) and not isinstance(node.value, str | int | float | None)
    if odd or not isinstance(node, _ALLOWED):
        raise InputError(f"the expression `{text}` uses something that is not allowed. {_GRAMMAR}")
    for child in ast.iter_child_nodes(node):
        _check(child, text, depth + 1)


def write_name(name: str) -> str:
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else "`" + name.replace("`", "``") + "`"


def write_value(value: object) -> str:
    if isinstance(value, str | date):
        return json.dumps(str(value), ensure_ascii=False)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return repr(value)
