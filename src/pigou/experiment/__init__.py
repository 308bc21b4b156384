"""Roles and their checks: from a user's labels to arrays, and back."""

from pigou.experiment.arms import Arms
from pigou.experiment.covariates import Covariate
from pigou.experiment.preparing import prepare
from pigou.experiment.randomisation import check_randomised
from pigou.experiment.roles import Experiment
from pigou.experiment.rows import Rows
from pigou.experiment.sample import Sample

__all__ = ["Arms", "Covariate", "Experiment", "Rows", "Sample", "check_randomised", "prepare"]
