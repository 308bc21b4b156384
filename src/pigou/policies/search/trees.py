"""Learn a tree: choose its depth, search, and keep within a limit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from pigou.arrays import Bools, Floats, Ints
from pigou.errors import InputError
from pigou.policies.rule import Rule
from pigou.policies.search.clock import LONG_SECONDS, Clock
from pigou.policies.search.exact import Points, best_tree
from pigou.policies.search.task import Found, Task, within
from pigou.policies.tree import Leaf, Split, Tree, assign, leaves, orderings, split, write_rule

MOST_DEPTH = 3
MOST_ORDERINGS = 1_000
FOLDS, _BINS = 5, 16
_SMALL_SAMPLE = 5_000  # below it, the folds are dealt several times
_CHOICE_SECONDS = 2.0  # for one search while the depth is chosen


class TreeSearch:
    def __init__(self, task: Task, min_leaf: int, clock: Clock) -> None:
        self.task, self.min_leaf, self.clock = task, min_leaf, clock
        pairs = zip(task.covariates, task.features.T, strict=True)
        self.binned = task.binned_depth is not None
        self.questions = [each for c, x in pairs for each in orderings(c, x, self.binned)]
        if len(self.questions) > MOST_ORDERINGS:
            raise InputError(
                f"the covariates and their levels give {len(self.questions):,} ways to split; the "
                f"limit is {MOST_ORDERINGS:,}. Name fewer with --split-on."
            )
        self.codes = np.array([q.codes for q in self.questions], np.int32).reshape(
            -1, len(task.unit)
        )
        self.points = Points.of(self.codes)
        self.rewards, self.spending = task.rewards, task.spending

    def coarse(self, bins: int) -> Ints:
        """Each code raised to the top of its quantile bin, so that thresholds mean the same."""
        out = np.empty_like(self.codes)
        for j, (codes, order) in enumerate(zip(self.codes, self.points.order, strict=True)):
            tops = np.unique(codes[order[np.arange(1, bins + 1) * len(order) // bins - 1]])
            out[j] = codes if codes.max() < bins else tops[np.searchsorted(tops, codes)]
        return out

    def choose_depth(self, limit: float, rng: np.random.Generator) -> int:
        """By cross-validation: on binned covariates, where the exact search is not quick."""
        points, arms, unit = Points.of(self.coarse(_BINS)), len(self.task.arms), self.task.unit
        deepest = self.task.binned_depth or 2 + (points.seconds(arms, 3) < _CHOICE_SECONDS)
        depths = range(deepest + 1)
        units = unit.max() + 1
        quick = self.points.seconds(arms, 2) < _CHOICE_SECONDS / 10
        repeats = 3 if FOLDS < units < _SMALL_SAMPLE else 1
        # A limit enters as a price on treating: the one that it has for a tree of depth 2.
        price = _Frontier(self, points, 2).best(limit)[2] if np.isfinite(limit) else 0.0
        rewards = self.rewards - price * self.spending
        held = np.zeros((len(depths), units))
        for _ in range(repeats):
            fold = (rng.permutation(units) % FOLDS)[unit]
            for k in np.unique(fold):
                binned, out = points.restrict(fold != k), np.flatnonzero(fold == k)
                exact = self.points.restrict(fold != k) if quick else binned
                for depth in depths:
                    own = exact if depth < 3 else binned
                    tree = best_tree(own, rewards[fold != k], depth, self.min_leaf, Clock())
                    got = rewards[out, assign(tree, self.codes[:, out])]
                    held[depth] += np.bincount(unit[out], got, units) / repeats
        # A deeper tree must win by half a standard error, and by enough to matter.
        best = int(held.sum(axis=1).argmax())
        loss = held[best] - held
        noise = 0.5 * loss.std(axis=1) + 0.1 * np.bincount(unit, rewards[:, 1]).std()
        depth = int((loss.sum(axis=1) <= np.sqrt(units) * noise).argmax())
        return max(depth, 1) if price > 0 else depth

    def find(self, depth: int, limits: Sequence[float], hurry: bool) -> list[Found]:
        """`hurry` allows binned covariates where the exact search would be long."""
        points, searches = self.points, 1 if np.isinf(limits).all() else 25
        seconds = points.seconds(len(self.task.arms), depth) * searches
        binned = hurry and seconds > LONG_SECONDS / 4
        if binned:
            points = Points.of(self.coarse(2 * _BINS))
        else:
            self.clock.announce(seconds)
        frontier = _Frontier(self, points, depth)
        splits = np.log(max(self.points.starts[-1], 2))
        log_rules = (2**depth - 1) * splits + 2**depth * np.log(len(self.task.arms))
        found = []
        for limit in limits:
            tree, gap, _ = frontier.best(limit)
            searched = self.clock.exact and not (binned or self.binned)
            rule = Rule(write_rule(tree, self.questions, self.task.arms), self.task.arms)
            ends = tuple(leaves(tree, self.questions))
            found.append(
                Found(rule, searched and gap == 0, gap if searched else None, ends, log_rules)
            )
        return found


class _Frontier:
    """The best trees at each price on usage. They are the corners of gain against usage."""

    def __init__(self, search: TreeSearch, points: Points, depth: int) -> None:
        self.search, self.points, self.depth = search, points, depth
        self.corners = [self._priced(0.0), (0.0, 0.0, Leaf(0))]
        self.settled: set[float] = set()

    def _measure(self, tree: Tree) -> tuple[float, float, Tree]:
        return *self.search.task.totals(assign(tree, self.search.codes)), tree

    def _priced(self, price: float) -> tuple[float, float, Tree]:
        search = self.search
        rewards = search.rewards - price * search.spending if price else search.rewards
        return self._measure(
            best_tree(self.points, rewards, self.depth, search.min_leaf, search.clock)
        )

    def best(self, limit: float) -> tuple[Tree, float, float]:
        """A tree within the limit, the most that another could gain beyond it, and the price."""
        if within(self.corners[0][1], limit):
            return self.corners[0][2], 0.0, 0.0
        tolerance = 1e-10 * np.abs(self.search.rewards).sum()
        while True:
            low = max((c for c in self.corners if within(c[1], limit)), key=lambda c: c[0])
            high = min((c for c in self.corners if not within(c[1], limit)), key=lambda c: c[1])
            price = max((high[0] - low[0]) / (high[1] - low[1]), 0.0)
            if price in self.settled or self.search.clock.expired():
                break
            self.settled.add(price)
            corner = self._priced(price)
            if corner[0] - price * corner[1] > low[0] - price * low[1] + tolerance:
                self.corners.append(corner)
        # Between corners the line is only an upper bound, so spend what is left by local moves.
        starts = (low[2], high[2], Leaf(0))
        value, _, tree = max((self._improve(start, limit) for start in starts), key=lambda c: c[0])
        gap = low[0] + price * (limit - low[1]) - value
        return tree, gap if gap > tolerance and self.depth > 1 else 0.0, price

    def _improve(self, tree: Tree, limit: float) -> tuple[float, float, Tree]:
        def merit(option: tuple[float, float, Tree]) -> float:
            return option[0] if within(option[1], limit) else -np.inf

        current = self._measure(tree)
        everybody = np.ones(len(self.search.rewards), bool)
        for _ in range(4):
            arm = assign(current[2], self.search.codes)
            moves = self._moves(current[2], everybody, self.depth, arm, limit - current[1])
            best = max(map(self._measure, moves), key=merit, default=current)
            if merit(best) <= merit(current):
                break
            current = best
        return merit(current), current[1], current[2]

    def _moves(
        self, tree: Tree, rows: Bools, depth: int, arm: Ints, spare: float
    ) -> Iterator[Tree]:
        """The tree with any one part replaced by the best leaf or stump that it can afford."""
        allowed = spare + self.search.spending[rows, arm[rows]].sum()
        yield from _affordable(self.search, rows, allowed, depth > 0)
        if isinstance(tree, Split):
            left = self.search.codes[tree.feature] <= tree.threshold
            for side, own in (("left", rows & left), ("right", rows & ~left)):
                for move in self._moves(getattr(tree, side), own, depth - 1, arm, spare):
                    yield split(replace(tree, **{side: move}))  # type: ignore[arg-type]


def _affordable(search: TreeSearch, rows: Bools, limit: float, may_split: bool) -> Iterator[Tree]:
    both: Floats = np.stack([search.rewards, search.spending])
    totals = both[:, rows].sum(axis=1)
    values = np.where(within(totals[1], limit), totals[0], -np.inf)
    best, least = Leaf(int(values.argmax())), search.min_leaf
    value, found = values.max(), [best]  # type: float, list[Tree]
    for j, order in enumerate(search.points.order if may_split else ()):
        order = order[rows[order]]
        codes = search.codes[j, order]
        places = np.flatnonzero(codes[:-1] < codes[1:])
        places = places[(places >= least - 1) & (places < len(order) - least)]
        left = np.cumsum(both.take(order, axis=1), axis=1).take(places, axis=1)
        for a, b in permutations(range(totals.shape[1]), 2) if len(places) else ():
            gain, usage = left[:, :, a] - left[:, :, b] + totals[:, b, None]
            gain[~within(usage, limit)] = -np.inf
            if gain.max() > value:
                value, found = (
                    gain.max(),
                    [Split(j, int(codes[places[gain.argmax()]]), Leaf(a), Leaf(b))],
                )
    return iter(found)
