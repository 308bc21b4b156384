"""Kitagawa and Tetenov's (2018) eligibility score: treat where a linear index is high enough."""

from collections.abc import Sequence

import numpy as np

from pigou.arrays import Bools, Floats, group_sums
from pigou.compiling import compiled
from pigou.expressions import write_name, write_value
from pigou.policies.grids import shortest_between
from pigou.policies.rule import Rule
from pigou.policies.search.clock import Clock
from pigou.policies.search.task import Found, Task, within

_MOST_LEVELS = 20
_PIVOTS = 64  # at a time
_STARTS, _LINE_SEARCHES = 4, 60


def find_linear(
    task: Task, limits: Sequence[float], clock: Clock, rng: np.random.Generator
) -> list[Found]:
    """Exact for two variables. A row with a missing number is not treated."""
    task.refuse_dates("linear")
    names, x = _variables(task)
    known = ~np.isnan(x).any(axis=1)
    points, point = np.unique(x[known], axis=0, return_inverse=True)
    gain, usage = (
        group_sums(point.ravel(), part[known], len(points))
        for part in (task.rewards, task.spending)
    )
    best = [(0.0, 0, np.zeros(len(points), bool), np.zeros(len(names)))] * len(limits)
    for arm in range(1, len(task.arms) if len(points) else 0):
        pair = np.column_stack([gain[:, arm], usage[:, arm]])
        if len(names) == 2:
            directions = list(_best_planes(points, pair, np.array(limits), clock))
        else:
            directions = [_climb(points, pair, limit, clock, rng) for limit in limits]
        for k, (direction, limit) in enumerate(zip(directions, limits, strict=True)):
            value, treated = _best_cut(points @ direction, pair, limit)
            if value > best[k][0]:
                best[k] = value, arm, treated, direction

    # No rule can do better than to treat exactly the points that gain.
    ceiling = gain.clip(0).sum(axis=0).max(initial=0)
    log_rules = (len(names) + 1) * np.log(len(points) + 1) + np.log(2 * len(task.arms))
    found = []
    for value, arm, treated, direction in best:
        rule = Rule.always(0, task.arms)
        if treated.any():
            rule = Rule.either(_write(names, points, direction, treated), arm, 0, task.arms)
        if treated.all() and known.all():
            rule = Rule.always(arm, task.arms)
        exact = (len(names) <= 2 and clock.exact) or value >= ceiling * (1 - 1e-9)
        found.append(
            Found(rule, bool(exact), 0.0 if exact else float(ceiling - value), (), log_rules)
        )
    return found


def _variables(task: Task) -> tuple[list[str], Floats]:
    names, columns = [], []
    for covariate, values in zip(task.covariates, task.features.T, strict=True):
        name, seen = write_name(covariate.name), np.unique(values)
        if len(seen) > 1 and not covariate.categorical:
            names.append(name)
            columns.append(values)
        for level in seen[:-1][:_MOST_LEVELS] if covariate.categorical else ():
            names.append(f"({name} == {write_value(covariate.decode(level))})")
            columns.append(values == level)
    return names, np.array(columns, float).reshape(-1, len(task.unit)).T


def _best_cut(index: Floats, pair: Floats, limit: float) -> tuple[float, Bools]:
    """The best set of points with the highest index. `pair` is their gain and usage."""
    order = np.argsort(-index)
    gain, usage = np.cumsum(pair[order], axis=0).T
    apart = np.append(-np.diff(index[order]) > 1e-12 * np.abs(index).max(), True)
    gain[~(apart & within(usage, limit))] = -np.inf
    if gain.max() <= 0:
        return 0.0, np.zeros(len(index), bool)
    return float(gain.max()), index >= index[order[gain.argmax()]]


def _best_planes(points: Floats, pair: Floats, limits: Floats, clock: Clock) -> Floats:
    """For each limit, the direction of the best half-plane, in O(n^2 log n)."""
    n = len(points)
    clock.announce(1.5e-8 * n * n)
    scale = np.ptp(points, axis=0) + (np.ptp(points, axis=0) == 0)
    x, y = ((points - points.min(axis=0)) / scale).T.copy()
    ceilings = limits * (1 + 1e-9) + 1e-15

    def around(pivots: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            angles = np.arctan((y - y[pivots, None]) / (x - x[pivots, None]))
        angles[x == x[pivots, None]] = np.pi / 2
        return _turn(x, y, pair, pivots, angles, np.argsort(angles, axis=1), ceilings)

    shuffled = np.random.default_rng(0).permutation(n)
    batches = np.array_split(shuffled, -(-n // max(min(_PIVOTS, 2**21 // n), 1)))
    found = np.array(clock.map(around, batches, n < 300))
    return found[found[:, :, 0].argmax(axis=0), np.arange(len(limits)), 1:] / scale


@compiled()
def _turn(
    x: Floats,
    y: Floats,
    pair: Floats,
    pivots: Floats,
    angles: Floats,
    orders: Floats,
    limits: Floats,
) -> Floats:
    """By limit: the best gain and its direction, among lines that turn about one of the pivots."""
    best = np.zeros((len(limits), 3))
    whole, least = pair.sum(axis=0), 0.0
    for k, pivot in enumerate(pivots):
        above = (x > x[pivot]) | ((x == x[pivot]) & (y > y[pivot]))
        gain, usage = pair[above, 0].sum(), pair[above, 1].sum()
        last = -np.pi / 2
        for row in orders[k]:
            if angles[k, row] > last + 1e-10:
                for option in range(4):  # with or without the pivot, and above or below
                    value = gain + (option & 1) * pair[pivot, 0]
                    spent = usage + (option & 1) * pair[pivot, 1]
                    sign = 1 - (option & 2)
                    if sign < 0:
                        value, spent = whole[0] - value, whole[1] - spent
                    for j in range(len(limits) if value > least else 0):
                        if spent <= limits[j] and value > best[j, 0]:
                            angle = (last + angles[k, row]) / 2
                            best[j] = value, -sign * np.sin(angle), sign * np.cos(angle)
                            least = best[:, 0].min()
            last = angles[k, row]
            if x[row] != x[pivot]:
                sign = -1 if above[row] else 1
                gain, usage = gain + sign * pair[row, 0], usage + sign * pair[row, 1]
    return best


def _climb(
    points: Floats, pair: Floats, limit: float, clock: Clock, rng: np.random.Generator
) -> Floats:
    """From least squares and a few random starts, exact searches along random lines."""
    width = points.shape[1]
    if width < 2:
        return max(
            (np.ones(width), -np.ones(width)), key=lambda d: _best_cut(points @ d, pair, limit)[0]
        )
    scale = points.std(axis=0) + (np.ptp(points, axis=0) == 0)
    design = np.column_stack([(points - points.mean(axis=0)) / scale, np.ones(len(points))])
    fitted = np.linalg.lstsq(design, pair[:, 0])[0][:-1]
    best, most = fitted, -np.inf
    for start in range(_STARTS):
        slopes = fitted / (np.linalg.norm(fitted) or 1) + 0.3 * start * rng.standard_normal(
            width
        ) / np.sqrt(width)
        index = design[:, :-1] @ slopes
        value, treated = _best_cut(index, pair, limit)
        beta = np.append(
            slopes, -(index[treated].min() if treated.any() else index.max() + 1) + 1e-9
        )
        for _ in range(0 if clock.expired() else _LINE_SEARCHES):
            line = rng.standard_normal(width + 1)
            now, pull = design @ beta, design @ line
            crossing = -now / pull
            order = np.argsort(crossing)
            gain, usage = (
                pair[pull < 0].sum(axis=0)
                + np.cumsum((pair * np.sign(pull)[:, None])[order], axis=0)
            )[:-1].T
            gain[~within(usage, limit)] = -np.inf
            if gain.max() > value + 1e-12 * abs(value):
                value, at = float(gain.max()), int(gain.argmax())
                beta = beta + crossing[order[at : at + 2]].mean() * line
                beta /= np.linalg.norm(beta)
        if value > most:
            best, most = beta[:-1], value
    return best / scale


def _write(names: list[str], points: Floats, direction: Floats, treated: Bools) -> str:
    """With the fewest digits that leave the same points treated."""
    direction = direction / (np.abs(direction).max(initial=0) or 1)
    if treated.all():
        return " and ".join(f"{name} is not None" for name in names)
    for digits in range(1, 18):
        rounded = np.array([float(f"{value:.{digits}g}") for value in direction])
        index = points @ rounded
        low, high = index[~treated].max(), index[treated].min()
        if high - low > 1e-12 * np.abs(index).max():
            break
    cut = shortest_between(low + (high - low) / 4, high - (high - low) / 4)
    pairs = zip(rounded.tolist(), names, strict=True)
    terms = ["-" * (b < 0) + f"{write_value(abs(b))} * {x}".removeprefix("1 * ") for b, x in pairs]
    text = terms[0] + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in terms[1:])
    return f"{text} > {write_value(cut)}"
