"""Gaussian processes. Knows nothing of experiments."""

from pigou.gp.curves import Curves
from pigou.gp.evidence import Evidence, Noise
from pigou.gp.kernels import Kernel, Linear, Matern, SquaredExponential, named_kernel
from pigou.gp.nystrom import Nystrom
from pigou.gp.posterior import Posterior
from pigou.gp.prior import Prior

__all__ = [
    "Curves",
    "Evidence",
    "Kernel",
    "Linear",
    "Matern",
    "Noise",
    "Nystrom",
    "Posterior",
    "Prior",
    "SquaredExponential",
    "named_kernel",
]
