"""Treat by a learned effect, written out as an expression so that it can be saved as text."""

from collections.abc import Sequence

import numpy as np

from pigou.arrays import Floats, group_sums
from pigou.expressions import write_name, write_value
from pigou.learners.effects import Lesson, Orthonormal, Shrunk
from pigou.learners.terms import Terms, Variable
from pigou.policies.rule import Rule
from pigou.policies.search.task import Found, Task, within

MOST_TERMS = 60
_LESSONS = 8


def find_score(task: Task, limits: Sequence[float]) -> list[Found]:
    task.refuse_dates("score")
    units, step = int(task.unit.max()) + 1, 1 + len(task.unit) // 20_000
    categorical = tuple(covariate.categorical for covariate in task.covariates)
    terms = Terms.fit(task.features[::step], categorical, units)
    learner = Shrunk(Orthonormal(terms, task.features[::step], task.weight[::step]))
    scale = np.abs(task.rewards).sum() or 1.0
    scores, weight = task.gains[:, 1:] / scale, task.teaching * len(task.unit)
    totals = group_sums(task.unit, weight[:, None] * (scores - task.teaching @ scores), units)
    for k in range(min(_LESSONS, units)):
        at = task.unit % _LESSONS == k
        if not weight[at].any():
            continue
        learner.step(
            Lesson(
                task.features[at], scores[at], weight[at], (totals[k::_LESSONS] ** 2).sum(axis=0)
            )
        )

    # Keep the terms that matter most, refitted to what all of them predict.
    sample = terms(task.features[::step]).T.astype(float)
    size = np.abs(learner.coefficients).max(axis=1) * sample.std(axis=0)
    kept = np.sort(np.argsort(-size)[:MOST_TERMS])
    kept = np.union1d(0, kept[size[kept] > 1e-3 * size.max()])
    coefficients = np.linalg.lstsq(
        sample[:, kept], sample @ learner.coefficients * scale, rcond=1e-6
    )[0]
    blocks = np.array_split(task.features, 1 + len(task.unit) // 20_000)
    effects = np.vstack([terms(block)[kept].T @ coefficients for block in blocks])

    definitions, names = _define(task, terms, kept.tolist(), coefficients)
    return [
        Found(
            Rule(_choose(task, names, _price(task, effects, limit)), task.arms, definitions),
            exact=False,
        )
        for limit in limits
    ]


def _price(task: Task, effects: Floats, limit: float) -> float:
    """The least price on usage at which treating those who gain more keeps within the limit."""
    slack = 1e-5 * np.abs(effects).max()  # the expression is in double precision, and this is not

    def fits(price: float) -> bool:
        net = np.column_stack([np.zeros(len(effects)), effects + slack]) - price * task.usage
        return bool(within(task.totals(net.argmax(axis=1))[1], limit))

    if fits(0):
        return 0.0
    low, high = 0.0, 2 * np.abs(effects).max() / task.usage[task.usage > 0].min()
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return float(high)


def _choose(task: Task, names: list[str], price: float) -> str:
    net = [
        f"{name} - {write_value(price)} * {usage}".removesuffix(" * 1") if price else name
        for name, usage in zip(names, task.usage_terms[1:], strict=True)
    ]
    text = write_value(task.arms.labels[0])
    for arm in reversed(range(len(net))):
        beats = " and ".join(
            [f"{net[arm]} > 0", *(f"{net[arm]} >= {other}" for other in net[arm + 1 :])]
        )
        text = f"{write_value(task.arms.labels[arm + 1])} if {beats} else {text}"
    return text


def _define(
    task: Task, terms: Terms, kept: list[int], coefficients: Floats
) -> tuple[tuple[tuple[str, str], ...], list[str]]:
    """The variables and each arm's effect, by name; and the effects' names."""
    prefix = "_"
    while any(
        name.startswith(prefix) for name in (*task.usage_terms, *(c.name for c in task.covariates))
    ):
        prefix += "_"
    ramps = [
        Variable(variable.column, variable.knots[at : at + 2])
        for variable in (terms.variables[k] for k in terms.bent)
        for at in range(len(variable.knots) - 2)
    ]
    variables = [*terms.variables, *ramps]
    factors = [(), *((k,) for k in range(len(variables))), *terms.products]
    used = sorted({k for column in kept for k in factors[column]})
    definitions = [(f"{prefix}v{k + 1}", _write_variable(task, variables[k])) for k in used]
    names = [f"{prefix}effect{arm + 1}" for arm in range(coefficients.shape[1])]
    for name, own in zip(names, coefficients.T.tolist(), strict=True):
        products = (
            " * ".join([write_value(b), *(f"{prefix}v{k + 1}" for k in factors[column])])
            for b, column in zip(own, kept, strict=True)
        )
        definitions.append((name, " + ".join(products)))
    return tuple(definitions), names


def _write_variable(task: Task, variable: Variable) -> str:
    covariate, knots = task.covariates[variable.column], variable.knots
    name = write_name(covariate.name)
    if not knots:
        level = (
            "is None"
            if np.isnan(variable.level)
            else f"== {write_value(covariate.decode(variable.level))}"
        )
        return f"1 if {name} {level} else -1"
    heights = np.linspace(-1, 1, len(knots)).tolist()
    pieces = [f"0 if {name} is None", f"-1 if {name} <= {write_value(knots[0])}"]
    for height, low, high in zip(heights, knots, knots[1:], strict=False):
        slope = (heights[1] - heights[0]) / (high - low)
        line = f"{write_value(height)} + {write_value(slope)} * ({name} - {write_value(low)})"
        pieces.append(f"{line} if {name} <= {write_value(high)}")
    return " else ".join([*pieces, "1"])
