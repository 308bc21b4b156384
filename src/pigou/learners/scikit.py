"""scikit-learn's models, which are slow to import and so are imported on use."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.learners.basis import Basis
from pigou.learners.protocol import Training


def named_regressor(name: str) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

    if name == "forest":
        return RandomForestRegressor(min_samples_leaf=20, max_features=0.5)
    return HistGradientBoostingRegressor(max_depth=3, learning_rate=0.05, min_samples_leaf=20)


@dataclass(frozen=True)
class Regressors:
    basis: Basis
    models: list[list[Any]]  # folds x arms

    def predict(self, features: Floats, fold: Ints) -> Floats:
        design = self.basis(features)
        out = np.zeros((len(design), len(self.models[0])))
        for k in np.unique(fold):
            out[fold == k] = np.column_stack([m.predict(design[fold == k]) for m in self.models[k]])
        return out


def fresh_copy(regressor: Any, x: Floats, y: Floats, weight: Floats, seed: int) -> Any:
    """A fitted copy, seeded unless it has its own seed, and weighted if it can be."""
    from sklearn import clone
    from sklearn.utils.validation import has_fit_parameter

    settings = regressor.get_params().items()
    seeds = {
        k: seed % 2**32 for k, value in settings if k.endswith("random_state") and value is None
    }
    weighted = np.ptp(weight) > 0 and has_fit_parameter(regressor, "sample_weight")
    weights = {"sample_weight": weight} if weighted else {}
    return clone(regressor).set_params(**seeds).fit(x, y, **weights)


def fit_regressor(data: Training, regressor: Any, seed: int) -> Regressors:
    """A copy of the regressor for each fold and arm, on numbers with nothing missing."""
    basis = Basis.fit(data.features, data.categorical, curved=False)
    design = basis(data.features)

    def fit(rows: Any) -> Any:
        return fresh_copy(regressor, design[rows], data.target[rows], data.weight[rows], seed)

    return Regressors(
        basis,
        [
            [fit((data.fold != k) & (data.arm == arm)) for arm in range(data.arms)]
            for k in range(data.folds)
        ],
    )


@dataclass(frozen=True)
class Logistic:
    basis: Basis
    models: list[Any]

    def predict(self, features: Floats, fold: Ints) -> Floats:
        design = self.basis(features)
        out = np.zeros((len(design), len(self.models[0].classes_)))
        for k in np.unique(fold):
            out[fold == k] = self.models[k].predict_proba(design[fold == k])
        return out


def fit_logistic(
    features: Floats, categorical: tuple[bool, ...], arm: Ints, weight: Floats, fold: Ints
) -> Logistic:
    """Each arm's probability. Every fold's complement must hold every arm."""
    from sklearn.linear_model import LogisticRegression

    basis = Basis.fit(features, categorical)
    design = basis(features)
    models = [
        LogisticRegression(C=0.25, solver="newton-cholesky").fit(
            design[fold != k], arm[fold != k], sample_weight=weight[fold != k]
        )
        for k in range(fold.max() + 1)
    ]
    return Logistic(basis, models)
