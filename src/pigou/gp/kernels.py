"""Covariance functions. Points are rows; `+` and `*` combine kernels, and `*` scales one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats
from pigou.errors import InputError, check_choice

Scales = float | Sequence[float]
_SMOOTHNESS = {"matern-1/2": 0.5, "matern-3/2": 1.5, "matern-5/2": 2.5, "matern": 2.5}
KERNELS = ("squared-exponential", *_SMOOTHNESS, "linear")


class Kernel(ABC):
    @abstractmethod
    def __call__(self, a: Floats, b: Floats) -> Floats: ...

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other)

    def __mul__(self, other: Kernel | float) -> Kernel:
        return Product(self, other if isinstance(other, Kernel) else Constant(float(other)))

    __rmul__ = __mul__

    def diagonal(self, points: Floats) -> Floats:
        blocks = np.array_split(points, len(points) // 64 + 1)
        return np.concatenate([np.diag(self(block, block)) for block in blocks])


@dataclass(frozen=True)
class _Scaled(Kernel):
    """One length scale for all inputs, or one for each; an infinite one ignores its input."""

    length_scale: Scales = 1.0

    def __post_init__(self) -> None:
        scales = np.atleast_1d(np.asarray(self.length_scale, float))
        if not (scales > 0).all():
            raise InputError("a length scale must be above 0.")
        object.__setattr__(self, "length_scale", tuple(scales.tolist()))

    def _scale(self, points: Floats) -> Floats:
        if np.size(self.length_scale) not in (1, points.shape[1]):
            raise InputError(f"give one length scale, or one for each of {points.shape[1]} inputs.")
        return points / np.asarray(self.length_scale, points.dtype)

    def _squared_distances(self, a: Floats, b: Floats) -> Floats:
        a, b = self._scale(a), self._scale(b)
        if a.shape[1] == 1:
            return np.square(a - b.T)
        centre = b.mean(axis=0)
        a, b = a - centre, b - centre
        distances = (-2 * a) @ b.T
        distances += np.einsum("ij,ij->i", a, a)[:, None]
        distances += np.einsum("ij,ij->i", b, b)
        return np.maximum(distances, 0, out=distances)


@dataclass(frozen=True)
class SquaredExponential(_Scaled):
    def __call__(self, a: Floats, b: Floats) -> Floats:
        exponent = self._squared_distances(a, b)
        exponent *= -0.5
        return np.exp(exponent, out=exponent)

    def diagonal(self, points: Floats) -> Floats:
        return np.ones(len(points))


@dataclass(frozen=True)
class Matern(_Scaled):
    smoothness: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.smoothness not in _SMOOTHNESS.values():
            raise InputError("a Matern kernel's smoothness must be 0.5, 1.5 or 2.5.")

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """Rasmussen and Williams (2006), equation 4.17."""
        r = np.sqrt(2 * self.smoothness * self._squared_distances(a, b))
        decay = np.exp(-r)
        if self.smoothness == 0.5:
            return decay
        return decay * (1 + r if self.smoothness == 1.5 else 1 + r * (1 + r / 3))


@dataclass(frozen=True)
class Linear(_Scaled):
    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self._scale(a) @ self._scale(b).T


@dataclass(frozen=True)
class Rooted(Kernel):
    """A kernel on the square roots of inputs that start at 0: the first units matter most."""

    kernel: Kernel
    tops: tuple[float, ...]

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.kernel(self._root(a), self._root(b))

    def _root(self, points: Floats) -> Floats:
        # The offset keeps the slope finite at 0.
        return np.sign(points) * (np.sqrt(np.abs(points) / self.tops + 0.0001) - 0.01) * self.tops


@dataclass(frozen=True)
class Kink(Kernel):
    """Changes of slope at a few points of one input."""

    at: tuple[float, ...]
    length_scale: float

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return np.abs(a - self.at) @ np.abs(b - self.at).T / self.length_scale**2 / len(self.at)


@dataclass(frozen=True)
class Constant(Kernel):
    variance: float

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return np.full((len(a), len(b)), self.variance, a.dtype)


@dataclass(frozen=True)
class Sum(Kernel):
    first: Kernel
    second: Kernel

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.first(a, b) + self.second(a, b)


@dataclass(frozen=True)
class Product(Kernel):
    first: Kernel
    second: Kernel

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.first(a, b) * self.second(a, b)


def named_kernel(name: str, length_scale: Scales) -> Kernel:
    check_choice("--kernel", name, KERNELS)
    if name in _SMOOTHNESS:
        return Matern(length_scale, _SMOOTHNESS[name])
    return Linear(length_scale) if name == "linear" else SquaredExponential(length_scale)
