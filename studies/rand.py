"""The RAND Health Insurance Experiment: Kasy's (2025) table, and the best share covered."""

import polars as pl

import pigou
from studies.running import real_data, table

NOISE_SD = 5_593
INSURANCE = {"objective": "insurance", "value": 1.5}
KASY = INSURANCE | {"length_scale": 1, "signal_sd": NOISE_SD, "noise": NOISE_SD}
# (estimate, standard error) for coinsurance of 0, 25, 50 and 95%, by outcome and covariates.
PUBLISHED = {
    ("any_spending", False): [(0.931, 0.006), (0.853, 0.013), (0.832, 0.018), (0.808, 0.011)],
    ("spending", False): [(2166.1, 78.76), (1535.9, 130.5), (1590.7, 273.7), (1691.6, 95.40)],
    ("any_spending", True): [(0.932, 0.006), (0.852, 0.012), (0.826, 0.016), (0.810, 0.009)],
    ("spending", True): [(2173.9, 72.06), (1580.1, 115.2), (1634.1, 279.6), (1639.2, 88.48)],
}


def load():
    """The rows, and the names of the 46 baseline covariates, whose blanks are filled with -1."""
    data = pl.read_csv(real_data("rand_hie.csv"), infer_schema_length=None)
    names = data.columns[data.columns.index("hosp") :]
    names.remove("any_d_special_missing")
    return data.with_columns(pl.col(names).fill_null(-1)), names


def plan_means(outcome, with_covariates):
    data, names = load()
    trial = pigou.Experiment(
        data,
        outcome=outcome,
        treatment="share_covered",
        cluster="family_id",
        strata="site_month",
        covariates=names if with_covariates else None,
        categorical="calendar_year",
    )
    return pigou.optimize(trial, **INSURANCE).doses[::-1]


def in_the_kernel(program_scaling=False):
    """The experiment with its controls in the kernel, and the options that go with it."""
    data, names = load()
    dummies = data.select("site_month", "calendar_year").to_dummies()
    options = dict(KASY)
    if program_scaling:
        dummies = dummies.drop("site_month_s4m09", "calendar_year_1981")
        options["control_scales"] = {"site_month_s3m10": 0.5, "site_month_s4m10": 0.5}
    roles = {"outcome": "spending", "treatment": "share_covered", "adjust": "gp"}
    return pigou.Experiment(
        data.hstack(dummies), **roles, covariates=names + dummies.columns
    ), options


def optima():
    plain = pigou.Experiment(load()[0], outcome="spending", treatment="share_covered")
    yield "none", 0.756, pigou.optimize(plain, **KASY)
    for name, target, scaling in (
        ("in the kernel, at 5 s.d.", 0.787, False),
        ("with the scaling of Kasy's program", 0.816, True),
    ):
        trial, options = in_the_kernel(scaling)
        yield name, target, pigou.optimize(trial, **options)


def main():
    columns = {key: plan_means(*key) for key in PUBLISHED}
    rows = []
    for at, plan in enumerate(["free care", "25%", "50%", "95%"]):
        ours, theirs = [plan], ["published"]
        for key, published in PUBLISHED.items():
            places = 1 if key[0] == "spending" else 3
            mean = columns[key][at]
            ours.append(f"{mean.estimate:.{places}f} ({mean.std_error:.{places}f})")
            theirs.append("{:.{p}f} ({:.{p}f})".format(*published[at], p=places))
        rows += [ours, theirs]
    table(["coinsurance", *(name + ", covariates" * more for name, more in PUBLISHED)], rows)

    found = [(name, target, r.optimum["share_covered"], r) for name, target, r in optima()]
    table(
        ["controls", "best share", "expected", "welfare there", "under free care"],
        (
            [name, f"{best:.4f}", f"{target}", f"{r.welfare:.1f}", f"{r.curve[-1].welfare:.1f}"]
            for name, target, best, r in found
        ),
    )
    raise SystemExit(int(any(abs(best - target) > 0.005 for _, target, best, _ in found)))


if __name__ == "__main__":
    main()
