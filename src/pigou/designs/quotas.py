"""Shares as whole numbers of equal groups, and counts that keep every quota."""

from dataclasses import dataclass

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.compiling import compiled
from pigou.errors import InputError

MOST_GROUPS = 200


@dataclass(frozen=True)
class Wheel:
    """Equal groups in a circle, with the arms spread evenly round it. A lottery turns the wheel.

    Whatever put the units into groups, each then has exactly its stated chance of each arm.
    """

    arms: Ints  # each group's, before the turn

    @classmethod
    def of(cls, shares: Floats) -> Wheel:
        for tolerance in (1e-9, 1e-3):
            for groups in range(2, MOST_GROUPS + 1):
                counts = np.round(shares * groups).astype(int)
                close = np.abs(counts / groups - shares).max() <= tolerance
                if close and counts.min() > 0 and counts.sum() == groups:
                    places = np.concatenate([(np.arange(k) + 0.5) / k for k in counts])
                    order = np.argsort(places, kind="stable")
                    return cls(np.repeat(np.arange(len(counts)), counts)[order])
        raise InputError(
            f"--shares must be fractions with a common denominator of at most {MOST_GROUPS}. "
            "Round them to whole percents."
        )

    @property
    def shares(self) -> Floats:
        return np.bincount(self.arms) / len(self.arms)

    @property
    def even(self) -> bool:
        """Whether every run of groups has the floor or the ceiling of each arm's quota."""
        size = len(self.arms)
        totals = np.cumsum(np.eye(self.arms.max() + 1, dtype=int)[np.tile(self.arms, 2)], axis=0)
        runs = (totals[length : length + size] - totals[:size] for length in range(1, size))
        return all(np.ptp(counts, axis=0).max() <= 1 for counts in runs)

    def turned(self, turn: int) -> Ints:
        return np.roll(self.arms, turn)


@compiled()
def round_table(parts: Ints, whole: int, rng: np.random.Generator) -> Ints:
    """Round `parts / whole`, whose rows add to whole numbers, up or down without bias.

    Row totals are kept, and column totals go to their floor or ceiling. Fractions are shifted
    round a cycle or along a path until one is gone (Gandhi et al. 2006). A cycle exists once there
    are as many open rows as columns, so only that many are ever open.
    """
    table = parts.copy()
    rows, columns = table.shape
    window = [0][:0]
    following = 0
    while True:
        window = [row for row in window if (table[row] % whole).any()]
        while len(window) < columns and following < rows:
            if (table[following] % whole).any():
                window.append(following)
            following += 1
        if not window:
            return table // whole
        open_cells = table[np.array(window)] % whole > 0
        if following < rows:  # a path would disturb the column totals: peel down to the cycles
            for _ in range(columns):
                open_cells[:, open_cells.sum(axis=0) == 1] = False
                open_cells[open_cells.sum(axis=1) == 1] = False
        degrees = open_cells.sum(axis=0)
        column = int(np.argmax(degrees == 1) if (degrees == 1).any() else np.argmax(degrees))
        # Each step enters a row by one column and leaves by another.
        steps = [(0, 0, 0)][:0]
        while open_cells[:, column].any():
            at = np.argmax(open_cells[:, column])
            open_cells[at, column] = False
            leave = int(np.argmax(open_cells[at]))
            open_cells[at, leave] = False
            steps.append((window[at], column, leave))
            column = leave
            again = [k for k in range(len(steps)) if steps[k][1] == leave]
            if again:
                steps = steps[again[0] :]
                break
            back = [k for k in range(len(steps)) if open_cells[window.index(steps[k][0]), leave]]
            if back:
                steps = steps[back[-1] :]
                steps[0] = (steps[0][0], leave, steps[0][2])
                break
        up = down = whole
        for row, enter, leave in steps:
            up = min(up, whole - table[row, enter] % whole, table[row, leave] % whole)
            down = min(down, table[row, enter] % whole, whole - table[row, leave] % whole)
        shift = up if rng.random() * (up + down) < down else -down
        for row, enter, leave in steps:
            table[row, enter] += shift
            table[row, leave] -= shift


@compiled()
def top_up(arm: Ints, stratum: Ints, shares: Floats, order: Ints) -> None:
    """Give each unit without an arm the one that its stratum, and then the whole, lacks most."""
    lacking = np.zeros((stratum.max() + 1, len(shares)))
    for i in range(len(arm)):
        lacking[stratum[i]] += shares
        if arm[i] >= 0:
            lacking[stratum[i], arm[i]] -= 1
    overall = lacking.sum(axis=0)
    for i in order:
        if arm[i] < 0:
            arm[i] = np.argmax(lacking[stratum[i]] + 1e-3 * overall / len(arm))
            lacking[stratum[i], arm[i]] -= 1
            overall[arm[i]] -= 1
