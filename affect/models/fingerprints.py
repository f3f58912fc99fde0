"""Training fingerprints: hashes of what a model was trained on, to know it again in test data."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from affect.data.overlaps import MOST_CLIPS_PER_LANDMARK, Fingerprint
from affect.storage import read_json, write_json

FINGERPRINTS = "heard.json"


def _hash(value: str) -> str:
    return hashlib.sha256(value.encode()).hexdigest()[:12]


def _hashes(values: Iterable[str]) -> set[str]:
    return {_hash(value) for value in set(values) if value}


def write_fingerprints(folder: Path, utterances: Sequence[Fingerprint], start: Path | None) -> None:
    """With those of any model that training started from. Without those, none are written."""
    trained: dict[str, list[Any]] = {
        "clips": sorted(_hashes(one.clip for one in utterances)),
        "speakers": sorted(_hashes(one.speaker for one in utterances)),
        "recordings": sorted(_hashes(one.recording for one in utterances)),
        "landmarks": sorted({landmark for one in utterances for landmark in one.landmarks}),
    }
    if start:
        try:
            earlier = read_json(start / FINGERPRINTS)
            trained = {kind: sorted({*own, *earlier[kind]}) for kind, own in trained.items()}
        except (OSError, ValueError, KeyError, TypeError):
            return
    write_json(folder / FINGERPRINTS, trained, indent=None)


def independence(folder: Path, utterances: Sequence[Fingerprint]) -> str:
    """The clause of a protocol that says what the model in `folder` shares with these."""
    try:
        trained = read_json(folder / FINGERPRINTS)
        clips, trained_speakers = set(trained["clips"]), set(trained["speakers"])
        # A model from before version 0.4 lacks these.
        recordings = set(trained.get("recordings", ()))
        landmarks = set(trained.get("landmarks", ()))
    except (OSError, ValueError, KeyError, TypeError):
        return "whether it was trained on these speakers is not known"
    uses = Counter(landmark for one in utterances for landmark in one.landmarks)
    landmarks -= {landmark for landmark, count in uses.items() if count > MOST_CLIPS_PER_LANDMARK}
    if count := sum(
        _hash(one.clip) in clips or not landmarks.isdisjoint(one.landmarks) for one in utterances
    ):
        return (
            f"NOT speaker-independent: it was trained on {count} of these clips, or parts of them"
        )
    speakers = _hashes(one.speaker for one in utterances)
    if count := len(speakers & trained_speakers):
        return f"NOT speaker-independent unless {count} shared speaker ids are other people"
    if count := sum(_hash(one.recording) in recordings for one in utterances):
        return f"perhaps NOT speaker-independent: {count} clips are from files that it trained on"
    audio = "no exact copy of its audio" if "landmarks" in trained else "no identical file"
    if speakers and trained_speakers:
        return f"with {audio} and none of its speaker ids found in this data"
    unnamed = "its training data" if speakers else "this data"
    return f"with {audio} found, but NOT known to be speaker-independent: {unnamed} has no speakers"
