"""Compiled search on covariates with few values: pairwise histograms and their prefix sums.

Depth 2 costs O(n p^2 + p^2 B^2) for B values. For depth 3, rows move across the root's threshold
from one histogram to the other. Channels are each treated arm's reward less the control's and,
under a minimum leaf, the count of rows. Covariate j's values start at `starts[j]`.
"""

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.compiling import compiled

NONE = -1e300


@compiled()
def add_rows(table: Floats, rank: Ints, channels: Floats, starts: Ints, j: int) -> None:
    """Fill covariate j's histograms with itself and those after it."""
    width = np.uint32(starts[-1])
    base = (rank[j] + starts[j]).astype(np.uint32) * width
    for channel in range(len(channels)):
        values = channels[channel]
        for k in range(j, len(rank)):
            cells, other = table[channel].ravel()[starts[k] :], rank[k]
            for row in range(len(values)):
                cells[np.uint32(base[row] + other[row])] += values[row]


@compiled(fastmath=True)
def best_root(table: Floats, starts: Ints, arms: int, min_leaf: int) -> tuple[float, int, int]:
    """The best depth-2 total over the control's, its root, and the last value on the left."""

    sides = np.full((2, starts[-1]), NONE)  # by root threshold: the best left and right
    most = np.diff(starts).max()
    sums = np.zeros((len(table), most + 1, most + 1))
    corners = np.empty((4, most))
    for j in range(len(starts) - 1):
        rows = starts[j + 1] - starts[j]
        for k in range(j, len(starts) - 1):
            columns = starts[k + 1] - starts[k]
            for channel in range(len(table)):
                for t in range(rows):
                    running, line = 0.0, table[channel, starts[j] + t, starts[k] :]
                    for s in range(columns):
                        running += line[s]
                        sums[channel, t + 1, s + 1] = sums[channel, t, s + 1] + running
            # A threshold at the last value leaves one side empty, which makes the other a leaf.
            for t in range(rows):
                corners[:, :columns] = 0
                for channel in range(len(table)):
                    line, foot = sums[channel, t + 1, 1:], sums[channel, rows, 1:]
                    across, whole = line[columns - 1], foot[columns - 1]
                    for s in range(columns):
                        parts = (
                            line[s],
                            across - line[s],
                            foot[s] - line[s],
                            whole - across - foot[s] + line[s],
                        )
                        for corner in range(4):
                            if channel < arms - 1:
                                corners[corner, s] = max(corners[corner, s], parts[corner])
                            elif 0 < parts[corner] < min_leaf:
                                corners[corner, s] = NONE
                left = right = NONE
                above, below = sides[0, starts[k] :], sides[1, starts[k] :]
                for s in range(columns):
                    left = max(left, corners[0, s] + corners[1, s])
                    right = max(right, corners[2, s] + corners[3, s])
                    above[s] = max(above[s], corners[0, s] + corners[2, s])
                    below[s] = max(below[s], corners[1, s] + corners[3, s])
                at = starts[j] + t
                sides[0, at], sides[1, at] = max(sides[0, at], left), max(sides[1, at], right)
    totals = sides[0] + sides[1]
    at = np.argmax(totals)
    feature = np.searchsorted(starts, at, side="right") - 1
    return totals[at], int(feature), at - starts[feature]


@compiled()
def best_above(
    table: Floats,
    order: Ints,
    rank: Ints,
    channels: Floats,
    starts: Ints,
    arms: int,
    min_leaf: int,
    root: int,
) -> tuple[float, int]:
    """The best depth-3 total over the control's with this root, and its last value on the left."""
    left, rows = np.zeros_like(table), order[root]
    places = np.searchsorted(
        rank[root][rows], np.arange(starts[root + 1] - starts[root]), side="right"
    )
    best, value, done = NONE, 0, 0
    for t in range(len(places) - 1):
        moving = rows[done : places[t]]
        done = places[t]
        ranks, values = (
            np.empty((len(rank), len(moving)), rank.dtype),
            np.empty((len(channels), len(moving))),
        )
        for at, row in enumerate(moving):
            ranks[:, at], values[:, at] = rank[:, row], channels[:, row]
        for j in range(len(rank)):
            add_rows(left, ranks, values, starts, j)
        if min_leaf <= done <= len(rows) - min_leaf:
            total = best_root(left, starts, arms, min_leaf)[0]
            total += best_root(table - left, starts, arms, min_leaf)[0]
            if total > best:
                best, value = total, t
    return best, value
