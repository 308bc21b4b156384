"""The randomisation test: redraw the design, and see how unusual the real draw's contrast is."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pigou.arrays import Floats, Ints, ratio
from pigou.designs.procedure import Procedure
from pigou.progress import track


def default_redraws(units: int) -> int:
    """About as many as ten seconds allow, and none where that is too few to tell much."""
    return 999 if units <= 1_000 else 499 if units <= 4_096 else 199 if units <= 10_000 else 0


def randomisation_p_values(
    procedure: Procedure,
    arm: Ints,
    unit: Ints,
    outcome: Floats,
    weight: Floats,
    control: int,
    redraws: int,
    rng: np.random.Generator,
) -> Floats:
    """By arm, for the null that no arm changes any outcome or who is lost. `unit` is each row's.

    Every unit is redrawn, those absent too; only the rows given enter the statistic.
    """
    mass = np.bincount(unit, weight, len(arm))
    total = np.bincount(unit, weight * outcome, len(arm))
    stratum = procedure.stratum
    total -= mass * ratio(np.bincount(stratum, total), np.bincount(stratum, mass))[stratum]

    def statistic(drawn: Ints) -> Floats:
        size = np.bincount(drawn, mass)
        mean = ratio(np.bincount(drawn, total), size)
        variance = ratio(np.bincount(drawn, (total - mass * mean[drawn]) ** 2), size**2)
        return np.abs(mean - mean[control]) / np.sqrt(variance + variance[control] + 1e-300)

    seen = statistic(arm) * (1 - 1e-9)
    # Each redraw has its own generator, so the threads change nothing.
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        drawn = pool.map(lambda own: statistic(procedure.draw(own)) >= seen, rng.spawn(redraws))
        beyond = sum(track(drawn, "redraws", redraws))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return np.asarray((1 + beyond) / (1 + redraws))
