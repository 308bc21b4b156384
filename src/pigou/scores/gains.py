"""What each arm gains over a baseline, row by row."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.experiment import Rows
from pigou.scores.plan import Scores


@dataclass(frozen=True)
class Gains:
    """Columns are the `targets`: the arms that differ from the baseline for some row."""

    rows: Rows
    targets: tuple[int, ...]
    baseline: Ints | None  # each row's arm; None compares with an outcome of zero
    values: Floats  # rows x targets
    residual: Floats  # rows x targets
    propensity: Floats  # rows x arms
    leverage: Floats


def gains_over(scores: Scores, baseline: Ints | None, targets: tuple[int, ...]) -> Gains:
    values = scores.values[:, targets]
    if baseline is not None:
        values = values - scores.values[np.arange(len(baseline)), baseline, None]
    residual = np.broadcast_to(scores.residual[:, None], values.shape)
    return Gains(
        scores.rows, targets, baseline, values, residual, scores.propensity, scores.leverage
    )
