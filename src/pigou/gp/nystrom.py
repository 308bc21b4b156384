"""Low-rank features whose inner products approximate a kernel."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats
from pigou.gp.kernels import Kernel


@dataclass(frozen=True)
class Nystrom:
    kernel: Kernel
    landmarks: Floats
    rotation: Floats

    @classmethod
    def fit(cls, kernel: Kernel, landmarks: Floats, rank: int | None = None) -> Nystrom:
        """Exact at the landmarks, unless only the `rank` strongest directions are kept."""
        spectrum, axes = np.linalg.eigh(kernel(landmarks, landmarks))
        kept = np.flatnonzero(spectrum > 1e-7 * spectrum[-1])[::-1][:rank]
        return cls(kernel, landmarks, axes[:, kept] / np.sqrt(spectrum[kept]))

    def __call__(self, points: Floats) -> Floats:
        landmarks, rotation = (x.astype(points.dtype) for x in (self.landmarks, self.rotation))
        out = np.empty((len(points), rotation.shape[1]), points.dtype)
        for start in range(0, len(points), 2_048):
            block = slice(start, start + 2_048)
            out[block] = self.kernel(points[block], landmarks) @ rotation
        return out
