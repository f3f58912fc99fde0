"""What a model was trained on, as hashes, so that a score on the same audio can be told apart."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from affect.storage import read_json, write_json

_FILE = "heard.json"


def _hashes(values: Iterable[str]) -> set[str]:
    return {hashlib.sha256(value.encode()).hexdigest()[:12] for value in values if value}


def write_heard(folder: Path, clips: Iterable[str], speakers: Iterable[str]) -> None:
    heard = {"clips": sorted(_hashes(clips)), "speakers": sorted(_hashes(speakers))}
    write_json(folder / _FILE, heard, indent=None)


def overlap(folder: Path, clips: Iterable[str], speakers: Iterable[str]) -> tuple[int, int] | None:
    """How many of the clips and speakers the model has heard. None if it does not say."""
    try:
        heard = read_json(folder / _FILE)
        known_clips, known_speakers = set(heard["clips"]), set(heard["speakers"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return len(_hashes(clips) & known_clips), len(_hashes(speakers) & known_speakers)
