"""Rows reduced to the mean outcome at each dose, with controls removed, and those means' noise."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from pigou.arrays import Each, Extent, Floats, Ints, group_sums, ratio
from pigou.errors import InputError
from pigou.experiment.doses import DosedRows, DoseSample
from pigou.gp import Noise
from pigou.responses.controls import Controls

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


@dataclass(frozen=True)
class DoseSums:
    """By dose, but for the outcome's s.d. Controls are those that vary, centred and scaled."""

    doses: Floats
    rows: Floats
    clusters: Floats
    mass: Floats
    mass_squares: Floats
    means: Floats
    offsets: Floats  # the controls' means
    outcome_sd: float
    sources: list[str]
    scales: Floats  # what the controls were divided by
    controls: Callable[[DosedRows], Floats]

    @classmethod
    def of(cls, sample: DoseSample, controls: Controls) -> DoseSums:
        centres, centre, count = sample.centres, sample.outcome_mean, len(sample.centres)

        def sums(rows: DosedRows) -> Each:
            dose, weight, outcome, design = (
                rows.dose,
                rows.weight,
                rows.outcome - centre,
                controls(rows),
            )
            by_dose: list[Floats] = [
                np.bincount(at, None, count) for at in (dose, dose[rows.clusters.leaders])
            ]
            amounts = (
                weight,
                weight**2,
                weight * outcome,
                *((rows.inputs - centres[dose]).T * weight),
            )
            by_dose += [np.bincount(dose, amount, count) for amount in amounts]
            offsets = group_sums(dose, design * weight[:, None], count)
            spread = np.array([design.sum(axis=0), np.einsum("ij,ij->j", design, design)])
            return Each([np.array(by_dose), offsets, spread, outcome @ outcome, Extent.of(outcome)])

        by_dose, offsets, (total, squares), outcome_squares, extent = sample.total(sums)
        rows, clusters, mass, mass_squares, outcome, *shifts = by_dose
        # Rounded, so that a dose that is the same in all its rows is printed as it was written.
        digits = 13 - np.ceil(np.log10(sample.high - sample.low)).astype(int)
        doses = np.array(list(map(np.round, centres.T + shifts / mass, digits, strict=True))).T
        variance = squares / sample.n - (total / sample.n) ** 2
        varies = variance > 1e-12 * squares / sample.n
        means, scales = offsets.sum(axis=0)[varies] / mass.sum(), np.sqrt(variance[varies])
        return cls(
            doses=doses.clip(sample.low, sample.high),
            rows=rows,
            clusters=clusters,
            mass=mass,
            mass_squares=mass_squares,
            means=centre + outcome / mass,
            offsets=(offsets[:, varies] / mass[:, None] - means) / scales,
            outcome_sd=float(np.sqrt(outcome_squares / sample.n)) * (extent.low < extent.high),
            sources=[name for name, kept in zip(controls.sources, varies, strict=True) if kept],
            scales=scales,
            controls=lambda batch: (controls(batch)[:, varies] - means) / scales,
        )


def published_means(
    sample: DoseSample, sums: DoseSums, rows: DosedRows, std_error: Floats
) -> DoseMeans:
    """Independent estimates; those of one dose are combined by their precisions."""
    precision = np.bincount(rows.dose, std_error**-2.0)
    means = np.bincount(rows.dose, rows.outcome / std_error**2) / precision
    sd = float(np.sqrt(rows.outcome.var() + np.mean(std_error**2)))
    noise, band = Noise(1 / precision), _bands(sample, sums)
    return DoseMeans(sums.doses, means, noise, np.ones(len(means)), precision, band, sd)


def dose_means(sample: DoseSample, sums: DoseSums, noise: str | float) -> DoseMeans:
    """Least squares on doses and centred controls, with cluster-robust noise."""
    n, mass, count, clusters = sample.n, sums.mass, len(sums.mass), int(sums.clusters.sum())
    band = _bands(sample, sums)
    smooth, leverage = _pilot(sample, sums, band)
    curve, trend, controls = smooth(sums.means), smooth(sums.offsets), sums.controls

    def departures(rows: DosedRows) -> tuple[Floats, Floats]:
        """The outcome's and the controls', from their curves."""
        return rows.outcome - curve[rows.dose], controls(rows) - trend[rows.dose]

    def moments(rows: DosedRows) -> Each:
        residual, design = departures(rows)
        weighted = design.T * rows.weight
        totals, sizes = map(rows.clusters.totals, (weighted.T, rows.weight))
        return Each([weighted @ design / n, totals.T / sizes @ totals, weighted @ residual])

    nothing = np.empty((0, 0)), np.empty((0, 0)), np.empty(0)
    gram, between, moment = sample.total(moments) if sums.sources else nothing
    spectrum, axes = np.linalg.eigh(gram)
    kept = spectrum > 1e-9
    if np.abs(trend @ axes[:, ~kept]).max(initial=0) > 1e-4:
        raise InputError(
            "the strata or covariates determine the dose, so their effects cannot be told "
            "from its own. Use only those within which the dose varies."
        )
    rank, turn = int(kept.sum()), axes[:, kept] / np.sqrt(spectrum[kept] * n)
    offsets, coefficients = sums.offsets @ turn, moment @ turn
    means = sums.means - offsets @ coefficients

    # A control uses up as much of a cluster's degree of freedom as it varies between clusters.
    degrees = clusters - leverage.sum() - np.trace(turn.T @ between @ turn)
    if isinstance(noise, str) and degrees < 5 - 1e-6:
        raise InputError(
            "there are too few rows or clusters to estimate the noise. If the rows are published "
            "estimates, name their standard errors with --std-error."
        )
    if sums.outcome_sd == 0:
        raise InputError("the outcome is the same in every row, so there is no curve to estimate.")
    if not isinstance(noise, str):
        variance = noise**2 * sums.mass_squares / mass**2
        known = Noise(variance, noise * offsets if rank else None)
        return DoseMeans(sums.doses, means, known, variance * mass, mass, band, sums.outcome_sd)

    def errors(rows: DosedRows) -> Each:
        residual, design = departures(rows)
        design, dose = design @ turn, rows.dose[rows.clusters.leaders]
        weighted = rows.weight * (residual - design @ coefficients)
        error, influence = map(rows.clusters.totals, (weighted, design * weighted[:, None]))
        own = group_sums(dose, influence * error[:, None], count) if count <= BANDS else 0
        return Each([np.bincount(dose, error**2, count), influence.T @ influence, own])

    # A dose's variance is its band's scale over its weight: the sandwich, where a band is a dose.
    error_squares, influence, own = sample.total(errors)
    inflation = clusters / (degrees - 2)  # with the variance of Student's t
    counts = np.bincount(band, sums.clusters)
    free = np.maximum(counts - np.bincount(band, leverage), 0)
    sizes = free * degrees / free.sum()  # each band's degrees of freedom
    trust = sizes / (sizes + _PRIOR_CLUSTERS) * (noise == "auto")
    squares, band_mass = np.bincount(band, error_squares), np.bincount(band, mass)
    seen = band_mass * sizes / counts * (degrees - 2) / degrees  # the mass that the squares show
    pooled = max(squares.sum() / seen.sum(), (1e-4 * sums.outcome_sd) ** 2)
    scale = trust * ratio(squares, seen) + (1 - trust) * pooled
    result = Noise(scale[band] / mass)
    if rank:
        spectrum, axes = np.linalg.eigh(inflation * influence)
        shared = offsets @ (axes * np.sqrt(spectrum.clip(0)))
        result = Noise(result.variance, shared)
        if count <= BANDS:
            cross = trust.min() * inflation * (own / mass[:, None]) @ offsets.T
            result = Noise.dense(np.diag(result.variance) + shared @ shared.T - cross - cross.T)
    return DoseMeans(sums.doses, means, result, scale[band], mass, band, sums.outcome_sd)


def _pilot(
    sample: DoseSample, sums: DoseSums, band: Ints
) -> tuple[Callable[[Floats], Floats], Floats]:
    """The curve that residuals are taken from, and the degrees of freedom that it uses by dose.

    It is the dose means, or a polynomial where doses do not repeat.
    """
    (count, inputs), clusters = sums.doses.shape, int(sums.clusters.sum())
    repeats = np.bincount(band, sums.clusters) / np.bincount(band)
    if 1.5 * count <= clusters and (count <= BANDS or repeats.min() >= 1.5):
        return (lambda means: means), np.ones(count)
    most = min(16 * inputs, max(clusters // 4, inputs + 1))
    powers = np.array(sorted(product(range(16 // inputs + 1), repeat=inputs), key=sum)[:most])
    centred = 2 * (sums.doses - sample.low) / (sample.high - sample.low) - 1
    design = np.ones((count, len(powers)))
    for x, power in zip(centred.T, powers.T, strict=True):
        design *= chebyshev.chebvander(x, power.max())[:, power]
    root = np.sqrt(sums.mass)
    inverse = np.linalg.pinv(design * root[:, None]) * root
    return (lambda means: design @ (inverse @ means)), np.einsum("ij,ji->i", design, inverse)


def _bands(sample: DoseSample, sums: DoseSums) -> Ints:
    """Each dose's band: its own if they are few, or else an equal share of the rows."""
    if len(sums.doses) <= BANDS:
        return np.arange(len(sums.doses))
    order = np.argsort(((sums.doses - sample.low) / (sample.high - sample.low)).sum(axis=1))
    sizes = sums.rows[order]
    band = np.empty(len(order), np.int64)
    band[order] = ratio((np.cumsum(sizes) - sizes / 2) * BANDS, sizes.sum())
    return np.unique(band, return_inverse=True)[1]
