"""The result of `optimize`."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from pigou.verbs.result import Result
from pigou.views import Block, Sentence, Table, amount, percent
from pigou.views.figures import Band, Curve, Panel, Surface

Policy = dict[str, float]
_PRINTED = 11


@dataclass(frozen=True)
class Point:
    """`at` is the dose, or with several inputs a mapping. `marginal` is welfare's derivative.

    `lower` and `upper` hold at this point; `band_lower` and `band_upper` at all points at once.
    """

    at: float | Policy
    response: float
    response_sd: float
    response_lower: float
    response_upper: float
    response_band_lower: float
    response_band_upper: float
    welfare: float
    welfare_sd: float
    welfare_lower: float
    welfare_upper: float
    welfare_band_lower: float
    welfare_band_upper: float
    marginal: float | None = None
    marginal_sd: float | None = None
    marginal_lower: float | None = None
    marginal_upper: float | None = None
    marginal_band_lower: float | None = None
    marginal_band_upper: float | None = None


@dataclass(frozen=True)
class DoseMean:
    at: float | Policy
    estimate: float
    std_error: float


@dataclass(frozen=True)
class Gain:
    policy: Policy
    gain: float
    gain_sd: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Elasticity:
    elasticity: float
    optimum: Policy
    welfare: float


@dataclass(frozen=True)
class Alternative:
    change: str
    optimum: Policy


@dataclass(frozen=True, kw_only=True, repr=False)
class Optimum(Result):
    objective: str
    value: float
    level: float
    optimum: Policy
    welfare: float
    welfare_sd: float
    gradient: Policy
    credible_set: dict[str, list[float]]
    almost_as_good: dict[str, list[float]]
    status_quo: Gain | None
    constant_elasticity: Elasticity | None
    sensitivity: tuple[Alternative, ...]
    doses: tuple[DoseMean, ...]
    curve: tuple[Point, ...]
    _outcome: str

    _question = "Which policy is best?"
    _assumptions = (
        "Doses were assigned at random, or as good as at random given the strata and covariates.",
        "Between the doses tried, the response is as smooth as the prior allows.",
        "The objective, and its value of money, are the decision maker's own.",
    )

    def _panels(self) -> list[Panel]:
        names, frame = list(self.optimum), self._frame()
        if len(names) > 1:
            across, up = (f"at_{name}" for name in names[:2])
            best = frame.group_by(across, up, maintain_order=True).agg(pl.col("welfare").max())
            title = "Expected welfare, and its optimum" + ", at the best other inputs" * (
                len(names) > 2
            )
            x, y, height = (column.to_list() for column in best)
            mark = self.optimum[names[0]], self.optimum[names[1]]
            return [Surface(title, names[0], names[1], x, y, height, mark)]
        (name,), level = names, percent(self.level)

        def curve(title: str, of: str, up: str) -> Curve:
            bands = [
                Band(
                    label,
                    frame[f"{of}{kind}_lower"].to_list(),
                    frame[f"{of}{kind}_upper"].to_list(),
                )
                for kind, label in (
                    ("_band", f"{level}, all at once"),
                    ("", f"{level}, each point"),
                )
            ]
            x, y = frame["at"].to_list(), frame[of].to_list()
            return Curve(title, name, up, x, y, bands, ("optimum", self.optimum[name]))

        data: list[Any] = [(d.at, d.estimate, 2 * d.std_error) for d in self.doses]
        response = replace(curve("The response", "response", self._outcome), points=data)
        return [response, curve("Welfare", "welfare", "welfare")]

    def _frame(self) -> pl.DataFrame:
        frame = pl.DataFrame([asdict(point) for point in self.curve])
        if len(self.optimum) == 1:
            return frame
        inputs = frame["at"].struct.unnest().select(pl.all().name.prefix("at_"))
        return inputs.hstack(frame.drop("at", "^marginal.*$"))

    def _dose(self, name: str, value: float) -> str:
        values: list[Any] = [point.at for point in (self.curve[0], self.curve[-1])]
        low, high = (at[name] if isinstance(at, dict) else at for at in values)
        return amount(value, (high - low) / 2)

    def _policy(self, policy: Policy) -> str:
        return ", ".join(f"{name} = {self._dose(name, x)}" for name, x in policy.items())

    def _box(self, box: dict[str, list[float]]) -> str:
        return " and ".join(
            f"{name} from {self._dose(name, low)} to {self._dose(name, high)}"
            for name, (low, high) in box.items()
        )

    def _money(self, value: float) -> str:
        return amount(value, max(point.welfare_sd for point in self.curve))

    def _blocks(self) -> list[Block]:
        lines = [
            f"Expected welfare is highest at {self._policy(self.optimum)}, where it is "
            f"{self._money(self.welfare)} (s.d. {self._money(self.welfare_sd)}).",
            f"With {percent(self.level)} probability the true optimum has "
            f"{self._box(self.credible_set)}.",
            f"Almost as good, within 5% of the gap from best to worst: "
            f"{self._box(self.almost_as_good)}.",
        ]
        if gain := self.status_quo:
            lines.append(
                f"It gains {self._money(gain.gain)} ({self._money(gain.lower)} to "
                f"{self._money(gain.upper)}) over the status quo, {self._policy(gain.policy)}."
            )
        if usual := self.constant_elasticity:
            lines.append(
                f"A constant elasticity ({usual.elasticity:.3g}) would choose "
                f"{self._policy(usual.optimum)}, where welfare is {self._money(usual.welfare)}."
            )
        changes = [
            [other.change, *(self._dose(*item) for item in other.optimum.items())]
            for other in self.sensitivity
        ]
        return [
            Sentence("\n".join(lines)),
            *([self._curve_table()] if len(self.optimum) == 1 else []),
            Table(["optimum with", *self.optimum], changes),
            Sentence(f"{self.n:,} rows; objective {self.objective}; value {self.value:g}."),
        ]

    def _curve_table(self) -> Table:
        (name,) = self.optimum
        noise = max(point.response_sd for point in self.curve)
        rows = [
            [
                self._dose(name, point.at),  # type: ignore[arg-type]
                amount(point.response, noise),
                amount(point.response_sd, noise),
                self._money(point.welfare),
                self._money(point.welfare_sd),
            ]
            for point in self.curve[:: len(self.curve) // (_PRINTED - 1)]
        ]
        return Table([name, self._outcome, "s.d.", "welfare", "s.d."], rows)
