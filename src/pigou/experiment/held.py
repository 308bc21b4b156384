"""The rows of a stream that are held in memory: a seeded sample of whole units, from all of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pigou.arrays import Bools, Each, Ints, draw_salt, scramble
from pigou.data import Dataset, Stream
from pigou.data.streams import set_aside
from pigou.experiment.strata import unit_keys

MOST_ROWS = 300_000
_MOST_CELLS = 10_000_000


@dataclass(frozen=True)
class Lottery:
    cluster: str | None
    chance: float
    salt: int

    @classmethod
    def over(cls, stream: Stream, cluster: str | None, seed: int) -> Lottery:
        rows = min(MOST_ROWS, _MOST_CELLS // len(stream.columns))
        return cls(cluster, rows / len(stream), draw_salt(np.random.default_rng([seed, 2])))

    def __call__(self, data: Dataset) -> Bools:
        return self.of(unit_keys(data, self.cluster))

    def of(self, keys: Ints) -> Bools:
        return scramble(keys, self.salt) <= np.uint64(min(int(self.chance * 2**64), 2**64 - 1))


def survey[Sum](
    stream: Stream, count: Callable[[Dataset], Sum], drawn: Callable[[Dataset], Bools]
) -> tuple[Sum, Dataset, list[str]]:
    """In one pass: a sum over all rows, the rows drawn, and the columns with a missing value."""
    names = stream.columns

    def look(data: Dataset) -> Each:
        missing = np.array([data.column(name).null_count() for name in names])
        return Each([count(data), set_aside(data.filter(drawn(data))), missing])

    total, parts, missing = stream.total(look)
    return total, stream.gathered(parts), [n for n, k in zip(names, missing, strict=True) if k]
