"""What a model was trained on, as hashes, so that a score on the same audio can be told apart."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from affect.audio.landmarks import LANDMARK_BYTES
from affect.storage import read_json, write_json

HEARD = "heard.json"


class Fingerprint(NamedTuple):
    """What one utterance is known by."""

    # Of the file's bytes, the channel and the span.
    clip: str
    # Of the file's bytes alone.
    recording: str
    # Empty if unknown.
    speaker: str
    # End to end, which takes the least memory.
    packed_landmarks: bytes

    @property
    def landmarks(self) -> list[str]:
        return self.packed_landmarks.hex(" ", LANDMARK_BYTES).split()


@dataclass(frozen=True)
class _Heard:
    clips: set[str]
    speakers: set[str]
    recordings: set[str]
    # None for a model from before version 0.4.
    landmarks: set[str] | None


def _hash(value: str) -> str:
    return hashlib.sha256(value.encode()).hexdigest()[:12]


def _hashes(values: Iterable[str]) -> set[str]:
    return {_hash(value) for value in set(values) if value}


def write_heard(folder: Path, utterances: Sequence[Fingerprint]) -> None:
    heard = {
        "clips": sorted(_hashes(one.clip for one in utterances)),
        "speakers": sorted(_hashes(one.speaker for one in utterances)),
        "recordings": sorted(_hashes(one.recording for one in utterances)),
        "landmarks": sorted({landmark for one in utterances for landmark in one.landmarks}),
    }
    write_json(folder / HEARD, heard, indent=None)


def _read_heard(folder: Path) -> _Heard | None:
    try:
        heard = read_json(folder / HEARD)
        landmarks = set(heard["landmarks"]) if "landmarks" in heard else None
        recordings = set(heard.get("recordings", ()))
        return _Heard(set(heard["clips"]), set(heard["speakers"]), recordings, landmarks)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def independence(folder: Path, utterances: Sequence[Fingerprint]) -> str:
    """For a protocol: what the model in `folder` shares with these, as far as it can tell."""
    heard = _read_heard(folder)
    if heard is None:
        return "whether it has heard these speakers is not known"
    landmarks = heard.landmarks or set()
    if count := sum(
        _hash(one.clip) in heard.clips or not landmarks.isdisjoint(one.landmarks)
        for one in utterances
    ):
        return (
            f"NOT speaker-independent: it was trained on {count} of these clips, or parts of them"
        )
    speakers = _hashes(one.speaker for one in utterances)
    if count := len(speakers & heard.speakers):
        return f"NOT speaker-independent unless {count} shared speaker ids are other people"
    if count := sum(_hash(one.recording) in heard.recordings for one in utterances):
        return f"perhaps NOT speaker-independent: {count} clips are from files that it trained on"
    audio = "no identical file" if heard.landmarks is None else "no exact copy of its audio"
    if speakers and heard.speakers:
        return f"with {audio} and none of its speaker ids found in this data"
    unnamed = "its training data" if speakers else "this data"
    return f"with {audio} found, but NOT known to be speaker-independent: {unnamed} has no speakers"
