"""Objectives as functionals of the response curve, and their optimum."""

from pigou.responses.objectives import Objective, read_objective
from pigou.responses.search import Region
from pigou.responses.welfare import Welfare

__all__ = ["Objective", "Region", "Welfare", "read_objective"]
