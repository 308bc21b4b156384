"""The fixed basis on which effects are learned: ramps, and products of low degree.

Each covariate becomes a variable between -1 and 1, roughly its rank. Everything is piecewise
linear or a product, so a fitted effect can be written out as an expression.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from pigou.arrays import Floats, Ints

MOST_INTERACTING = 10
_MOST_PRODUCTS = 170
_MOST_SINGLES = 400
_MOST_LEVELS = 30
_KNOTS = np.array([0.01, 0.25, 0.5, 0.75, 0.99])


@dataclass(frozen=True)
class Variable:
    """A covariate's ramps between knots, added up; or whether it has a level, or is missing."""

    column: int
    knots: tuple[float, ...] = ()
    level: float = np.nan

    @property
    def two_valued(self) -> bool:
        return len(self.knots) <= 2

    def ramps(self, features: Floats) -> Floats:
        """Each from -1 to 1, and 0 where the value is missing."""
        values = features[:, self.column]
        if not self.knots:
            hit = np.isnan(values) if np.isnan(self.level) else values == self.level
            return 2 * hit[None, :].astype(np.float32) - 1
        shifted, (middles, slopes) = (values - self.knots[0]).astype(np.float32), self._lines
        ramps = shifted - middles
        ramps *= slopes
        if (absent := np.isnan(shifted)).any():
            ramps[:, absent] = 0
        return ramps.clip(-1, 1, out=ramps)

    @cached_property
    def _lines(self) -> Floats:
        knots = np.array(self.knots)[:, None] - self.knots[0]
        return np.array([(knots[:-1] + knots[1:]) / 2, 2 / np.diff(knots, axis=0)], np.float32)


@dataclass(frozen=True)
class Terms:
    """Columns: the constant, the variables, the `bent` ones' ramps but the last, then products."""

    variables: tuple[Variable, ...]
    bent: tuple[int, ...]
    products: tuple[tuple[int, ...], ...]  # in order of degree

    @classmethod
    def fit(cls, features: Floats, categorical: tuple[bool, ...], units: int) -> Terms:
        main, minor = [], []
        for column, values in enumerate(features.T):
            present = np.sort(values)[: len(values) - np.isnan(values).sum()]
            if len(present) and categorical[column]:
                levels, counts = np.unique(present, return_counts=True)
                common = levels[np.argsort(-counts, kind="stable")][
                    : min(len(levels) - 1, _MOST_LEVELS)
                ]
                indicators = [Variable(column, level=level) for level in common.tolist()]
                main += indicators[:2]
                minor += indicators[2:]
            elif len(present) and present[0] < present[-1]:
                knots = np.unique(present[(_KNOTS * len(present)).astype(int)])
                knots = knots if len(knots) > 1 else present[[0, -1]]
                main.append(Variable(column, tuple(knots.tolist())))
            if 0 < len(present) < len(values):
                minor.append(Variable(column))
        variables = tuple(main + minor)[:_MOST_SINGLES]
        bent = tuple(k for k, v in enumerate(variables[: _MOST_SINGLES // 8]) if not v.two_valued)

        # All products of distinct variables up to three, and every other as far as room allows.
        room, count = min(_MOST_PRODUCTS, units // 8), min(len(main), MOST_INTERACTING)
        products: list[tuple[int, ...]] = []
        for degree in range(2, 7):
            every = [
                factors
                for factors in combinations_with_replacement(range(count), degree)
                if len(set(factors)) > 1
                and not any(variables[k].two_valued and factors.count(k) > 1 for k in factors)
            ]
            distinct = [factors for factors in every if len(set(factors)) == degree]
            if len(products) + len(every) > room:
                products += distinct if len(products) + comb(count, degree) <= room else []
                break
            products += distinct + [factors for factors in every if factors not in distinct]
        return cls(variables, bent, tuple(products))

    @cached_property
    def groups(self) -> Ints:
        """Columns that share a prior: the constant, variables, ramps, and products by degree."""
        ramps = sum(len(self.variables[k].knots) - 2 for k in self.bent)
        degrees = [len(factors) + 1 for factors in self.products]
        return np.array([0, *[1] * len(self.variables), *[2] * ramps, *degrees])

    def __call__(self, features: Floats) -> Floats:
        """Columns x rows."""
        out = np.empty((len(self.groups), len(features)), np.float32)
        out[0], at = 1, 1 + len(self.variables)
        for k, variable in enumerate(self.variables):
            ramps = variable.ramps(features)
            np.multiply(ramps.sum(axis=0), 1 / len(ramps), out=out[1 + k])
            if k in self.bent:
                out[at : at + len(ramps) - 1] = ramps[:-1]
                at += len(ramps) - 1
        columns = list(out)
        for column, (left, right) in zip(columns[at:], self._factors, strict=True):
            np.multiply(columns[left], columns[right], out=column)
        return out

    @cached_property
    def _factors(self) -> list[tuple[int, int]]:
        """For each product, two earlier columns of which it is the product."""
        place: dict[tuple[int, ...], int] = {(k,): 1 + k for k in range(len(self.variables))}
        pairs = []
        for row, factors in enumerate(self.products, len(self.groups) - len(self.products)):
            end = -1 if factors[:-1] in place else 0
            pairs.append((place[factors[:-1] if end else factors[1:]], 1 + factors[end]))
            place[factors] = row
        return pairs
