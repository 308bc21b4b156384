"""Lee's (2009) trimming, as a change of outcome.

Suppose that whoever responds in the arm with less response would respond in the other too. For
any q, the outcomes below give a contrast that is at most the total gain of those who would respond
in both. The trimming quantile is the best q.
"""

from dataclasses import dataclass, replace

import numpy as np

from pigou.arrays import Floats
from pigou.experiment import Rows


@dataclass(frozen=True)
class Trim:
    """Understates the gain of `arm` over `rival`."""

    arm: int
    rival: int
    arm_responds_more: bool
    quantile: float

    @classmethod
    def fit(cls, rows: Rows, arm: int, rival: int) -> "Trim":
        rates = response_rates(rows)
        more, less = (arm, rival) if rates[arm] >= rates[rival] else (rival, arm)
        own = (rows.arm == more) & ~np.isnan(rows.outcome)
        # At equal rates the quantile would be the most extreme outcome, which only adds noise.
        share = max(1 - rates[less] / rates[more], np.sqrt((1 - rates[less]) / own.sum()))
        quantile = np.quantile(
            _net(rows)[own],
            np.clip(1 - share if more == arm else share, 0, 1),
            weights=_mass(rows)[own],
            method="inverted_cdf",
        )
        return cls(arm, rival, more == arm, float(quantile))

    def __call__(self, rows: Rows) -> Rows:
        outcome = np.nan_to_num(_net(rows) - self.quantile)
        if self.arm_responds_more:
            outcome[(rows.arm == self.arm) & (outcome > 0)] = 0
        else:
            outcome[(rows.arm == self.rival) & (outcome < 0)] = 0
        return replace(rows, outcome=outcome, cost=np.broadcast_to(0.0, rows.cost.shape))


def _net(rows: Rows) -> Floats:
    return rows.outcome - rows.cost[np.arange(len(rows)), rows.arm]


def _mass(rows: Rows) -> Floats:
    return rows.weight / rows.propensity[np.arange(len(rows)), rows.arm]


def response_rates(rows: Rows) -> Floats:
    mass = _mass(rows)
    return np.bincount(rows.arm, mass * ~np.isnan(rows.outcome)) / np.bincount(rows.arm, mass)
