"""A curve's controls: numbers, and indicators of levels, strata and missing values."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats
from pigou.data import Dataset
from pigou.errors import InputError
from pigou.experiment import Covariate
from pigou.experiment.doses import DosedRows, DoseSample

MOST_CONTROLS = 1_000
MOST_CONTROL_CELLS = 250_000_000


@dataclass(frozen=True)
class Controls:
    strata: int
    covariates: tuple[tuple[int, Covariate, float], ...]  # each with its place and its mean

    @classmethod
    def of(cls, sample: DoseSample, adjusting: bool) -> Controls:
        described = enumerate(zip(sample.covariates, sample.covariate_means, strict=True))
        kept = tuple((j, c, mean) for j, (c, mean) in described if adjusting and mean == mean)
        controls = cls(sample.strata * (sample.strata > 1), kept)
        rows = sample.n if isinstance(sample.table, Dataset) else 1
        if len(controls.sources) > (most := min(MOST_CONTROLS, MOST_CONTROL_CELLS // rows)):
            raise InputError(
                f"the strata and covariates make {len(controls.sources):,} controls; the limit is "
                f"{most:,} for these rows. Leave out strata in which doses had the same chances, "
                "or text with many levels."
            )
        return controls

    @property
    def sources(self) -> list[str]:
        """Each column's covariate; "" for a stratum."""
        widths = ((c.name, max(len(c.levels), 1) + c.gappy) for _, c, _ in self.covariates)
        return [""] * self.strata + [name for name, width in widths for _ in range(width)]

    def __call__(self, rows: DosedRows) -> Floats:
        columns = [rows.stratum == np.arange(self.strata)[:, None]]
        for j, covariate, mean in self.covariates:
            values = rows.controls[:, j]
            if covariate.categorical:
                columns.append(values == np.arange(len(covariate.levels))[:, None])
            else:
                columns.append(np.nan_to_num(values - mean) if covariate.gappy else values - mean)
            columns += [np.isnan(values)] * covariate.gappy
        return np.vstack(columns, dtype=float).T
