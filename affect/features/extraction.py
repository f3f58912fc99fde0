"""Fill the cache for a data set, on all cores."""

import hashlib
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from affect.audio import Clip, decode, segment
from affect.config import require
from affect.errors import AffectError, listing
from affect.features.base import FeatureSet, Frames, speaker_mean
from affect.features.cache import CachedClips, FeatureCache
from affect.features.degrade import degrade, over_the_telephone
from affect.features.threads import map_on_all_cores, share_out
from affect.manifest import Manifest

_BYTES_PER_WRITE = 128 << 20
_SECONDS_PER_WRITE = 10
# Segment times are often rounded up past the end of their file.
_END_SLACK_SECONDS = 0.5
_AS_RECORDED, _TELEPHONE = "", "telephone"


class _Wanted(NamedTuple):
    key: str
    start: float
    end: float
    # As recorded, over the telephone, or the number of a degraded copy.
    variant: str


class Recordings:
    """A data set's audio. Each clip is known by its content, which is hashed once."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.paths: list[str] = manifest.column("path").tolist()
        self._spans = manifest.table[["start", "end"]].to_numpy(float).tolist()
        # Path -> why it cannot be used.
        self.problems: dict[str, str] = {}
        self._digests = {path: self._digest(path) for path in dict.fromkeys(self.paths)}
        self._keys = [
            _key(self._digests[path], start, end)
            for path, (start, end) in zip(self.paths, self._spans, strict=True)
        ]

    def features(
        self, features: FeatureSet, copies: int = 0, telephone: bool = False
    ) -> CachedClips:
        """The frames of every clip and its degraded copies, extracting what the cache lacks."""
        variants = [_TELEPHONE if telephone else _AS_RECORDED, *map(str, range(copies))]
        cache = FeatureCache(features)
        keys = self._fill(cache, features, variants)
        if self.problems:
            problems = listing(list(self.problems.values()))
            raise AffectError(f"fix or remove these {len(self.problems)} file(s):{problems}")
        if features.normalisation == "speaker":
            keys = self._without_speaker_means(cache, cache.locate(keys))
        return replace(cache.locate(keys), keys=self._keys)

    def readable_features(self, features: FeatureSet) -> tuple[list[int], CachedClips]:
        """The rows whose files can be read, and their frames. The rest go into `problems`."""
        cache = FeatureCache(features)
        keys = self._fill(cache, features, [_AS_RECORDED])
        rows = [row for row, path in enumerate(self.paths) if path not in self.problems]
        return rows, cache.locate([keys[row] for row in rows])

    def _digest(self, path: str) -> str:
        try:
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except (OSError, ValueError) as error:
            self.problems[path] = f"{path}: {getattr(error, 'strerror', error)}"
            return ""

    def _fill(self, cache: FeatureCache, features: FeatureSet, variants: list[str]) -> list[str]:
        keys = [
            _key(key, variant) if variant else key for variant in variants for key in self._keys
        ]
        cached, wanted = cache.intact(keys), defaultdict(list)
        for number, key in enumerate(keys):
            turn, row = divmod(number, len(self.paths))
            if key not in cached and self.paths[row] not in self.problems:
                start, end = self._spans[row]
                wanted[self.paths[row]].append(_Wanted(key, start, end, variants[turn]))
        if wanted:
            features.prepare()
            tasks = share_out(list(wanted), -(-features.files_per_task // len(variants)))
            clips = map_on_all_cores(lambda files: self._extract(features, files, wanted), tasks)
            total = sum(map(len, wanted.values()))
            _store(cache, tqdm(clips, f"{features.kind} features", total, unit="clip", delay=0.5))
        return keys

    def _extract(
        self, features: FeatureSet, files: Sequence[str], wanted: dict[str, list[_Wanted]]
    ) -> Iterator[tuple[str, Frames]]:
        keys: deque[str] = deque()

        def clips() -> Iterator[Clip]:
            for path in files:
                try:
                    recording = decode(Path(path))
                    # Or its frames would be stored under the key of what it held before.
                    require(self._digest(path) == self._digests[path], f"{path}: changed just now")
                    for one in wanted[path]:
                        clip = _cut(path, recording, one)
                        keys.append(one.key)
                        yield clip
                except AffectError as error:
                    self.problems[path] = str(error)

        return ((keys.popleft(), frames) for frames in features.extract_all(clips()))

    def _without_speaker_means(self, cache: FeatureCache, clips: CachedClips) -> list[str]:
        """Stored too, so that training reads them like any other frames."""
        keys, means = list(clips.keys), {}
        for rows in self.manifest.table.groupby("speaker").indices.values():
            voice = _key(*sorted(clips.keys[row] for row in rows))
            mean = speaker_mean(map(clips.clip, rows))
            for row in np.add.outer(np.arange(0, len(keys), len(self.paths)), rows).flat:
                keys[row], means[row] = _key(clips.keys[row], voice), mean
        cached = cache.intact(keys)
        missing = (row for row, key in enumerate(keys) if key not in cached)
        _store(cache, ((keys[row], clips.clip(row) - means[row]) for row in missing))
        return keys


def _key(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()[:32]


def _cut(path: str, recording: Clip, wanted: _Wanted) -> Clip:
    seconds, clip = len(recording[0]) / recording[1], segment(recording, wanted.start, wanted.end)
    if not len(clip[0]) or wanted.end > seconds + _END_SLACK_SECONDS:
        start, end = np.nan_to_num(wanted.start), np.nan_to_num(wanted.end, nan=seconds)
        raise AffectError(f"{path}: lasts {seconds:.2f} s and has no {start:g} to {end:g} s")
    if wanted.variant == _AS_RECORDED:
        return clip
    if wanted.variant == _TELEPHONE:
        return over_the_telephone(*clip)
    return degrade(*clip, np.random.default_rng(int(wanted.key, 16)))


def _store(cache: FeatureCache, clips: Iterable[tuple[str, Frames]]) -> None:
    """In instalments, so that memory stays flat and a killed command loses little."""
    pending: dict[str, Frames] = {}
    size, written = 0, time.monotonic()
    for key, frames in clips:
        pending[key], size = frames, size + frames.nbytes
        if size >= _BYTES_PER_WRITE or time.monotonic() - written > _SECONDS_PER_WRITE:
            cache.add(pending)
            pending, size, written = {}, 0, time.monotonic()
    if pending:
        cache.add(pending)
