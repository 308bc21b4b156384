"""Progress bars on standard error: only on a terminal, and only once work has taken a second."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

_DELAY = 1.0
_state = threading.local()


@contextmanager
def working(label: str) -> Iterator[None]:
    """A bar that pulses for as long as the block runs. `track` adds its own beneath."""
    if getattr(_state, "display", None) or not sys.stderr.isatty():
        yield
        return
    columns: Any = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    display = Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    display.add_task(label, total=None)
    timer = threading.Timer(_DELAY, display.start)
    _state.display = display
    timer.start()
    try:
        yield
    finally:
        _state.display = None
        timer.cancel()
        timer.join()
        if display.live.is_started:
            display.stop()


def track[Item](items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    display = getattr(_state, "display", None)
    if display is None or total < 2:
        yield from items
        return
    task = display.add_task(label, total=total)
    try:
        for item in items:
            yield item
            display.advance(task)
    finally:
        display.remove_task(task)
