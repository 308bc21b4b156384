"""A search's time limit, and its threads."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from numba import config

from pigou.progress import track

LONG_SECONDS = 60


class Clock:
    """`exact` turns false once any work has been skipped."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit, self.exact = limit, True
        self._end = time.monotonic() + (float("inf") if limit is None else limit)
        self._announced = False

    def expired(self) -> bool:
        self.exact &= time.monotonic() < self._end
        return time.monotonic() >= self._end

    def announce(self, seconds: float) -> None:
        if seconds > LONG_SECONDS and not self._announced:
            self._announced = True
            hours = seconds >= 7_200
            length = f"{seconds / 3_600:,.0f} hours" if hours else f"{seconds / 60:,.0f} minutes"
            ending = (
                "--time-limit gives the best so far sooner"
                if self.limit is None
                else f"it will stop after {self.limit:g} s"
            )
            logging.getLogger("pigou").warning("The exact search may take %s; %s.", length, ending)

    def map[Item, Out](
        self, function: Callable[[Item], Out], items: Sequence[Item], small: bool
    ) -> list[Out]:
        """On all cores unless the work is small. Past the limit, all but the first are skipped."""

        def run(numbered: tuple[int, Item]) -> list[Out]:
            return [] if numbered[0] and self.expired() else [function(numbered[1])]

        threads = min(config.NUMBA_NUM_THREADS, os.cpu_count() or 1)  # type: ignore[attr-defined]
        # Even on one thread a pool helps: this one stays free to hear Ctrl-C.
        if small:
            return [out for done in map(run, enumerate(items)) for out in done]
        pool = ThreadPoolExecutor(threads)
        try:
            results = track(pool.map(run, enumerate(items)), "search", len(items))
            return [out for done in results for out in done]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
