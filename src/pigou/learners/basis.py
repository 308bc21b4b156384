"""An additive basis: a line and a few bumps for a number, indicators for a category."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from pigou.arrays import Floats, ratio

MOST_LEVELS = 100
_COLUMN_BUDGET = 400
_MOST_BUMPS = 4


@dataclass(frozen=True)
class _Number:
    """Its pieces are the value clipped between each two knots, and whether it is missing."""

    mean: float
    sd: float
    knots: Floats  # less the mean
    missing: bool

    @cached_property
    def mixing(self) -> Floats:
        """Columns x (pieces and a constant)."""
        widths = np.diff(self.knots)
        ramps = ratio(np.column_stack([np.eye(len(widths)), -self.knots[:-1]]), widths[:, None])
        line = (widths @ ramps + np.eye(len(widths) + 1)[-1] * self.knots[0]) / self.sd
        # A bump's s.d. is about a third of the line's, so ridge shrinks curvature first.
        mixing = np.vstack([line, ramps[:-1] - ramps[1:]])
        if not self.missing:
            return mixing
        return np.vstack([np.insert(mixing, -1, 0, axis=1), np.eye(len(widths) + 2)[-2]])

    def fill(self, values: Floats, out: Floats) -> None:
        centred, absent = values - self.mean, np.isnan(values)
        if absent.any():
            centred[absent] = 0
        for piece, ends in zip(out, pairwise(self.knots), strict=False):
            centred.clip(*ends, out=piece)
        if self.missing:
            out[-1] = absent


@dataclass(frozen=True)
class _Category:
    width: int

    @cached_property
    def mixing(self) -> Floats:
        # An even split then has the s.d. of a standardised number.
        return 2 * np.eye(self.width, self.width + 1)

    def fill(self, values: Floats, out: Floats) -> None:
        out[:-1] = values == np.arange(self.width - 1)[:, None]
        out[-1] = np.isnan(values)


@dataclass(frozen=True)
class Basis:
    terms: tuple[_Number | _Category, ...]

    @classmethod
    def fit(cls, features: Floats, categorical: tuple[bool, ...], curved: bool = True) -> Basis:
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
            knots, sd = (knots, float(present.std())) if low < high else (knots[[0, 0]], 1.0)
            mean = present.mean()
            terms.append(_Number(mean, sd, knots - mean, len(present) < len(values)))
        return cls(tuple(terms))

    @cached_property
    def places(self) -> list[slice]:
        """Each covariate's columns."""
        ends = np.cumsum([0, *(len(term.mixing) for term in self.terms)]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    def _pieces(self, features: Floats) -> Floats:
        out = np.empty((self.places[-1].stop, len(features)))
        for term, at, values in zip(self.terms, self.places, features.T, strict=True):
            term.fill(values, out[at])
        return out

    def __call__(self, features: Floats) -> Floats:
        out = self._pieces(features)
        for term, at in zip(self.terms, self.places, strict=True):
            np.add(term.mixing[:, :-1] @ out[at], term.mixing[:, -1:], out=out[at])
        return out.T

    def times(self, coefficients: Floats) -> Callable[[Floats], Floats]:
        """From features to `coefficients @ columns`, without forming the columns."""
        pairs = zip(self.terms, self.places, strict=True)
        mixed = [coefficients[:, at] @ term.mixing for term, at in pairs]
        slopes, level = np.hstack([m[:, :-1] for m in mixed]), sum(m[:, -1:] for m in mixed)
        return lambda features: slopes @ self._pieces(features) + level
