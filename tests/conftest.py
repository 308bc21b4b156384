import json

import numpy as np
import polars as pl
import pytest
from hypothesis import settings

from pigou.cli import main
from studies.running import real_data

pytest.register_assert_rewrite("tests.streams.comparing")

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def real():
    def path(name):
        if not real_data(name).exists():
            pytest.skip(f"{name} is not distributed with pigou; see docs/evidence.md")
        return real_data(name)

    return path


@pytest.fixture
def frame():
    """Treatment helps the young and harms the old."""
    rng = np.random.default_rng(3)
    n = 1_200
    age, arm = rng.integers(18, 70, n), rng.permutation(np.arange(n) % 2)
    income = rng.lognormal(0, 1, n).round(3)
    return pl.DataFrame(
        {
            "y": (arm * np.where(age <= 40, 1, -0.5) + np.log(income) + rng.normal(size=n)).round(
                4
            ),
            "arm": arm,
            "age": age,
            "income": income,
            "site": rng.choice(["Omaha", "Butte", "Jersey City"], n),
            "w": rng.uniform(0.5, 2, n).round(2),
        }
    )


@pytest.fixture
def command(capsys):
    """Run the command line: its exit code, standard output (parsed under --json) and error."""

    def run(*words):
        code = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in words and out else out, err

    return run
