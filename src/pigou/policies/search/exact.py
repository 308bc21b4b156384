"""The exactly optimal tree to depth 3, on covariates that are given as ranks."""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pigou.arrays import Bools, Floats, Ints
from pigou.policies.search import histograms, sweeps
from pigou.policies.search.clock import Clock
from pigou.policies.tree import Leaf, Split, Tree, split

_MOST_TABLE = 30_000_000
_ROUND = 8  # roots tried between updates of the best, so that threads change nothing


@dataclass(frozen=True)
class Points:
    """`codes` is covariates x rows. `rank` renumbers them densely, and `order` sorts the rows."""

    codes: Ints
    order: Ints
    rank: Ints

    @classmethod
    def of(cls, codes: Ints) -> Points:
        small = codes.astype(np.uint16) if codes.max(initial=0) < 2**16 else codes  # a radix sort
        order = np.argsort(small, axis=1, kind="stable").astype(np.int32)
        return cls(codes, order, codes).restrict(np.ones(codes.shape[1], bool))

    def restrict(self, keep: Bools) -> Points:
        return Points(
            self.codes.compress(keep, axis=1), *sweeps.restrict(self.order, self.rank, keep)
        )

    @cached_property
    def starts(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self.rank.max(axis=1) + 1)])

    def tabled(self, arms: int) -> bool:
        """Whether histograms are cheaper than sweeps."""
        features, n = self.rank.shape
        cells = int(self.starts[-1]) ** 2
        return cells * arms <= _MOST_TABLE and cells <= 10 * n * features**2

    def seconds(self, arms: int, depth: int) -> float:
        """A rough forecast for one core."""
        (features, n), values = self.rank.shape, int(self.starts[-1])
        if depth < 2:
            return 0.0
        if self.tabled(arms):
            return 1e-9 * arms * (n * features**depth / 2 + 4 * values**depth)
        two = 2e-9 * arms * (arms - 1) * features * n * np.log2(np.diff(self.starts) + 1).sum()
        return two * (1 if depth == 2 else min(values, 6 * features * np.sqrt(n)))


Root = tuple[float, int, int]  # a total, a covariate, and the rows on the left along it


def best_tree(points: Points, rewards: Floats, depth: int, min_leaf: int, clock: Clock) -> Tree:
    """Of trees that tie, the shallowest."""
    return _Search(min_leaf, 1e-11 * np.abs(rewards).sum(), clock).solve(points, rewards, depth)[1]


class _Search:
    def __init__(self, min_leaf: int, tolerance: float, clock: Clock) -> None:
        self.min_leaf, self.tolerance, self.clock = min_leaf, tolerance, clock

    def solve(self, points: Points, rewards: Floats, depth: int) -> tuple[float, Tree]:
        if depth == 0 or len(rewards) < 2 * self.min_leaf or not len(points.rank):
            totals = rewards.sum(axis=0)
            return float(totals.max()), Leaf(int(totals.argmax()))
        value, tree = self.solve(points, rewards, depth - 1)
        floor = value + self.tolerance
        if depth == 1:
            root = sweeps.best_stump(points.order, points.rank, rewards, self.min_leaf)
        elif points.tabled(rewards.shape[1]):
            root = self._by_histograms(points, rewards, depth)
        elif depth == 2:
            root = self._two(points, rewards, self._relaxed(points, rewards), floor)
        else:
            root = self._three(points, rewards, floor)
        if root[0] <= floor:
            return value, tree
        _, feature, place = root
        threshold = int(points.codes[feature, points.order[feature, place - 1]])
        goes_left = points.codes[feature] <= threshold
        # The time limit is for choosing the root. Its sides are always finished.
        finish = _Search(self.min_leaf, self.tolerance, Clock())
        (first, left), (second, right) = (
            finish.solve(points.restrict(side) if depth > 1 else points, rewards[side], depth - 1)
            for side in (goes_left, ~goes_left)
        )
        return first + second, split(Split(feature, threshold, left, right))

    def _by_histograms(self, points: Points, rewards: Floats, depth: int) -> Root:
        (n, arms), starts, rank = rewards.shape, points.starts, points.rank
        counts = [np.ones(n)] * (self.min_leaf > 1)
        channels = np.array([*(rewards[:, 1:] - rewards[:, :1]).T, *counts])
        table = np.zeros((len(channels), starts[-1], starts[-1]))
        features, small = range(len(rank)), points.seconds(arms, depth) < 0.005
        Clock().map(
            lambda j: histograms.add_rows(table, rank, channels, starts, j), features, small
        )
        if depth == 2:
            value, feature, last = histograms.best_root(table, starts, arms, self.min_leaf)
        else:
            shared = table, points.order, rank, channels, starts, arms, self.min_leaf
            found = self.clock.map(lambda j: histograms.best_above(*shared, j), features, small)
            feature = int(np.argmax([value for value, _ in found]))
            value, last = found[feature]
        return value + rewards[:, 0].sum(), feature, int((rank[feature] <= last).sum())

    def _relaxed(self, points: Points, rewards: Floats, inner: bool = False) -> list[Floats]:
        """By root and place, the best depth-2 total without the minimum leaf."""
        every = np.ones(len(rewards) + 1, bool)

        def values(root: int) -> Floats:
            return sweeps.root_values(points.order, points.rank, rewards, root, 1, every)

        roots = range(len(points.rank))
        if inner:
            return list(map(values, roots))
        return self.clock.map(values, roots, points.seconds(rewards.shape[1], 2) < 0.002)

    def _two(self, points: Points, rewards: Floats, relaxed: list[Floats], floor: float) -> Root:
        """The minimum leaf is checked only at roots whose relaxed total could still win."""
        best: Root = floor, -1, 0
        for root in np.argsort([-values.max() for values in relaxed], kind="stable").tolist():
            values = relaxed[root]
            if self.min_leaf > 1 and values.max() > best[0]:
                wanted = values > best[0]
                values = sweeps.root_values(
                    points.order, points.rank, rewards, root, self.min_leaf, wanted
                )
            if values.max() > best[0]:
                best = float(values.max()), root, int(values.argmax())
        return best

    def _three(self, points: Points, rewards: Floats, floor: float) -> Root:
        """Branch and bound on the root. A row that changes sides adds at most its best reward to
        one, and takes at least its worst from the other.
        """
        n = len(rewards)
        extremes = np.array([rewards.max(axis=1), rewards.min(axis=1)])
        running = np.pad(np.cumsum(extremes[:, points.order], axis=2), ((0, 0), (0, 0), (1, 0)))
        best: Root = floor, -1, 0

        def side(keep: Bools) -> tuple[float, tuple[Points, Floats, list[Floats]]]:
            own, values = points.restrict(keep), rewards[keep]
            relaxed = self._relaxed(own, values, inner=True)
            return max(values.sum(axis=0).max(), *map(np.max, relaxed)), (own, values, relaxed)

        def evaluate(at: tuple[int, int]) -> tuple[float, float, float]:
            keep = np.zeros(n, bool)
            keep[points.order[at[0], : at[1]]] = True
            (left, first), (right, second) = side(keep), side(~keep)
            if left + right <= best[0] + self.tolerance:
                return left, right, -np.inf
            exact = (self._two(*part, part[1].sum(axis=0).max())[0] for part in (first, second))
            return left, right, sum(exact)

        Known = tuple[int, float, float]  # a place, and the relaxed totals of its two sides
        heap: list[tuple[float, int, Known, Known, Ints, Floats]] = []

        def push(feature: int, low: Known, high: Known, places: Ints) -> None:
            (top, bottom), (a, left_a, right_a), (b, left_b, right_b) = (
                running[:, feature],
                low,
                high,
            )
            upper = np.minimum(left_a + top[places] - top[a], left_b - bottom[b] + bottom[places])
            upper += np.minimum(
                right_a - bottom[places] + bottom[a], right_b + top[b] - top[places]
            )
            if len(places):
                heapq.heappush(heap, (-upper.max(), feature, low, high, places, upper))

        whole = side(np.ones(n, bool))[0]
        for j, rows in enumerate(points.order):
            places = np.flatnonzero(np.diff(points.rank[j, rows])) + 1
            places = places[(places >= self.min_leaf) & (places <= n - self.min_leaf)]
            push(j, (0, 0.0, whole), (n, whole, 0.0), places)
        while heap and -heap[0][0] > best[0] + self.tolerance and not self.clock.expired():
            batch = [heapq.heappop(heap) for _ in range(min(_ROUND, len(heap)))]
            opened = [
                (j, low, high, live)
                for _, j, low, high, places, upper in batch
                if len(live := places[upper > best[0] + self.tolerance])
            ]
            roots = [(j, int(live[len(live) // 2])) for j, _, _, live in opened]
            found = self.clock.map(evaluate, roots, n < 200)
            if len(found) < len(roots):
                break
            for (j, low, high, live), (_, at), (left, right, total) in zip(
                opened, roots, found, strict=True
            ):
                best = max(best, (total, j, at), key=lambda root: root[0])
                push(j, low, (at, left, right), live[live < at])
                push(j, (at, left, right), high, live[live > at])
        return best
