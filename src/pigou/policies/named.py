"""The class that a user names with `--rule` and `--cutoffs`."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from pigou.arrays import Ints
from pigou.errors import InputError
from pigou.experiment import Sample
from pigou.experiment.covariates import Covariate, read_covariates
from pigou.experiment.rows import Rows
from pigou.expressions import write_name, write_value
from pigou.policies.families import Family
from pigou.policies.rule import Rule

MOST_RULES = 5_000


class NamedClass:
    def __init__(
        self, sample: Sample, rules: Sequence[str], cutoffs: Mapping[str, Sequence[float]]
    ) -> None:
        self.arms = sample.arms
        self.families: list[Family] = []
        self._cells: list[Callable[[Rows], Ints]] = []
        self._count = 0
        named = [Rule(text, sample.arms) for text in rules]
        used = [name for rule in named for name in rule.expression.columns]
        self.columns = tuple(dict.fromkeys([*used, *cutoffs]))
        sample.experiment.check_known_beforehand(self.columns, "used in a rule")
        for rule in named:
            self._add_rule(rule, sample.rows)
        for name, cuts in cutoffs.items():
            (covariate,), values = read_covariates(sample.rows.data, [name])
            if covariate.categorical:
                raise InputError(f'--cutoffs needs numbers, but "{name}" is text. Use --rule.')
            seen = np.unique(values[sample.rows.position])
            self._add_cutoffs(covariate, list(cuts or seen[~np.isnan(seen)]))

    def cells(self, rows: Rows) -> Iterator[Ints]:
        return (cells(rows) for cells in self._cells)

    def _reserve(self, rules: int) -> None:
        self._count += rules
        if self._count > MOST_RULES:
            raise InputError(
                f"the class has {self._count:,} rules or more, and the limit is {MOST_RULES:,}. "
                "List fewer, as in --cutoffs COLUMN=c1,c2."
            )

    def _add_rule(self, rule: Rule, rows: Rows) -> None:
        arms = self.arms
        if len(arms) > 2 and rule.text != "nobody" and rule.values(rows).dtype == pl.Boolean:
            table = np.outer(np.arange(1, len(arms)), [0, 1])
            rules = [
                Rule.either(rule.text, arm, 0, arms)
                if rule.text != "everybody"
                else Rule.always(arm, arms)
                for arm in range(1, len(arms))
            ]
        else:
            table, rules = np.arange(len(arms))[None, :], [rule]
        self._reserve(len(rules))
        self.families.append(Family(table, rules.__getitem__))
        self._cells.append(lambda rows: rule.values(rows).to_numpy().astype(np.int64))

    def _add_cutoffs(self, covariate: Covariate, cuts: list[float]) -> None:
        """The last cell holds what is above every cut, or missing."""
        if not cuts:
            raise InputError(f'--cutoffs names "{covariate.name}", which has no values.')
        treated = len(self.arms) - 1
        self._reserve(len(cuts) * treated)
        below = np.tri(len(cuts), len(cuts) + 1, dtype=np.int8)
        table = np.concatenate([below * np.int8(arm + 1) for arm in range(treated)])

        def rule(index: int) -> Rule:
            arm, at = divmod(index, len(cuts))
            cut = write_value(covariate.decode(cuts[at]))
            return Rule.either(f"{write_name(covariate.name)} <= {cut}", arm + 1, 0, self.arms)

        def cells(rows: Rows) -> Ints:
            column = rows.data.column(covariate.name).gather(rows.position)
            return np.searchsorted(cuts, covariate.encode(column))

        self.families.append(Family(table, rule))
        self._cells.append(cells)
