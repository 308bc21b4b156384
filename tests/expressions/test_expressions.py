from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pigou import InputError
from pigou.expressions import evaluate, parse, write_name, write_value

FRAME = pl.DataFrame(
    {
        "x": [1, 2, 3, None],
        "home town": ["a", "b`", None, "a"],
        "day": [date(2024, 1, d) for d in (1, 2, 3, 4)],
    }
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x <= 2", [1, 1, 0, 0]),
        ("x > 2", [0, 0, 1, 0]),
        ("not x > 2", [1, 1, 0, 1]),
        ("x != 2", [1, 0, 1, 1]),
        ("1 < x <= 2", [0, 1, 0, 0]),
        ("x is None or x == 1", [1, 0, 0, 1]),
        ("x is not None and -x * 2 + 7 > 2 ** 1", [1, 1, 0, 0]),
        ("x % 2 == 1 and x // 2 == 1", [0, 0, 1, 0]),
        ("`home town` in ['b`', None]", [0, 1, 1, 0]),
        ("`home town` not in ('a',)", [0, 1, 1, 0]),
        ("day >= '2024-01-03'", [0, 0, 1, 1]),
        ("'p' if x == 1 else 'q' if x == 2 else 'r'", ["p", "q", "r", "r"]),
        ("True", [1, 1, 1, 1]),
    ],
)
def test_every_row_takes_a_defined_branch(text, expected):
    assert evaluate(parse(text), FRAME, 4).to_list() == expected


@pytest.mark.parametrize(
    "text",
    [
        "print(x)",
        "x.real",
        "x[0]",
        "x = 1",
        "lambda: 1",
        "x & 1",
        "",
        "-" * 500 + "x",
        "x == 'a'",
        "`home town` + 1",
        "day < 'soon'",
        "x in 3",
        "x is 3",
        "[x]",
    ],
)
def test_anything_else_is_an_input_error(text):
    with pytest.raises(InputError, match="expression"):
        evaluate(parse(text), FRAME, 4)


@given(st.text(min_size=1).filter(lambda name: "\0" not in name), st.text())
def test_written_names_and_values_are_read_back(name, value):
    frame = pl.DataFrame({name: [value, value + "x"]})
    expression = parse(f"{write_name(name)} == {write_value(value)}")
    assert evaluate(expression, frame, 2).to_list() == [True, False]
