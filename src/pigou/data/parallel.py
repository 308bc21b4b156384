"""Work on all cores, in order, and never far ahead of whoever takes the results."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor

lazy import loky
lazy import psutil

_WORKER_BYTES = 600e6
_ONE_THREAD = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def spare_bytes() -> float:
    return float(0.8 * psutil.virtual_memory().available)


def on_threads[Item, Out](function: Callable[[Item], Out], items: Iterable[Item]) -> Iterator[Out]:
    """For work in Polars, which lets go of the interpreter's lock."""
    threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        yield from _in_order(pool, function, items, threads)


def in_processes[Item, Out](
    function: Callable[[Item], Out], items: Sequence[Item]
) -> Iterator[Out]:
    """For NumPy on small arrays, which threads do not speed up. See `LOKY_MAX_CPU_COUNT`."""
    workers = min(loky.cpu_count(), len(items), int(spare_bytes() // _WORKER_BYTES))
    if workers < 2:
        yield from map(function, items)
        return
    pool = loky.get_reusable_executor(
        workers,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
        env=dict.fromkeys(_ONE_THREAD, "1") | {"LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"},
    )
    try:
        yield from _in_order(pool, function, items, workers)
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


def _in_order[Item, Out](
    pool: Executor, function: Callable[[Item], Out], items: Iterable[Item], workers: int
) -> Iterator[Out]:
    running = deque[Future[Out]]()
    for item in items:
        running.append(pool.submit(function, item))
        if len(running) > 2 * workers:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
