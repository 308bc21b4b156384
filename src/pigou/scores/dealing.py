"""Folds and buckets, as functions of the unit alone, so that any batch can work them out."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Ints
from pigou.experiment import Rows


def scramble(keys: Ints, salt: int) -> Ints:
    """A bijective hash to 64 bits: the finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    x = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def draw_salt(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _kind(rows: Rows) -> Ints:
    """A cluster's arm, or -1 for a block, which holds them all."""
    return np.where(rows.in_block, -1, rows.arm)


@dataclass(frozen=True)
class Folds:
    """Each arm's units are cut into equal folds along their hashes."""

    count: int
    salt: int
    cuts: dict[int, Ints]

    @classmethod
    def deal(cls, rows: Rows, count: int, rng: np.random.Generator) -> "Folds":
        salt = draw_salt(rng)
        hashes, kinds = scramble(rows.unit[rows.units.first], salt), _kind(rows)[rows.units.first]
        cuts = {}
        for kind in np.unique(kinds):
            ordered = np.sort(hashes[kinds == kind])
            cuts[int(kind)] = ordered[np.arange(1, count) * len(ordered) // count]
        return cls(count, salt, cuts)

    def __call__(self, rows: Rows) -> Ints:
        hashes, kinds = scramble(rows.unit, self.salt), _kind(rows)
        fold = np.zeros(len(rows), np.int64)
        for kind, cuts in self.cuts.items():
            own = np.flatnonzero(kinds == kind)
            fold[own] = np.searchsorted(cuts, hashes[own], side="right")
        return fold


@dataclass(frozen=True)
class Buckets:
    """Random groups of units. While there are enough buckets, each unit has its own."""

    count: int
    salt: int | None

    @classmethod
    def deal(cls, units: int, most: int, rng: np.random.Generator) -> "Buckets":
        return cls(units, None) if units <= most else cls(most, draw_salt(rng))

    def __call__(self, rows: Rows) -> Ints:
        if self.salt is None:
            return rows.unit
        return (scramble(rows.unit, self.salt) % np.uint64(self.count)).astype(np.int64)
