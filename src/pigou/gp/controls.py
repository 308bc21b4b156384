"""Controls in the kernel, as in Kasy (2018): a process f(t, x), and m(t) its mean over the rows' x.

f is m plus a departure that averages to zero over the rows, so the departure is only correlated
noise. Taking it out needs its inverse on a few columns, which conjugate gradients give without a
factorisation. Past `MOST_EXACT_ROWS` the preconditioner, a low-rank kernel, is the answer.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.gp.evidence import Evidence, Layout
from pigou.gp.kernels import Kernel, SquaredExponential
from pigou.gp.nystrom import Nystrom
from pigou.gp.posterior import square_root
from pigou.gp.prior import Prior

MOST_EXACT_ROWS = 20_000
_LANDMARKS = {True: 400, False: 1_000}  # by whether they only precondition
_BLOCK = 512


@dataclass(frozen=True)
class ControlledRows:
    doses: Floats  # distinct
    dose: Ints  # each row's
    controls: Floats  # in length scales
    outcome: Floats
    weight: Floats
    variance: Floats  # of each row's noise


def evidence_with_controls(
    rows: ControlledRows, prior: Prior, outcome_sd: float, rng: np.random.Generator
) -> Evidence:
    """A fixed prior is that of f. Otherwise m keeps its own, and the departure is smooth."""
    layout = Layout.of(rows.doses)
    if prior.fixed:
        (kernel,), (signal,) = prior.kernels(layout.low, layout.ranges), prior.signals(outcome_sd)
    else:
        kernel, signal = SquaredExponential(layout.ranges.tolist()), outcome_sd
    unit = np.sqrt(rows.variance)[:, None]
    departure = _Departure(rows, kernel, signal / unit, rng)
    # The s.d. of m over that of f, and how far each row's f moves with m.
    share = float(np.average(departure.carried, weights=rows.weight)) if prior.fixed else 1.0
    loading = departure.carried[:, None] / share if prior.fixed else 1.0
    columns = np.column_stack(
        [
            layout.interpolation(rows.doses)[rows.dose] * loading,
            layout.line(rows.doses, prior)[rows.dose],
            rows.outcome - prior.mean_at(rows.doses)[rows.dose],
        ]
    )
    return Evidence.of_columns(layout, departure.whiten(columns / unit), outcome_sd, share)


class _Departure:
    """The covariance of the departure and the noise, in units of the noise: I + S K S."""

    def __init__(
        self, rows: ControlledRows, kernel: Kernel, scale: Floats, rng: np.random.Generator
    ) -> None:
        n, on_controls = len(rows.dose), SquaredExponential()
        exact = n <= MOST_EXACT_ROWS
        chosen = rng.choice(n, min(n, _LANDMARKS[exact]), replace=False)
        self.scale = scale
        self.blocks: list[Floats] = []
        weight = rows.weight / rows.weight.sum()
        starts = range(0, n if exact else 0, _BLOCK)
        if exact:
            # Only the lower triangle is kept, in single precision: 440 MB for 15,000 rows.
            x = rows.controls.astype(np.float32)
            self.blocks = [on_controls(x[at : at + _BLOCK], x[: at + _BLOCK]) for at in starts]
            overlap = self._times_blocks(weight[:, None])[:, 0]
        else:
            features = Nystrom.fit(on_controls, rows.controls[chosen])(rows.controls)
            overlap = features @ (weight @ features)
        self.carried = overlap / np.sqrt(weight @ overlap)

        on_doses = kernel(rows.doses, rows.doses).astype(np.float32) if exact else np.empty(0)
        carried = self.carried.astype(np.float32)
        for at, block in zip(starts, self.blocks, strict=True):
            block -= np.outer(carried[at : at + _BLOCK], carried[: at + _BLOCK])
            block *= on_doses[rows.dose[at : at + _BLOCK]].take(rows.dose[: at + _BLOCK], axis=1)
        points = np.column_stack([self.carried, rows.doses[rows.dose], rows.controls])
        joint = _Joint(kernel, 1 + rows.doses.shape[1])
        self.features = Nystrom.fit(joint, points[chosen])(points) * scale

    def _times_blocks(self, columns: Floats) -> Floats:
        single, out = columns.astype(np.float32), np.zeros(columns.shape)
        for start, block in zip(range(0, len(out), _BLOCK), self.blocks, strict=True):
            out[start : start + _BLOCK] += block @ single[: start + _BLOCK]
            out[:start] += (single[start : start + _BLOCK].T @ block[:, :start]).T
        return out

    def whiten(self, columns: Floats) -> Floats:
        """A few rows whose products are `columns.T @ inverse @ columns`."""
        features = self.features
        inner = np.linalg.inv(np.eye(features.shape[1]) + features.T @ features)

        def precondition(x: Floats) -> Floats:
            return x - features @ (inner @ (features.T @ x))

        def times(x: Floats) -> Floats:
            return x + self.scale * self._times_blocks(self.scale * x)

        basis = _orthonormal(columns)
        if self.blocks:
            inverse = _block_conjugate_gradients(times, precondition, basis)
        else:
            inverse = basis.T @ precondition(basis)
        return square_root(inverse).T @ (basis.T @ columns)


@dataclass(frozen=True)
class _Joint(Kernel):
    """The departure's kernel. A point is what m carries of it, then its doses, then controls."""

    on_doses: Kernel
    split: int

    def __call__(self, a: Floats, b: Floats) -> Floats:
        k = self.split
        on_controls = SquaredExponential()(a[:, k:], b[:, k:]) - np.outer(a[:, 0], b[:, 0])
        return self.on_doses(a[:, 1:k], b[:, 1:k]) * on_controls


def _orthonormal(columns: Floats) -> Floats:
    norms = np.linalg.norm(columns, axis=0)
    axes, sizes, _ = np.linalg.svd(columns[:, norms > 0] / norms[norms > 0], full_matrices=False)
    return axes[:, sizes > 1e-8 * sizes[0]]


def _block_conjugate_gradients(
    times: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], right: Floats
) -> Floats:
    """`right.T @ inverse @ right`, which converges twice as fast as the solution (O'Leary 1980)."""
    products = np.zeros((right.shape[1],) * 2)
    residual, direction = right, _orthonormal(precondition(right))
    for _ in range(len(right)):
        image = times(direction)
        curvature, slope = direction.T @ image, direction.T @ residual
        step = np.linalg.solve(curvature, slope)
        products += slope.T @ step
        if np.trace(np.linalg.solve(products, slope.T @ step)) < 1e-6:
            break
        residual = residual - image @ step
        guess = precondition(residual)
        direction = _orthonormal(guess - direction @ np.linalg.solve(curvature, image.T @ guess))
    return products
