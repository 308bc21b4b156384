"""What an experiment's rows say about the response curve."""

from collections.abc import Mapping

import numpy as np

from pigou.errors import InputError
from pigou.experiment import Experiment
from pigou.experiment.doses import DoseSample
from pigou.gp import Evidence, Prior
from pigou.gp.controls import ControlledRows, evidence_with_controls
from pigou.responses.controls import Controls
from pigou.responses.dose_means import DoseMeans, DoseSums, dose_means, published_means

CONTROL_LENGTH = 5  # standard deviations, as in Kasy (2018)


def gather_evidence(
    experiment: Experiment,
    sample: DoseSample,
    prior: Prior,
    noise: str | float,
    std_error: str | None,
    control_scales: Mapping[str, float] | None,
    rng: np.random.Generator,
) -> tuple[DoseMeans, Evidence]:
    scales = control_scales or {}
    if scales and (experiment.adjust != "gp" or not set(scales) <= set(experiment.covariates)):
        raise InputError('control_scales needs adjust="gp", and may name only covariates.')
    sums = DoseSums.of(sample, Controls.of(sample, experiment.adjust != "none"))
    if std_error is not None:
        rows = sample.all_rows("--std-error", "Combine the estimates of each dose first.")
        errors = rows.data.numbers(std_error)
        rows.data.refuse(~(errors > 0), std_error, "but a standard error must be above 0.")
        means = published_means(sample, sums, rows, errors)
    else:
        means = dose_means(sample, sums, noise)
    if experiment.adjust != "gp" or not sums.sources:
        evidence = Evidence.of_estimates(
            sums.doses, means.means, means.noise, prior, means.outcome_sd
        )
        return means, evidence

    rows = sample.all_rows("--adjust gp", "Leave it out, to remove the controls linearly.")
    pairs = zip(sums.sources, sums.scales, strict=True)
    lengths = [scales[name] / sd if name in scales else CONTROL_LENGTH for name, sd in pairs]
    # Each row gets the noise that gives its dose's mean the right variance, clusters and all.
    variance = means.scale[rows.dose] / rows.weight
    controlled = ControlledRows(
        sums.doses, rows.dose, sums.controls(rows) / lengths, rows.outcome, rows.weight, variance
    )
    return means, evidence_with_controls(controlled, prior, means.outcome_sd, rng)
