"""The ladder's rules: one arm for everybody, one threshold, two covariates.

They are chosen from the covariates alone, so bounding all of them at once needs no sample split.
"""

import zlib
from collections.abc import Callable, Iterator
from itertools import islice, permutations, product

import numpy as np

from pigou.arrays import Bools, Ints
from pigou.experiment import Rows, Sample
from pigou.policies.families import Family
from pigou.policies.grids import Grid
from pigou.policies.rule import Rule
from pigou.scores.layouts import Table

THRESHOLD_PARTS = 16
CATEGORY_PARTS = 64
PAIR_PARTS = 4
MOST_PAIRS = 45
# Pairs of covariates times ordered pairs of arms, so that many arms cannot swell the class.
_PAIR_BUDGET = 900
_ANSWERS = list(product((True, False), repeat=2))


class Ladder:
    def __init__(self, sample: Sample) -> None:
        self.arms = arms = sample.arms
        self.sides = np.array(list(permutations(range(len(arms)), 2)), np.int8)
        self.fine: dict[int, Grid] = {}
        self.coarse: dict[int, Grid] = {}
        columns, self.varying = splittable(sample)
        seen = set()
        for j in columns:
            covariate = sample.covariates[j]
            values = np.ascontiguousarray(sample.rows.covariates[:, j])
            ordered = np.sort(values)
            parts = CATEGORY_PARTS if covariate.categorical else THRESHOLD_PARTS
            grid = Grid.fit(covariate, ordered, parts)
            fingerprint = zlib.crc32(values.data), grid.cuts.tobytes()
            if len(grid.questions) and fingerprint not in seen:
                seen.add(fingerprint)
                self.fine[j], self.coarse[j] = grid, Grid.fit(covariate, ordered, PAIR_PARTS)

        # Every pair among the first two covariates, then the first three, and so on.
        order = list(self.fine)
        pairs = ((i, j) for at, j in enumerate(order) for i in order[:at])
        self.pairs = list(islice(pairs, min(MOST_PAIRS, _PAIR_BUDGET // len(self.sides))))
        self.families = [
            Family(Table(np.arange(len(arms))[:, None]), lambda arm: Rule.always(arm, arms)),
            *(self._family(grid.questions, grid.write, rung=1) for grid in self.fine.values()),
            *(self._pair(self.coarse[i], self.coarse[j]) for i, j in self.pairs),
        ]

    def cells(self, rows: Rows) -> Iterator[Ints]:
        yield np.zeros(len(rows), np.int64)
        for j, grid in self.fine.items():
            yield grid.cells(rows.covariates[:, j])
        paired = {j for pair in self.pairs for j in pair}
        cells = {j: self.coarse[j].cells(rows.covariates[:, j]) for j in paired}
        for i, j in self.pairs:
            yield cells[i] * self.coarse[j].size + cells[j]

    def _family(self, questions: Bools, write: Callable[[int, bool], str], rung: int) -> Family:
        """Every question, with one arm for yes and another for no."""
        table = np.where(questions[:, None, :], self.sides[:, :1], self.sides[:, 1:])

        def rule(index: int) -> Rule:
            question, side = divmod(index, len(self.sides))
            yes, no = self.sides[side]
            if yes == 0:
                return Rule.either(write(question, False), no, yes, self.arms)
            return Rule.either(write(question, True), yes, no, self.arms)

        return Family(Table(table.reshape(-1, questions.shape[1])), rule, rung)

    def _pair(self, first: Grid, second: Grid) -> Family:
        """The four corners and the diagonal. Their complements are the "or" rules."""
        a, b = first.questions[:, None, :, None], second.questions[None, :, None, :]
        shapes = np.stack([*((a == x) & (b == y) for x, y in _ANSWERS), a == b], axis=2)

        def write(question: int, answer: bool) -> str:
            i, j, shape = map(int, np.unravel_index(question, shapes.shape[:3]))

            def both(x: bool, y: bool) -> str:
                parts = first.write(i, x), second.write(j, y)
                return " and ".join(f"({p})" if p.endswith(" is None") else p for p in parts)

            if shape == len(_ANSWERS):
                return f"({both(True, answer)}) or ({both(False, not answer)})"
            x, y = _ANSWERS[shape]
            return both(x, y) if answer else f"{first.write(i, not x)} or {second.write(j, not y)}"

        return self._family(shapes.reshape(-1, first.size * second.size), write, rung=2)


def splittable(sample: Sample) -> tuple[list[int], list[str]]:
    """The covariates that a searched rule may use, and the names that clusters rule out."""
    names = sample.experiment.covariates
    if sample.experiment.split_on is not None:
        return [names.index(name) for name in sample.experiment.split_on], []
    rows = sample.rows
    if not rows.clustered:
        return list(range(len(names))), []
    leader = rows.clusters.first[rows.clusters.index]
    constant = [
        np.array_equal(x, x[leader], equal_nan=True) for x in rows.covariates.T[: len(names)]
    ]
    return (
        [j for j, kept in enumerate(constant) if kept],
        [name for name, kept in zip(names, constant, strict=True) if not kept],
    )
