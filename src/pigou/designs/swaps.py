"""Compiled searches over swaps of two units' groups, within a stratum.

The objective is sum over groups g, h of form[g, h] 1_g' K 1_h. With
field[g, i] = sum_j K[i, j] form[g, group[j]] in hand, a swap's change costs O(1), and making it
costs O(groups x n). Units are in order of stratum; unit i's is `start[i]` to `end[i]`.
"""

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.compiling import compiled


@compiled(fastmath=True)
def fill_field(gram: Floats, form: Floats, group: Ints, field: Floats) -> None:
    totals = np.zeros(field.shape, np.float32)
    for j in range(len(group)):
        row, source = totals[group[j]], gram[j]
        for i in range(len(group)):
            row[i] += source[i]
    for g in range(len(form)):
        for h in range(len(form)):
            for i in range(len(group)):
                field[g, i] += form[g, h] * totals[h, i]


@compiled(fastmath=True)
def _swap(gram: Floats, form: Floats, group: Ints, field: Floats, i: int, j: int) -> None:
    g, h = group[i], group[j]
    group[i], group[j] = h, g
    leaving, entering = gram[i], gram[j]
    for k in range(len(form)):
        scale, row = form[k, g] - form[k, h], field[k]
        for at in range(len(row)):
            row[at] += scale * (entering[at] - leaving[at])


@compiled(fastmath=True)
def nearest(gram: Floats, start: Ints, end: Ints, count: int) -> tuple[Ints, Floats]:
    """Each unit's nearest others in its stratum, and squared distances; padded with itself."""
    n = len(gram)
    near, distance = np.empty((n, count), np.int32), np.full((n, count), 1e30, np.float32)
    own = np.diag(gram).copy()
    for i in range(n):
        near[i] = i
        worst = distance[i, -1]
        for j in range(start[i], end[i]):
            d = own[i] + own[j] - np.float32(2) * gram[i, j]
            if d < worst and d > 1e-5 * own[i]:  # swapping twins changes nothing
                at = count - 1
                while at > 0 and distance[i, at - 1] > d:
                    near[i, at], distance[i, at] = near[i, at - 1], distance[i, at - 1]
                    at -= 1
                near[i, at], distance[i, at] = j, d
                worst = distance[i, -1]
    return near, distance


@compiled(fastmath=True)
def anneal(
    gram: Floats,
    form: Floats,
    group: Ints,
    field: Floats,
    near: Ints,
    distance: Floats,
    thresholds: Floats,
) -> None:
    """Sweeps over near pairs. `thresholds` is sweeps x units: the rise that is allowed."""
    bend = np.diag(form) + np.diag(form)[:, None] - np.float32(2) * form
    for allowed in thresholds:
        for i in range(len(group)):
            g = np.uint32(group[i])  # an unsigned index is not tested for wrapping round
            best, partner = allowed[i], -1
            for k in range(near.shape[1]):
                j = np.uint32(near[i, k])
                h = np.uint32(group[j])
                change = np.float32(2) * (field[g, j] - field[g, i] - field[h, j] + field[h, i])
                change += distance[i, k] * bend[g, h]
                change += np.float32(1e30) * np.float32(g == h)
                if change < best:
                    best, partner = change, int(j)
            if partner >= 0:
                _swap(gram, form, group, field, i, partner)


@compiled(fastmath=True)
def descend(
    gram: Floats, form: Floats, group: Ints, field: Floats, start: Ints, end: Ints, sweeps: int
) -> None:
    """Make each unit's best swap, until none helps. Among many groups, only the next few count."""
    own = np.diag(gram).copy()
    changes = np.empty(len(group), np.float32)
    least = np.float32(-1e-5 * own.mean())
    for _ in range(sweeps):
        moved = False
        for i in range(len(group)):
            for step in range(1, min(len(form), 5)):
                g = group[i]
                h = np.int32((g + step) % len(form))
                if len(form) == 2 and g == 1:
                    continue  # the pair is seen from its other end
                bend = form[g, g] + form[h, h] - np.float32(2) * form[g, h]
                base = np.float32(2) * (field[h, i] - field[g, i]) + bend * own[i]
                at = slice(start[i], end[i])
                mine, theirs, row = field[g, at], field[h, at], gram[i, at]
                sizes, groups = own[at], group[at]
                helpful = np.int32(0)
                for j in range(len(row)):
                    change = base + np.float32(2) * (mine[j] - theirs[j] - bend * row[j])
                    change += bend * sizes[j]
                    change *= np.float32(groups[j] == h)
                    changes[j] = change
                    helpful = np.int32(helpful + np.int32(change < least))
                if helpful:
                    _swap(gram, form, group, field, i, start[i] + np.argmin(changes[: len(row)]))
                    moved = True
        if not moved:
            return
