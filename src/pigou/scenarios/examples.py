"""The experiments that `pigou example` writes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from pigou.arrays import Floats


@dataclass(frozen=True)
class Example:
    story: str
    command: str
    rows: int
    # The table, and each row's true gain from each treated arm, net of the command's costs.
    draw: Callable[[int, np.random.Generator], tuple[pl.DataFrame, Floats]]


def _training(n: int, rng: np.random.Generator) -> tuple[pl.DataFrame, Floats]:
    age, education = rng.integers(18, 61, n), 8 + rng.binomial(10, 0.42, n)
    before = np.round(rng.lognormal(8, 0.8, n) * (rng.random(n) < 0.75))
    assigned = (rng.random(n) < 2 / 3).astype(int)
    effect = np.where(education <= 12, 3_000, -500)
    mean = 7_000 + 0.8 * before + 600 * (education - 12) + assigned * effect
    frame = {
        "person_id": np.arange(1, n + 1),
        "age": age,
        "education": education,
        "pre_earnings": before.astype(int),
        "region": rng.choice(["north", "south", "east", "west"], n),
        "assigned": assigned,
        "earnings": np.round(mean * rng.gamma(2.5, 0.4, n)).astype(int),
    }
    return pl.DataFrame(frame), effect[:, None] - 800.0


def _emails(n: int, rng: np.random.Generator) -> tuple[pl.DataFrame, Floats]:
    months, channel = rng.integers(1, 13, n), rng.choice(["web", "phone", "shop"], n)
    lift = np.column_stack([0.02 * (months > 6), np.where(channel == "web", 0.02, -0.004)])
    arm = rng.integers(3, size=n)
    chance = 0.015 + np.column_stack([np.zeros(n), lift])[np.arange(n), arm]
    frame = {
        "months_since_order": months,
        "channel": channel,
        "email": np.array(["control", "coupon", "newsletter"])[arm],
        "spend": np.round(rng.gamma(2, 40, n) * (rng.random(n) < chance), 2),
    }
    return pl.DataFrame(frame), 80 * lift


def _villages(n: int, rng: np.random.Generator) -> tuple[pl.DataFrame, Floats]:
    villages = max(n // 25, 4)
    village = np.sort(rng.integers(villages, size=n))
    distance = np.round(rng.gamma(2, 4, villages), 1)[village]
    treated = rng.permutation(np.arange(villages) % 2)[village]
    effect = np.where(distance > 6, 6.0, -1.0)
    score = 50 + treated * effect + rng.normal(0, 3, villages)[village] + rng.normal(0, 10, n)
    frame = {
        "village": village + 1,
        "km_to_school": distance,
        "age": rng.integers(8, 15, n),
        "bicycles": treated,
        "score": np.round(score, 1),
    }
    return pl.DataFrame(frame), effect[:, None]


EXAMPLES = {
    "training": Example(
        "Job training costs 800, and helps only those with at most 12 years of education.",
        "bound {} --outcome earnings --treatment assigned "
        "--covariates age education pre_earnings region --cost 800",
        8_000,
        _training,
    ),
    "emails": Example(
        "A coupon wins back lapsed customers, and a newsletter works on those who buy on the web.",
        "bound {} --outcome spend --treatment email --covariates months_since_order channel",
        60_000,
        _emails,
    ),
    "villages": Example(
        "Whole villages get bicycles, which raise scores only where school is over 6 km away.",
        "bound {} --outcome score --treatment bicycles --cluster village "
        "--covariates km_to_school age",
        4_000,
        _villages,
    ),
}
