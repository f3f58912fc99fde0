"""Stand-in corpora: CREMA-D in the shape of ComParE or of IEMOCAP, which are licensed."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from affect.config import require
from affect.data.corpora import compare
from affect.data.manifest import DEVEL, TEST, TRAIN, VOTES, Manifest, votes_in

# ComParE's sizes. Only its training part's class shares are published, so all parts have those.
COMPARE_CLIPS = {
    TRAIN: {"l": 95, "m": 388, "h": 363},
    DEVEL: {"l": 83, "m": 340, "h": 319},
    TEST: {"l": 81, "m": 332, "h": 311},
}
IEMOCAP_CLASSES = ("anger", "happiness", "neutral", "sadness")
_SESSIONS = 5
_VALENCE = {"neutral": "m", "happiness": "h"}


def fixed_shuffle(names: Iterable[str]) -> list[str]:
    """An order that owes nothing to the names, and is the same on every machine."""
    return sorted(set(names), key=lambda name: hashlib.sha256(name.encode()).digest())


def first_speakers(manifest: Manifest, count: int) -> Manifest:
    """`count` speakers, taken in turn from each session, split and sex that the data has."""
    manifest.require_speakers("data.max_speakers")
    table = manifest.table
    people = table.drop_duplicates("speaker").set_index("speaker")
    people = people.loc[fixed_shuffle(people.index)]
    strata = [column for column in ("session", "fold", "split", "sex") if column in people]
    turn = people.groupby(strata).cumcount().sort_values(kind="stable")
    kept = table[table["speaker"].isin(turn.index[:count])].reset_index(drop=True)
    classes = tuple(name for name in manifest.classes if name in set(kept["label"]))
    return replace(manifest, table=kept, classes=classes)


def as_compare(crema_d: Manifest) -> Manifest:
    """Valence by the acted label: anger, disgust, fear and sadness are low."""
    table = crema_d.table.drop(columns=votes_in(crema_d.table).columns)
    table = table.assign(acted=table["label"], label=table["label"].map(_VALENCE).fillna("l"))
    table.index = table["file"].str.rpartition("/")[2].str.rstrip("X.wav").to_numpy()
    table = table.loc[fixed_shuffle(table.index)]
    speakers, parts = fixed_shuffle(table["speaker"]), []
    for part, wanted in COMPARE_CLIPS.items():
        own = table[:0]
        while any((own["label"] == label).sum() < size for label, size in wanted.items()):
            require(bool(speakers), "the ComParE stand-in needs the whole of CREMA-D")
            own = table[table["speaker"].isin([*own["speaker"], speakers.pop(0)])]
        chosen = own.groupby("label").cumcount() < own["label"].map(wanted)
        parts.append(own[chosen].assign(split=part).sort_index())
    table = pd.concat(parts, ignore_index=True)
    return Manifest("crema-d-as-compare", "compare", compare.CLASSES, table)


def as_iemocap(crema_d: Manifest) -> Manifest:
    """Four classes by the listeners' voice-only majority, in five groups of speakers."""
    votes = votes_in(crema_d.table)
    require(not votes.empty, "the IEMOCAP stand-in needs CREMA-D's processedResults folder")
    most = votes.max(axis=1)
    share = most / votes.sum(axis=1)
    table = crema_d.table.assign(
        acted=crema_d.table["label"],
        label=votes.idxmax(axis=1).str.removeprefix(VOTES),
        agreement=np.select([share <= 0.5, share <= 0.75], ["0-50%", "51-75%"], "76-100%"),
    )
    tied = votes.eq(most, axis=0).sum(axis=1) > 1
    table = table[~tied & table["label"].isin(IEMOCAP_CLASSES)].reset_index(drop=True)
    # Stratified by sex, so that each group has both, as an IEMOCAP session does.
    sex = dict(zip(table["speaker"], table["sex"], strict=True))
    speakers = sorted(fixed_shuffle(sex), key=sex.__getitem__)
    sessions = {speaker: str(n % _SESSIONS + 1) for n, speaker in enumerate(speakers)}
    session = table["speaker"].map(sessions)
    table = table.assign(group=session, session=session)
    return Manifest("crema-d-as-iemocap", "iemocap", IEMOCAP_CLASSES, table)
