"""Tables 1 and 2 of Ponomarev and Semenova (2024), and their findings on Remarks 1 and 2."""

import argparse
from functools import cache

import numpy as np

import pigou
from studies.running import figure, real_data, table, workers

ROLES = {"outcome": "earnings_30m", "treatment": "assigned"}
CELLS = {"strata": "pre_earnings=0,1000,3000,5000", "adjust": "none"}
BOTH = ["pre_earnings", "education"]
# The roles, the method and learner, and the paper's share, estimate, standard error and bound.
LEARNED = {
    "series": ({"covariates": BOTH[0]}, "cross-fit", "series", (0.992, 1043.22, 394.67, 394.03)),
    "forest": ({"covariates": BOTH[0]}, "cross-fit", "forest", (0.92, 1069.50, 335.24, 518.06)),
    "forest, split": (
        {"covariates": BOTH, "adjust": "none"},
        "split",
        "forest",
        (0.77, 996.43, 393.99, 348.31),
    ),
}
CUTOFFS = {
    "education=11,15,18": (783.28, 783.28),
    "education=11,12,15,16,18": (758.25, 758.25),
    "education": (649.53, 724.26),
}


@cache
def experiment(name):
    roles = {"paper": CELLS, "default": {"covariates": BOTH}}.get(name) or LEARNED[name][0]
    return pigou.Experiment(real_data("jtpa.csv"), **ROLES, **roles)


def one_split(name, seed):
    _, method, learner, _ = LEARNED[name]
    options = {"method": method, "learner": learner, "seed": seed, "asymptotic": True}
    (gain,) = pigou.bound(experiment(name), **options).policies
    return gain.share, gain.estimate, gain.std_error, gain.lower_bound


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=100)
    splits = parser.parse_args().splits
    first = pigou.bound(experiment("paper"), asymptotic=True).policy

    def columns(share, estimate, error, lower):
        gaps = estimate - first.estimate, 100 * (1 - lower / first.lower_bound)
        return np.array([100 * share, estimate, error, lower, *gaps])

    ours = columns(1, first.estimate, first.std_error, first.lower_bound)
    rows, bounds = [["everybody", *(f"{x:.2f}" for x in ours)]], {}
    with workers() as pool:
        for name, (*_, published) in LEARNED.items():
            found = np.array(
                [columns(*x) for x in pool.map(one_split, [name] * splits, range(splits))]
            )
            bounds[name] = found[:, 3]
            cells = zip(columns(*published), found.min(axis=0), found.max(axis=0), strict=True)
            rows.append([name, *(f"{x:.0f} ({low:.0f} to {high:.0f})" for x, low, high in cells)])
    heading = f"Table 1: paper (range of our {splits} splits)"
    table([heading, "treated, %", "gain", "s.e.", "bound", "welfare gap", "bound gap, %"], rows)

    print(
        "\nThe paper's rows are one split each, with tuning that it does not state. So a figure may"
        "\nlie outside our range: its series has a larger s.e. than treating everybody, though it"
        "\ntreats 99%, and its forest treats more people than ours, whose leaves hold 20."
    )

    def bound(cutoffs, method):
        options = {"cutoffs": cutoffs, "method": method, "draws": 100_000, "asymptotic": True}
        return pigou.bound(experiment("paper"), **options).lower_bound

    table(
        ["Table 2: ours (paper)", "lf", "gms"],
        (
            [cutoffs, f"{bound(cutoffs, 'lf'):.2f} ({lf})", f"{bound(cutoffs, 'gms'):.2f} ({gms})"]
            for cutoffs, (lf, gms) in CUTOFFS.items()
        ),
    )

    found = pigou.diagnose(
        experiment("paper"), cells="education", margin=(5_000, 1), asymptotic=True
    )
    clear = [cell.cell for cell in found.cells if cell.p_value < 0.05]
    print(f"\nRemark 1: p = {found.uniqueness.p_value:.2f}. Significant: {clear}.")
    print(f"Remark 2, formally, on the education cells: {found.margin}.")
    print("Remark 2, as the paper reads it: see the split forest's share and welfare gap above.")
    defaults = [pigou.bound(experiment("default"), seed=seed) for seed in range(20)]
    lowest, span = min(r.lower_bound for r in defaults), np.ptp([r.lower_bound for r in defaults])
    print(
        f"The default over 20 seeds: from {lowest:.1f}, spanning {span / first.std_error:.3f} s.e."
    )

    with figure("jtpa", "95% lower bound on the gain, dollars", "splits") as axes:
        for name, values in bounds.items():
            colour = axes.hist(values, bins=20, alpha=0.5, label=name)[2][0].get_facecolor()
            axes.axvline(LEARNED[name][3][3], color=colour[:3], linestyle="--")
        axes.axvline(first.lower_bound, color="black", label="treat everybody")
        axes.set_title("Learned policies over random splits; dashed, the paper's")


if __name__ == "__main__":
    main()
