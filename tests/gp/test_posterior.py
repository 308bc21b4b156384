import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from pigou.gp import (
    Curves,
    Evidence,
    Linear,
    Matern,
    Noise,
    Nystrom,
    Posterior,
    Prior,
    SquaredExponential,
)
from pigou.gp.prior import SIGNALS

RNG = np.random.default_rng(0)
X, NEW = RNG.random((60, 2)), RNG.random((9, 2))
Y = np.sin(4 * X[:, 0]) + X[:, 1] + 0.3 * RNG.standard_normal(60)
VARIANCE = RNG.uniform(0.05, 0.2, 60)
GRID = np.linspace(0, 1, 101)[:, None]


def posterior(prior, x=X, y=Y, noise=None):
    return Posterior(Evidence.of_estimates(x, y, noise or Noise(VARIANCE), prior, 1.0), prior)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (SquaredExponential([0.3, 0.8]), kernels.RBF([0.3, 0.8])),
        *((Matern([0.3, 0.8], nu), kernels.Matern([0.3, 0.8], nu=nu)) for nu in (0.5, 1.5, 2.5)),
        (
            2 * Matern(0.4) + Linear() * SquaredExponential(2),
            2 * kernels.Matern(0.4, nu=2.5) + kernels.DotProduct(0, "fixed") * kernels.RBF(2),
        ),
    ],
)
def test_a_fixed_prior_gives_scikit_learns_posterior(ours, theirs):
    model = GaussianProcessRegressor(1.5**2 * theirs, alpha=VARIANCE, optimizer=None).fit(X, Y)
    mean, covariance = model.predict(NEW, return_cov=True)
    found = posterior(Prior(ours, signal_sd=1.5, flat=None))
    assert found.mean(NEW) == pytest.approx(mean, abs=1e-6)
    assert found.covariance(NEW) == pytest.approx(covariance, abs=1e-6)


def test_the_flat_prior_is_the_limit_of_a_wide_one():
    kernel = Matern(0.4)
    wide = kernel + 1e6 * (Linear() + SquaredExponential(np.inf))
    flat, limit = posterior(Prior(kernel, signal_sd=1)), posterior(Prior(wide, None, 1, flat=None))
    assert flat.mean(NEW) == pytest.approx(limit.mean(NEW), abs=1e-5)
    assert flat.covariance(NEW) == pytest.approx(limit.covariance(NEW), abs=1e-5)


def test_a_prior_mean_is_taken_out_and_put_back():
    shifted = posterior(Prior(mean=lambda a, b: 9 * a * a), y=Y + 9 * X[:, 0] ** 2)
    assert shifted.mean(NEW) == pytest.approx(posterior(Prior()).mean(NEW) + 9 * NEW[:, 0] ** 2)


def test_the_average_weighs_each_prior_by_its_marginal_likelihood():
    x, new = X[:, :1], GRID[::20]
    weights, means, seconds = [], [], []
    for kernel in Prior().kernels(x.min(axis=0), np.ptp(x, axis=0)):
        for signal in SIGNALS:
            wide = signal**2 * kernel + 1e5 * (Linear() + SquaredExponential(np.inf))
            gram, cross = wide(x, x) + np.diag(VARIANCE), wide(new, x)
            weights.append(stats.multivariate_normal(cov=gram).pdf(Y))
            means.append(cross @ np.linalg.solve(gram, Y))
            own = wide(new, new) - cross @ np.linalg.solve(gram, cross.T)
            seconds.append(own + np.outer(means[-1], means[-1]))
    mean, second = (np.average(part, axis=0, weights=weights) for part in (means, seconds))
    found = posterior(Prior(), x)
    assert found.mean(new) == pytest.approx(mean, abs=1e-3)
    assert found.covariance(new) == pytest.approx(second - np.outer(mean, mean), abs=1e-4)


def test_draws_have_the_posteriors_moments():
    found = posterior(Prior())
    draws = found.draw(NEW, 40_000, np.random.default_rng(1))
    assert draws.mean(axis=0) == pytest.approx(found.mean(NEW), abs=0.005)
    assert np.cov(draws.T) == pytest.approx(found.covariance(NEW), abs=0.002)


@pytest.mark.parametrize(
    ("kernel", "inputs", "tolerance"),
    [
        (SquaredExponential(0.2), 1, 1e-6),
        (Matern(0.2), 1, 0.02),
        (SquaredExponential(0.5), 2, 1e-4),
    ],
)
def test_many_distinct_inputs_are_matched_at_low_rank(kernel, inputs, tolerance):
    rng = np.random.default_rng(2)
    x, new = rng.random((2_100, inputs)), NEW[:, :inputs]
    y = np.sin(5 * x[:, 0]) + rng.standard_normal(2_100)
    found = posterior(Prior(kernel, signal_sd=1, flat=None), x, y, Noise(np.ones(2_100)))
    assert not found.evidence.layout.exact
    exact = kernel(new, x) @ np.linalg.solve(kernel(x, x) + np.eye(2_100), y)
    assert (
        np.abs((found.mean(new) - exact) / np.sqrt(np.diag(found.covariance(new)))).max()
        < tolerance
    )


def test_whitening_inverts_correlated_noise():
    shared = RNG.standard_normal((60, 3))
    covariance = np.diag(VARIANCE) + shared @ shared.T
    for noise in (Noise(VARIANCE, shared), Noise.dense(covariance)):
        white = noise.whiten(np.eye(60))
        assert white.T @ white == pytest.approx(np.linalg.inv(covariance))


def test_curves_give_values_derivatives_and_integrals():
    curves = Curves(GRID[:, 0], np.sin(3 * GRID.T))
    assert curves(0.333).item() == pytest.approx(np.sin(0.999), abs=1e-7)
    assert curves.derivative(0.333).item() == pytest.approx(3 * np.cos(0.999), abs=1e-5)
    area = integrate.quad(lambda t: np.sin(3 * t), 0.1, 0.8)[0]
    assert curves.integral(0.1, 0.8).item() == pytest.approx(area, abs=1e-7)


def test_nystrom_features_are_exact_at_the_landmarks():
    features = Nystrom.fit(Matern(0.5), X)(X)
    assert features @ features.T == pytest.approx(Matern(0.5)(X, X), abs=1e-5)
