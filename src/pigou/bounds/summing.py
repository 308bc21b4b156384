"""One pass over the batches, to everything that a bound over a class needs."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from pigou.arrays import Additive, Each, Floats, group_sums
from pigou.experiment import Rows, Sample
from pigou.policies import Baseline, PolicyClass, Rule
from pigou.scores import Means, Scorer, Tails, Terms, rule_means
from pigou.scores.dealing import Buckets

# The draws cost buckets x columns. A narrow class can afford to see its correlations more exactly.
NARROW_COLUMNS = 128
_BUCKETS, _NARROW_BUCKETS, _MOST_UNBUCKETED = 512, 2_048, 16_384


@dataclass(frozen=True)
class RivalSums(Additive):
    """The sums for gains over one rival."""

    cells: Each  # a `CellSums` a family
    tails: Tails
    buckets: Each  # a family: buckets x (cells x targets)
    bucket_weight: Floats


class Summer:
    def __init__(
        self,
        sample: Sample,
        scorer: Scorer,
        policies: PolicyClass,
        baseline: Baseline,
        rng: np.random.Generator,
    ) -> None:
        self.scorer, self.policies, self.baseline = scorer, policies, baseline
        self.origin = 0.0 if baseline.is_policy else scorer.origin
        self.units = sample.units
        self.targets = [rival_targets(rival, sample) for rival in baseline.rivals]
        columns = sum(family.layout.cells for family in policies.families) * len(self.targets[0])
        self.narrow = columns < NARROW_COLUMNS
        most = self.units if self.units <= _MOST_UNBUCKETED else _NARROW_BUCKETS
        self.buckets = Buckets.deal(sample, most if self.narrow else _BUCKETS, rng)

    def __call__(self, rows: Rows) -> Each:
        """A `RivalSums` a rival."""
        bucket, buckets = self.buckets(rows), self.buckets.count
        cells, layouts = list(self.policies.cells(rows)), [f.layout for f in self.policies.families]
        out = []
        for rival, targets in zip(self.baseline.rivals, self.targets, strict=True):
            terms = rival_terms(self.scorer, rows, rival, targets)
            by_cell, pairs = terms.by_cells(cells, layouts), zip(cells, layouts, strict=True)
            by_bucket = [terms.by_group(bucket, buckets, cell, each.cells) for cell, each in pairs]
            weight = group_sums(bucket, terms.gains.size, buckets)
            out.append(RivalSums(Each(by_cell), terms.tails, Each(by_bucket), weight))
        return Each(out)

    def means(self, sums: Each) -> list[Means]:
        """Every rule's gain over each rival. Against zero, the plan's origin is left off."""
        layouts = [family.layout for family in self.policies.families]
        return [
            rule_means(list(zip(layouts, part.cells, strict=True)), targets, part.tails)
            for part, targets in zip(sums, self.targets, strict=True)
        ]

    def restore_origin(self, means: Means) -> Means:
        return replace(means, estimate=means.estimate + self.origin)

    def upper_limits(
        self, sample: Sample, rivals: list[Means], z: float, asymptotic: bool
    ) -> Floats:
        """Trimmed outcomes need a second pass, with the trimming the other way."""
        if (other := self.scorer.optimistic()) is not self.scorer:
            twin = copy(self)
            twin.scorer = other
            rivals = twin.means(sample.total(twin))
        return np.min([means.upper(z, asymptotic) for means in rivals], axis=0)

    def shares(self, sums: Each) -> Floats:
        """The share of the population that each rule treats."""
        pairs = zip(self.policies.families, sums[0].cells, strict=True)
        untreated = [f.layout.combine(part.weight / part.weight.sum(), (0,)) for f, part in pairs]
        return (1 - np.concatenate(untreated)).clip(0, 1)


def rival_terms(
    scorer: Scorer,
    rows: Rows,
    rival: Rule | None,
    targets: tuple[int, ...],
    weight: Floats | None = None,
) -> Terms:
    """`weight` multiplies the rows' own."""

    def terms() -> Terms:
        gains = scorer(rows)(rival.assign(rows) if rival else None, targets)
        return Terms(gains if weight is None else gains.reweighted(weight))

    # They are too large to keep with rows that stay in memory.
    if rows.place is None and weight is None:
        return rows.remembered((scorer, rival, targets), terms)
    return terms()


def rival_targets(rival: Rule | None, sample: Sample) -> tuple[int, ...]:
    """An arm that the rival gives to everybody gains nothing, and needs no sums."""
    arms = range(len(sample.arms))
    if rival is None or rival.expression.columns:
        return tuple(arms)
    given = rival.assign(sample.rows.take(slice(1)))[0]
    return tuple(arm for arm in arms if arm != given)
