"""scikit-learn's models, which are slow to import and so are imported on use."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from sklearn import clone
lazy from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
lazy from sklearn.utils.validation import has_fit_parameter

from pigou.arrays import Floats, Ints
from pigou.learners.basis import Basis
from pigou.learners.protocol import Training

_ROWS_A_TREE = 10_000


def _named_regressor(name: str, rows: int, columns: int) -> Any:
    if name == "boosting":
        return HistGradientBoostingRegressor(max_depth=3, learning_rate=0.05, min_samples_leaf=20)
    # A tree's cost stops growing with the rows, and grows slowly with the columns.
    return RandomForestRegressor(
        min_samples_leaf=20,
        max_features=min(0.5, max(5, columns**0.5) / columns),
        max_samples=_ROWS_A_TREE if rows > _ROWS_A_TREE else None,
        n_jobs=-1 if rows * columns > 10_000 else None,
    )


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
    """A fitted copy, or a named model: seeded unless it has a seed, and weighted if it can be."""
    named = isinstance(regressor, str)
    regressor = _named_regressor(regressor, *x.shape) if named else regressor
    settings = regressor.get_params().items()
    seeds = {
        k: seed % 2**32 for k, value in settings if k.endswith("random_state") and value is None
    }
    weighted = np.ptp(weight) > 0 and has_fit_parameter(regressor, "sample_weight")
    weights = {"sample_weight": weight} if weighted else {}
    fitted = clone(regressor).set_params(**seeds).fit(x, y, **weights)
    # Threads would add up the trees' predictions in an order that changes from run to run.
    return fitted.set_params(n_jobs=None) if named and hasattr(fitted, "n_jobs") else fitted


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
