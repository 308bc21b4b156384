"""Ponomarev and Semenova (2024), Theorem 1: treating everybody beats an oracle, at order N^-1/2.

Their Appendix A: two equal cells, effects of 1/2 and -epsilon, and the estimators (A.9).
"""

import numpy as np
from scipy import special

from studies.running import figure, table

Z = special.ndtri(0.95)
VARIANCE = np.array([[1.0, 10.0], [1.0, 1.0]])  # by arm and cell
SIZES = np.array([500, 2_000, 8_000, 32_000, 128_000])


def compare(n, samples=400_000):
    """N times each mean squared error, and root N times the mean gap between the bounds."""
    rng = np.random.default_rng(n)
    mean = np.array([[0, 0.5], [0.5, 0.5 - Z / 5 / np.sqrt(n)]])
    count = rng.multinomial(n, [0.25] * 4, samples).reshape(-1, 2, 2)
    average = rng.normal(mean, np.sqrt(VARIANCE / count))
    fitted = count * average / (count + 1)
    squares = VARIANCE * rng.chisquare(count - 1) + count * (average - fitted) ** 2
    share = count.sum(axis=1) / n

    def policy(arms):
        cells = slice(None), arms, [0, 1]
        value = (share * fitted[cells]).sum(axis=1)
        variance = (4 * squares[cells] / n + share * (fitted[cells] - value[:, None]) ** 2).sum(
            axis=1
        )
        return n * np.mean((value - 0.5) ** 2), np.mean(value - Z * np.sqrt(variance / n))

    (everybody, high), (oracle, low) = policy([1, 1]), policy([1, 0])
    return everybody, oracle, np.sqrt(n) * (high - low)


def main():
    found = np.array([compare(n) for n in SIZES])
    table(
        ["N", "N x MSE, everybody", "N x MSE, oracle", "root N x gap in the bound"],
        ([f"{n:,}", *(f"{x:.3f}" for x in row)] for n, row in zip(SIZES, found, strict=True)),
    )
    with figure("theorem1", "N", "everybody's bound less the oracle's") as axes:
        axes.loglog(SIZES, found[:, 2] / np.sqrt(SIZES), "o", label="simulated")
        axes.loglog(SIZES, found[-1, 2] / np.sqrt(SIZES), label="order $N^{-1/2}$")


if __name__ == "__main__":
    main()
