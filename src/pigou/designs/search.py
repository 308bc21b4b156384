"""Kasy's three searches, block by block: the best of random draws, greedy swaps and annealing."""

import numpy as np

from pigou.arrays import Floats, Ints, group_sums
from pigou.designs import swaps
from pigou.designs.blocks import Block, Blocks
from pigou.progress import track

RANDOM_DRAWS = 10_000
# In a smaller experiment annealing would end in the same few assignments every time.
FEWEST_TO_ANNEAL = 64
_HOT, _COLD = 0.17, 0.035  # as shares of a near swap's own cost
_QUICK_SWEEPS, _HARD_SWEEPS = 18, 6_000


def improve(
    blocks: Blocks, form: Floats, group: Ints, search: str, rng: np.random.Generator
) -> None:
    """Swap units' groups in place, to lower the sum of form[g, h] 1_g' K 1_h."""
    bends = np.add.outer(np.diag(form), np.diag(form)) - 2 * form
    form = (form / (bends.sum() / (bends.size - len(bends)))).astype(np.float32)
    earlier = np.zeros((len(form), blocks.rank))  # each group's total of the features so far
    for block in track(blocks, "blocks", len(blocks.parts)):
        own = group[block.units].astype(np.int32)
        outside = np.ascontiguousarray((form @ earlier).astype(np.float32) @ block.features.T)
        if search == "random":
            own = _best_of_random(block, form, own, outside, rng)
        elif search == "anneal":
            own = _search_hard(block, form, own, outside, len(blocks.parts), rng)
        else:
            quick = search == "auto" and len(group) >= FEWEST_TO_ANNEAL
            _swap(block, form, own, outside, _QUICK_SWEEPS * quick, rng)
        group[block.units] = own
        if blocks.rank:
            earlier += group_sums(own, block.features, len(form))


def _swap(
    block: Block, form: Floats, group: Ints, outside: Floats, sweeps: int, rng: np.random.Generator
) -> float:
    """Anneal, then descend. Returns the objective."""
    field = outside.copy()
    swaps.fill_field(block.gram, form, group, field)
    if sweeps:
        near, distance = block.neighbours
        real = distance[:, 0][distance[:, 0] < 1e29]
        scale = np.median(real) if len(real) else 0
        temperatures = (scale * np.geomspace(_HOT, _COLD, sweeps)).astype(np.float32)
        for part in np.array_split(temperatures, 1 + sweeps // 200):
            rises = rng.standard_exponential((len(part), len(group)), np.float32) * part[:, None]
            swaps.anneal(block.gram, form, group, field, near, distance, rises)
    swaps.descend(block.gram, form, group, field, block.start, block.end, 100)
    return float((field + outside)[group, np.arange(len(group))].sum(dtype=float))


def _shuffled(block: Block, group: Ints, count: int, rng: np.random.Generator) -> Ints:
    return group[np.argsort(block.start + rng.random((count, len(group))), axis=1)]


def _search_hard(
    block: Block, form: Floats, group: Ints, outside: Floats, blocks: int, rng: np.random.Generator
) -> Ints:
    """One long run; or in a small experiment, where luck counts for more, many short ones."""
    runs = max(1, 4_000 // len(group) if len(group) < 500 and blocks == 1 else 1)
    sweeps = max(_HARD_SWEEPS // blocks // (1 + runs // 8), 4 * _QUICK_SWEEPS)
    starts = _shuffled(block, group, runs, rng)
    ends = [_swap(block, form, start, outside, sweeps, rng) for start in starts]
    return starts[np.argmin(ends)]


def _best_of_random(
    block: Block, form: Floats, group: Ints, outside: Floats, rng: np.random.Generator
) -> Ints:
    spectrum, axes = np.linalg.eigh(form)
    roots = (axes * np.sqrt(spectrum.clip(0))).T[spectrum > 1e-5 * spectrum[-1]]
    best, least = group, np.inf
    for _ in range(max(RANDOM_DRAWS // 250 // len(roots), 1)):
        draws = _shuffled(block, group, 250, rng)
        values = 2 * outside[draws, np.arange(len(group))].sum(axis=1)
        for root in roots:
            values += np.einsum("ij,ij->i", root[draws] @ block.gram, root[draws])
        if values.min() < least:
            best, least = draws[values.argmin()], values.min()
    return best
