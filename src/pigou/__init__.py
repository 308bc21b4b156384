"""From a randomised experiment to a policy, with guarantees."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pigou.errors import InputError

if TYPE_CHECKING:
    from pigou.experiment import Experiment
    from pigou.experiment.record import Record
    from pigou.gp import Prior
    from pigou.policies.policy import Policy
    from pigou.responses import Objective
    from pigou.verbs.apply import apply
    from pigou.verbs.bound import bound
    from pigou.verbs.design import design, design_risk, redraw
    from pigou.verbs.diagnose import diagnose
    from pigou.verbs.estimate import estimate
    from pigou.verbs.example import example
    from pigou.verbs.learn import learn
    from pigou.verbs.optimize import optimize

__all__ = [
    "Experiment",
    "InputError",
    "Objective",
    "Policy",
    "Prior",
    "Record",
    "apply",
    "bound",
    "design",
    "design_risk",
    "diagnose",
    "estimate",
    "example",
    "learn",
    "optimize",
    "redraw",
]

# Imported on first use, so that a command loads only what it needs.
_HOMES = {
    "Experiment": "experiment",
    "Objective": "responses",
    "Policy": "policies.policy",
    "Prior": "gp",
    "Record": "experiment.record",
    "design_risk": "verbs.design",
    "redraw": "verbs.design",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("pigou")
    if name not in __all__:
        raise AttributeError(f"module 'pigou' has no attribute '{name}'")
    return getattr(import_module(f"pigou.{_HOMES.get(name, f'verbs.{name}')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
