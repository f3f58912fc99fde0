"""Manifest -> folds in which no speaker or group is on two sides."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affect.config import require
from affect.data.manifest import DEVEL, TEST, TRAIN, UNLABELLED, Manifest
from affect.data.windows import Indices
from affect.errors import AffectError, listing

log = logging.getLogger(__name__)

_DEFAULT_FOLDS = 5
# The spread of the factor that a split seed puts on each speaker's size, in natural log units.
_SHUFFLE = 0.5
_CHOSEN_ON_DEVEL = (
    "the development part, on which any epoch or penalty was also chosen, so it is optimistic"
)
_ONLY_PARTIES = "NOT speaker-independent, as speakers are known only as a call's parties"
_NO_ROWS: Indices = np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class SplitConfig:
    kind: Literal["auto", "speaker", "random"] = "auto"
    folds: int | None = None
    validation: float = 0.15
    # Names of the folds to run, with commas between them. The default is all.
    only: str | None = None
    # A published benchmark's folds: commas between speakers, and semicolons between folds.
    test_speakers: str | None = None
    # Each gives other stratified folds. It is apart from `seed`, so that seeds share their folds.
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.folds is None or self.folds >= 2, "split.folds must be at least 2")
        require(0 <= self.validation <= 0.5, "split.validation is a share from 0 to 0.5")
        require(self.seed >= 0, "split.seed cannot be negative")


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers in the manifest."""

    name: str
    train: Indices
    validation: Indices
    test: Indices


@dataclass(frozen=True, eq=False)
class Split:
    protocol: str
    folds: list[Fold]
    # The fit on all the data. None where there is one given split, whose model is the final one.
    final: Fold | None

    def sides(self, rows: int) -> Iterator[NDArray[Any]]:
        """For each fold, the part that each row is in, or an empty string."""
        for fold in self.folds:
            side = np.full(rows, "", dtype=object)
            side[fold.train], side[fold.validation], side[fold.test] = TRAIN, DEVEL, TEST
            yield side


def make_split(manifest: Manifest, config: SplitConfig, compare_rules: bool = False) -> Split:
    """The data's own split if it has one, else k folds that keep each speaker and group whole.

    With `compare_rules`, a development part that is scored also validates, as in Gorrostieta et al.
    """
    given = next((column for column in ("fold", "split") if manifest.has(column)), None)
    if config.test_speakers:
        split = _by_test_speakers(manifest, config, config.test_speakers)
    elif given and config.kind == "auto":
        if manifest.has("fold") and manifest.has("split"):
            raise AffectError("the table has both a 'fold' and a 'split' column: remove one")
        for unit in ("speaker", "group"):
            _refuse_shared(manifest, unit, given)
        split = (_by_fold_column if given == "fold" else _by_split_column)(manifest, config)
        if compare_rules and given == "split" and split.folds[0].name == DEVEL:
            train, devel = labelled_part(manifest, TRAIN), labelled_part(manifest, DEVEL)
            split = Split(_CHOSEN_ON_DEVEL, [Fold(DEVEL, train, devel, devel)], None)
        if config.folds not in (None, len(split.folds)):
            replaced = f"The data's own '{given}' column replaces split.folds={config.folds}"
            log.warning("%s. Set split.kind=speaker to ignore the column.", replaced)
    elif manifest.speakers_are_parties:
        split = _by_call(manifest, config)
    else:
        split = _k_fold(manifest, config)
    if config.seed and not moves_with_split_seed(split.protocol):
        log.warning("split.seed=%d changes nothing here: %s.", config.seed, split.protocol)
    if config.only:
        split = _keep_only(split, [name.strip() for name in config.only.split(",")])
    _check_training_classes(manifest, split)
    return split


def moves_with_split_seed(protocol: str) -> bool:
    """Whether `split.seed` changes the folds. Not so for given folds and leave-one-out."""
    return re.match(r"\d+ ((speaker-independent|random) folds|folds by call)", protocol) is not None


def _keep_only(split: Split, names: list[str]) -> Split:
    known = [fold.name for fold in split.folds]
    for name in names:
        require(name in known, f"there is no fold '{name}'. The folds are {', '.join(known)}.")
    folds = [fold for fold in split.folds if fold.name in names]
    return Split(f"{split.protocol}, fold {', '.join(names)} only", folds, split.final)


def labelled_part(manifest: Manifest, part: str) -> Indices:
    return np.flatnonzero((manifest.column("split") == part) & (manifest.targets() != UNLABELLED))


def validates_on_devel(manifest: Manifest, fold: Fold) -> bool:
    devel = labelled_part(manifest, DEVEL)
    return len(devel) > 0 and np.array_equal(fold.validation, devel)


def _k_fold(manifest: Manifest, config: SplitConfig) -> Split:
    by_speaker = config.kind != "random" and manifest.has("speaker")
    by_group = manifest.has("group")
    if not (by_speaker or config.kind == "random" or by_group):
        raise AffectError(
            f"{manifest.name} does not say who is speaking, so a score on it could come from "
            "recognising voices. Either set data.speaker_pattern to a regular expression that "
            "finds the speaker in each file's path, such as 'data.speaker_pattern=(spk\\d+)_', "
            "or accept speakers on both sides with split.kind=random."
        )
    rows = np.flatnonzero(manifest.targets() != UNLABELLED)
    units, needed = _units(manifest, by_speaker, by_group), config.folds or 2
    # IEMOCAP is also published with ten folds, a speaker each.
    if by_speaker and manifest.layout == "iemocap" and len(set(units[rows])) < needed:
        units, by_group = _units(manifest, by_group=False), False
    available = len(set(units[rows]))
    noun = _group_noun(manifest) if by_group else "speaker" if by_speaker else "clip"
    if by_group and available < needed:
        raise AffectError(
            f"{needed} folds need as many groups that share no speaker, and {manifest.name} has "
            f"{available}. Lower split.folds, or remove the 'group' column to split by speaker."
        )
    tests = _test_parts(manifest, config, units, noun)
    count = len(tests)
    independence = "NOT speaker-independent" if config.kind == "random" else _independence(manifest)
    if count == available:
        protocol = f"leave-one-{noun}-out ({count} folds), {independence}"
    elif by_speaker:
        protocol = f"{count} speaker-independent folds"
    else:
        protocol = f"{count} random folds, {independence}"
    if not (by_group and count == available):
        protocol += _about_groups(manifest, by_group)
    return _cross_validation(manifest, config, units, tests, protocol)


def _by_call(manifest: Manifest, config: SplitConfig) -> Split:
    """Calls stay whole. The corrections to a single call can only be split by segment."""
    rows = np.flatnonzero(manifest.targets() != UNLABELLED)
    units, calls = _units(manifest), _units(manifest, by_speaker=False)
    if len(set(units[rows])) == 1:
        # A named speaker links all the calls.
        units = calls
    if config.kind == "random" or len(set(units[rows])) == 1:
        units = _units(manifest, by_speaker=False, by_group=False)
        tests = _test_parts(manifest, config, units, "segment")
        protocol = f"{len(tests)} random folds, NOT speaker-independent, calls NOT kept whole"
    else:
        tests = _test_parts(manifest, config, units, "call")
        protocol = f"{len(tests)} folds by call, {_ONLY_PARTIES}"
        if len(tests) == len(set(calls[rows])):
            protocol = f"leave-one-call-out ({len(tests)} folds), {_ONLY_PARTIES}"
    return _cross_validation(manifest, config, units, tests, protocol)


def _test_parts(
    manifest: Manifest, config: SplitConfig, units: Indices, noun: str
) -> dict[str, Indices]:
    """Each fold's test rows, stratified by class, with units whole. `noun` names a unit."""
    rows = np.flatnonzero(manifest.targets() != UNLABELLED)
    available = len(set(units[rows]))
    require(available >= 2, f"{manifest.name} has one {noun}, and a split needs at least two")
    count = config.folds or min(_DEFAULT_FOLDS, available)
    require(
        count <= available,
        f"split.folds={count} is more than the {available} {noun}s in {manifest.name}",
    )
    part = _stratify(units[rows], manifest.targets()[rows], count, config.seed)
    return {str(number + 1): rows[part == number] for number in range(count)}


def _by_fold_column(manifest: Manifest, config: SplitConfig) -> Split:
    column = manifest.column("fold")
    names = sorted(set(column), key=lambda name: (len(name), name))
    require(len(names) >= 2, "the 'fold' column needs at least two different values")
    tests = {name: np.flatnonzero(column == name) for name in names}
    protocol = f"the table's {len(names)} folds, {_independence(manifest)}{_about_groups(manifest)}"
    return _cross_validation(manifest, config, _units(manifest), tests, protocol)


def _by_test_speakers(manifest: Manifest, config: SplitConfig, text: str) -> Split:
    manifest.require_speakers("split.test_speakers")
    require(
        not manifest.speakers_are_parties,
        f"split.test_speakers needs every row's speaker, and {manifest.name} has only parties",
    )
    folds = [[name.strip() for name in fold.split(",")] for fold in text.split(";")]
    speakers, labelled = manifest.column("speaker"), manifest.targets() != UNLABELLED
    named = Counter(name for fold in folds for name in fold)
    present = Counter(set(speakers[labelled]))
    wrong = sorted((named - present) + (present - named))
    require(
        len(folds) > 1 and not wrong,
        f"split.test_speakers must put each speaker of {manifest.name} in one of at least two "
        f"folds. Check: {', '.join(wrong) or text}",
    )
    tests = {
        str(number): np.flatnonzero(np.isin(speakers, fold) & labelled)
        for number, fold in enumerate(folds, start=1)
    }
    # These folds are asked for by name, so one that parts a group is stated and not refused.
    grouped = [set(manifest.column("group")[rows]) - {""} for rows in tests.values()]
    whole = sum(map(len, grouped)) == len(set().union(*grouped))
    protocol = f"{len(folds)} given speaker-independent folds{_about_groups(manifest, whole)}"
    return _cross_validation(manifest, config, _units(manifest), tests, protocol)


def _by_split_column(manifest: Manifest, config: SplitConfig) -> Split:
    train, devel, test = (labelled_part(manifest, part) for part in (TRAIN, DEVEL, TEST))
    require(len(train) > 0, "the 'split' column has no labelled 'train' rows")
    require(len(devel) + len(test) > 0, "the 'split' column has no labelled 'devel' or 'test' rows")
    name = TEST if len(test) else DEVEL
    if len(devel) and len(test):
        fold = Fold(name, train, devel, test)
    else:
        parts = _hold_out(manifest, config, _units(manifest), train, turn=0)
        fold = Fold(name, *parts, test if len(test) else devel)
    protocol = f"the given {name} part, {_independence(manifest)}{_about_groups(manifest)}"
    return Split(protocol, [fold], None)


def _cross_validation(
    manifest: Manifest,
    config: SplitConfig,
    units: Indices,
    tests: dict[str, Indices],
    protocol: str,
) -> Split:
    rows = np.concatenate(list(tests.values()))
    folds = [
        Fold(name, *_hold_out(manifest, config, units, np.setdiff1d(rows, test), turn), test)
        for turn, (name, test) in enumerate([*tests.items(), ("final", _NO_ROWS)])
    ]
    return Split(protocol, folds[:-1], folds[-1])


def _hold_out(
    manifest: Manifest, config: SplitConfig, units: Indices, rows: Indices, turn: int
) -> tuple[Indices, Indices]:
    """Training and validation rows. Validation never takes the last clips of a class."""
    if config.validation > 0:
        targets = manifest.targets()[rows]
        count = min(round(1 / config.validation), len(set(units[rows])))
        part = _stratify(units[rows], targets, count)
        for chosen in np.roll(np.arange(count), -turn):
            if set(targets[part != chosen]) == set(targets):
                return rows[part != chosen], rows[part == chosen]
    return rows, _NO_ROWS


def inner_parts(manifest: Manifest, rows: Indices, most: int) -> Indices:
    """The inner fold of each training row, for nested cross-validation.

    Speakers and groups stay whole. Where that leaves one part, groups give way, and then speakers.
    """
    for by_speaker, by_group in ((True, True), (True, False), (False, False)):
        units = _units(manifest, by_speaker, by_group)[rows]
        if len(set(units)) > 1:
            break
    return _stratify(units, manifest.targets()[rows], min(most, len(set(units))))


def _units(manifest: Manifest, by_speaker: bool = True, by_group: bool = True) -> Indices:
    """Each row's unit of splitting: equal for rows that a chain of speakers and groups links."""
    if by_speaker and manifest.has("speaker"):
        units = pd.factorize(manifest.column("speaker"), sort=True)[0]
    else:
        # Each clip is on its own, in an order that does not depend on any seed.
        units = np.random.default_rng(0).permutation(len(manifest))
    if by_group and manifest.has("group"):
        return _linked(units, manifest.column("group"))
    return units.astype(np.int64)


def _linked(speakers: Indices, groups: NDArray[Any]) -> Indices:
    """The connected components of speakers and groups, numbered in the order of the groups."""
    # Only data with groups pays for this import.
    from scipy.sparse import coo_array, csgraph

    grouped = groups != ""
    group, names = pd.factorize(groups[grouped], sort=True)
    speaker, nodes = len(names) + speakers, len(names) + speakers.max() + 1
    links = coo_array((np.ones(len(group)), (group, speaker[grouped])), shape=(nodes, nodes))
    components = csgraph.connected_components(links, directed=False)[1]
    return np.asarray(components[speaker], dtype=np.int64)


def _stratify(units: Indices, targets: Indices, count: int, seed: int = 0) -> Indices:
    """Stratified group k-fold: each row's part, with units whole, classes even and none empty."""
    member, names = pd.factorize(units, sort=True)
    shares = np.zeros((len(names), targets.max() + 1))
    np.add.at(shares, (member, targets), 1 / np.bincount(targets)[targets])
    if count == len(names):
        return member.astype(np.int64)
    held, part = np.zeros((count, shares.shape[1])), np.empty(len(names), dtype=np.int64)
    # Large units go first, so that small ones can even the parts. A seed shuffles similar sizes.
    sizes = shares.sum(axis=1).round(9)
    if seed:
        sizes *= np.random.default_rng(seed).lognormal(0, _SHUFFLE, len(sizes))
    for index in np.argsort(-sizes, kind="stable"):
        # The part that has least of this unit's classes; of equals, the smallest.
        part[index] = np.lexsort((held.sum(axis=1).round(9), (held @ shares[index]).round(12)))[0]
        held[part[index]] += shares[index]
    return part[member]


def _independence(manifest: Manifest) -> str:
    if manifest.speakers_are_parties:
        return _ONLY_PARTIES
    return "speaker-independent" if manifest.has("speaker") else "speakers not known"


def _group_noun(manifest: Manifest) -> str:
    if manifest.speakers_are_parties:
        return "call"
    return "session" if manifest.layout == "iemocap" else "group"


def _about_groups(manifest: Manifest, whole: bool = True) -> str:
    """The protocol's clause on groups, if the data has any."""
    clause = f", {_group_noun(manifest)}s {'kept' if whole else 'NOT kept'} whole"
    return clause if manifest.has("group") else ""


def _refuse_shared(manifest: Manifest, unit: str, column: str) -> None:
    """`unit` is the column whose values must each lie in one part of `column`."""
    sides = manifest.table[manifest.table[unit] != ""].groupby(unit)[column].unique()
    shared = [
        f"{who}: {', '.join(sorted(parts))}" for who, parts in sides.items() if len(parts) > 1
    ]
    if shared:
        raise AffectError(
            f"the '{column}' column puts {unit}s on more than one side. Give each {unit} one "
            f"{column}, or set split.kind=speaker to ignore the column:{listing(shared)}"
        )


def _check_training_classes(manifest: Manifest, split: Split) -> None:
    labels = manifest.column("label")
    needed = "clips from at least two speakers"
    if manifest.speakers_are_parties:
        needed = "at least two reviewed segments, in two calls if there are several"
    for fold in split.folds:
        learned = set(labels[fold.train])
        require(
            len(learned) >= 2,
            f"fold {fold.name} would train on the class '{min(learned)}' alone: "
            f"each class needs {needed}",
        )
        for label in sorted(set(labels[fold.test]) - learned):
            log.warning("Fold %s tests '%s' but has no clip of it to train on.", fold.name, label)
