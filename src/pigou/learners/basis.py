"""An additive basis: a line and a few bumps for a number, indicators for a category."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats

MOST_LEVELS = 100
_COLUMN_BUDGET = 400
_MOST_BUMPS = 4


@dataclass(frozen=True)
class _Number:
    low: float
    high: float
    mean: float
    sd: float
    knots: Floats
    missing: bool

    @property
    def width(self) -> int:
        return 1 + max(len(self.knots) - 2, 0) + self.missing

    def fill(self, values: Floats, out: Floats) -> None:
        absent = np.isnan(values)
        values = np.clip(values, self.low, self.high)
        values[absent] = self.mean
        np.multiply(values - self.mean, 1 / self.sd, out=out[0])
        # A bump's s.d. is about a third of the line's, so ridge shrinks curvature first.
        if len(self.knots) > 2:
            ramps = values - self.knots[:-1, None]
            ramps *= 1 / np.diff(self.knots)[:, None]
            np.clip(ramps, 0, 1, out=ramps)
            np.subtract(ramps[:-1], ramps[1:], out=out[1 : len(ramps)])
        if self.missing:
            out[-1] = absent


@dataclass(frozen=True)
class _Category:
    width: int

    def fill(self, values: Floats, out: Floats) -> None:
        out[:-1] = values == np.arange(self.width - 1)[:, None]
        out[-1] = np.isnan(values)
        out *= 2  # an even split then has the s.d. of a standardised number


@dataclass(frozen=True)
class Basis:
    terms: tuple[_Number | _Category, ...]

    @classmethod
    def fit(cls, features: Floats, categorical: tuple[bool, ...], curved: bool = True) -> "Basis":
        """Categories must be numbered from the commonest; the rarest get no indicator."""
        allowance = _COLUMN_BUDGET // max(len(categorical), 1)
        bumps = min(_MOST_BUMPS, max(allowance - 1, 0)) if curved else 0
        terms: list[_Number | _Category] = []
        for values, is_category in zip(features.T, categorical, strict=True):
            present = np.sort(values)[: len(values) - np.isnan(values).sum()]
            if is_category or len(present) == 0:
                levels = int(present.max(initial=-1)) + 1
                terms.append(_Category(1 + min(levels, MOST_LEVELS, max(allowance, 8))))
                continue
            # Clipping the outermost values stops one of them from being extrapolated to.
            edge = 1 + len(present) // 2000
            low, high = present[min(edge, len(present) - 1)], present[max(-1 - edge, -len(present))]
            if low >= high:
                low, high = present[0], present[-1]
            present = np.clip(present, low, high)
            knots = np.unique(present[np.linspace(0, len(present) - 1, bumps + 2).astype(int)])
            sd = float(present.std()) if low < high else 1.0
            terms.append(_Number(low, high, present.mean(), sd, knots, len(present) < len(values)))
        return cls(tuple(terms))

    def __call__(self, features: Floats) -> Floats:
        out = np.empty((sum(term.width for term in self.terms), len(features)))
        start = 0
        for term, values in zip(self.terms, features.T, strict=True):
            term.fill(values, out[start : start + term.width])
            start += term.width
        return out.T
