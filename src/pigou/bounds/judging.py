"""The gains of a few given assignments, judged by the rows that have weight as judges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pigou.arrays import Bools, Each, Floats, Ints
from pigou.bounds.summing import rival_targets, rival_terms
from pigou.experiment import Rows, Sample
from pigou.policies import Baseline
from pigou.scores import Means, Scorer, rule_means
from pigou.scores.layouts import Table


@dataclass(frozen=True)
class Judge:
    scorer: Scorer
    baseline: Baseline
    targets: list[tuple[int, ...]]  # by rival
    layout: Table

    @classmethod
    def of(cls, sample: Sample, scorer: Scorer, baseline: Baseline) -> Judge:
        targets = [rival_targets(rival, sample) for rival in baseline.rivals]
        return cls(scorer, baseline, targets, Table(np.arange(len(sample.arms))[None, :]))

    def sums(self, rows: Rows, assignments: Sequence[Ints], weight: Floats | Bools | None) -> Each:
        """Without `weight`, every row judges alike. True and false mark a holdout."""
        parts = []
        for rival, targets in zip(self.baseline.rivals, self.targets, strict=True):
            terms = rival_terms(self.scorer, rows, rival, targets, weight)
            cells = Each(terms.by_cells(assignments, [self.layout] * len(assignments)))
            tails = terms.tails
            if weight is not None and weight.dtype == bool:  # a few judges may all miss the tail
                tails = tails.beside(rival_terms(self.scorer, rows, rival, targets).tails)
            parts.append(Each([cells, tails]))
        return Each(parts)

    def means(self, sums: Each) -> list[Means]:
        """By rival, with one entry an assignment."""
        rivals = [
            rule_means([(self.layout, each) for each in cells], targets, tails)
            for targets, (cells, tails) in zip(self.targets, sums, strict=True)
        ]
        if self.baseline.is_policy:
            return rivals
        return [replace(rivals[0], estimate=rivals[0].estimate + self.scorer.origin)]

    def shares(self, sums: Each) -> list[float]:
        """By assignment, the share of the judges that it treats."""
        return [float(cells.weight[1:].sum() / cells.weight.sum()) for cells in sums[0][0]]
