"""A family of simulated trials: an outcome, an effect and a way of assigning arms."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy import special

from pigou.arrays import Floats, Ints

# From covariates (covariates x rows), standard normal noise and a generator, to each arm's
# outcome and its expectation (both arms x rows, or one row for all arms).
Outcome = Callable[[Floats, Floats, np.random.Generator], tuple[Any, Any]]
Effect = Callable[[Floats], Any]


def gaussian(x: Floats, e: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    return x[2] + e, x[2]


def two_predictors(x: Floats, e: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    return x[2] + x[3] / 2 + e, x[2] + x[3] / 2


def lognormal(spread: float, share: float = 1.0) -> Outcome:
    """`share` of the units have a lognormal outcome, and the rest have 0."""

    def outcome(x: Floats, e: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        y = np.exp(spread * (0.4 * x[2] + 0.92 * e)) * (rng.random(len(e)) < share)
        return y, share * np.exp(spread * 0.4 * x[2] + (spread * 0.92) ** 2 / 2)

    return outcome


def binary(*rates: float) -> Outcome:
    """One rate for all arms, or one an arm."""

    def outcome(x: Floats, e: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        chance = np.minimum(np.outer(rates, np.exp(x[2] / 2 - 1 / 8)), 1)
        return (special.ndtr(e) < chance).astype(float), chance

    return outcome


def noisy(scale: Callable[[Floats], Any], base: Outcome = gaussian) -> Outcome:
    """Noise scaled by a function of the covariates: a row for all arms, or one an arm."""

    def outcome(x: Floats, e: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        y, mean = base(x, e, rng)
        return mean + (y - mean) * scale(x), mean

    return outcome


def halved(x: Floats, e: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Skewed, with half the spread when treated."""
    return np.outer([1, 0.5], np.exp(e) - np.exp(0.5)), np.zeros(len(e))


@dataclass(frozen=True)
class Trial:
    frame: pl.DataFrame
    roles: dict[str, Any]
    expected: Floats  # rows x arms, net of costs
    weight: Floats
    potential: Floats  # rows x arms

    def value(self, arm: Ints) -> float:
        """The true mean outcome, were each row given this arm."""
        return float(np.average(self.expected[np.arange(len(arm)), arm], weights=self.weight))


@dataclass(frozen=True)
class Scenario:
    """Covariates are standard normal and named x1, x2, ...; arms are numbered from 0.

    `size` is the number of clusters if there are any, and of rows otherwise. Clusters have about
    `cluster_rows` rows, a fifth of the noise between them, and x1 and x2 in common.
    """

    size: int
    shares: tuple[float, ...] = (0.5, 0.5)
    outcome: Outcome = gaussian
    effect: Effect = lambda x: 0.0  # one row for all treated arms, or one for each
    assignment: Literal["complete", "coin", "strata", "confounded"] = "complete"
    covariates: int = 5
    cluster_rows: int = 0
    cluster_spread: float = 0.0  # the s.d. of the log of a cluster's size
    block: int = 0  # clusters in a block; they share x1 and a level
    shared_effect: float = 0.0  # scales a skewed effect that a block, or else a cluster, shares
    weight_spread: float = 0.0
    cost_spread: float = 0.0
    roles: dict[str, Any] = field(default_factory=dict)

    def population(self, rows: int = 400_000) -> Trial:
        """A draw so large that its means stand for the truth."""
        size = rows // max(self.cluster_rows, 1)
        return replace(self, size=size - size % max(self.block, 1)).draw(np.random.default_rng(1))

    def draw(self, rng: np.random.Generator) -> Trial:
        sizes = np.ones(self.size, int)
        if self.cluster_rows:
            spread = rng.lognormal(-(self.cluster_spread**2) / 2, self.cluster_spread, self.size)
            sizes = np.maximum(np.round(self.cluster_rows * spread), 1).astype(int)
        cluster = np.repeat(np.arange(self.size), sizes)
        block = cluster // max(self.block, 1)
        n, arms = len(cluster), len(self.shares)

        x, e = rng.standard_normal((self.covariates, n)), rng.standard_normal(n)
        if self.cluster_rows:
            x[:2] = rng.standard_normal((2, self.size))[:, cluster]
            e = np.sqrt(0.8) * e + np.sqrt(0.2) * rng.standard_normal(self.size)[cluster]
        if self.block:
            x[0] = rng.standard_normal(self.size)[block]
        y, expected = (np.broadcast_to(part, (arms, n)).copy() for part in self.outcome(x, e, rng))
        y[1:] += self.effect(x)
        expected[1:] += self.effect(x)
        y[1:] += self.shared_effect * (np.exp(0.5) - rng.lognormal(size=self.size))[block]
        if self.block:
            y += 2 * rng.standard_normal(self.size)[block]

        names = [f"x{j + 1}" for j in range(self.covariates)]
        arm, stratum = self._assign(x[:, np.cumsum(sizes) - 1], rng)
        columns = {"y": y[arm[cluster], np.arange(n)], "arm": arm[cluster]}
        roles: dict[str, Any] = {"outcome": "y", "treatment": "arm", "covariates": names}
        weight = rng.lognormal(0, self.weight_spread, n)
        cost = rng.lognormal(0, self.cost_spread, n) if self.cost_spread else None
        if self.cost_spread:
            expected[1:] -= np.exp(self.cost_spread**2 / 2)
        for role, values in {
            "cluster": cluster if self.cluster_rows else None,
            "strata": None if stratum is None else stratum[cluster],
            "weights": weight if self.weight_spread else None,
            "cost": cost,
        }.items():
            if values is not None:
                columns[role], roles[role] = values, role
        if self.assignment == "confounded":
            roles["propensity"] = "estimate"
        frame = pl.DataFrame(columns | dict(zip(names, x, strict=True)))
        return Trial(frame, roles | self.roles, expected.T, weight, y.T)

    def _assign(self, x: Floats, rng: np.random.Generator) -> tuple[Ints, Ints | None]:
        """Each cluster's arm and stratum."""
        if self.block:
            pattern = np.tile(_quota(self.shares, self.block), (self.size // self.block, 1))
            return rng.permuted(pattern, axis=1).ravel(), np.arange(self.size) // self.block
        if self.assignment == "strata":
            # Along x3, which predicts the outcome, the treated share runs from p to 1 - p.
            stratum = np.searchsorted([-0.5, 0.5], x[2])
            arm = np.empty(self.size, int)
            for k, p in enumerate(np.linspace(self.shares[1], self.shares[0], 3)):
                arm[stratum == k] = rng.permutation(_quota((1 - p, p), (stratum == k).sum()))
            return arm, stratum
        if self.assignment == "confounded":
            log_odds = special.logit(self.shares[1]) + 0.4 * x[0] - 0.6 * x[2]
            return (rng.random(self.size) < special.expit(log_odds)).astype(int), None
        if self.assignment == "coin":
            return rng.choice(len(self.shares), self.size, p=self.shares), None
        return rng.permutation(_quota(self.shares, self.size)), None


def _quota(shares: tuple[float, ...], size: int) -> Ints:
    return np.searchsorted(np.cumsum(shares), (np.arange(size) + 0.5) / size)
