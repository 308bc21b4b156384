"""From sums to critical values to bounds."""

from pigou.bounds.simultaneous import ClassBound, bound_class
from pigou.bounds.summing import Summer

__all__ = ["ClassBound", "Summer", "bound_class"]
