"""Array types, and the sums and hashes that every layer needs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from operator import add
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# NumPy's stubs misjudge the dtype of ordinary calls, so only the names tell these apart.
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]

# Once glibc has freed a block this large, it keeps smaller ones for reuse (see mallopt(3)).
# Otherwise every temporary array faults in fresh pages, which nearly doubles the cost of a pass.
np.empty(30 << 20, np.uint8)


class Each(tuple):  # type: ignore[type-arg]
    """A tuple that adds item by item."""

    def __add__(self, other: Each) -> Each:  # type: ignore[override]
        return Each(map(add, self, other, strict=True))


class Additive:
    """For a dataclass whose fields all add."""

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]  # type: ignore[arg-type]
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in names))


@dataclass(frozen=True)
class Extent:
    """The least and greatest of some values. Adding two spans both."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> Extent:
        return cls(values.min(initial=np.inf), values.max(initial=-np.inf))

    def __add__(self, other: Extent) -> Extent:
        return Extent(min(self.low, other.low), max(self.high, other.high))


def add_up(parts: Iterable[Any]) -> Any:
    """The sum of the parts that are not None; None if there is no other."""
    total = None
    for part in parts:
        if part is not None:
            total = part if total is None else total + part
    return total


def scramble(keys: Ints, salt: int) -> Ints:
    """A bijective hash to 64 bits: the finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    x = keys.astype(np.uint64)
    x *= np.uint64(0x9E3779B97F4A7C15)
    x += np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x ^= x >> np.uint64(shift)
        x *= np.uint64(factor)
    x ^= x >> np.uint64(31)
    return x


def draw_salt(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def group_sums(group: Ints, values: Floats, groups: int) -> Floats:
    """Add up the rows of `values` by group, in one pass whatever their shape."""
    if values.ndim == 1:
        return np.bincount(group, values, groups)
    n, width = len(group), math.prod(values.shape[1:])
    if values.size < 12_000:  # quicker than making a sparse matrix
        places = group.astype(np.intp)[:, None] * width + np.arange(width)
        sums = np.bincount(places.ravel(), values.ravel(), groups * width)
        return sums.astype(float, copy=False).reshape(groups, *values.shape[1:])
    columns = np.ones(n), group.astype(np.int32, copy=False), np.arange(n + 1, dtype=np.int32)
    indicator = sparse.csc_array(columns, shape=(groups, n))
    sums = indicator @ values.reshape(n, width)
    return sums.reshape(groups, *values.shape[1:])


def pick(table: Floats, column: Ints) -> Floats:
    """From each row of the table, the entry in its own column."""
    if table.strides[0] == 0 and len(table):  # the rows are all the same
        return table[0].take(column)
    if column.strides == (0,) and len(column):
        return table[:, column[0]]
    return np.ravel(table.T).take(column * len(table) + np.arange(len(table)))


def by_group(values: Floats, group: Ints) -> Floats:
    """Each row's entry or row of `values`, stored once if they are all the same."""
    if (values == values[0]).all():
        return np.broadcast_to(values[0], (len(group), *values.shape[1:]))
    return values.T.take(group, axis=-1).T


def intervals(cuts: Floats, values: Floats) -> Ints:
    """How many of the sorted cuts each value is above. A missing value is above them all."""
    if len(cuts) > 100:
        return np.searchsorted(cuts, values)
    return len(cuts) - (values <= cuts[:, None]).view(np.int8).sum(axis=0, dtype=np.int8)


def ratio(top: Floats | float, bottom: Floats) -> Floats:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    out = np.zeros(np.broadcast_shapes(np.shape(top), np.shape(bottom)))
    return np.divide(top, bottom, out=out, where=bottom != 0)


class Groups:
    """Rows that share a key, numbered in order of appearance, so that renaming changes nothing.

    Without keys every row is its own group, at no cost.
    """

    def __init__(self, keys: Ints | None, n: int) -> None:
        self.single, self.count = keys is None, n
        self.leaders: Ints | slice = slice(None)  # picks each group's first row
        if keys is None:
            return
        starts = np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=starts[1:])
        runs = np.flatnonzero(starts)
        self.first, self.index = runs, np.cumsum(starts) - 1
        ordered = np.sort(keys[runs])
        if (ordered[1:] == ordered[:-1]).any():  # some group's rows are not all together
            _, first, index = np.unique(keys[runs], return_index=True, return_inverse=True)
            order = np.argsort(first)
            self.first, self.index = runs[first[order]], np.argsort(order)[index][self.index]
        self.leaders, self.count = self.first, len(self.first)

    @cached_property
    def first(self) -> Ints:
        return np.arange(self.count)

    @cached_property
    def index(self) -> Ints:
        return self.first

    def totals(self, values: Floats) -> Floats:
        """One row a group."""
        return values if self.single else group_sums(self.index, values, self.count)

    def means(self, values: Floats) -> Floats:
        if self.single:
            return values
        return (self.totals(values).T / np.bincount(self.index)).T

    def spread(self, values: Floats) -> Floats:
        """Give each row its group's total."""
        return values if self.single else self.totals(values)[self.index]
