"""A seeded slice of studies/coverage.py. The normal approximation fails the skewed cases."""

import numpy as np
import pytest

from pigou.bounds.simultaneous import RUNG_SHARES, critical_values
from studies.coverage import errors


@pytest.mark.parametrize(
    ("case", "column"),
    [
        ("halved spread, n 200, p 0.9, effect", "one rule"),
        ("lognormal 1.48, n 200, p 0.9", "ladder"),
        ("binary 1%, n 2,000, p 0.9", "named class"),
        ("12 unequal clusters, skewed effects", "one rule"),
        ("100 pairs, effects differ", "one rule"),
        ("Gaussian, n 2,000, p 0.5, ties", "named class"),
    ],
)
def test_the_bound_is_seldom_above_the_truth(case, column):
    # At a true rate of 5%, more than 19 misses in 250 has a probability below 3%.
    assert np.nansum(errors(case, [column], range(250))) <= 19


def test_rungs_share_the_error_and_spend_all_of_it():
    class Independent:
        values = np.random.default_rng(0).standard_normal((3, 200_000))

        def maximum(self, selected):
            return self.values[selected].max(axis=0)

    critical = critical_values(Independent(), np.ones(3, bool), np.arange(3), 0.95)
    misses = Independent.values > critical[:, None]
    assert misses.any(axis=0).mean() == pytest.approx(0.05, abs=1e-4)
    assert misses.sum(axis=1) / misses.sum() == pytest.approx(RUNG_SHARES, abs=1e-3)
