"""Regressions, cross-fitted: each row is predicted by a fit that left its fold out."""

from pigou.learners.basis import Basis
from pigou.learners.logistic import fit_logistic
from pigou.learners.process import ProcessBasis
from pigou.learners.protocol import CrossFitted, Training
from pigou.learners.ridge import fit_ridge
from pigou.learners.scikit import fit_regressor

__all__ = [
    "Basis",
    "CrossFitted",
    "ProcessBasis",
    "Training",
    "fit_logistic",
    "fit_regressor",
    "fit_ridge",
]
