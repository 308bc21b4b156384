"""What a learner is given, and what it gives back."""

from dataclasses import dataclass
from typing import Protocol

from pigou.arrays import Floats, Groups, Ints


@dataclass(frozen=True)
class Training:
    """Rows to learn from. `features` has NaN for missing and level numbers for categories."""

    features: Floats
    categorical: tuple[bool, ...]
    target: Floats
    weight: Floats
    arm: Ints
    arms: int
    fold: Ints
    folds: int
    cell: Ints  # rows whose own mean is fitted elsewhere, so a learner need not explain it
    influence: Floats  # what a row's error is multiplied by in the final estimate
    clusters: Groups


class CrossFitted(Protocol):
    def predict(self, features: Floats, fold: Ints) -> Floats:
        """Rows x arms."""
