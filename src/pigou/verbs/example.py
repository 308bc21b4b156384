"""`example`: a simulated experiment to try the other verbs on."""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from pigou.data import Dataset, check_output, write
from pigou.errors import check_choice
from pigou.scenarios.examples import EXAMPLES
from pigou.verbs.result import DEFAULT_SEED, Result, check_count, generator, verb
from pigou.views import Block, Sentence, amount
from pigou.views.figures import Intervals, Panel, Row

_POPULATION = 200_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Simulated(Result):
    """`tidy()` is the data. The true gains are over treating nobody."""

    name: str
    story: str
    command: str
    best_gain: float
    one_arm_gain: float
    _data: pl.DataFrame = field(compare=False)

    _question = "A simulated experiment"
    _assumptions = ("Nothing: the data are simulated, and the truth is known.",)

    def _panels(self) -> list[Panel]:
        rows = [Row("the best policy", self.best_gain), Row("everybody alike", self.one_arm_gain)]
        return [Intervals("The truth", "gain per person over treating nobody", rows)]

    def _frame(self) -> pl.DataFrame:
        return self._data

    def _blocks(self) -> list[Block]:
        best, one_arm = (amount(x, self.best_gain) for x in (self.best_gain, self.one_arm_gain))
        return [
            Sentence(
                f"{self.n:,} simulated rows. {self.story}\nIn truth the best policy gains {best} "
                f"per person over treating nobody; treating everybody alike gains {one_arm}."
            ),
            Sentence(f"Try: {self.command}"),
        ]


@verb
def example(
    name: str = "training",
    *,
    out: str | os.PathLike[str] | None = None,
    n: int | None = None,
    seed: int = DEFAULT_SEED,
    force: bool = False,
) -> Simulated:
    """Simulate "training", "emails" or "villages", and write it to `out` if that is given."""
    check_choice("the example", name, list(EXAMPLES))
    chosen = EXAMPLES[name]
    n = chosen.rows if n is None else n
    check_count(n, "--n", 100)
    frame, _ = chosen.draw(n, generator(seed))
    if out is not None:
        check_output(Path(out), force)
        write(Dataset(frame, name), Path(out))
    _, gains = chosen.draw(_POPULATION, np.random.default_rng(0))
    return Simulated(
        name=name,
        story=chosen.story,
        command="pigou " + chosen.command.format(shlex.quote(str(out or "FILE"))),
        best_gain=float(np.maximum(gains.max(axis=1), 0).mean()),
        one_arm_gain=float(gains.mean(axis=0).max()),
        n=n,
        n_dropped=0,
        seed=seed,
        notes=(),
        _library="polars",
        _data=frame,
    )
