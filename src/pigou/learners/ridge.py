"""Ridge on an additive basis: one curve for all arms, then each arm's departure from it."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats, Groups, Ints, group_sums, ratio
from pigou.learners.basis import Basis
from pigou.learners.protocol import Training

# As multiples of the total weight. The first is no fit at all.
_PENALTIES = np.array([np.inf, 3, 1, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-5])


@dataclass(frozen=True)
class Ridge:
    basis: Basis
    centre: Floats
    coefficients: Floats  # folds x arms x columns

    def predict(self, features: Floats, fold: Ints) -> Floats:
        return _own_fold(self.basis(features) - self.centre, fold, self.coefficients)


def fit_ridge(data: Training, curved: bool) -> Ridge:
    basis = Basis.fit(data.features, data.categorical, curved)
    design = np.ascontiguousarray(basis(data.features))
    centre = design.mean(axis=0)
    cells = int(data.cell.max()) + 1
    mass = group_sums(data.cell, data.weight, cells)[:, None]
    design -= ratio(group_sums(data.cell, design * data.weight[:, None], cells), mass)[data.cell]

    shared, left = _stage(design, data.target, data, np.arange(len(design)))
    departures = []
    for arm in range(data.arms):
        rows = np.flatnonzero(data.arm == arm)
        departures.append(_stage(design[rows], left[rows], data, rows)[0])
    return Ridge(basis, centre, shared[:, None, :] + np.stack(departures, axis=1))


def _stage(design: Floats, target: Floats, data: Training, rows: Ints) -> tuple[Floats, Floats]:
    """Each fold's coefficients at the chosen penalty, and the held-out residuals."""
    fold, weight = data.fold[rows], data.weight[rows]
    width = design.shape[1]
    grams, moments = np.empty((data.folds, width, width)), np.empty((data.folds, width))
    for k in range(data.folds):
        own = np.flatnonzero(fold == k)
        root = np.sqrt(weight[own])
        block = design[own] * root[:, None]
        grams[k], moments[k] = block.T @ block, block.T @ (root * target[own])
    spectrum, axes = np.linalg.eigh(grams.sum(axis=0) - grams)
    rotated = (moments.sum(axis=0) - moments)[:, None, :] @ axes
    path = rotated / (spectrum[:, None, :] + _PENALTIES[:, None] * weight.sum()) @ axes.mT
    residuals = target[:, None] - _own_fold(design, fold, path)

    # The loss is the variance of the final estimate. A fit must beat no fit by a standard error.
    clusters = Groups(None if data.clusters.single else data.clusters.index[rows], len(rows))
    loss = clusters.totals(residuals * data.influence[rows, None]) ** 2
    best = int(loss.sum(axis=0).argmin())
    saving = loss[:, 0] - loss[:, best]
    if saving.sum() <= np.sqrt(len(saving)) * saving.std():
        best = 0
    return path[:, best], residuals[:, best]


def _own_fold(design: Floats, fold: Ints, coefficients: Floats) -> Floats:
    """Each row times its fold's coefficients, which are folds x outputs x columns."""
    folds, outputs, width = coefficients.shape
    every = (design @ coefficients.reshape(-1, width).T).reshape(-1, folds, outputs)
    return every[np.arange(len(fold)), fold]
