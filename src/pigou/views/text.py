"""Plain text, for a terminal or a log."""

from collections.abc import Iterable, Sequence

from pigou.views.values import Block, Notes, Sentence, Table


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def _block(block: Block) -> str:
    match block:
        case Sentence(text):
            return text
        case Notes(items):
            return "\n".join(f"- {item}" for item in items)
        case Table(headings, rows):
            return _table([headings, *rows])


def _table(lines: list[Sequence[str]]) -> str:
    first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, numbers, others, strict=True)]).rstrip()
        for name, *numbers in lines
    )
