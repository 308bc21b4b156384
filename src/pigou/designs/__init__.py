"""The risk of an assignment, its search, and inference after it."""

from pigou.designs.model import Model, build_model
from pigou.designs.procedure import Procedure
from pigou.designs.risk import Risk

__all__ = ["Model", "Procedure", "Risk", "build_model"]
