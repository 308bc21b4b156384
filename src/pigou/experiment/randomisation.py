"""Do the arms look randomised? Tests within strata, on the units of randomisation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from pigou.arrays import Each, Floats, Ints, group_sums, ratio
from pigou.errors import InputError
from pigou.experiment.arms import Arms
from pigou.experiment.covariates import Covariate
from pigou.experiment.rows import Rows
from pigou.experiment.strata import Strata

REFUSAL_P = 0.001
_MOST_LEVELS = 16
_CHUNK = 8_192


def check_randomised(rows: Rows, covariates: Sequence[Covariate], values: Floats) -> None:
    features, owners = [], []
    for covariate, column in zip(covariates, values.T, strict=True):
        for feature in _features(column, covariate.categorical):
            features.append(feature)
            owners.append(covariate.name)
    if not features:
        return
    p_value, worst = imbalance_p_value(
        lambda sums: sums(rows), lambda _: features, rows.stratum.max() + 1
    )
    if p_value < REFUSAL_P:
        raise InputError(
            f'"{owners[worst]}" predicts the arm (p < {REFUSAL_P}), so the data do not look '
            "randomised. Declare the --strata or the --cluster of the randomisation; give the arm "
            "assigned as --treatment, not the one received; leave out a column measured after "
            "assignment; or, if the arms were not randomised, use --propensity estimate."
        )


def _features(column: Floats, categorical: bool) -> list[Floats]:
    """Bounded summaries, so that no outlier decides the test."""
    missing = np.isnan(column)
    features = [missing] if missing.any() else []
    if missing.all():
        return features
    if categorical:
        levels = min(int(np.nanmax(column)) + 1, _MOST_LEVELS)
        return features + [column == level for level in range(levels)]
    present = column[~missing] if missing.any() else column
    ordered = np.sort(present[:: 1 + len(present) // _CHUNK])
    rank = np.zeros(len(column), np.int8)
    cuts = np.unique(ordered[np.arange(8) * len(ordered) // 8])
    for cut in cuts:
        rank += column > cut
    if cuts[-1] == ordered[-1] and len(cuts) > 1:
        rank += column >= cuts[-1]
    rank -= np.int8(round(rank.sum() / len(present)))
    rank[missing] = 0
    return [*features, rank, rank * rank]


def imbalance_p_value(
    total: Callable[[Callable[[Rows], Any]], Any],
    features: Callable[[Rows], Sequence[Floats]],
    strata: int,
) -> tuple[float, int]:
    """The p-value that the features are balanced, and the least balanced one.

    Half the level goes to all features together (Hansen and Bowers 2008) and half to the worst.
    """

    def by_stratum(rows: Rows) -> Each:
        stratum = rows.stratum[rows.clusters.leaders]
        sums = [_totals(stratum, strata, rows.clusters.means(x)) for x in features(rows)]
        return Each([np.bincount(stratum, minlength=strata), np.array(sums)])

    size, totals = total(by_stratum)
    means, correction = ratio(totals, size).astype(np.float32), ratio(size, size - 1)
    count = len(means)

    def moments(rows: Rows) -> Each:
        first = rows.clusters.leaders
        stratum, arm, propensity = rows.stratum[first], rows.arm[first], rows.propensity[first]
        values = [rows.clusters.means(feature) for feature in features(rows)]
        arms = range(propensity.shape[1] == 2, propensity.shape[1])
        covariances, sums = np.zeros((len(arms), count, count)), np.zeros((len(arms), 2, count))
        for start in range(0, len(arm), _CHUNK):
            at = slice(start, start + _CHUNK)
            x = np.array([feature[at] for feature in values], np.float32)
            x -= means if strata == 1 else means.take(stratum[at], axis=1)
            for k, a in enumerate(arms):
                p = propensity[at, a].astype(np.float32)
                scaled = x * np.sqrt(p * (1 - p) * correction[stratum[at]], dtype=np.float32)
                covariances[k] += scaled @ scaled.T
                sums[k] += x @ ((arm[at] == a) - p), (x * x * x) @ (p * (1 - p) * (1 - 2 * p))
        return Each([covariances, sums])

    covariances, sums = total(moments)
    smallest, largest = 1.0, np.zeros(count)
    for covariance, (imbalance, cubes) in zip(covariances, sums, strict=True):
        variance = np.diag(covariance)
        sd = np.sqrt(np.where(variance > 1e-6, variance, 0))
        z = ratio(imbalance, sd)
        # A rare level in a small arm has a Poisson tail, which Bernstein's form allows for.
        skew = ratio(cubes, sd**3)
        z /= np.sqrt(1 + np.maximum(skew * z, 0) / 3)
        largest = np.maximum(largest, np.abs(z))
        smallest = min(smallest, 2 * special.ndtr(-np.abs(z).max()) * len(z))

        common = np.flatnonzero((sd > 0) & (np.abs(skew) < 0.3))
        correlation = covariance[np.ix_(common, common)] / np.outer(sd[common], sd[common])
        spectrum, axes = np.linalg.eigh(correlation)
        kept = spectrum > 0.05
        if kept.any():
            statistic = ((z[common] @ axes[:, kept]) ** 2 / spectrum[kept]).sum()
            smallest = min(smallest, special.chdtrc(kept.sum(), statistic))
    tests = len(sums) * (2 if count > 1 else 1)
    return min(1.0, float(smallest) * tests), int(largest.argmax())


def _totals(stratum: Ints, strata: int, values: Floats) -> Floats:
    return np.bincount(stratum, values, strata) if strata > 1 else values.sum(keepdims=True)


def check_stated_propensities(
    drawn: Ints, expected: Floats, levels: Ints, arms: Arms, strata: Strata
) -> None:
    """Binomial tests of each arm's count, in the whole experiment and in each large stratum."""
    for group in (0 * levels, levels):
        counts = group_sums(group, drawn, group.max() + 1).astype(int)
        sizes = counts.sum(axis=1, keepdims=True)
        stated = ratio(group_sums(group, expected, group.max() + 1), sizes)
        tail = np.minimum(
            special.bdtr(counts, sizes, stated), special.bdtrc(counts - 1, sizes, stated)
        )
        if tail.min() * 2 * tail.size < REFUSAL_P:
            at, arm = np.unravel_index(tail.argmin(), tail.shape)
            where = strata.name(int((levels == at).argmax())) if at else "the experiment"
            raise InputError(
                f'--propensity gives arm "{arms.labels[arm]}" a probability of '
                f"{stated[at, arm]:.3g}, but it holds {counts[at, arm] / sizes[at, 0]:.1%} of "
                f"{where}. Correct it, or leave it out to use the shares in the data."
            )
