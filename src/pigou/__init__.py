"""From a randomised experiment to a policy, with guarantees."""

lazy from importlib import metadata

from pigou.errors import InputError
lazy from pigou.experiment import Experiment
lazy from pigou.experiment.record import Record
lazy from pigou.gp import Prior
lazy from pigou.policies.policy import Policy
lazy from pigou.responses import Objective
lazy from pigou.verbs.apply import apply
lazy from pigou.verbs.bound import bound
lazy from pigou.verbs.design import design, design_risk, redraw
lazy from pigou.verbs.diagnose import diagnose
lazy from pigou.verbs.estimate import estimate
lazy from pigou.verbs.example import example
lazy from pigou.verbs.learn import learn
lazy from pigou.verbs.optimize import optimize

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


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module 'pigou' has no attribute '{name}'")
    return metadata.version("pigou")
