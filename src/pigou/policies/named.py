"""The class that a user names with `--rule` and `--cutoffs`."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from pigou.arrays import Floats, Ints, intervals
from pigou.errors import InputError
from pigou.experiment import Sample
from pigou.experiment.covariates import Covariate, describe_covariates
from pigou.experiment.rows import Rows
from pigou.experiment.sample import check_rule_columns, values_seen
from pigou.expressions import write_name, write_value
from pigou.policies.families import Family
from pigou.policies.rule import Rule
from pigou.scores.layouts import Nested, Table

MOST_RULES = 5_000
MOST_CUTOFFS = 2_000_000
_MOST_TABLED = 126


class NamedClass:
    def __init__(
        self, sample: Sample, rules: Sequence[str | Rule], cutoffs: Mapping[str, Sequence[float]]
    ) -> None:
        self.arms = sample.arms
        self.families: list[Family] = []
        self._cells: list[Callable[[Rows], Ints]] = []
        if len(rules) > MOST_RULES:
            raise InputError(f"there are {len(rules):,} rules, and the limit is {MOST_RULES:,}.")
        named = [rule if isinstance(rule, Rule) else Rule(rule, sample.arms) for rule in rules]
        used = [name for rule in named for name in rule.expression.columns]
        check_rule_columns(sample, [*used, *cutoffs], "a rule")
        for rule in named:
            self._add_rule(rule, sample.rows)
        for name, cuts in cutoffs.items():
            (covariate,) = describe_covariates(sample.table, [name])
            if covariate.categorical:
                raise InputError(f'--cutoffs needs numbers, but "{name}" is text. Use --rule.')
            self._add_cutoffs(covariate, np.array(cuts) if cuts else values_seen(sample, covariate))

    def cells(self, rows: Rows) -> Iterator[Ints]:
        return (cells(rows) for cells in self._cells)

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
        self.families.append(Family(Table(table), rules.__getitem__))
        self._cells.append(lambda rows: rule.values(rows).to_numpy().astype(np.int8))

    def _add_cutoffs(self, covariate: Covariate, cuts: Floats) -> None:
        """The last cell holds what is above every cut, or missing."""
        if not 0 < len(cuts) <= MOST_CUTOFFS:
            raise InputError(
                f'--cutoffs finds {len(cuts):,} values of "{covariate.name}", and takes 1 to '
                f"{MOST_CUTOFFS:,}. List some, as in {covariate.name}=c1,c2."
            )

        def family(arm: int) -> Family:
            def rule(index: int) -> Rule:
                cut = write_value(covariate.decode(cuts[index]))
                return Rule.either(f"{write_name(covariate.name)} <= {cut}", arm, 0, self.arms)

            if len(cuts) > _MOST_TABLED:
                return Family(Nested(len(cuts), arm), rule)
            return Family(Table(arm * np.tri(len(cuts), len(cuts) + 1, dtype=int)), rule)

        def cells(rows: Rows) -> Ints:
            return intervals(cuts, covariate.encode(rows.column(covariate.name)))

        for arm in range(1, len(self.arms)):
            self.families.append(family(arm))
            self._cells.append(cells)
