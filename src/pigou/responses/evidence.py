"""What an experiment's rows say about the response curve."""

from collections.abc import Mapping

import numpy as np

from pigou.errors import InputError
from pigou.experiment import Experiment
from pigou.experiment.doses import DosedRows
from pigou.gp import Evidence, Prior
from pigou.gp.controls import ControlledRows, evidence_with_controls
from pigou.responses.dose_means import DoseMeans, control_columns, dose_means, published_means

CONTROL_LENGTH = 5  # standard deviations, as in Kasy (2018)


def gather_evidence(
    experiment: Experiment,
    rows: DosedRows,
    prior: Prior,
    noise: str | float,
    std_error: str | None,
    control_scales: Mapping[str, float] | None,
    rng: np.random.Generator,
) -> tuple[DoseMeans, Evidence]:
    scales = control_scales or {}
    if scales and (experiment.adjust != "gp" or not set(scales) <= set(experiment.covariates)):
        raise InputError('control_scales needs adjust="gp", and may name only covariates.')
    if std_error is not None:
        errors = rows.data.numbers(std_error)
        rows.data.refuse(~(errors > 0), std_error, "but a standard error must be above 0.")
        means = published_means(rows, errors)
    else:
        controls, sources = control_columns(rows)
        if experiment.adjust == "none":
            controls = controls[:, [not source for source in sources]]
        means = dose_means(rows, controls, noise)
    if experiment.adjust != "gp" or not sources:
        evidence = Evidence.of_estimates(
            rows.doses, means.means, means.noise, prior, means.outcome_sd
        )
        return means, evidence

    sd = controls.std(axis=0)
    lengths = [scales.get(name, CONTROL_LENGTH * s) for name, s in zip(sources, sd, strict=True)]
    # Each row gets the noise that gives its dose's mean the right variance, clusters and all.
    variance = means.scale[rows.dose] / rows.weight
    controlled = ControlledRows(
        rows.doses, rows.dose, controls / lengths, rows.outcome, rows.weight, variance
    )
    return means, evidence_with_controls(controlled, prior, means.outcome_sd, rng)
