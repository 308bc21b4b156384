"""Ponomarev and Semenova (2024), Theorem 2: under a margin condition, the gain is of higher order.

Their example: X uniform, an effect of (x - epsilon)^nu, variances 1 treated and 2 untreated, so
delta = 1 / nu. Criterion (24) for treating everybody is taken at its largest over epsilon.
"""

import numpy as np
from scipy import special

from studies.running import figure, table

Z = special.ndtri(0.95)
SIZES = np.geomspace(1e4, 1e12, 9)


def largest_advantage(n, nu):
    epsilon = np.geomspace(1e-9, 0.5, 20_000)
    gap = epsilon ** (nu + 1) / (nu + 1)
    extra = 2 * epsilon + epsilon ** (2 * nu + 1) / (2 * nu + 1) - gap**2  # of the variance, (A.41)
    return np.max(Z / np.sqrt(n) * extra / (np.sqrt(2 + extra) + np.sqrt(2)) - gap)


def main():
    found = {nu: [largest_advantage(n, nu) for n in SIZES] for nu in (1, 3, 5)}
    slopes = {nu: np.polyfit(np.log(SIZES), np.log(values), 1)[0] for nu, values in found.items()}
    table(
        ["delta", "slope in log N", "-(1 + delta) / 2"],
        ([f"1/{nu}", f"{slope:.3f}", f"{-(1 + 1 / nu) / 2:.3f}"] for nu, slope in slopes.items()),
    )
    with figure("theorem2", "N", "the most that a simpler policy's bound gains") as axes:
        for nu, values in found.items():
            axes.loglog(SIZES, values, "o-", label=f"delta = 1/{nu}")
        axes.loglog(SIZES, SIZES**-0.5, "k--", label="$N^{-1/2}$: no margin condition")


if __name__ == "__main__":
    main()
