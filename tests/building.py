"""Short ways to run the verbs on the `frame` fixture."""

import pigou

ROLES = {"outcome": "y", "treatment": "arm", "covariates": ["age", "income", "site"]}
FLAGS = ["--outcome", "y", "--treatment", "arm", "--covariates", "age", "income", "site"]


def experiment(data, **roles):
    return pigou.Experiment(data, **(ROLES | roles))


def bound(data, options=None, **roles):
    return pigou.bound(experiment(data, **roles), **({"draws": 2_000} | (options or {})))
