"""One covariate cut into cells, and the yes-or-no questions that can be asked of them."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal

import numpy as np

from pigou.arrays import Bools, Floats, Ints, intervals
from pigou.experiment import Covariate
from pigou.expressions import write_name, write_value


@dataclass(frozen=True)
class Grid:
    """Cells are the intervals between cuts, or the commonest levels and the rest; then missing."""

    covariate: Covariate
    cuts: Floats  # or the levels' numbers
    missing: bool
    questions: Bools  # questions x cells

    @classmethod
    def fit(cls, covariate: Covariate, ordered: Floats, parts: int) -> Grid:
        """`ordered` is the covariate's values, sorted, with the missing ones last."""
        present = ordered[: np.searchsorted(ordered, np.nan)]
        missing = len(present) < len(ordered) or covariate.gappy
        if covariate.categorical:
            levels = len(covariate.levels)
            cuts: Floats = np.arange(max(min(levels - 1, parts - 1), 0), dtype=float)
            asked = len(cuts) + (2 < levels <= parts or (levels == 2 and missing))
            questions = np.eye(asked, len(cuts) + 1 + missing, dtype=bool)
        else:
            cuts = _quantile_cuts(present, parts)
            questions = np.tri(len(cuts), len(cuts) + 1 + missing, dtype=bool)
        is_missing = np.arange(questions.shape[1]) > len(cuts)
        if missing and not covariate.categorical and parts > 4:
            questions = np.vstack([questions, questions | is_missing])
        if missing and len(present):
            questions = np.vstack([questions, is_missing])
        return cls(covariate, cuts, missing, questions)

    @property
    def size(self) -> int:
        return int(self.questions.shape[1])

    def cells(self, values: Floats) -> Ints:
        cell = intervals(self.cuts, values)
        if self.missing:
            cell[np.isnan(values)] = self.size - 1
        return cell

    def write(self, question: int, answer: bool) -> str:
        """The condition that holds where the question has this answer."""
        name = write_name(self.covariate.name)
        yes = self.questions[question, : len(self.cuts) + 1]
        if not yes.any():
            return f"{name} is None" if answer else f"{name} is not None"
        value = np.flatnonzero(yes)[-1]
        if self.covariate.categorical:
            level = write_value(self.covariate.decode(value))
            return f"{name} {'==' if answer else '!='} {level}"
        cut = write_value(self.covariate.decode(self.cuts[value]))
        condition = f"{name} {'<=' if answer else '>'} {cut}"
        takes_missing = self.missing and self.questions[question, -1] == answer
        return f"{condition} or {name} is None" if takes_missing else condition


def _quantile_cuts(ordered: Floats, parts: int) -> Floats:
    if not len(ordered):
        return ordered
    last = np.flatnonzero(ordered[:-1] < ordered[1:])  # of each value but the largest
    if len(last) >= parts:
        wanted = np.arange(1, parts) * len(ordered) // parts - 1
        last = np.unique(last[np.minimum(np.searchsorted(last, wanted), len(last) - 1)])
    return np.array([shortest_between(ordered[at], ordered[at + 1]) for at in last])


def shortest_between(low: float, high: float) -> float:
    """A number from `low` up to but not including `high` that is quick to read."""
    if low == int(low):
        return float(low)
    exact = Decimal(repr(float(low)))
    for places in range(min(0, -exact.adjusted()), 17 - exact.adjusted()):
        cut = float(exact.quantize(Decimal(1).scaleb(-places), ROUND_CEILING))
        if cut < high:
            return cut + 0.0  # never -0
    return float(low)
