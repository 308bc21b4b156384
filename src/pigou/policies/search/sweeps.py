"""Compiled depth-2 search on covariates with many values, in O(p^2 n log n).

The root's threshold sweeps along one covariate. For each other covariate and pair of arms, a
segment tree holds the largest and smallest prefix sum of the rewards' difference among the rows
passed so far, which is the best split of that side.

`order[j]` lists the rows along covariate j, and `rank[j]` numbers their distinct values. A place is
the count of rows to the left of a threshold.
"""

import numpy as np

from pigou.arrays import Bools, Floats, Ints
from pigou.compiling import compiled

NONE = -1e300
_SUM, _HIGH, _LOW, _COUNT = range(4)


@compiled()
def restrict(order: Ints, rank: Ints, keep: Bools) -> tuple[Ints, Ints]:
    """The same for the rows that are kept, numbered afresh."""
    number = np.cumsum(keep) - 1
    shape = len(order), keep.sum()
    new_order, new_rank = np.empty(shape, np.int32), np.empty(shape, np.int32)
    for j in range(len(order)):
        at, value, last = 0, -1, -1
        for row in order[j]:
            if keep[row]:
                value += rank[j, row] != last
                last = rank[j, row]
                new_order[j, at], new_rank[j, number[row]] = number[row], value
                at += 1
    return new_order, new_rank


@compiled()
def best_stump(order: Ints, rank: Ints, rewards: Floats, min_leaf: int) -> tuple[float, int, int]:
    """The best total with one split, and its covariate and place."""
    n, total = len(rewards), rewards.sum(axis=0)
    best, feature, place = NONE, -1, 0
    for j in range(len(order)):
        left = np.zeros(len(total))
        for at in range(1, n - min_leaf + 1):
            row = order[j, at - 1]
            first = second = NONE
            for arm in range(len(total)):
                left[arm] += rewards[row, arm]
                first, second = max(first, left[arm]), max(second, total[arm] - left[arm])
            if first + second > best and at >= min_leaf and rank[j, row] != rank[j, order[j, at]]:
                best, feature, place = first + second, j, at
    return best, feature, place


@compiled()
def _extremes(tree: Floats, least: float, most: float, stack: Floats) -> tuple[float, float]:
    """The largest and smallest prefix sum, among prefixes of `least` to `most` rows."""
    high, low, depth = NONE, -NONE, 1
    stack[0, 0], stack[0, 1], stack[0, 2] = 1, 0, 0  # a node, and the count and sum before it
    while depth:
        depth -= 1
        node, count, before = int(stack[depth, 0]), stack[depth, 1], stack[depth, 2]
        through = count + tree[node, _COUNT]
        if through < least or count > most or through == count:
            continue
        if count >= least and through <= most:
            high, low = max(high, before + tree[node, _HIGH]), min(low, before + tree[node, _LOW])
        elif 2 * node < len(tree):
            stack[depth, 0] = 2 * node
            stack[depth + 1, 0] = 2 * node + 1
            stack[depth + 1, 1] = count + tree[2 * node, _COUNT]
            stack[depth + 1, 2] = before + tree[2 * node, _SUM]
            depth += 2
        elif through <= most:
            high, low = max(high, before + tree[node, _SUM]), min(low, before + tree[node, _SUM])
    return high, low


@compiled(fastmath=True)
def _one_side(
    leaves: Ints, first: Floats, second: Floats, min_leaf: int, wanted: Bools, best: Floats
) -> None:
    """Raise `best[m]` to the best split of the first m rows between two arms, where wanted."""
    size = 1
    while size <= leaves.max():
        size *= 2
    tree, stack = np.zeros((2 * size, 4)), np.empty((64, 3))
    total = 0.0
    for at in range(len(leaves)):
        node = np.uint32(size + leaves[at])
        total += second[at]
        step = first[at] - second[at]
        own = tree[node, _SUM] + step
        high, low = max(own, 0.0), min(own, 0.0)
        while True:
            tree[node, _SUM], tree[node, _HIGH], tree[node, _LOW] = own, high, low
            tree[node, _COUNT] += 1
            if node == 1:
                break
            # Whichever child is on the right has the other's sum added: no branch to mispredict.
            other, is_right = np.uint32(node ^ np.uint32(1)), np.float64(node & np.uint32(1))
            mine, theirs = is_right * tree[other, _SUM], (1 - is_right) * own
            high = max(high + mine, tree[other, _HIGH] + theirs)
            low = min(low + mine, tree[other, _LOW] + theirs)
            own += tree[other, _SUM]
            node = np.uint32(node >> np.uint32(1))
        count = at + 1
        value = total + max(high, own - low)
        if wanted[count] and value > best[count]:
            if min_leaf > 1:
                high, low = _extremes(tree, min_leaf, count - min_leaf, stack)
                value = total + max(high, own - low, own, 0.0)
            best[count] = max(best[count], value)


@compiled()
def root_values(
    order: Ints, rank: Ints, rewards: Floats, root: int, min_leaf: int, wanted: Bools
) -> Floats:
    """By place along `root`, the best total of a depth-2 tree; `NONE` where it is not wanted."""
    n, arms = rewards.shape
    rows, wanted = order[root], wanted.copy()
    for at in range(n + 1):
        inside = min_leaf <= at <= n - min_leaf
        wanted[at] &= inside and rank[root, rows[at - 1]] != rank[root, rows[at]]
    sides = np.full((2, n + 1), NONE)
    if not wanted.any():
        return sides[0]
    for side in range(2):
        # No row past the last place wanted can matter.
        used = np.ascontiguousarray(rows[: np.flatnonzero(wanted)[-1]])
        values = np.ascontiguousarray(rewards[used].T)
        for j in range(len(order)):
            leaves = rank[j][used]
            for a in range(arms):
                for b in range(a):
                    _one_side(leaves, values[a], values[b], min_leaf, wanted, sides[side])
        rows, wanted = rows[::-1].copy(), wanted[::-1].copy()
    return np.maximum(sides[0] + sides[1, ::-1], NONE)
