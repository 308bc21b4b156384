import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pigou.data import read
from pigou.designs import Procedure
from pigou.designs.quotas import round_table
from pigou.verbs.design import design_settings


def procedure(sizes, shares):
    skewed = np.random.default_rng(0).lognormal(0, 1.5, (2, sum(sizes)))
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    data = read(pl.DataFrame({"a": skewed[0], "b": skewed[1], "s": stratum}))
    settings = {"covariates": ["a", "b"], "strata": "s", "arms": range(len(shares))}
    return Procedure(data, design_settings(data, shares=shares, **settings))


@pytest.mark.parametrize(
    ("sizes", "shares"),
    [
        ([70], [0.8, 0.2]),
        ([41], [0.2, 0.8]),
        ([1, 2, 3, 7, 1, 4], [0.4, 0.6]),
        ([20, 5, 1], [1, 1, 1]),
        ([1, 3, 13, 2, 7, 4], [0.2, 0.3, 0.5]),
    ],
)
def test_every_unit_has_its_stated_probability(sizes, shares):
    lottery, rng, draws = procedure(sizes, shares), np.random.default_rng(1), 3_000
    arms = np.array([lottery.draw(rng) for _ in range(draws)])
    for arm, share in enumerate(np.array(shares) / sum(shares)):
        z = ((arms == arm).mean(axis=0) - share) / np.sqrt(share * (1 - share) / draws)
        assert np.abs(z).max() < stats.norm.isf(1e-3 / len(z))


@given(
    st.lists(st.integers(1, 12), max_size=12),
    st.lists(st.integers(1, 5), min_size=2, max_size=5),
    st.integers(0, 99),
)
def test_every_count_is_the_floor_or_ceiling_of_its_quota(sizes, parts, seed):
    lottery = procedure([*sizes, 25], parts)
    arm, shares = lottery.draw(np.random.default_rng(seed)), np.array(parts) / sum(parts)
    for members in [arm, *(arm[lottery.stratum == s] for s in range(len(sizes) + 1))]:
        counts = np.bincount(members, minlength=len(parts))
        assert np.abs(counts - len(members) * shares).max() < 1 - 1e-9


def test_rounding_a_table_is_unbiased():
    parts, rng = np.outer([1, 4, 7, 2, 9, 3, 3, 5], [1, 2, 3, 4]), np.random.default_rng(0)
    mean = np.mean([round_table(parts, 10, rng) for _ in range(20_000)], axis=0)
    assert mean == pytest.approx(parts / 10, abs=0.015)
