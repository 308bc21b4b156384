"""Folds and buckets, as functions of the unit alone, so that any batch can work them out."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Ints, draw_salt, scramble
from pigou.experiment import Rows, Sample


def _kind(rows: Rows) -> Ints:
    """A cluster's arm, or -1 for a block, which holds them all."""
    return np.where(rows.in_block, -1, rows.arm) if rows.blocked else rows.arm


@dataclass(frozen=True)
class Folds:
    """Each arm's units are cut into equal folds along their hashes."""

    count: int
    salt: int
    cuts: dict[int, Ints]

    @classmethod
    def deal(cls, rows: Rows, count: int, rng: np.random.Generator) -> Folds:
        salt, first = draw_salt(rng), rows.units.leaders
        hashes, kinds = scramble(rows.key[first], salt), _kind(rows)[first]
        cuts = {}
        for kind in np.unique(kinds):
            ordered = np.sort(hashes[kinds == kind])
            cuts[int(kind)] = ordered[np.arange(1, count) * len(ordered) // count]
        return cls(count, salt, cuts)

    def __call__(self, rows: Rows) -> Ints:
        hashes, kinds = scramble(rows.key, self.salt), _kind(rows)
        fold = np.zeros(len(rows), np.int8)
        for kind, cuts in self.cuts.items():
            fold += (hashes >= cuts[:, None]).sum(axis=0, dtype=np.int8) * (kinds == kind)
        return fold.astype(np.int64)


@dataclass(frozen=True)
class Buckets:
    """Random groups of units. While there are enough buckets, each unit has its own."""

    count: int
    salt: int | None

    @classmethod
    def deal(cls, sample: Sample, most: int, rng: np.random.Generator) -> Buckets:
        few = sample.units <= most and sample.rest is None
        return cls(sample.units, None) if few else cls(most, draw_salt(rng))

    def __call__(self, rows: Rows) -> Ints:
        if self.salt is None:
            return rows.unit
        return ((scramble(rows.key, self.salt) >> 32) * self.count >> 32).view(np.int64)
