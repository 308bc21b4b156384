"""Rows reduced to the mean outcome at each dose, with controls removed, and those means' noise."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from pigou.arrays import Floats, Ints, group_sums, ratio
from pigou.errors import InputError
from pigou.experiment.doses import DosedRows
from pigou.gp import Noise

MOST_CONTROLS = 1_000
MOST_CONTROL_CELLS = 250_000_000
# Noise is estimated in this many bands of neighbouring doses. Finer estimates would move with the
# means themselves when outcomes are skewed, and so bias the curve.
BANDS = 8
_PRIOR_CLUSTERS = 10  # the weight of the pooled noise in a band's


@dataclass(frozen=True)
class DoseMeans:
    doses: Floats
    means: Floats
    noise: Noise
    scale: Floats  # the variance of a row of unit weight, as far as its dose's mean goes
    mass: Floats
    band: Ints
    outcome_sd: float

    def bands(self) -> tuple[Floats, Floats, Floats]:
        """The mean dose, mean outcome and standard error in each band."""
        share = self.mass / np.bincount(self.band, self.mass)[self.band]
        count = int(self.band.max()) + 1
        variance = np.bincount(self.band, share**2 * self.noise.variance)
        if self.noise.shared is not None:
            shared = group_sums(self.band, share[:, None] * self.noise.shared, count)
            variance += (shared**2).sum(axis=1)
        doses = group_sums(self.band, share[:, None] * self.doses, count)
        return doses, np.bincount(self.band, share * self.means), np.sqrt(variance)


def control_columns(rows: DosedRows) -> tuple[Floats, list[str]]:
    """Numbers, and indicators of levels, strata and missing values, centred; and their sources."""
    columns: list[tuple[Floats, Floats | None, str]] = []  # values, levels to indicate, source
    if rows.stratum.any():
        columns.append((rows.stratum, np.arange(rows.stratum.max() + 1), ""))
    for covariate, values in zip(rows.covariates, rows.controls.T, strict=True):
        missing = np.isnan(values)
        if missing.all():
            continue
        if covariate.categorical:
            columns.append((values, np.arange(len(covariate.levels)), covariate.name))
        else:
            columns.append((np.where(missing, np.nanmean(values), values), None, covariate.name))
        if missing.any():
            columns.append((missing, None, covariate.name))
    sources = [name for _, at, name in columns for _ in range(1 if at is None else len(at))]
    if len(sources) > MOST_CONTROLS or len(sources) * len(rows.dose) > MOST_CONTROL_CELLS:
        raise InputError(
            f"the strata and covariates make {len(sources):,} controls; the limit is "
            f"{min(MOST_CONTROLS, MOST_CONTROL_CELLS // len(rows.dose)):,} for these rows. "
            "Leave out strata in which doses had the same chances, or text with many levels."
        )
    design = np.column_stack(
        [np.empty((len(rows.dose), 0))]
        + [values if at is None else values[:, None] == at for values, at, _ in columns]
    )
    varies = np.ptp(design, axis=0) > 0
    design = design[:, varies]
    design -= rows.weight @ design / rows.weight.sum()
    return design, [name for name, kept in zip(sources, varies, strict=True) if kept]


def published_means(rows: DosedRows, std_error: Floats) -> DoseMeans:
    """Independent estimates; those of one dose are combined by their precisions."""
    precision = np.bincount(rows.dose, std_error**-2.0)
    means = np.bincount(rows.dose, rows.outcome / std_error**2) / precision
    sd = float(np.sqrt(rows.outcome.var() + np.mean(std_error**2)))
    noise = Noise(1 / precision)
    return DoseMeans(rows.doses, means, noise, np.ones(len(means)), precision, _bands(rows), sd)


def dose_means(rows: DosedRows, controls: Floats, noise: str | float) -> DoseMeans:
    """Least squares on doses and centred controls, with cluster-robust noise."""
    dose, weight, clusters = rows.dose, rows.weight, rows.clusters
    count = len(rows.doses)
    mass = np.bincount(dose, weight)
    means = np.bincount(dose, weight * rows.outcome) / mass
    smooth, terms = _pilot(rows, mass)
    residual = rows.outcome - smooth(means)[dose]
    cluster_dose = dose if clusters.single else dose[clusters.first]

    rank, offsets, influence = 0, np.empty((count, 0)), None
    if controls.shape[1]:
        controls = controls / np.linalg.norm(controls, axis=0) * np.sqrt(len(dose))
        offsets = group_sums(dose, controls * weight[:, None], count) / mass[:, None]
        controls -= smooth(offsets)[dose]
        spectrum, axes = np.linalg.eigh(controls.T * weight @ controls / len(dose))
        kept = spectrum > 1e-9
        if np.abs(smooth(offsets) @ axes[:, ~kept]).max(initial=0) > 1e-4:
            raise InputError(
                "the strata or covariates determine the dose, so their effects cannot be told "
                "from its own. Use only those within which the dose varies."
            )
        rank, turn = int(kept.sum()), axes[:, kept] / np.sqrt(spectrum[kept] * len(dose))
        controls, offsets = controls @ turn, offsets @ turn
        coefficients = controls.T @ (weight * residual)
        residual -= controls @ coefficients
        means = means - offsets @ coefficients
        influence = clusters.totals(controls * (weight * residual)[:, None])

    degrees = min(clusters.count - terms, len(dose) - terms - rank)
    if isinstance(noise, str) and degrees < 5:
        raise InputError(
            "there are too few rows or clusters to estimate the noise. If the rows are published "
            "estimates, name their standard errors with --std-error."
        )
    outcome_sd = float(rows.outcome.std())
    if outcome_sd == 0:
        raise InputError("the outcome is the same in every row, so there is no curve to estimate.")
    band = _bands(rows)
    if not isinstance(noise, str):
        variance = noise**2 * np.bincount(dose, weight**2) / mass**2
        known = Noise(variance, noise * offsets if rank else None)
        return DoseMeans(rows.doses, means, known, variance * mass, mass, band, outcome_sd)

    # A dose's variance is its band's scale over its weight: the sandwich, where a band is a dose.
    error = clusters.totals(weight * residual)
    inflation = clusters.count / (clusters.count - terms) * (len(dose) - terms)
    inflation *= degrees / (degrees - 2) / (len(dose) - terms - rank)  # the variance of Student's t
    squares = inflation * np.bincount(band, np.bincount(cluster_dose, error**2))
    sizes = np.bincount(band, np.bincount(cluster_dose)) * (1 - terms / clusters.count)
    trust = sizes / (sizes + _PRIOR_CLUSTERS) * (noise == "auto")
    pooled = max(squares.sum() / mass.sum(), (1e-4 * outcome_sd) ** 2)
    scale = trust * squares / np.bincount(band, mass) + (1 - trust) * pooled
    result = Noise(scale[band] / mass)
    if influence is not None:
        spectrum, axes = np.linalg.eigh(inflation * influence.T @ influence)
        result = Noise(result.variance, offsets @ (axes * np.sqrt(spectrum.clip(0))))
        if count <= BANDS and result.shared is not None:
            own = group_sums(cluster_dose, influence * error[:, None], count) / mass[:, None]
            cross = trust.min() * inflation * own @ offsets.T
            shared = result.shared @ result.shared.T
            result = Noise.dense(np.diag(result.variance) + shared - cross - cross.T)
    return DoseMeans(rows.doses, means, result, scale[band], mass, band, outcome_sd)


def _pilot(rows: DosedRows, mass: Floats) -> tuple[Callable[[Floats], Floats], int]:
    """The curve that residuals are taken from: the dose means, or without repeats a polynomial."""
    count, inputs = rows.doses.shape
    if 1.5 * count <= rows.clusters.count:
        return (lambda means: means), count
    most = min(16 * inputs, max(rows.clusters.count // 4, inputs + 1))
    powers = np.array(sorted(product(range(16 // inputs + 1), repeat=inputs), key=sum)[:most])
    centred = 2 * (rows.doses - rows.low) / (rows.high - rows.low) - 1
    design = np.ones((count, len(powers)))
    for x, power in zip(centred.T, powers.T, strict=True):
        design *= chebyshev.chebvander(x, power.max())[:, power]
    root = np.sqrt(mass)
    inverse = np.linalg.pinv(design * root[:, None]) * root
    return (lambda means: design @ (inverse @ means)), min(count, len(powers))


def _bands(rows: DosedRows) -> Ints:
    """Each dose's band: its own if they are few, or else an equal share of the rows."""
    if len(rows.doses) <= BANDS:
        return np.arange(len(rows.doses))
    order = np.argsort(((rows.doses - rows.low) / (rows.high - rows.low)).sum(axis=1))
    sizes = np.bincount(rows.dose)[order]
    band = np.empty(len(order), np.int64)
    band[order] = ratio((np.cumsum(sizes) - sizes / 2) * BANDS, sizes.sum())
    return np.unique(band, return_inverse=True)[1]
