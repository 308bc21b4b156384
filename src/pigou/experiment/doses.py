"""From roles to the rows of an experiment whose treatment is an amount."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pigou.arrays import Bools, Floats, Groups, Ints, group_sums
from pigou.data import Dataset
from pigou.errors import InputError
from pigou.experiment.amounts import read_weights
from pigou.experiment.covariates import Covariate, read_covariates, refuse_ids
from pigou.experiment.roles import Experiment
from pigou.experiment.strata import Strata, first_split, read_clusters
from pigou.expressions import write_value
from pigou.gp.evidence import MOST_INPUTS

# Past this many rows, doses closer than one step of this many across the range are one dose.
_STEPS = 4_096
_REFUSAL_P = 0.01


@dataclass(frozen=True)
class DosedRows:
    data: Dataset
    names: tuple[str, ...]
    doses: Floats  # distinct doses x inputs, in order
    dose: Ints
    low: Floats
    high: Floats
    outcome: Floats
    weight: Floats
    covariates: tuple[Covariate, ...]
    controls: Floats
    stratum: Ints
    clusters: Groups
    notes: tuple[str, ...]


def prepare_doses(experiment: Experiment) -> DosedRows:
    names, whole = experiment.treatments, experiment.data
    if len(names) > MOST_INPUTS:
        raise InputError(f"--treatment names {len(names)} inputs; the limit is {MOST_INPUTS}.")
    inputs = [whole.numbers(name) for name in names]
    outcome = whole.numbers(experiment.outcome)
    given = ~np.isnan(sum(inputs))
    answered = ~np.isnan(outcome)
    weight = read_weights(whole, experiment.weights, given & answered)
    used = given & answered & (weight != 0)
    notes = [
        f"Dropped {count:,} rows with {reason}."
        for count, reason in (
            ((~given).sum(), "no dose"),
            ((given & ~answered).sum(), f'no "{experiment.outcome}"'),
            ((given & answered & ~used).sum(), "a weight of 0"),
        )
        if count
    ]
    if not used.any():
        raise InputError(f'no row has both a dose and a value of "{experiment.outcome}".')
    if experiment.missing == "auto" and not answered[given].all():
        _check_losses(experiment, np.array(inputs).T, given, answered)

    data = whole.filter(used)
    if not used.all():
        inputs, outcome, weight = [x[used] for x in inputs], outcome[used], weight[used]
    low, high = np.array([x.min() for x in inputs]), np.array([x.max() for x in inputs])
    for name, a, b in zip(names, low, high, strict=True):
        if b - a <= 1e-9 * max(abs(a), abs(b)):
            raise InputError(
                f'"{name}" is {a:g} in every row, but a curve needs two doses or more.'
            )
    weight = weight / weight.mean()
    dose = _distinct(inputs, low, high)
    mass = np.bincount(dose, weight)
    # A mean taken about one member is that member exactly, when the doses are equal.
    doses = np.empty((len(mass), len(names)))
    for j, x in enumerate(inputs):
        doses[dose, j] = x
        doses[:, j] += np.bincount(dose, weight * (x - doses[dose, j])) / mass

    refuse_ids(data, experiment.covariates)
    covariates, controls = read_covariates(data, experiment.covariates, experiment.categorical)
    strata = Strata.read(data, experiment.strata)
    clusters = read_clusters(data, experiment.cluster, strata)
    if experiment.cluster and (row := first_split(clusters, dose)) is not None:
        name = f"{experiment.cluster}={write_value(data.column(experiment.cluster)[row])}"
        raise InputError(
            f"cluster {name} holds more than one dose (row {data.rows[row]}), but --cluster is the "
            "unit that was randomised. If rows were randomised within it, declare it as --strata."
        )
    return DosedRows(
        data=data,
        names=names,
        doses=doses,
        dose=dose,
        low=low,
        high=high,
        outcome=outcome,
        weight=weight,
        covariates=covariates,
        controls=controls,
        stratum=strata.index,
        clusters=clusters,
        notes=tuple(notes),
    )


def _distinct(inputs: list[Floats], low: Floats, high: Floats) -> Ints:
    """Each row's dose, numbered in order. Doses that differ only by rounding are one."""
    n = len(inputs[0])
    steps = 2**30 if n <= _STEPS else _STEPS if len(inputs) == 1 else 256
    dose: Ints = np.zeros(n, np.int64)
    for x, a, b in zip(inputs, low, high, strict=True):
        key = dose * (steps + 1) + ((x - a) * (steps / (b - a)) + 0.5).astype(np.int64)
        if key.max() <= 4 * n:
            dose = (np.cumsum(np.bincount(key) > 0) - 1)[key]
        else:
            dose = Groups(key, n).index
    return dose


def _check_losses(experiment: Experiment, inputs: Floats, given: Bools, answered: Bools) -> None:
    """A score test that the loss of outcomes has no trend or curvature in the dose.

    A repeated dose with no outcome at all was not tried, as in an incomplete factorial.
    """
    dose = np.unique(inputs[given], axis=0, return_inverse=True)[1].ravel()
    given = given.copy()
    given[given] = ((np.bincount(dose) == 1) | (np.bincount(dose, answered[given]) > 0))[dose]
    data, inputs, lost = experiment.data.filter(given), inputs[given], ~answered[given]
    strata = Strata.read(data, experiment.strata)
    centred = inputs - inputs.mean(axis=0)
    columns = np.column_stack([centred, centred**2, lost])
    columns -= Groups(strata.index, len(data)).means(columns)[strata.index]
    clusters = read_clusters(data, experiment.cluster, strata)
    terms = group_sums(clusters.index, columns[:, :-1] * columns[:, -1:], clusters.count)
    fit, _, rank, _ = np.linalg.lstsq(terms, np.ones(len(terms)))
    if rank and special.chdtrc(rank, (terms @ fit).sum()) < _REFUSAL_P:
        raise InputError(
            f'the share of rows with no "{experiment.outcome}" changes with the dose, so those '
            "who remain are not comparable. If the loss is unrelated to the outcome, add "
            "--missing drop."
        )
