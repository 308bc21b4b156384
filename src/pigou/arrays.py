"""Array types, and the grouped sums that every layer needs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# NumPy's stubs misjudge the dtype of ordinary calls, so only the names tell these apart.
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]


def group_sums(group: Ints, values: Floats, groups: int) -> Floats:
    """Add up the rows of `values` by group, in one pass whatever their shape."""
    if values.ndim == 1:
        return np.bincount(group, values, groups)
    n = len(group)
    columns = np.ones(n), group.astype(np.int32, copy=False), np.arange(n + 1, dtype=np.int32)
    indicator = sparse.csc_array(columns, shape=(groups, n))
    sums: Floats = indicator @ values.reshape(n, math.prod(values.shape[1:]))
    return sums.reshape(groups, *values.shape[1:])


def ratio(top: Floats | float, bottom: Floats) -> Floats:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    out = np.zeros(np.broadcast_shapes(np.shape(top), np.shape(bottom)))
    return np.divide(top, bottom, out=out, where=bottom != 0)


class Groups:
    """Rows that share a key. Without keys every row is its own group, at no cost."""

    def __init__(self, keys: Ints | None, n: int) -> None:
        self.single = keys is None
        self.first: Ints = np.arange(n)
        self.index: Ints = self.first
        if keys is not None:
            _, self.first, self.index = np.unique(keys, return_index=True, return_inverse=True)
        self.count = len(self.first)

    def totals(self, values: Floats) -> Floats:
        """One row a group."""
        return values if self.single else group_sums(self.index, values, self.count)

    def means(self, values: Floats) -> Floats:
        if self.single:
            return values
        return (self.totals(values).T / np.bincount(self.index)).T

    def spread(self, values: Floats) -> Floats:
        """Give each row its group's total."""
        return values if self.single else self.totals(values)[self.index]
