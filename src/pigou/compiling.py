"""Numba's compiler, as the searches use it."""

from collections.abc import Callable
from typing import Any, cast

from numba import njit


def compiled[Function: Callable[..., Any]](
    *, fastmath: bool = False
) -> Callable[[Function], Function]:
    """The machine code releases the GIL, and is kept on disk if any folder can be written."""

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, nogil=True, fastmath=fastmath)(function))
        except RuntimeError:  # as in a container with a read-only package and home
            return cast(Function, njit(nogil=True, fastmath=fastmath)(function))

    return decorate
