"""The least-favourable bound over every subset of many independent cells.

The subset with the best studentised total is a run of the cells in order of total over variance.
So sorting replaces the 2^J subsets, in the data and in each draw.
"""

import numpy as np
from scipy import special

from pigou.arrays import Each, Floats, ratio
from pigou.bounds.simultaneous import ClassBound, default_draws
from pigou.errors import InputError
from pigou.experiment import Rows, Sample
from pigou.experiment.strata import first_split
from pigou.policies import Baseline, Family
from pigou.policies.cells import MOST_ENUMERATED, Cells
from pigou.scores import CellSums, Means, Scorer, Terms, rule_means
from pigou.scores.layouts import Nested


def bound_subsets(
    sample: Sample,
    scorer: Scorer,
    cells: Cells,
    baseline: Baseline,
    level: float,
    draws: int | None,
    asymptotic: bool,
    rng: np.random.Generator,
) -> ClassBound:
    count = len(cells)
    refusal = InputError(
        f"--cells makes {count:,} cells. More than {MOST_ENUMERATED} need two arms, the "
        "baseline nobody or everybody, and clusters and small strata that lie within a cell."
    )
    if len(sample.arms) > 2 or baseline.name not in ("nobody", "everybody"):
        raise refusal
    no = int(baseline.name == "everybody")
    targets, layout = (1 - no,), Nested(count, 1 - no, no)

    def runs(side: Scorer) -> tuple[Means, Floats, Floats, Floats]:
        def sums(batch: Rows) -> Each:
            cell = cells.of(batch)
            if first_split(batch.units, cell) is not None:
                raise refusal
            terms = Terms(side(batch)(np.full(len(batch), no), targets))
            return Each([terms.by_whole_cell(cell, layout.cells), terms.tails])

        by_cell, tails = sample.total(sums)
        total, squares = by_cell.linear[:-1, 0], by_cell.linear[:-1, 2]
        order = np.append(np.argsort(-ratio(total, squares), kind="stable"), count)
        ordered = CellSums(by_cell.weight[order], by_cell.linear[order], np.empty(0))
        return rule_means([(layout, ordered)], targets, tails), order, ordered.weight, squares

    means, order, weight, variance = runs(scorer)
    maxima = _best_subsets(variance[variance > 0], draws or default_draws(level, False), rng)
    z = special.ndtri(level)
    other = scorer.optimistic()
    share = np.cumsum(weight[:-1]) / weight.sum()
    return ClassBound(
        families=[Family(layout, lambda run: cells.rule(order[: run + 1], 1 - no, no))],
        gains=means,
        share=(1 - share if no else share).clip(0, 1),
        rung=np.zeros(count, int),
        lower=means.lower(max(np.quantile(maxima, level), z), asymptotic),
        upper=(means if other is scorer else runs(other)[0]).upper(z, asymptotic),
        distinct=np.ones(count, bool),
        strongest_rival=0,
        count=2**count - 1,
    )


def _best_subsets(variance: Floats, draws: int, rng: np.random.Generator) -> Floats:
    maxima, step = [], max(2**18 // len(variance), 1)
    for start in range(0, -(-draws // 2), step):
        normal = rng.standard_normal((min(step, -(-draws // 2) - start), len(variance)))
        order = np.argsort(normal / np.sqrt(variance), axis=1)
        errors, spreads = np.take_along_axis(normal * np.sqrt(variance), order, 1), variance[order]
        for sign in (1, -1):
            runs = np.cumsum(errors[:, ::sign], 1) / np.sqrt(np.cumsum(spreads[:, ::sign], 1))
            maxima.append((-sign * runs).max(axis=1))
    return np.concatenate(maxima)
