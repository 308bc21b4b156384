"""Reduce gains to sums that add across batches, and those sums to each rule's mean.

Rules come in families. A family cuts the rows into cells, and each of its rules gives every cell
an arm, so the rows are summed once a family and not once a rule.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pigou.arrays import Additive, Bools, Floats, Ints, group_sums, pick, ratio
from pigou.scores.gains import Gains
from pigou.scores.guard import Means
from pigou.scores.layouts import Layout

# A slope is taken this many of its standard errors to the unsafe side.
SLOPE_MARGIN = 1.0
# A sample that has missed the tail understates the gain's own slope, so it is scaled up.
GAIN_SLOPE_FACTOR = 1.5
_MOST_DENSE_COLUMNS = 256
_MOST_JOINT_CELLS = 4_096


@dataclass(frozen=True)
class CellSums(Additive):
    weight: Floats  # cells
    linear: Floats  # (cells x targets) x the terms of `Terms`
    # By rule, the sum of squares of the units' totals; empty if units lie within cells.
    squares: Floats


@dataclass(frozen=True)
class Tails(Additive):
    """Power sums over the whole sample, by target."""

    weight: Floats  # of units' weights w, to the powers 1 to 3
    gain: Floats  # of their gains u: u, u w, u w^2, u^2, u^2 w, u^3
    residual: Floats  # (side, own arm or every arm, powers 2 to 6, target)

    def beside(self, whole: Tails) -> Tails:
        """For a part of the sample, whose residuals' slope is to be no milder than the whole's."""
        return replace(self, residual=np.concatenate([self.residual, whole.residual], axis=1))


class Terms:
    """What each row of a batch adds to the sums."""

    def __init__(self, gains: Gains) -> None:
        rows = gains.rows
        self.gains, self.rows = gains, rows
        self.gain = rows.weight[:, None] * gains.values
        n, targets = self.gain.shape
        baseline = np.full(n, -1) if gains.baseline is None else gains.baseline
        differs = baseline[:, None] != np.array(gains.targets)
        on_rule = np.column_stack([rows.shows(target) for target in gains.targets]) & differs
        on_baseline = ((rows.arm == baseline) & (baseline >= 0))[:, None] & differs

        # A cluster's squared total is shared among its rows by weight: exact for a rule that keeps
        # clusters whole, and on the safe side for one that splits them.
        size = rows.weight / pick(gains.propensity, np.maximum(rows.arm, 0))
        cluster_size = rows.clusters.spread(size)
        total = rows.clusters.spread(size[:, None] * gains.residual)
        noise = total**2 if rows.clusters.single else total**2 * ratio(size, cluster_size)[:, None]
        left_out = noise / np.maximum(1 - gains.leverage, 1e-3)[:, None] ** 2
        # The variance that each row would add if all outcomes were equally noisy.
        nominal = size * cluster_size
        compared = on_rule | on_baseline

        self.linear = np.empty((n, 8 * targets + 1))
        self.linear[:, -1] = rows.weight
        terms = [self.linear[:, k : 8 * targets : 8] for k in range(8)]
        terms[0][:], nominal = self.gain, nominal[:, None] * compared
        terms[6][:] = nominal
        np.multiply(self.gain, rows.units.spread(gains.size)[:, None], out=terms[1])
        np.multiply(self.gain, rows.units.spread(self.gain), out=terms[2])
        np.multiply(noise, compared, out=terms[3])
        np.multiply(left_out, on_rule, out=terms[4])
        np.multiply(left_out, on_baseline, out=terms[5])
        np.multiply(nominal, rows.units.spread(nominal), out=terms[7])

    def by_whole_cell(self, cell: Ints, cells: int) -> CellSums:
        """Where no unit has rows in two cells, squares add up over cells like the rest."""
        return _cell_sums(group_sums(cell, self.linear, cells))

    def by_cell(self, cell: Ints, layout: Layout) -> CellSums:
        return self.by_cells([cell], [layout])[0]

    def by_cells(self, cells: Sequence[Ints], layouts: Sequence[Layout]) -> list[CellSums]:
        """For several families. A few at a time share one pass, over their combined cells."""
        sizes, found, units = (
            [layout.cells for layout in layouts],
            list[CellSums](),
            self.rows.units,
        )
        while len(found) < len(cells):
            joint, shape = cells[len(found)].astype(np.int32), [sizes[len(found)]]
            for k in range(len(found) + 1, len(cells)):
                if math.prod(shape) * sizes[k] > min(_MOST_JOINT_CELLS, len(joint) // 8):
                    break
                joint *= sizes[k]
                np.add(joint, cells[k], out=joint, casting="unsafe")
                shape.append(sizes[k])
            table = group_sums(joint, self.linear, math.prod(shape))
            for size in shape:
                table = table.reshape(size, -1, self.linear.shape[1])
                found.append(_cell_sums(np.ones(table.shape[1]) @ table))
                table = table.sum(axis=0)
        if units.single:
            return found
        targets = self.gains.targets
        totals = (
            self.by_group(units.index, units.count, *x) for x in zip(cells, sizes, strict=True)
        )
        triples = zip(found, layouts, totals, strict=True)
        return [replace(sums, squares=layout.squares(t, targets)) for sums, layout, t in triples]

    def by_group(self, group: Ints, groups: int, cell: Ints, cells: int) -> Any:
        """Groups x (cells x targets): the total gain, as a sparse matrix if it is wide."""
        targets = self.gain.shape[1]
        if cells * targets <= _MOST_DENSE_COLUMNS:
            gain = self.gain[:, 0] if targets == 1 else self.gain
            return group_sums(group * cells + cell, gain, groups * cells).reshape(groups, -1)
        columns = (cell[:, None].astype(np.int64) * targets + np.arange(targets)).ravel()
        places = np.repeat(group, targets), columns
        return sparse.csr_array((self.gain.ravel(), places), shape=(groups, cells * targets))

    @cached_property
    def tails(self) -> Tails:
        rows, gains = self.rows, self.gains
        w, u = rows.units.totals(gains.size), rows.units.totals(self.gain)
        ww, uu = w * w, u * u
        residual = np.zeros((2, 2, 5, len(gains.targets)))
        for j, target in enumerate(gains.targets):
            sides = [np.broadcast_to(target, len(rows))]
            if gains.baseline is not None and rows.rewards is None:
                # Where the baseline is the target itself, any other arm stands in for it.
                sides.append(np.where(gains.baseline == target, target == 0, gains.baseline))
            for side, arm in enumerate(sides):
                chance = pick(gains.propensity, arm)
                term = rows.weight * gains.residual[:, j] / chance
                drawn = rows.clusters.totals(term * rows.shows(arm))
                residual[side, 0, :, j] = _power_sums(drawn, 1.0)
                residual[side, 1, :, j] = _power_sums(
                    rows.clusters.totals(term), rows.clusters.means(chance)
                )
        return Tails(
            np.array([w.sum(), ww.sum(), ww @ w]),
            np.array([u.sum(0), w @ u, ww @ u, uu.sum(0), w @ uu, (uu * u).sum(0)]),
            residual,
        )


def _cell_sums(sums: Floats) -> CellSums:
    return CellSums(sums[:, -1], sums[:, :-1].reshape(-1, 8), np.empty(0))


def _power_sums(z: Floats, chance: Floats | float) -> list[Any]:
    """The expected second and third power sums of those drawn, and what their errors need."""
    second = chance * z * z
    third = second * z
    return [second.sum(), third.sum(), second @ second, second @ third, third @ third]


def rule_means(
    families: list[tuple[Layout, CellSums]], targets: tuple[int, ...], tails: Tails
) -> Means:
    """The rules of all families, in order, as means over everybody."""
    parts = []
    for layout, sums in families:
        linear = layout.combine(sums.linear, targets)
        if len(sums.squares):
            linear[:, 2] = sums.squares
        parts.append((linear, layout.uses(targets)))
    linear, uses = (np.concatenate(part) for part in zip(*parts, strict=True))
    return means_of(linear, uses, tails.weight[0], tails.weight[1], tails)


def means_of(linear: Floats, uses: Bools, mass: Any, mass_squares: Any, tails: Tails) -> Means:
    """From totals of `Terms`, and the sums of the units' weights and squared weights."""
    total, cross, squares, noise, rule_noise, baseline_noise, nominal, nominal_squares = linear.T
    estimate = total / mass
    variance = squares - 2 * estimate * cross + estimate**2 * mass_squares
    # A rule that gives every row the baseline's arm is the baseline, and has no error at all.
    uses &= (squares + nominal > 0)[:, None]

    def widest(slopes: Floats) -> Floats:
        """Over the arms that a rule uses."""
        least = np.where(uses, slopes[0], np.inf).min(axis=1)
        greatest = np.where(uses, slopes[1], -np.inf).max(axis=1)
        return np.where(uses.any(axis=1), np.array([least, greatest]), 0) / mass

    return Means(
        estimate=estimate,
        variance=np.maximum(variance, 0) / mass**2,
        degrees=np.maximum(ratio(nominal**2, nominal_squares) - 1, 1),  # Satterthwaite's
        noise=noise / mass**2,
        rule_noise=rule_noise / mass**2,
        baseline_noise=baseline_noise / mass**2,
        rule_slope=widest(_residual_slopes(tails.residual[0])),
        baseline_slope=widest(_residual_slopes(tails.residual[1])),
        slope=widest(np.array([GAIN_SLOPE_FACTOR * _gain_slope(tails)] * 2)),
    )


def _residual_slopes(sums: Floats) -> Floats:
    """The range of the slope, from the arm's own residuals and from every arm's."""
    second, third, fourth, fifth, sixth = sums.swapaxes(0, 1)
    slope = ratio(third, second)
    error = ratio(np.sqrt(np.maximum(sixth - 2 * slope * fifth + slope**2 * fourth, 0)), second)
    margin = SLOPE_MARGIN * error
    return np.array([(slope - margin).min(axis=0), (slope + margin).max(axis=0)])


def _gain_slope(tails: Tails) -> Floats:
    w, ww, www = tails.weight
    u, uw, uww, uu, uuw, uuu = tails.gain
    mean = u / w
    second = uu - 2 * mean * uw + mean**2 * ww
    third = uuu - 3 * mean * uuw + 3 * mean**2 * uww - mean**3 * www
    return ratio(third, np.where(second > 1e-9 * uu, second, 0))
