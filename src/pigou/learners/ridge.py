"""Ridge on a basis: one curve for all arms, then each arm's departure from it.

Each cell has a free mean, which is taken out within the training folds. Taken out over all rows it
would make the held-out rows sum to minus the others, and with few clusters the fit would find them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pigou.arrays import Floats, Groups, Ints, by_group, group_sums, pick, ratio
from pigou.learners.basis import Basis
from pigou.learners.process import ProcessBasis
from pigou.learners.protocol import Training

# As multiples of the total weight. The first is no fit at all.
_PENALTIES = np.array([np.inf, 3, 1, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-5])
_BLOCK = 8_192


@dataclass(frozen=True)
class Ridge:
    basis: Basis | ProcessBasis
    centre: Floats
    coefficients: Floats  # folds x arms x columns

    @cached_property
    def _curves(self) -> list[Callable[[Floats], Floats]]:
        """The first fold's, and every fold's."""
        every = self.coefficients.reshape(-1, len(self.centre))
        return [self.basis.times(self.coefficients[0]), self.basis.times(every)]

    def predict(self, features: Floats, fold: Ints) -> Floats:
        several, arms = bool(fold.any()), self.coefficients.shape[1]
        out = np.empty((arms, len(fold)))
        for start in range(0, len(fold), _BLOCK):
            at = slice(start, start + _BLOCK)
            found = self._curves[several](features[at])
            for arm in range(arms):
                out[arm, at] = pick(found[arm::arms].T, fold[at]) if several else found[arm]
        level = self.coefficients @ self.centre
        return out.T - by_group(level if several else level[:1], fold)


def fit_ridge(data: Training, basis: Basis | ProcessBasis) -> Ridge:
    # In this order, each arm's rows in each fold are one slice.
    key = data.arm * data.folds + data.fold
    order = np.argsort(key.astype(np.int16), kind="stable")
    ends = np.searchsorted(key[order], np.arange(data.arms * data.folds + 1))
    parts = [
        [slice(*ends[a * data.folds + k :][:2]) for k in range(data.folds)]
        for a in range(data.arms)
    ]
    table = np.empty((len(order), basis(data.features[:1]).shape[1] + 1))
    design, left = table[:, :-1], table[:, -1]
    design[:], left[:] = basis(data.features.T[:, order].T), data.target[order]
    centre = design.mean(axis=0)
    design -= centre
    weight = data.weight[order]
    grams = np.array([_training_grams(table, weight, data.cell[order], arm) for arm in parts])

    def stage(gram: Floats, moment: Floats, arms: list[list[slice]]) -> Floats:
        """Each fold's coefficients at the chosen penalty. Leaves the held-out residuals."""
        rows = slice(arms[0][0].start, arms[-1][-1].stop)
        spectrum, axes = np.linalg.eigh(gram)
        penalties = _PENALTIES[:, None] * weight[rows].sum()
        path = moment[:, None, :] @ axes / (spectrum[:, None, :] + penalties) @ axes.mT
        residuals = np.vstack(
            [left[at, None] - design[at] @ path[k].T for arm in arms for k, at in enumerate(arm)]
        )
        best = _choose(residuals, data, order[rows])
        left[rows] = residuals[:, best]
        return path[:, best]

    gram, moment = grams[..., :-1, :-1], grams[..., :-1, -1]
    shared = stage(gram.sum(axis=0), moment.sum(axis=0), parts)
    moment = moment - (gram @ shared[..., None])[..., 0]
    departures = [stage(gram[a], moment[a], [arm]) for a, arm in enumerate(parts)]
    return Ridge(basis, centre, shared[:, None, :] + np.stack(departures, axis=1))


def _training_grams(table: Floats, weight: Floats, cell: Ints, folds: list[slice]) -> Floats:
    """For each fold, the products of the other folds' columns about their cells' means."""
    cells = int(cell.max()) + 1
    grams, sums, mass = [], [], []
    for at in folds:
        root = np.sqrt(weight[at, None])
        block = table[at] * root
        grams.append(block.T @ block)
        sums.append(group_sums(cell[at], block * root, cells))
        mass.append(group_sums(cell[at], weight[at], cells))
    gram, total, size = (np.sum(part, axis=0) - part for part in (grams, sums, mass))
    size[size < 1e-9 * weight.max()] = 0
    return gram - ratio(total, size[..., None]).mT @ total


def _choose(residuals: Floats, data: Training, rows: Ints) -> int:
    """The penalty that leaves the final estimate least variance, if it beats no fit clearly."""
    cell, weight = data.cell[rows], data.weight[rows]
    cells = int(cell.max()) + 1
    sums = group_sums(cell, residuals * weight[:, None], cells)
    centred = residuals - ratio(sums, group_sums(cell, weight, cells)[:, None])[cell]
    clusters = Groups(None if data.clusters.single else data.clusters.index[rows], len(rows))
    loss = clusters.totals(centred * data.influence[rows, None]) ** 2
    best = int(loss.sum(axis=0).argmin())
    saving = loss[:, 0] - loss[:, best]
    return best if saving.sum() > np.sqrt(len(saving)) * saving.std() else 0
