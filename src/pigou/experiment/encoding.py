"""From a batch to `Rows`, once the counts over all batches are known."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Bools, Floats, Groups, Ints, by_group
from pigou.data import Dataset
from pigou.experiment.amounts import read_costs
from pigou.experiment.arms import Arms, read_received
from pigou.experiment.census import Assigned
from pigou.experiment.covariates import Covariate, encode_covariates
from pigou.experiment.rewards import read_rewards
from pigou.experiment.roles import Experiment
from pigou.experiment.rows import Rows
from pigou.experiment.strata import Strata, unit_keys


@dataclass(frozen=True)
class Encoder:
    roles: Experiment
    arms: Arms
    strata: Strata
    covariates: tuple[Covariate, ...]
    shares: Floats  # strata x arms
    levels: Ints  # by stratum: 0 if it is small
    blocks: Bools  # by stratum: whether it is one unit
    mean_weight: float
    keeps_lost: bool = False

    def read(self, data: Dataset) -> Assigned:
        return Assigned.read(data, self.roles, self.arms, self.strata)

    def __call__(
        self, batch: Assigned, wanted: Bools | None = None, streamed: bool = False
    ) -> Rows:
        roles, data, arms = self.roles, batch.data, self.arms
        answered = ~np.isnan(batch.outcome)
        keep = (
            answered | self.keeps_lost if wanted is None else wanted & (answered | self.keeps_lost)
        )
        position = np.flatnonzero(keep)
        pick = slice(None) if len(position) == len(data) else position
        n, stratum = len(position), batch.stratum[pick]
        sign = -roles.value if roles.minimize else roles.value

        cluster = unit = np.arange(n)
        if not batch.clusters.single:
            cluster = unit = Groups(batch.clusters.index[pick], n).index
        key = unit_keys(data, roles.cluster)[pick] if streamed else unit
        in_block = by_group(self.blocks, stratum)
        if blocked := bool(self.blocks.any()):
            unit = Groups(np.where(in_block, -1 - stratum, cluster), n).index
            key = np.where(in_block, -1 - stratum, key) if streamed else unit
        received = None
        if roles.received is not None:
            received = read_received(data, roles.received, arms)
            reason = "but it has an outcome. Fill it in."
            data.refuse(answered & (received < 0), roles.received, reason)
        rewards = read_rewards(data, arms)[pick] * sign if roles.rewards else None
        return Rows(
            data=data,
            position=position,
            key=key,
            place=np.arange(n),
            arm=batch.arm[pick] - 1 if roles.rewards else batch.arm[pick],
            outcome=batch.outcome[pick] * sign,
            weight=batch.weight[pick] / self.mean_weight,
            cost=read_costs(data, roles.cost, arms, answered, pick),
            propensity=by_group(self.shares, stratum)
            if batch.stated is None
            else batch.stated[pick],
            covariates=encode_covariates(data, self.covariates, pick),
            stratum=stratum,
            level=by_group(self.levels, stratum),
            cluster=cluster,
            unit=unit,
            in_block=in_block,
            clustered=roles.cluster is not None,
            blocked=blocked,
            received=None if received is None else received[pick],
            rewards=rewards,
        )
