"""Each arm's probability: a multinomial logit with a ridge penalty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special
lazy from sklearn.linear_model import LogisticRegression

from pigou.arrays import Floats, Ints
from pigou.learners.basis import Basis

_PENALTY = 4.0

# Features, arms and weights.
Votes = tuple[Floats, Ints, Floats]


@dataclass(frozen=True)
class Logistic:
    basis: Basis
    coefficients: Floats  # folds x arms x (columns and a constant); or one set for all folds

    def _design(self, features: Floats) -> Floats:
        return np.column_stack([self.basis(features), np.ones(len(features))])

    def predict(self, features: Floats, fold: Ints) -> Floats:
        design, fold = self._design(features), fold * (len(self.coefficients) > 1)
        scores = np.empty((len(design), self.coefficients.shape[1]))
        for k in np.unique(fold):
            scores[fold == k] = design[fold == k] @ self.coefficients[k].T
        return special.softmax(scores, axis=1)

    def gradient(self, votes: Votes) -> Floats:
        """Of the log likelihood. It adds up over batches."""
        features, arm, weight = votes
        chances = self.predict(features, 0 * arm)
        return (np.eye(chances.shape[1])[arm] - chances).T * weight @ self._design(features)

    def refined(self, some: Votes, gradient: Callable[[Logistic], Floats]) -> Logistic:
        """From a fit on `some` rows, weighted to stand for all, to the fit on all: Newton's steps.

        The error of a fit on a sample would pass into the estimate, and no variance allows for it.
        """
        model = replace(self, coefficients=self.coefficients.mean(axis=0, keepdims=True))
        features, arm, weight = some
        design, chances = self._design(features), model.predict(features, 0 * arm)
        arms, width = model.coefficients.shape[1:]
        curvature = np.empty((arms, width, arms, width))
        for a, b in product(range(arms), repeat=2):
            curvature[a, :, b] = (
                design.T * (weight * chances[:, a] * ((a == b) - chances[:, b])) @ design
            )
        curvature = curvature.reshape(arms * width, -1) + _PENALTY * np.eye(arms * width)
        for _ in range(2):
            slope = gradient(model) - _PENALTY * model.coefficients[0]
            step = np.linalg.solve(curvature, slope.ravel()).reshape(arms, width)
            model = replace(model, coefficients=model.coefficients + step)
        return model


def fit_logistic(votes: Votes, categorical: tuple[bool, ...], fold: Ints) -> Logistic:
    """Every fold's complement must hold every arm."""
    features, arm, weight = votes
    basis = Basis.fit(features, categorical)
    design, coefficients = basis(features), []
    for k in range(fold.max() + 1):
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(design[fold != k], arm[fold != k], sample_weight=weight[fold != k] / _PENALTY)
        found = np.column_stack([model.coef_, model.intercept_])
        coefficients.append(found if len(found) > 1 else np.vstack([-found, found]) / 2)
    return Logistic(basis, np.array(coefficients))
