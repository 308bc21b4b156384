"""The posterior of a curve: a mixture over kernels and signal sizes.

The flat prior is exact. The data split into the part that fixes the line and the contrasts that
are free of it, and the process is conditioned on the contrasts alone. One eigendecomposition a
kernel then serves every signal size.
"""

from copy import copy
from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats
from pigou.errors import InputError
from pigou.gp.evidence import Evidence
from pigou.gp.kernels import Kernel
from pigou.gp.prior import Prior

_NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class _Component:
    kernel: Kernel
    gram: Floats  # the kernel at the evidence's points
    contrasts: Floats  # contrasts x points, rotated so that they are independent
    spectrum: Floats
    values: Floats


class Posterior:
    def __init__(self, evidence: Evidence, prior: Prior) -> None:
        self.evidence, self.prior = evidence, prior
        trend, points = evidence.trend, evidence.layout.points
        axes, sizes, turn = np.linalg.svd(trend)
        if len(sizes) < trend.shape[1] or (sizes < 1e-8 * sizes.max(initial=0)).any():
            raise InputError(
                "the inputs always move together, so their effects cannot be told apart. "
                "Give one of them as --treatment."
            )
        self._to_line = turn.T / sizes @ axes[:, : len(sizes)].T
        self._line_sd = turn.T / sizes @ turn
        free = axes[:, len(sizes) :].T
        loading, values = free @ evidence.loading, free @ evidence.values
        self._components = []
        for kernel in prior.kernels(evidence.layout.low, evidence.layout.ranges):
            gram = kernel(points, points)
            spectrum, rotation = np.linalg.eigh(loading @ gram @ loading.T)
            self._components.append(
                _Component(kernel, gram, rotation.T @ loading, spectrum.clip(0), values @ rotation)
            )
        self._weigh(prior.signals(evidence.outcome_sd) * evidence.signal_share)

    def _weigh(self, signals: Floats) -> None:
        """By the marginal likelihood: Rasmussen and Williams (2006), equation 2.45."""
        self._signals = signals
        spectra = np.array([part.spectrum for part in self._components])[:, None, :]
        values = np.array([part.values for part in self._components])[:, None, :]
        variance = 1 + signals[:, None] ** 2 * spectra
        log_weight = -(np.log(variance) + values**2 / variance).sum(axis=2) / 2
        weight = np.exp(log_weight - log_weight.max())
        weight[weight.sum(axis=1) < _NEGLIGIBLE * weight.sum()] = 0
        self._weight = weight / weight.sum()  # kernels x signals
        self._gain = signals[:, None] ** 2 / variance  # kernels x signals x contrasts
        self._live = np.flatnonzero(weight.sum(axis=1)).tolist()

    def variants(self) -> dict[str, Posterior]:
        """Under nearby priors: half or twice what is fixed, and each half of what is averaged."""
        out = {}
        for name, side in (("shorter", 0), ("longer", 1)):
            if self.prior.length_scale is not None:
                stretched = self.prior.stretched((0.5, 2)[side])
                out[f"{name} length scale"] = Posterior(self.evidence, stretched)
            elif len(self._components) > 1:
                layout = self.evidence.layout
                half = (
                    len(self._components) - len(self.prior.kinks(layout.low, layout.ranges))
                ) // 2
                out[f"{name} length scale"] = variant = copy(self)
                variant._components = self._components[half:] if side else self._components[:half]
                variant._weigh(self._signals)
        for name, side in (("smaller", 0), ("larger", 1)):
            out[f"{name} signal"] = variant = copy(self)
            signals = self._signals
            variant._weigh(
                np.array_split(signals, 2)[side] if len(signals) > 1 else signals * (0.5, 2)[side]
            )
        return out

    def _line(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The fitted line's weights on the data and on m there, and the curve if m were 0."""
        weights = self.evidence.layout.line(points, self.prior) @ self._to_line
        base = self.prior.mean_at(points) + weights @ self.evidence.values
        return weights, weights @ self.evidence.loading, base

    def mean(self, points: Floats) -> Floats:
        _, on_curve, mean = self._line(points)
        for k in self._live:
            part = self._components[k]
            dual = (self._weight[k] @ self._gain[k] * part.values) @ part.contrasts
            cross = part.kernel(points, self.evidence.layout.points)
            mean = mean + cross @ dual - on_curve @ (part.gram @ dual)
        return mean

    def _detrended(self, k: int, points: Floats, on_curve: Floats) -> tuple[Floats, Floats]:
        """The prior covariance of m less its fitted line: with itself, and with the contrasts."""
        part = self._components[k]
        cross = part.kernel(points, self.evidence.layout.points)
        left = cross - on_curve @ part.gram
        own = part.kernel(points, points) - left @ on_curve.T - on_curve @ cross.T
        return own, left @ part.contrasts.T

    def covariance(self, points: Floats) -> Floats:
        weights, on_curve, _ = self._line(points)
        covariance = weights @ weights.T
        means = []
        for k in self._live:
            own, cross = self._detrended(k, points, on_curve)
            scale = self._weight[k] * self._signals**2
            covariance += scale.sum() * own - cross * (scale @ self._gain[k]) @ cross.T
            means.append(self._gain[k] * self._components[k].values @ cross.T)
        weight, stacked = self._weight[self._live].ravel(), np.vstack(means)
        stacked -= weight @ stacked
        return covariance + stacked.T * weight @ stacked

    def draw(self, points: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Draws x points: a draw from the prior, moved by the data (Matheron's rule)."""
        _, on_curve, base = self._line(points)
        chosen = rng.choice(self._weight.size, count, p=self._weight.ravel())
        kernel, signal = np.divmod(chosen, len(self._signals))
        line_noise = self.evidence.layout.line(points, self.prior) @ self._line_sd
        draws = base + rng.standard_normal((count, line_noise.shape[1])) @ line_noise.T
        both = np.vstack([points, self.evidence.layout.points])
        for k in np.unique(kernel):
            part, own = self._components[k], np.flatnonzero(kernel == k)
            joint = part.kernel(both, both)
            root = np.linalg.cholesky(joint + 1e-13 * np.trace(joint) * np.eye(len(both)))
            prior = rng.standard_normal((len(own), root.shape[1])) @ root.T
            prior *= self._signals[signal[own], None]
            seen = prior[:, len(points) :] @ part.contrasts.T
            seen += rng.standard_normal(seen.shape)
            dual = (self._gain[k, signal[own]] * (part.values - seen)) @ part.contrasts
            moved = prior + dual @ joint[len(points) :]
            draws[own] += moved[:, : len(points)] - moved[:, len(points) :] @ on_curve.T
        return draws


def square_root(covariance: Floats) -> Floats:
    """A tall R with R R' = covariance, which may be singular."""
    spectrum, axes = np.linalg.eigh(covariance)
    kept = spectrum > 1e-15 * spectrum[-1]
    return axes[:, kept] * np.sqrt(spectrum[kept])
