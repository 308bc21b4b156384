"""Whatever comes in, what comes out is a result without NaN, or pigou's own error."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pigou
from pigou.expressions import evaluate, parse
from pigou.expressions.sql import to_sql

SAVED = Path(__file__).parent / "saved"
FRAME = pl.DataFrame({"x": [1, None, -3], "s": ["a", None, "b"], "t": [True, None, False]})
ATOMS = st.sampled_from(
    ["x", "s", "t", "0", "2.5", "1e999", "9" * 30, "'a'", "None", "True", "[]", "[1, 'a']"]
)
SIGNS = st.sampled_from(
    ["+", "-", "*", "/", "//", "%", "**", "<", "==", "!=", "in", "is", "and", "or"]
)
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, SIGNS, inner),
        st.builds("({} if {} else {})".format, inner, inner, inner),
        st.builds("({} {})".format, st.sampled_from(["not", "-"]), inner),
    ),
    max_leaves=6,
)


@settings(max_examples=600)
@given(EXPRESSIONS | st.text(max_size=20))
def test_any_expression(text):
    with suppress(pigou.InputError):
        expression = parse(text)
        if set(expression.columns) <= set(FRAME.columns):
            assert len(evaluate(expression, FRAME, 3)) == 3
            assert to_sql(expression, {"x": "number", "s": "text", "t": "truth"})


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("name", ["policy-1.json", "design-record-1.json"])
@settings(max_examples=400)
@given(st.data(), st.sampled_from([None, True, -1, 0.5, "", "x", [], {}, [1], ["x"], {"x": 1}]))
def test_any_damage_to_a_saved_file(tmp_path_factory, name, data, damage):
    body = target = json.loads((SAVED / name).read_text())
    *path, last = data.draw(st.sampled_from(list(places(body))[1:]))
    for key in path:
        target = target[key]
    target[last] = damage
    file = tmp_path_factory.getbasetemp() / name
    file.write_text(json.dumps(body))
    with suppress(pigou.InputError):
        if name.startswith("policy"):
            assert (
                len(pigou.Policy.load(file).assign(pl.DataFrame({"age": [20], "site": ["7"]}))) == 1
            )
        else:
            assert len(pigou.redraw(file)) == 8


def column(values, n):
    """A few of the values, so that constant and nearly empty columns are common."""
    chosen = st.lists(st.sampled_from(values), min_size=1, max_size=4)
    return chosen.flatmap(lambda few: st.lists(st.sampled_from(few), min_size=n, max_size=n))


@st.composite
def tables(draw):
    n, numbers = draw(st.sampled_from([0, 1, 4, 9, 16, 40])), [0.0, 1.0, -2.5, 1e9, 1e-9, None]
    columns = {"y": numbers, "x": numbers, "s": ["a", "b", "c", None], "w": [1.0, 3.0, 0.0, 1e4]}
    frame = pl.DataFrame({name: draw(column(values, n)) for name, values in columns.items()})
    row = pl.int_range(pl.len())
    noise = draw(st.sampled_from([0, 1])) * (row * 1.7).sin()
    return frame.with_columns(
        pl.col("y").cast(float) + noise, arm=row // 2 % draw(st.integers(2, 3)), pair=row // 2
    )


ROLES = [
    {},
    {"strata": "s"},
    {"cluster": "pair"},
    {"weights": "w"},
    {"propensity": "estimate"},
    {"adjust": "gp"},
]
VERBS = {
    "bound": pigou.bound,
    "cells": partial(pigou.bound, cells=["s", "x"], baseline="best", method="two-step"),
    "sequential": partial(pigou.bound, method="sequential"),
    "estimate": pigou.estimate,
    "bayes": partial(pigou.estimate, method="bayes"),
    "diagnose": partial(pigou.diagnose, margin=(1, 1)),
    "tree": partial(pigou.learn, budget=0.5),
    "linear": partial(pigou.learn, kind="linear"),
    "score": partial(pigou.learn, kind="score"),
    "optimize": partial(pigou.optimize, objective="production", prices=1),
}


def is_sound(result):
    return json.dumps(result.to_dict(), allow_nan=False) and " nan" not in str(result)


@pytest.mark.parametrize("verb", VERBS)
@settings(max_examples=150)
@given(tables(), st.sampled_from(ROLES))
def test_any_small_table(verb, table, roles):
    with suppress(pigou.InputError):
        trial = pigou.Experiment(
            table, outcome="y", treatment="arm", covariates=["x", "s"], **roles
        )
        assert is_sound(VERBS[verb](trial))


@given(
    tables(),
    st.sampled_from(
        [{}, {"strata": "s"}, {"cluster": "pair"}, {"predicts": "y"}, {"estimator": "bayes"}]
    ),
)
def test_any_small_table_of_units(table, options):
    with suppress(pigou.InputError):
        assert is_sound(pigou.design(table, covariates=["x", "s"], seed=0, **options))
