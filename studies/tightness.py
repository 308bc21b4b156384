"""How far does the default bound fall short of an oracle's, beside the paper's sample split?

Shortfall is the bound of an oracle who knows the best policy, less the mean bound, in standard
errors of the average effect. Both bounds are floored at 0, and so is their difference.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy import special
from sklearn.ensemble import RandomForestRegressor

import pigou
from pigou.experiment import prepare
from pigou.scenarios import Scenario
from pigou.scenarios.trials import noisy, two_predictors
from pigou.scores import make_plan
from studies.running import generator, table, workers

N = 2_000
U = 2 / np.sqrt(N)
Z = special.ndtri(0.95)


def scenario(effect, outcome=two_predictors):
    return Scenario(N, outcome=outcome, effect=lambda x: U * effect(x))


SCENARIOS = {
    "constant": scenario(lambda x: 3.7),
    "half tied": scenario(lambda x: 8 * (x[0] > 0)),
    "linear": scenario(lambda x: 10 * x[0]),
    "weak": scenario(lambda x: 3.7 + 3 * x[0]),
    "step": scenario(lambda x: np.where(x[0] > 0.5, 16, -6)),
    "product": scenario(lambda x: 14 * x[0] * x[1]),
    "noisy group": scenario(
        lambda x: np.where(x[0] > 0.7, 1, 6),
        noisy(lambda x: np.where(x[0] > 0.7, 3, 1), two_predictors),
    ),
}
# Effects that rules on two covariates cannot follow. They stay the same as n grows.
COMPLEX = {
    "eight covariates": Scenario(
        N, outcome=two_predictors, effect=lambda x: 0.15 * x[:8].sum(axis=0), covariates=10
    ),
    "three-way": Scenario(
        N, outcome=two_predictors, effect=lambda x: 2 * np.tanh(x[:3]).prod(axis=0), covariates=10
    ),
}
METHODS = ["oracle", "treat all", "split", "out-of-bag forest", "pigou"]


def z_bound(gains):
    return max(gains.mean() - Z * gains.std() / np.sqrt(len(gains)), 0)


def bounds(name, seed, n=N):
    rng = generator(name, seed)
    trial = replace((SCENARIOS | COMPLEX)[name], size=n).draw(rng)
    experiment = pigou.Experiment(trial.frame, **trial.roles)
    try:
        sample = prepare(experiment)
    except pigou.InputError:  # one sample in a thousand does not look randomised
        return [np.nan] * len(METHODS)
    scores = make_plan(sample, rng).score(sample.rows).values
    gain, x = scores[:, 1] - scores[:, 0], sample.rows.covariates

    forest = {"n_estimators": 60, "min_samples_leaf": 20, "random_state": seed}
    third = RandomForestRegressor(**forest).fit(x[: n // 3], gain[: n // 3])
    bagged = name in SCENARIOS and RandomForestRegressor(**forest, oob_score=True).fit(x, gain)
    return [
        z_bound(gain * (trial.expected[:, 1] > trial.expected[:, 0])),
        z_bound(gain),
        z_bound(gain[n // 3 :] * (third.predict(x[n // 3 :]) > 0)),
        z_bound(gain * (bagged.oob_prediction_ > 0)) if bagged else 0,
        pigou.bound(experiment, seed=seed).lower_bound,
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=80)
    samples = parser.parse_args().samples
    print(f"| mean bound / u | {' | '.join(METHODS)} |\n|---|{'---|' * len(METHODS)}")
    shortfall = np.zeros(len(METHODS))
    with workers() as pool:
        for name in SCENARIOS:
            means = np.nanmean(list(pool.map(bounds, [name] * samples, range(samples))), axis=0) / U
            shortfall += np.maximum(means[0] - means, 0)
            print(f"| {name} | {' | '.join(f'{mean:.2f}' for mean in means)} |", flush=True)
        print(f"| summed shortfall | {' | '.join(f'{total:.2f}' for total in shortfall)} |")
        rows, met = [], shortfall[-1] < shortfall[-2]
        for name, case in COMPLEX.items():
            best = np.diff(case.population().expected).clip(0).mean()
            for n, count in ((N, samples // 2), (20_000, 10), (200_000, 2)):
                found = pool.map(bounds, [name] * count, range(count), [n] * count)
                oracle, _, split, _, ours = np.nanmean(list(found), axis=0) / best
                rows.append([f"{name}, n {n:,}", *(f"{x:.2f}" for x in (oracle, split, ours))])
                met &= ours >= split
        table(["mean bound / best gain", "oracle", "split", "pigou"], rows)
    share = shortfall[-1] / shortfall[METHODS.index("split")]
    print(f"\npigou's shortfall is {share:.2f} of the split's; the target is at most 0.5.")
    raise SystemExit(int(share > 0.5 or not met))


if __name__ == "__main__":
    main()
