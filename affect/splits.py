"""Manifest -> folds in which no speaker is on two sides."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affect.config import require
from affect.errors import AffectError, listing
from affect.manifest import DEVEL, TEST, TRAIN, UNLABELLED, Manifest
from affect.windows import Indices

log = logging.getLogger(__name__)

_DEFAULT_FOLDS = 5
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

    def __post_init__(self) -> None:
        require(self.folds is None or self.folds >= 2, "split.folds must be at least 2")
        require(0 <= self.validation <= 0.5, "split.validation is a share from 0 to 0.5")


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


def make_split(manifest: Manifest, config: SplitConfig, group: str = "speaker") -> Split:
    """The data's own split if it has one, else k folds that keep each speaker whole.

    `group` may name a column that holds whole speakers, such as IEMOCAP's sessions, to keep whole
    instead.
    """
    given = next((column for column in ("fold", "split") if manifest.has(column)), None)
    if config.test_speakers:
        split = _by_test_speakers(manifest, config, config.test_speakers)
    elif given and config.kind == "auto":
        if manifest.has("fold") and manifest.has("split"):
            raise AffectError("the table has both a 'fold' and a 'split' column: remove one")
        _refuse_shared_speakers(manifest, given)
        split = (_by_fold_column if given == "fold" else _by_split_column)(manifest, config)
        if config.folds not in (None, len(split.folds)):
            log.warning(
                "The data's own '%s' column replaces split.folds=%d. "
                "Set split.kind=speaker to ignore the column.",
                given,
                config.folds,
            )
    else:
        unit = group if _can_split_by(manifest, config, group) else "speaker"
        split = _k_fold(manifest, config, None if config.kind == "random" else unit)
    if config.only:
        split = _keep_only(split, [name.strip() for name in config.only.split(",")])
    _check_training_classes(manifest, split)
    return split


def _can_split_by(manifest: Manifest, config: SplitConfig, group: str) -> bool:
    """Another table's `session` column may well have the same people in every session."""
    if config.kind != "auto" or not (manifest.has(group) and manifest.has("speaker")):
        return False
    table = manifest.table
    holds_whole_speakers = table.groupby("speaker")[group].nunique().max() == 1
    return holds_whole_speakers and table[group].nunique() >= (config.folds or _DEFAULT_FOLDS)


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


def _k_fold(manifest: Manifest, config: SplitConfig, group: str | None) -> Split:
    if group and not manifest.has(group):
        raise AffectError(
            f"{manifest.name} does not say who is speaking, so a score on it could come from "
            "recognising voices. Either set data.speaker_pattern to a regular expression that "
            "finds the speaker in each file's path, such as 'data.speaker_pattern=(spk\\d+)_', "
            "or accept speakers on both sides with split.kind=random."
        )
    count = config.folds or _DEFAULT_FOLDS
    rows = np.flatnonzero(manifest.targets() != UNLABELLED)
    groups = _groups(manifest, group)
    available, noun = len(set(groups[rows])), group or "clip"
    require(available >= 2, f"{manifest.name} has one {noun}, and a split needs at least two")
    if config.folds is None:
        count = min(count, available)
    require(
        count <= available,
        f"split.folds={count} is more than the {available} {noun}s in {manifest.name}",
    )
    part = _deal(groups[rows], manifest.targets()[rows], count)
    if group is None:
        protocol = f"{count} random folds, NOT speaker-independent"
    elif count == available:
        protocol = f"leave-one-{group}-out ({count} folds), speaker-independent"
    else:
        protocol = f"{count} speaker-independent folds"
    tests = {str(number + 1): rows[part == number] for number in range(count)}
    return _cross_validation(manifest, config, groups, tests, protocol)


def _by_fold_column(manifest: Manifest, config: SplitConfig) -> Split:
    column = manifest.column("fold")
    names = sorted(set(column), key=lambda name: (len(name), name))
    require(len(names) >= 2, "the 'fold' column needs at least two different values")
    tests = {name: np.flatnonzero(column == name) for name in names}
    protocol = f"the table's {len(names)} folds, {_independence(manifest)}"
    return _cross_validation(manifest, config, _groups(manifest, "speaker"), tests, protocol)


def _by_test_speakers(manifest: Manifest, config: SplitConfig, text: str) -> Split:
    manifest.require_speakers("split.test_speakers")
    folds = [[name.strip() for name in fold.split(",")] for fold in text.split(";")]
    speakers, labelled = manifest.column("speaker"), manifest.targets() != UNLABELLED
    named, present = (
        Counter(name for fold in folds for name in fold),
        Counter(set(speakers[labelled])),
    )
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
    protocol = f"{len(folds)} given speaker-independent folds"
    return _cross_validation(manifest, config, speakers, tests, protocol)


def _by_split_column(manifest: Manifest, config: SplitConfig) -> Split:
    train, devel, test = (labelled_part(manifest, part) for part in (TRAIN, DEVEL, TEST))
    require(len(train) > 0, "the 'split' column has no labelled 'train' rows")
    require(len(devel) + len(test) > 0, "the 'split' column has no labelled 'devel' or 'test' rows")
    name = TEST if len(test) else DEVEL
    if len(devel) and len(test):
        fold = Fold(name, train, devel, test)
    else:
        parts = _hold_out(manifest, config, _groups(manifest, "speaker"), train, turn=0)
        fold = Fold(name, *parts, test if len(test) else devel)
    return Split(f"the given {name} part, {_independence(manifest)}", [fold], None)


def _cross_validation(
    manifest: Manifest,
    config: SplitConfig,
    groups: NDArray[Any],
    tests: dict[str, Indices],
    protocol: str,
) -> Split:
    rows = np.concatenate(list(tests.values()))
    folds = [
        Fold(name, *_hold_out(manifest, config, groups, np.setdiff1d(rows, test), turn), test)
        for turn, (name, test) in enumerate([*tests.items(), ("final", _NO_ROWS)])
    ]
    return Split(protocol, folds[:-1], folds[-1])


def _hold_out(
    manifest: Manifest, config: SplitConfig, groups: NDArray[Any], rows: Indices, turn: int
) -> tuple[Indices, Indices]:
    """Training and validation rows. Validation never takes the last clips of a class."""
    if config.validation > 0:
        targets = manifest.targets()[rows]
        count = min(round(1 / config.validation), len(set(groups[rows])))
        part = _deal(groups[rows], targets, count)
        for chosen in np.roll(np.arange(count), -turn):
            if set(targets[part != chosen]) == set(targets):
                return rows[part != chosen], rows[part == chosen]
    return rows, _NO_ROWS


def inner_parts(manifest: Manifest, rows: Indices, most: int) -> Indices:
    """A part for each training row, to be held out in turn: whole speakers, if there are two."""
    groups = _groups(manifest, "speaker")[rows]
    if len(set(groups)) < 2:
        groups = _groups(manifest, None)[rows]
    return _deal(groups, manifest.targets()[rows], min(most, len(set(groups))))


def _groups(manifest: Manifest, column: str | None) -> NDArray[Any]:
    """What must stay together: the column's values, or else nothing but each clip itself."""
    if column and manifest.has(column):
        return manifest.column(column)
    # The seed is fixed so that runs with different seeds are scored on the same folds.
    return np.random.default_rng(0).permutation(len(manifest))


def _deal(groups: NDArray[Any], targets: Indices, count: int) -> Indices:
    """Give each row one of `count` parts: groups whole, classes even, and no part empty."""
    member, names = pd.factorize(groups, sort=True)
    shares = np.zeros((len(names), targets.max() + 1))
    np.add.at(shares, (member, targets), 1 / np.bincount(targets)[targets])
    if count == len(names):
        return member.astype(np.int64)
    held, part = np.zeros((count, shares.shape[1])), np.empty(len(names), dtype=np.int64)
    for index in np.argsort(-shares.sum(axis=1).round(9), kind="stable"):
        # The part that has least of this group's classes; of equals, the smallest.
        part[index] = np.lexsort((held.sum(axis=1).round(9), (held @ shares[index]).round(12)))[0]
        held[part[index]] += shares[index]
    return part[member]


def _independence(manifest: Manifest) -> str:
    return "speaker-independent" if manifest.has("speaker") else "speakers not known"


def _refuse_shared_speakers(manifest: Manifest, column: str) -> None:
    if not manifest.has("speaker"):
        return
    sides = manifest.table.groupby("speaker")[column].unique()
    shared = [
        f"{who}: {', '.join(sorted(parts))}" for who, parts in sides.items() if len(parts) > 1
    ]
    if shared:
        raise AffectError(
            f"the '{column}' column puts speakers on more than one side. Give each speaker one "
            f"{column}, or set split.kind=speaker to ignore the column:{listing(shared)}"
        )


def _check_training_classes(manifest: Manifest, split: Split) -> None:
    labels = manifest.column("label")
    for fold in split.folds:
        learned = set(labels[fold.train])
        require(
            len(learned) >= 2,
            f"fold {fold.name} would train on the class '{min(learned)}' alone: "
            "each class needs clips from at least two speakers",
        )
        for label in sorted(set(labels[fold.test]) - learned):
            log.warning("Fold %s tests '%s' but has no clip of it to train on.", fold.name, label)
