"""Trees, the questions that they may ask of covariates, and how they are written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pigou.arrays import Floats, Ints
from pigou.experiment import Arms, Covariate
from pigou.expressions import write_name, write_value
from pigou.policies.grids import shortest_between

MOST_LEVELS_FOR_SUBSETS = 5
MOST_LEVELS = 32  # beyond these commonest, levels stay together


@dataclass(frozen=True)
class Leaf:
    arm: int


@dataclass(frozen=True)
class Split:
    """Left where the ordering's code is at most the threshold."""

    feature: int
    threshold: int
    left: Tree
    right: Tree


Tree = Leaf | Split


def split(node: Split) -> Tree:
    """The split, unless its two sides are the same."""
    return node.left if node.left == node.right else node


def depth_of(tree: Tree) -> int:
    return 0 if isinstance(tree, Leaf) else 1 + max(depth_of(tree.left), depth_of(tree.right))


def assign(tree: Tree, codes: Ints) -> Ints:
    if isinstance(tree, Leaf):
        return np.full(codes.shape[1], tree.arm)
    goes_left = codes[tree.feature] <= tree.threshold
    return np.where(goes_left, assign(tree.left, codes), assign(tree.right, codes))


@dataclass(frozen=True)
class Ordering:
    """One way to line the rows up. `write` gives the condition for a threshold's left side."""

    codes: Ints
    write: Callable[[int], str]


def ranks(values: Floats) -> tuple[Floats, Ints]:
    """The distinct values in order, missing last, and each row's place among them."""
    seen = np.unique(values)
    if len(seen) <= 256 and (seen == seen.round()).all() and np.ptp(seen) < 2**16:
        places = np.zeros(int(np.ptp(seen)) + 1, np.int32)  # a table beats sorting the rows
        places[(seen - seen[0]).astype(int)] = np.arange(len(seen))
        return seen, places[(values - seen[0]).astype(np.int32)]
    return np.unique(values, return_inverse=True)


def orderings(covariate: Covariate, values: Floats, binned: bool = False) -> Iterator[Ordering]:
    """A number, with missing values last and then first; or a set of levels against the rest.

    A `binned` number is the upper end of its bin, and so is itself the cut.
    """
    name, missing = write_name(covariate.name), np.isnan(values)
    seen, codes = ranks(values)
    present = len(seen) - int(missing.any())
    if len(seen) < 2:
        return
    if covariate.categorical:
        sets: list[tuple[int, ...]] = [
            (k,)
            for k in range(len(seen))
            if k == present or (k < MOST_LEVELS and seen[k] < len(covariate.levels))
        ]
        if 4 <= len(seen) <= MOST_LEVELS_FOR_SUBSETS:
            sets += list(combinations(range(len(seen)), 2))[: 3 if len(seen) == 4 else None]
        for chosen in sets[: 1 if len(seen) == 2 else None]:
            levels = [
                write_value(covariate.decode(seen[k])) if k < present else "None" for k in chosen
            ]
            text = (
                f"{name} in [{', '.join(levels)}]" if len(chosen) > 1 else f"{name} == {levels[0]}"
            )
            text = f"{name} is None" if chosen == (present,) else text
            yield Ordering(~np.isin(codes, chosen), lambda _, text=text: text)  # type: ignore[misc]
        return

    def below(code: int) -> str:
        if code == present - 1:
            return f"{name} is not None"
        cut = seen[code] if binned else shortest_between(*seen[code : code + 2])
        return f"{name} <= {write_value(covariate.decode(cut))}"

    yield Ordering(codes, below)
    if missing.any() and present > 1:
        yield Ordering(
            np.where(missing, 0, codes + 1),
            lambda code: f"{below(code - 1)} or {name} is None" if code else f"{name} is None",
        )


def write_rule(tree: Tree, questions: Sequence[Ordering], arms: Arms) -> str:
    if isinstance(tree, Leaf):
        return write_value(arms.labels[tree.arm])
    left, right = (write_rule(side, questions, arms) for side in (tree.left, tree.right))
    left = left if isinstance(tree.left, Leaf) else f"({left})"
    return f"{left} if {questions[tree.feature].write(tree.threshold)} else {right}"


def leaves(
    tree: Tree, questions: Sequence[Ordering]
) -> Iterator[tuple[tuple[tuple[str, bool], ...], int]]:
    """Each leaf's questions with their answers, and its arm."""
    if isinstance(tree, Leaf):
        yield (), tree.arm
        return
    question = questions[tree.feature].write(tree.threshold)
    for side, answer in ((tree.left, True), (tree.right, False)):
        for path, arm in leaves(side, questions):
            yield ((question, answer), *path), arm
