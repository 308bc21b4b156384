"""From a record's units and settings to a draw of the arms."""

from dataclasses import replace

import numpy as np

from pigou.arrays import Floats, Groups, Ints
from pigou.data import Dataset
from pigou.designs.blocks import Blocks
from pigou.designs.model import Model, WithLine, build_model
from pigou.designs.quotas import Wheel, round_table, top_up
from pigou.designs.risk import Risk, difference_form
from pigou.designs.search import improve
from pigou.errors import InputError, counted
from pigou.experiment import Arms
from pigou.experiment.arms import label_numbers
from pigou.experiment.covariates import read_covariates, refuse_ids
from pigou.experiment.record import Record, Settings
from pigou.experiment.strata import Strata, first_split, read_clusters
from pigou.gp import Linear

_MOST_TO_POLISH = 40


class Procedure:
    """Arms are numbered with the control first. A unit is a cluster, or else a row."""

    def __init__(self, data: Dataset, settings: Settings) -> None:
        self.settings, self.arms = settings, settings.numbered_arms()
        refuse_ids(data, settings.covariates)
        self.covariates, self.values = read_covariates(
            data, settings.balanced, settings.categorical
        )
        if settings.predicts is not None:
            data.numbers(settings.predicts)
        strata = Strata.read(data, settings.strata)
        stratum = strata.of(data)
        self.clusters = read_clusters(data, settings.cluster, strata, stratum)
        self.stratum = stratum[self.clusters.first]
        shares = dict(zip(settings.arms, settings.shares, strict=True))
        self.wheel = Wheel.of(np.array([shares[name] for name in self.arms.labels]))
        if self.clusters.count * self.wheel.shares.min() < 1 - 1e-9:
            raise InputError(
                f"{counted(self.clusters.count, 'unit')} cannot fill every arm at these --shares."
            )
        self.fixed = np.full(self.clusters.count, -1)
        if settings.existing is not None:
            self.fixed = unit_arms(data, settings.existing, self.arms, self.clusters)
            if (self.fixed >= 0).all():
                raise InputError(f'"{settings.existing}" has no empty cell, so no unit to assign.')

        model = build_model(self.covariates, self.values, self.clusters, settings)
        mean = _prior_mean(data, settings, self.arms, self.clusters)
        self.risk = Risk(model, settings.estimator, mean)
        searched = self._searched_model()
        # A unit that has its arm already is a stratum of its own, so it is never swapped.
        self._strata = np.where(self.fixed < 0, self.stratum, -1 - np.arange(len(self.fixed)))
        self._blocks = Blocks(searched, self._strata)
        if searched is model:
            self.risk = Risk(model, settings.estimator, mean, self._blocks)
        self._even = self.wheel.even

    def _searched_model(self) -> Model:
        """A model whose w' K w ranks assignments as the risk does: exactly so for two arms.

        For the Bayes estimator that also needs a constant effect, and K is then the hat matrix.
        """
        model, mean = self.risk.model, self.risk.prior_mean
        if self.settings.estimator == "bayes":
            features = self.risk.features.astype(float)
            spectrum, axes = np.linalg.eigh(features.T @ features)
            shrunk = features @ (axes / np.sqrt(spectrum.clip(0) + (1 - model.r2) / model.signal))
            return replace(model, points=shrunk.astype(np.float32), kernel=Linear())
        if mean is None:
            return model
        # The squared bias from a prior mean is rank one.
        shares = self.wheel.shares
        others = (1 - shares) / (1 - shares).sum()
        spread = model.signal * (1 - (1 - model.arm_correlation) * (1 - others @ others))
        column = (mean - mean.mean(axis=0)) @ others / np.sqrt(spread)
        points = np.column_stack([column, model.points]).astype(np.float32)
        return replace(model, points=points, kernel=WithLine(model.kernel))

    def recorded(self, record: Record) -> Ints:
        """Each unit's arm in the record's own draw."""
        return label_numbers(record.assignment, self.arms, "the record")[self.clusters.first]

    def draw(self, rng: np.random.Generator) -> Ints:
        """Each unit's arm."""
        settings = self.settings
        if not settings.deterministic:
            return self._lottery(settings.search, rng)
        arm = self.fixed.copy() if settings.existing is not None else self._lottery(None, rng)
        top_up(arm, self.stratum, self.wheel.shares, self._spread_order(rng))
        counts = np.bincount(arm, minlength=len(self.arms))
        if counts.min() == 0:
            raise InputError(
                f'too few units are left to give "{self.arms.labels[counts.argmin()]}" one.'
            )
        search = "anneal" if settings.search == "auto" else settings.search
        form = difference_form(np.arange(len(counts)), counts, settings.arm_correlation)
        improve(self._blocks, form, arm, search, rng)
        inexact = len(counts) > 2 or settings.arm_correlation < 1
        if search == "anneal" and inexact and len(arm) <= _MOST_TO_POLISH:
            return _polish(self.risk, arm, self._strata, rng)
        return arm

    def _spread_order(self, rng: np.random.Generator) -> Ints:
        """Strata in random order, and within a stratum's part of a block, its units too."""
        strata = rng.permutation(self.stratum.max() + 1)[self.stratum]
        key = strata * len(self._blocks.parts) + self._blocks.index
        shuffled = rng.permutation(len(key))
        return shuffled[np.argsort(key[shuffled], kind="stable")]

    def _lottery(self, search: str | None, rng: np.random.Generator) -> Ints:
        """Deal the units round the wheel, balance its groups, and turn it."""
        wheel, order = self.wheel, self._spread_order(rng)
        size = len(wheel.arms)
        group = np.empty(len(order), np.int64)
        group[order] = np.arange(len(order)) % size
        if search is not None:
            sizes = np.bincount(group, minlength=size).astype(float)
            correlation = self.settings.arm_correlation
            form = sum(difference_form(wheel.turned(k), sizes, correlation) for k in range(size))
            improve(self._blocks, np.asarray(form), group, search, rng)
        arm = wheel.turned(int(rng.integers(size)))[group]
        if not self._even:
            self._redraw_leftovers(arm, group, rng)
        return arm

    def _redraw_leftovers(self, arm: Ints, group: Ints, rng: np.random.Generator) -> None:
        """Where the wheel could miss a quota, units beyond whole rounds get their own lottery."""
        size = len(self.wheel.arms)
        cell = self.stratum * size + group
        rounds, spare = np.divmod(np.bincount(self.stratum), size)
        shuffled = rng.permutation(len(cell))
        cells, first, counts = np.unique(cell[shuffled], return_index=True, return_counts=True)
        leftovers = rng.permutation(shuffled[first[counts > rounds[cells // size]]])
        leftovers = leftovers[np.argsort(self.stratum[leftovers], kind="stable")]
        table = round_table(np.outer(spare, np.bincount(self.wheel.arms)), size, rng)
        arm[leftovers] = np.repeat(np.tile(np.arange(table.shape[1]), len(table)), table.ravel())


def _polish(risk: Risk, arm: Ints, stratum: Ints, rng: np.random.Generator) -> Ints:
    """Anneal on the risk itself, which only a small experiment can afford or needs."""
    pairs = np.argwhere(np.triu(stratum[:, None] == stratum, 1))
    best, least = arm, risk(arm)
    current, excess = least, max(least - risk.noise(arm), 0)
    for temperature in excess * np.geomspace(0.3, 0.005, 3_000):
        open_pairs = pairs[arm[pairs[:, 0]] != arm[pairs[:, 1]]]
        if not len(open_pairs):
            break
        pair, trial = rng.choice(open_pairs), arm.copy()
        trial[pair] = arm[pair[::-1]]
        if (value := risk(trial)) < current + temperature * rng.exponential():
            arm, current = trial, value
            if current < least:
                best, least = arm, current
    return best


def unit_arms(data: Dataset, name: str, arms: Arms, clusters: Groups) -> Ints:
    """Each unit's arm in a column; -1 where it has none."""
    arm = label_numbers(data.labelled(name), arms, f'column "{name}"')
    row = first_split(clusters, arm)
    if row is not None:
        raise InputError(f'"{name}" differs within the cluster of row {data.rows[row]}.')
    return arm[clusters.first]


def _prior_mean(data: Dataset, settings: Settings, arms: Arms, clusters: Groups) -> Floats | None:
    if not settings.prior_mean:
        return None
    if settings.estimator == "bayes":
        raise InputError("a prior mean does not change the Bayes estimator's risk. Leave it out.")
    names = settings.prior_mean * (len(arms) if len(settings.prior_mean) == 1 else 1)
    if len(names) != len(arms):
        raise InputError("--prior-mean takes one column, or one for each arm.")
    for name in names:
        data.refuse(np.isnan(data.numbers(name)), name, "but a prior mean needs every row.")
    columns = [data.numbers(names[settings.arms.index(arm)]) for arm in arms.labels]
    return clusters.means(np.column_stack(columns))
