from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import pigou
from pigou.policies.search import exact
from pigou.policies.search.clock import Clock
from pigou.policies.tree import Leaf, assign, depth_of


def brute_force(questions, rewards, depth, min_leaf, rows=None):
    """`questions` is every way to split, as a matrix of truth values."""
    rows = np.ones(len(rewards), bool) if rows is None else rows
    best = rewards[rows].sum(axis=0).max()
    sides = np.unique(questions & rows, axis=0) if depth else ()
    for left in sides:
        if min(left.sum(), (rows & ~left).sum()) >= min_leaf:
            parts = (left, rows & ~left)
            best = max(
                best, sum(brute_force(questions, rewards, depth - 1, min_leaf, p) for p in parts)
            )
    return best


def leaf_sizes(tree, codes):
    if isinstance(tree, Leaf):
        return [codes.shape[1]]
    left = codes[tree.feature] <= tree.threshold
    assert tree.left != tree.right
    return leaf_sizes(tree.left, codes[:, left]) + leaf_sizes(tree.right, codes[:, ~left])


@pytest.mark.parametrize("tabled", [False, True])
@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(2, 3), st.integers(1, 4))
def test_both_searches_equal_brute_force(tabled, seed, depth, arms, min_leaf):
    rng = np.random.default_rng(seed)
    n = rng.integers(4, 20 if depth == 3 else 40)
    codes = np.array([rng.integers(values, size=n) for values in (9, 4, 2)], np.int32)
    rewards = rng.integers(-3, 4, (n, arms)) * 1.0 if seed % 2 else rng.standard_t(2, (n, arms))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact.Points, "tabled", lambda self, arms: tabled)
        tree = exact.best_tree(exact.Points.of(codes), rewards, depth, min_leaf, Clock())
    questions = np.array([row <= value for row in codes for value in np.unique(row)])
    best = brute_force(questions, rewards, depth, min_leaf)
    assert rewards[np.arange(n), assign(tree, codes)].sum() == pytest.approx(best)
    assert min(leaf_sizes(tree, codes)) >= min_leaf
    assert depth_of(tree) <= depth


@pytest.mark.parametrize("min_leaf", [1, 25])
def test_pruning_at_depth_3_loses_nothing(min_leaf, monkeypatch):
    rng = np.random.default_rng(0)
    codes, rewards = rng.integers(60, size=(3, 400), dtype=np.int32), rng.standard_t(3, (400, 2))
    totals = []
    for tabled in (False, True):
        monkeypatch.setattr(exact.Points, "tabled", lambda self, arms, tabled=tabled: tabled)
        tree = exact.best_tree(exact.Points.of(codes), rewards, 3, min_leaf, Clock())
        totals.append(rewards[np.arange(400), assign(tree, codes)].sum())
    assert totals[0] == pytest.approx(totals[1])


def learn(frame, rewards, **options):
    names = [f"arm {k}" for k in range(rewards.shape[1])]
    data = frame.with_columns(**dict(zip(names, rewards.T, strict=True)))
    return pigou.learn(pigou.Experiment(data, rewards=names, covariates=frame.columns), **options)


@given(st.integers(0, 10**6), st.integers(1, 2), st.integers(1, 3))
def test_learn_equals_brute_force_with_missing_values_and_categories(seed, depth, min_leaf):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(24) < 0.2, np.nan, rng.integers(6, size=24) / 4)
    site, rewards = rng.choice(["a", "b", "c", "d", ""], 24), rng.standard_normal((24, 3))
    questions = [(x <= cut) | (np.isnan(x) & joins) for cut in (-1, *x) for joins in (False, True)]
    questions += [np.isin(site, chosen) for k in (1, 2) for chosen in combinations(set(site), k)]
    result = learn(pl.DataFrame({"x": x, "site": site}), rewards, depth=depth, min_leaf=min_leaf)
    assert 24 * result.objective == pytest.approx(
        brute_force(np.array(questions), rewards, depth, min_leaf)
    )
    assert result.exact


def separable_sets(points):
    """Every set of the points that a half-plane can pick out, by linear programming."""
    design = np.column_stack([points, np.ones(len(points))])
    for code in range(2 ** len(points)):
        inside = (code >> np.arange(len(points))) & 1
        signs = 1 - 2 * inside[:, None]
        if linprog(np.zeros(3), signs * design, -np.ones(len(points)), bounds=(None, None)).success:
            yield inside


@pytest.mark.parametrize("seed", range(6))
def test_a_linear_rule_in_two_covariates_is_exact(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(3, size=(8, 2)) / 10 if seed % 2 else rng.standard_normal((8, 2))
    sets = np.array(list(separable_sets(points)))
    for budget in (None, 0.4):
        gain = rng.standard_normal(8)
        result = learn(
            pl.DataFrame(points), np.column_stack([0 * gain, gain]), kind="linear", budget=budget
        )
        assert 8 * result.objective == pytest.approx(
            (sets[sets.mean(axis=1) <= (budget or 1)] @ gain).max()
        )
        assert result.exact


def test_a_linear_rule_in_more_covariates_comes_near_and_gives_its_gap():
    x = np.random.default_rng(0).standard_normal((500, 4))
    gain = np.sign(x @ [1, -2, 0.5, 0] + 0.3) * np.exp(x[:, 3])
    result = learn(pl.DataFrame(x), np.column_stack([0 * gain, gain]), kind="linear")
    assert result.objective + result.optimality_gap == pytest.approx(gain.clip(0).mean())
    assert result.optimality_gap < 0.02 * result.objective


@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.3, 0.6]))
def test_a_tree_keeps_its_budget_and_its_gap_is_true(seed, budget):
    rng = np.random.default_rng(seed)
    x, gain = rng.integers(4, size=(30, 2)), rng.standard_normal(30) + 1
    asks = [column <= value for column in x.T for value in range(4)]
    stumps = np.array([*asks, *np.logical_not(asks)])
    trees = np.where(np.array(asks)[:, None, None], stumps[:, None], stumps).reshape(-1, 30)
    for depth, rules in ((1, stumps), (2, trees)):
        best = (rules[rules.mean(axis=1) <= budget] @ gain).max() / 30
        options = {"depth": depth, "budget": budget, "curve": False}
        result = learn(pl.DataFrame(x), np.column_stack([0 * gain, gain]), **options)
        assert result.share <= budget + 1e-9
        assert result.objective - 1e-9 <= best <= result.objective + result.optimality_gap + 1e-9
        assert result.exact or depth == 2


def test_a_long_search_is_announced_and_stopped(caplog):
    rng = np.random.default_rng(0)
    x, rewards = pl.DataFrame(rng.random((8_000, 8))), rng.standard_normal((8_000, 2))
    result = learn(x, rewards, depth=3, time_limit=0.2)
    assert "may take" in caplog.text
    assert not result.exact
    assert "Time ran out" in str(result)
