"""Simulated experiments whose truth is known, for `example`, tests and studies."""

from pigou.scenarios.trials import Scenario, Trial

__all__ = ["Scenario", "Trial"]
