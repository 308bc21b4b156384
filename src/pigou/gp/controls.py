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
_LANDMARKS = 400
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
        (kernel,), (signal,) = prior.kernels(layout.ranges), prior.signals(outcome_sd)
    else:
        kernel, signal = SquaredExponential(layout.ranges.tolist()), outcome_sd
    # Everything below is in units of the noise.
    unit = np.sqrt(rows.variance)[:, None]
    process = _Process(rows, kernel, signal / unit, rng)
    overlap = process.mean_kernel  # of each row's controls with the average row's
    share = float(np.average(overlap, weights=rows.weight))

    at_points = layout.interpolation(rows.doses)[rows.dose]
    carried = at_points * (overlap / share)[:, None] / unit
    columns = np.column_stack(
        [
            at_points * ((overlap / share)[:, None] if prior.fixed else 1),
            layout.line(rows.doses, prior)[rows.dose],
            rows.outcome - prior.mean_at(rows.doses)[rows.dose],
        ]
    )
    # The line absorbs the level, which would otherwise swamp single precision.
    level = np.average(columns[:, -1], weights=rows.weight) * (prior.flat is not None)
    columns[:, -1] -= level
    both = np.hstack([columns / unit, carried])
    products = process.inverse_products(both)

    # Woodbury's identity removes m's own part from the covariance of f.
    size = columns.shape[1]
    root = square_root(kernel(layout.points, layout.points)) * signal * np.sqrt(share)
    cross, inner = products[:size, size:] @ root, root.T @ products[size:, size:] @ root
    products = products[:size, :size] + cross @ np.linalg.solve(np.eye(len(inner)) - inner, cross.T)
    scale = np.sqrt(np.diag(products))
    white = square_root(products / np.outer(scale, scale)).T * scale
    white[:, -1] += level * white[:, min(len(layout.points), size - 1)]
    return Evidence.of_columns(layout, white, outcome_sd, np.sqrt(share) if prior.fixed else 1.0)


class _Process:
    """The matrix I + S K S, with K the kernel on doses times the kernel on controls."""

    def __init__(
        self, rows: ControlledRows, kernel: Kernel, scale: Floats, rng: np.random.Generator
    ) -> None:
        n, inputs = len(rows.dose), rows.doses.shape[1]
        on_controls = SquaredExponential()
        points = np.hstack([rows.doses[rows.dose], rows.controls])
        landmarks = points[rng.choice(n, min(n, _LANDMARKS), replace=False)]
        self.features = Nystrom.fit(_Joint(kernel, inputs), landmarks)(points) * scale
        self.scale = scale
        self.blocks: list[Floats] = []
        weight = rows.weight / rows.weight.sum()
        if n > MOST_EXACT_ROWS:
            features = Nystrom.fit(on_controls, landmarks[:, inputs:])(rows.controls)
            self.mean_kernel = features @ (weight @ features)
            return
        # Only the lower triangle is kept, in single precision: 440 MB for 15,000 rows.
        controls = rows.controls.astype(np.float32)
        on_doses = kernel(rows.doses, rows.doses).astype(np.float32)
        for start in range(0, n, _BLOCK):
            self.blocks.append(
                on_controls(controls[start : start + _BLOCK], controls[: start + _BLOCK])
            )
        self.mean_kernel = self._times_blocks(weight[:, None])[:, 0]
        for start, block in zip(range(0, n, _BLOCK), self.blocks, strict=True):
            block *= on_doses[:, rows.dose[: start + _BLOCK]][rows.dose[start : start + _BLOCK]]

    def _times_blocks(self, columns: Floats) -> Floats:
        single, out = columns.astype(np.float32), np.zeros(columns.shape)
        for start, block in zip(range(0, len(out), _BLOCK), self.blocks, strict=True):
            out[start : start + _BLOCK] += block @ single[: start + _BLOCK]
            out[:start] += (single[start : start + _BLOCK].T @ block[:, :start]).T
        return out

    def inverse_products(self, columns: Floats) -> Floats:
        """`columns.T @ inverse @ columns`."""
        features = self.features
        inner = np.linalg.inv(np.eye(features.shape[1]) + features.T @ features)

        def precondition(x: Floats) -> Floats:
            return x - features @ (inner @ (features.T @ x))

        if not self.blocks:
            return columns.T @ precondition(columns)
        basis = _orthonormal(columns)
        coordinates = basis.T @ columns
        inverse = _block_conjugate_gradients(
            lambda x: x + self.scale * self._times_blocks(self.scale * x), precondition, basis
        )
        return coordinates.T @ inverse @ coordinates


@dataclass(frozen=True)
class _Joint(Kernel):
    on_doses: Kernel
    inputs: int

    def __call__(self, a: Floats, b: Floats) -> Floats:
        k = self.inputs
        return self.on_doses(a[:, :k], b[:, :k]) * SquaredExponential()(a[:, k:], b[:, k:])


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
