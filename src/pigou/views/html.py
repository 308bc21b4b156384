"""A result as HTML: a fragment for a notebook, or one self-contained page."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pigou.views.values import Block


@cache
def _templates() -> Environment:
    loader = PackageLoader("pigou.views")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def fragment(blocks: Sequence[Block]) -> str:
    return _templates().get_template("blocks.html").render(blocks=blocks)


def page(svg: bytes, **parts: Any) -> str:
    """matplotlib has escaped the text in the figure; the template escapes all the rest."""
    drawing = svg.decode()
    return (
        _templates()
        .get_template("report.html")
        .render(figure=drawing[drawing.index("<svg") :], **parts)
    )
