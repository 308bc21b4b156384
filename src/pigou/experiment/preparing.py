"""From roles to a `Sample`: who is dropped, what the units are, and whether the data will do."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from pigou.arrays import Bools, Floats, Ints, add_up, group_sums
from pigou.data import Dataset, Stream
from pigou.data.streams import set_aside
from pigou.errors import InputError, NeedsRowsError, counted
from pigou.experiment import held
from pigou.experiment.amounts import read_weights
from pigou.experiment.arms import Arms, read_arms
from pigou.experiment.census import Assigned, Census
from pigou.experiment.covariates import describe_covariates, note_look_alikes, refuse_ids
from pigou.experiment.encoding import Encoder
from pigou.experiment.randomisation import (
    check_randomised,
    check_stated_propensities,
    imbalance_p_value,
)
from pigou.experiment.rewards import reward_arms
from pigou.experiment.roles import Experiment
from pigou.experiment.rows import Rows
from pigou.experiment.sample import Pass, Sample
from pigou.experiment.strata import Strata

# A stratum is small if its rarest arm has fewer clusters than this.
SMALL_STRATUM = 5
# With fewer small strata than this, their totals say too little about the variance, and the
# clusters stay the units. That ignores the blocking, and so errs on the safe side.
FEWEST_BLOCKS = 6
# Generous, because a difference that goes unnoticed is what breaks the level: at 0.05, arms of
# 250 that lost 10% and 19% gave a false gain in one sample of ten.
UNEQUAL_LOSS_P = 1 / 3
# That test sees little in a small experiment, so the data must also rule out a gap this wide.
WIDEST_LOSS_GAP = 0.08
FEWEST_HELD = 20  # clusters of each arm, among the rows that are held of a stream


def prepare(experiment: Experiment, seed: int = 0, columns: Iterable[str] = ()) -> Sample:
    """`columns` are those that the verb needs beyond the roles; a stream reads no others."""
    if experiment.value <= 0:
        raise InputError("--value must be above 0. If less is better, add --minimize.")
    notes: list[str] = []
    table, roles = experiment.open(columns), experiment.without_data()
    if roles.rewards:
        arms = reward_arms(roles)
    else:
        arms = read_arms(table, roles.treatment, roles.control, notes)
    strata = Strata.read(table, roles.strata)

    def count(data: Dataset) -> Census:
        return Census.of(Assigned.read(data, roles, arms, strata), len(strata), len(arms))

    gappy: list[str] = []
    if isinstance(table, Stream):
        lottery = held.Lottery.over(table, roles.cluster, seed)
        census, data, gappy = held.survey(table, count, lottery)
    else:
        data = table
        batch = Assigned.read(data, roles, arms, strata)
        census = Census.of(batch, len(strata), len(arms))
    notes += _note_drops(roles, census)
    refuse_ids(data, roles.covariates)
    labels = roles.categorical + (roles.record.settings.categorical if roles.record else ())
    covariates = describe_covariates(table, roles.adjusters, labels, gappy)
    notes += note_look_alikes(covariates)

    assigned, answered = census.clusters
    _check_arms(roles, arms, census)
    small = (answered.min(axis=1) < SMALL_STRATUM) & bool(roles.strata)
    blocks = small & (answered.sum(axis=1) > 0)
    blocks &= blocks.sum() >= FEWEST_BLOCKS
    # A block keeps the shares that it was assigned with, even if it has lost an outcome.
    counts = np.where(small[:, None], assigned, answered)
    if roles.propensity is None and not roles.rewards:
        _check_overlap(strata, arms, counts, answered.sum(axis=1) > 0)
    levels, n = np.where(small, 0, np.cumsum(~small)), int(census.rows[1].sum())
    shares = np.ones(counts.shape) if roles.rewards else _as_shares(counts)
    plain = Encoder(roles, arms, strata, covariates, shares, levels, blocks, census.weight / n)
    if isinstance(table, Stream):
        batch = plain.read(_with_blocks(table, data, lottery, plain, census))

    def sample_of(encode: Encoder) -> Sample:
        kept = 0 if encode.keeps_lost else 1
        if isinstance(table, Stream) and lottery.chance < 1:
            drawn = lottery(batch.data)
            drawn = np.where(blocks[batch.stratum], lottery.of(-1 - batch.stratum), drawn)
            rows, undrawn = (encode(batch, each, streamed=True) for each in (drawn, ~drawn))
            rest: Pass | None = _rest(table, lottery, encode, replace(undrawn, place=None))
            _check_held(rows, arms)
        else:
            rows, rest = encode(batch), None
        sizes = group_sums(levels, census.rows[kept], levels.max() + 1)
        units = int(census.clusters[kept][~blocks].sum() + blocks.sum())
        adjust = "gp" if roles.record and roles.adjust == "auto" else roles.adjust
        return Sample(experiment, table, arms, covariates, rows, rest, sizes, units, n, adjust)

    sample = everyone = sample_of(plain)
    if roles.rewards:
        return replace(sample, adjust="none", notes=(*notes, *_note_stream(sample)))
    if lost := n < census.rows[0].sum():
        everyone = sample_of(replace(plain, keeps_lost=True))
    if roles.record is None and batch.stated is not None:
        check_stated_propensities(assigned, census.stated, levels, arms, strata)
    _check_balance(sample, everyone.rows)
    trimmed = bool(lost) and roles.missing != "drop"
    # Without randomisation, losses that look alike may still differ between like units.
    if trimmed and roles.missing == "auto" and roles.propensity != "estimate":
        trimmed = _may_lose_unalike(everyone, census)
    notes += _note_losses(roles, arms, census, trimmed)
    if trimmed:
        experiment.check_known_for_all(roles.covariates, "--covariates")
        sample = sample_of(replace(plain, keeps_lost=True, shares=_as_shares(assigned)))
        sample = sample.mapped(_weighed(roles.weights))
    if blocks.any():
        notes.append(
            f"{blocks.sum():,} strata are small, so each is one unit for the standard errors."
        )
    return replace(sample, trimmed=trimmed, notes=(*notes, *_note_stream(sample)))


def _note_stream(sample: Sample) -> list[str]:
    if sample.rest is None:
        return []
    return [
        "The data were streamed. Every row enters the sums; any models and cuts were fitted on "
        f"a random sample of {len(sample.rows):,} rows."
    ]


def _weighed(name: str | None) -> Callable[[Rows], Rows]:
    """Under trimming, a row whose outcome is lost needs a weight too."""

    def check(rows: Rows) -> Rows:
        read_weights(rows.data, name, np.ones(len(rows.data), bool))
        return rows

    return check


def _with_blocks(
    stream: Stream, drawn: Dataset, lottery: held.Lottery, encode: Encoder, census: Census
) -> Dataset:
    """A block's rows may lie anywhere in a stream, so all are fetched, whether drawn or not."""
    if not encode.blocks.any() or lottery.chance >= 1:
        return drawn
    if (size := census.rows[0][encode.blocks].sum()) > held.MOST_ROWS:
        raise NeedsRowsError(
            f"the small strata have {size:,} rows, and at most {held.MOST_ROWS:,} can be held. "
            "Merge them, or if the arms' shares are the same in all, leave out --strata."
        )

    def wanted(data: Dataset) -> list[Any]:
        return set_aside(data.filter(lottery(data) | encode.blocks[encode.strata.of(data)]))

    return stream.gathered(stream.total(wanted))


def _rest(stream: Stream, lottery: held.Lottery, encode: Encoder, blocks: Rows) -> Pass:
    """`blocks` are those that were fetched but not drawn."""

    def total(function: Callable[[Rows], Any]) -> Any:
        def over(data: Dataset) -> Any:
            batch = encode.read(data)
            others = ~lottery(batch.data)
            if encode.blocks.any():
                others &= ~encode.blocks[batch.stratum]
            rows = replace(encode(batch, others, streamed=True), place=None)
            return add_up(part.once(function) for part in rows.batches())

        return add_up([stream.total(over), *(part.once(function) for part in blocks.batches())])

    return total


def _check_held(rows: Rows, arms: Arms) -> None:
    counts = np.bincount(rows.arm[rows.clusters.leaders].clip(0), minlength=len(arms))
    counts = counts if rows.rewards is None else counts[:1]
    if counts.min() < FEWEST_HELD:
        unit = "clusters" if rows.clustered else "rows"
        raise NeedsRowsError(
            f"the sample on which models are fitted has only {counts.min()} {unit} of arm "
            f'"{arms.labels[counts.argmin()]}". Leave out so rare an arm with --where; or give '
            "each large cluster's mean as a row, with its size as --weights."
        )


def _check_balance(sample: Sample, everyone: Rows) -> None:
    record, covariates = sample.experiment.record, sample.covariates
    if record is not None:
        # The design vouches for its own columns. Others are known only for those who remain.
        new = [j for j, c in enumerate(covariates) if c.name not in record.settings.columns]
        check_randomised(sample.rows, [covariates[j] for j in new], sample.rows.covariates[:, new])
    elif sample.experiment.propensity != "estimate":
        check_randomised(everyone, covariates, everyone.covariates)


def _note_drops(roles: Experiment, census: Census) -> list[str]:
    reasons = (
        (census.armless, f'no "{"".join(roles.treatments)}"'),
        (census.weightless, "a weight of 0"),
    )
    return [f"Dropped {counted(count, 'row')} with {reason}." for count, reason in reasons if count]


def _as_shares(counts: Ints) -> Floats:
    """Counted in clusters: in rows, they would depend on who was drawn."""
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def _check_arms(roles: Experiment, arms: Arms, census: Census) -> None:
    counts = census.clusters[1].sum(axis=0)
    if roles.rewards:
        if counts[0] < 2:
            raise InputError("--rewards needs two rows or more.")
    elif counts.min() < 2:
        unit = "cluster(s)" if roles.cluster else "row(s)"
        raise InputError(
            f'arm "{arms.labels[counts.argmin()]}" has {counts.min()} {unit} with a value of '
            f'"{roles.outcome}", so the data cannot support a bound. '
            "If the label is a slip, correct it; otherwise leave the arm out with --where."
        )
    elif census.outcomes.low == census.outcomes.high:
        raise InputError(
            f'the outcome "{roles.outcome}" is {census.outcomes.low:g} in every row, '
            "so the data cannot support a bound."
        )


def _check_overlap(strata: Strata, arms: Arms, counts: Ints, present: Bools) -> None:
    lacking = np.flatnonzero(present & (counts.min(axis=1) == 0))
    if len(lacking):
        sizes = counts[lacking[0]]
        others = f" So do {len(lacking) - 1:,} other strata." if len(lacking) > 1 else ""
        raise InputError(
            f'{strata.name(lacking[0])} lacks the arm "{arms.labels[sizes.argmin()]}" '
            f"({sizes.sum():,} units in other arms).{others} Merge it with another, leave it out "
            "with --where, or give the known --propensity."
        )


def _may_lose_unalike(everyone: Sample, census: Census) -> bool:
    sizes, answered = census.rows.sum(axis=1)
    rate = answered / sizes
    variance = rate * (1 - rate) / sizes
    gaps = np.abs(rate[1:] - rate[0]) + 1.645 * np.sqrt(variance[1:] + variance[0])
    if gaps.max() > WIDEST_LOSS_GAP:
        return True
    strata = census.rows.shape[1]
    found = imbalance_p_value(everyone.total, lambda rows: [np.isnan(rows.outcome)], strata)
    return found[0] < UNEQUAL_LOSS_P


def _note_losses(roles: Experiment, arms: Arms, census: Census, trimmed: bool) -> list[str]:
    sizes, answered = census.rows.sum(axis=1)
    lost = sizes - answered
    by_arm = ", ".join(
        f'{count:,} of {size:,} in arm "{name}"'
        for count, size, name in zip(lost, sizes, arms.labels, strict=True)
    )
    rows = f'{counted(lost.sum(), "row")} with no "{roles.outcome}": {by_arm}.'
    if not trimmed:
        return [f"Dropped {rows}"] if lost.any() else []
    return [
        f"The data have {rows} Lee's (2009) trimming allows for that: the result is for units who "
        "would respond in either arm, and assumes that an arm moves response in one direction."
    ]
