"""Rules, and classes of them."""

from pigou.policies.baseline import Baseline, read_baseline
from pigou.policies.families import Family, PolicyClass
from pigou.policies.ladder import Ladder
from pigou.policies.named import NamedClass
from pigou.policies.rule import Rule

__all__ = ["Baseline", "Family", "Ladder", "NamedClass", "PolicyClass", "Rule", "read_baseline"]
