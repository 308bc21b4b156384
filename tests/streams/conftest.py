import numpy as np
import polars as pl
import pytest

from pigou.data import reading
from pigou.experiment import held


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that 40,000 rows make many batches, and most of them are not held."""
    monkeypatch.setattr(reading, "CHUNK_ROWS", 7_000)
    monkeypatch.setattr(held, "MOST_ROWS", 5_000)


@pytest.fixture(scope="session")
def visits():
    """Users with several visits each. `arm` is drawn by user, and `coin` and `dose` by visit."""
    rng = np.random.default_rng(4)
    n, users = 40_000, 9_000
    user = rng.integers(users, size=n)
    region = rng.choice(["north", "south", "east", "west"], users)[user]
    age = rng.integers(18, 70, users)[user]
    chance = np.where(region == "north", 0.3, 0.5)
    arm, coin = rng.random(users)[user] < chance, rng.random(n) < chance
    x, dose = rng.standard_normal(n), rng.integers(5, size=n) / 4
    noise = x + rng.standard_normal(users)[user] / 2 + rng.exponential(size=n)
    effect = np.where(age <= 40, 0.5, -0.3)
    return pl.DataFrame(
        {
            "user": [f"u{k}" for k in user],
            "day": rng.integers(30, size=n),
            "region": region,
            "age": age,
            "x": x,
            "w": rng.uniform(0.5, 2, n),
            "arm": np.where(arm, "treated", "control"),
            "coin": coin.astype(int),
            "dose": dose,
            "y": noise + effect * arm,
            "y_coin": noise + effect * coin,
            "y_dose": noise + 3 * dose - 2 * dose**2,
        }
    )
