"""EXPR, the small subset of Python that rules and `--where` are written in."""

from pigou.expressions.evaluation import evaluate
from pigou.expressions.syntax import Expression, parse, write_name, write_value

__all__ = ["Expression", "evaluate", "parse", "write_name", "write_value"]
