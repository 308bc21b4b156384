import numpy as np
import pytest

import pigou

BY_ROW = {"outcome": "y_coin", "treatment": "coin", "strata": "region"}
BY_USER = {"outcome": "y", "treatment": "arm", "strata": "region", "cluster": "user"}
DESIGNS = {"rows": BY_ROW | {"weights": "w"}, "clusters": BY_USER | {"weights": "w", "cost": 0.1}}
NAMED = {"cutoffs": "age=30,40,50", "rule": ["everybody", 'region == "east" and x > 0']}


def figures(items, names=("estimate", "std_error", "share")):
    return np.array([[getattr(item, name) for name in names] for item in items])


def assert_named_class_agrees(frame, data, roles, options=NAMED, **source):
    ours = pigou.bound(pigou.Experiment(data, **roles, **source), **options)
    theirs = pigou.bound(pigou.Experiment(frame, **roles), **options)
    assert "streamed" in ours.notes[-1]
    assert (ours.n, ours.n_dropped, ours.notes[:-1]) == (theirs.n, theirs.n_dropped, theirs.notes)
    assert figures(ours.policies) == pytest.approx(figures(theirs.policies), rel=1e-9, abs=1e-12)
    assert ours.lower_bound == pytest.approx(theirs.lower_bound, abs=0.1 * theirs.policy.std_error)


def assert_default_bound_agrees(frame, data, roles, **source):
    roles = roles | {"covariates": ["age", "x", "region"]}
    ours = pigou.bound(pigou.Experiment(data, **roles, **source))
    theirs = pigou.bound(pigou.Experiment(frame, **roles))
    assert ours.lower_bound > 0.1
    assert ours.lower_bound == pytest.approx(theirs.lower_bound, abs=theirs.policy.std_error)
    assert ours.policies[-1].estimate == pytest.approx(theirs.policies[-1].estimate, rel=0.2)
