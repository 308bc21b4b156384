"""Lee's (2009) trimming, as a change of outcome.

Suppose that whoever responds in the arm with less response would respond in the other too. For
any q, the outcomes below give a contrast that is at most the total gain of those who would respond
in both. The trimming quantile is the best q.
"""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats, group_sums, pick
from pigou.experiment import Rows, Sample


@dataclass(frozen=True)
class Trim:
    """Understates the gain of `arm` over `rival`."""

    arm: int
    rival: int
    arm_responds_more: bool
    quantile: float

    @classmethod
    def fit(cls, sample: Sample, rates: Floats, arm: int, rival: int) -> Trim:
        rows = sample.rows
        more, less = (arm, rival) if rates[arm] >= rates[rival] else (rival, arm)
        own = (rows.arm == more) & ~np.isnan(rows.outcome)
        # At equal rates the quantile would be the most extreme outcome, which only adds noise.
        answered = sample.sizes[:, more].sum() * rates[more]
        share = max(1 - rates[less] / rates[more], np.sqrt((1 - rates[less]) / answered))
        quantile = np.quantile(
            rows.net[own],
            np.clip(1 - share if more == arm else share, 0, 1),
            weights=_mass(rows)[own],
            method="inverted_cdf",
        )
        return cls(arm, rival, more == arm, float(quantile))

    def __call__(self, rows: Rows) -> Rows:
        outcome = np.nan_to_num(rows.net - self.quantile)
        if self.arm_responds_more:
            outcome[(rows.arm == self.arm) & (outcome > 0)] = 0
        else:
            outcome[(rows.arm == self.rival) & (outcome < 0)] = 0
        return rows.with_net(outcome)


def _mass(rows: Rows) -> Floats:
    return rows.weight / pick(rows.propensity, rows.arm)


def response_rates(sample: Sample) -> Floats:
    arms = len(sample.arms)

    def sums(rows: Rows) -> Floats:
        mass = _mass(rows)
        return group_sums(rows.arm, np.column_stack([mass * ~np.isnan(rows.outcome), mass]), arms)

    answered, assigned = sample.total(sums).T
    return answered / assigned
