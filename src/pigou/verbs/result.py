"""What every verb's result has, and the options that every verb checks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import wraps
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar
lazy from importlib.metadata import version

import numpy as np
import polars as pl

from pigou.data import to_native
from pigou.data.writing import whole_file
from pigou.errors import InputError, NeedsRowsError
from pigou.experiment.options import number, write_call
from pigou.progress import working
from pigou.views import Block, Notes, Sentence, render
from pigou.views.figures import Panel
lazy from pigou.views import html, plots

DEFAULT_SEED = 0
PICTURES = (".png", ".svg", ".pdf")
RANDOMISED = (
    "Arms were assigned at random, within any strata and clusters declared; or, with a fitted "
    "propensity, as good as at random given the covariates.",
    "One unit's treatment does not change another's outcome.",
    "The people to be treated later resemble those in the experiment.",
    "No harm is so rare that the sample has missed it altogether.",
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    n: int
    n_dropped: int
    seed: int
    notes: tuple[str, ...]
    _library: str = field(compare=False)
    _call: str = field(default="", compare=False)
    _question: ClassVar[str]
    _assumptions: ClassVar[tuple[str, ...]] = RANDOMISED

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """The first is the finding."""

    @abstractmethod
    def _frame(self) -> pl.DataFrame: ...

    @abstractmethod
    def _panels(self) -> list[Panel]: ...

    def tidy(self) -> Any:
        """The main table, in the frame library that the data came in; Polars for a file."""
        return to_native(self._frame(), self._library)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return _plain(self)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A matplotlib figure, saved too if a .png, .svg or .pdf file is named."""
        figure = plots.draw(self._panels())
        if path is not None:
            check_suffix(Path(path), PICTURES)
            with whole_file(Path(path)) as draft:
                draft.write_bytes(plots.encode(figure, draft.suffix.lower()[1:]))
        return figure

    def report(self, path: str | os.PathLike[str], command: str | None = None) -> None:
        """Write one self-contained HTML page. `command` replaces the call that it shows."""
        check_suffix(Path(path), (".html", ".htm"))
        finding, *blocks = self._report_blocks()
        assert isinstance(finding, Sentence)
        text = html.page(
            plots.encode(self.plot(), "svg"),
            question=self._question,
            finding=finding.text.split("\n"),
            blocks=blocks,
            rows=f"{self.n:,} rows were used, and {self.n_dropped:,} dropped.",
            notes=Notes(self.notes),
            assumptions=Notes(self._assumptions),
            command=command or self._call,
            version=version("pigou"),
            seed=self.seed,
        )
        with whole_file(Path(path)) as draft:
            draft.write_text(text, encoding="utf-8")

    def _report_blocks(self) -> list[Block]:
        return self._blocks()

    def __repr__(self) -> str:
        return render([*self._blocks(), Notes(self.notes)])

    def _repr_html_(self) -> str:
        return html.fragment([*self._report_blocks(), Notes(self.notes)])


def verb[**Options, Out: Result](function: Callable[Options, Out]) -> Callable[Options, Out]:
    """Shows progress while the verb runs, and gives its result the call that reproduces it.

    What cannot be streamed is tried again in memory.
    """

    @wraps(function)
    def run(*arguments: Options.args, **options: Options.kwargs) -> Out:
        with working(function.__name__):
            try:
                result = function(*arguments, **options)
            except NeedsRowsError as refusal:
                named: Any = dict(options)
                experiment = arguments[0] if arguments else named.pop("experiment")
                result = function(experiment.loaded(refusal), **named)  # type: ignore
        seeded = options | ({"seed": result.seed} if result.seed != DEFAULT_SEED else {})
        return replace(result, _call=write_call(function.__name__, arguments, seeded))

    return run


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        names = (f.name for f in fields(value) if not f.name.startswith("_"))
        return {name: _plain(getattr(value, name)) for name in names}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def check_suffix(path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f'cannot write "{path}". Its name must end in {" or ".join(suffixes)}.')


def check_level(level: float) -> None:
    if not 0.5 < number(level, "--level") <= 0.9999:
        raise InputError(
            f"--level is {level}, but must be above 0.5 and at most 0.9999, such as 0.95."
        )


def check_count(value: object, option: str, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} is {value}, but must be a whole number, {least:,} or more.")


def generator(seed: int) -> np.random.Generator:
    check_count(seed, "--seed", 0)
    return np.random.default_rng(seed)
