"""The regret of the default rule of `learn`, beside EconML's DRPolicyTree (in the `bench` group).

Regret is the best policy's true gain less the rule's, in standard errors of the average effect.
"""

import argparse
import warnings
from functools import cache

import numpy as np

import pigou
from studies.running import generator, table, workers
from studies.tightness import SCENARIOS, U

METHODS = ["pigou", "DRPolicyTree", "DRPolicyTree, depth 2"]


@cache
def population(name):
    return SCENARIOS[name].population(50_000)


def regrets(name, seed):
    from econml.policy import DRPolicyTree

    trial, truth = SCENARIOS[name].draw(generator(name, seed)), population(name)
    try:
        policy = pigou.learn(pigou.Experiment(trial.frame, **trial.roles), seed=seed).policy
    except pigou.InputError:
        return [np.nan] * len(METHODS)
    arms = [policy.assign(truth.frame).astype(int)]
    x, new = (each.frame.select(trial.roles["covariates"]).to_numpy() for each in (trial, truth))
    for depth in (None, 2):
        with warnings.catch_warnings(action="ignore"):
            tree = DRPolicyTree(max_depth=depth, random_state=seed)
            tree.fit(trial.frame["y"].to_numpy(), trial.frame["arm"].to_numpy(), X=x)
        arms.append(tree.predict(new))
    best = truth.value(truth.expected.argmax(axis=1))
    return [(best - truth.value(arm)) / U for arm in arms]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20)
    samples = parser.parse_args().samples
    with workers() as pool:
        found = {
            name: np.nanmean(list(pool.map(regrets, [name] * samples, range(samples))), axis=0)
            for name in SCENARIOS
        }
    found["summed regret"] = total = sum(found.values())
    table(
        ["regret / u", *METHODS],
        ([name, *(f"{x:.2f}" for x in row)] for name, row in found.items()),
    )
    print(
        f"\nShares: {total[0] / total[1]:.3f} and {total[0] / total[2]:.3f}; targets 0.15 and 1/3."
    )
    raise SystemExit(int(total[0] > min(0.15 * total[1], total[2] / 3)))


if __name__ == "__main__":
    main()
