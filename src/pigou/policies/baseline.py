"""What gains are measured against."""

from dataclasses import dataclass

from pigou.experiment import Arms
from pigou.policies.rule import Rule


@dataclass(frozen=True)
class Baseline:
    """A gain must hold against every one of `rivals`. None is an outcome of zero."""

    name: str
    rivals: tuple[Rule | None, ...]

    @property
    def is_policy(self) -> bool:
        """Whether the baseline could itself be chosen, which floors a bound at 0."""
        return self.name != "zero"


def read_baseline(text: str, arms: Arms) -> Baseline:
    if text == "zero":
        return Baseline(text, (None,))
    if text == "best":
        return Baseline(text, tuple(Rule.always(arm, arms) for arm in range(len(arms))))
    return Baseline(text, (Rule(text, arms),))
