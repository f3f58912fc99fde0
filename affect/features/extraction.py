"""Fill the cache for a data set, on all cores."""

import hashlib
import math
from collections import defaultdict
from pathlib import Path

from tqdm import tqdm

from affect.audio import decode
from affect.errors import AffectError, listing
from affect.features.base import FeatureSet, Frames
from affect.features.cache import CachedClips, FeatureCache
from affect.features.threads import map_on_all_cores
from affect.manifest import Manifest

Segments = dict[str, tuple[float, float]]

_BYTES_PER_WRITE = 128 << 20
# Segment times are often rounded up past the end of their file.
_END_SLACK_SECONDS = 0.5


class Recordings:
    """A data set's audio. Each clip is known by its content, which is hashed once."""

    def __init__(self, manifest: Manifest) -> None:
        self.paths: list[str] = manifest.column("path").tolist()
        self._spans = manifest.table[["start", "end"]].to_numpy(float).tolist()
        # Path -> why it cannot be used.
        self.problems: dict[str, str] = {}
        digests = {path: self._digest(path) for path in dict.fromkeys(self.paths)}
        self._keys = [
            hashlib.sha256(f"{digests[path]} {start} {end}".encode()).hexdigest()[:32]
            for path, (start, end) in zip(self.paths, self._spans, strict=True)
        ]

    def features(self, features: FeatureSet) -> CachedClips:
        """Every clip's frames, extracting what the cache lacks."""
        _, clips = self.readable_features(features)
        if self.problems:
            problems = listing(list(self.problems.values()))
            raise AffectError(f"fix or remove these {len(self.problems)} file(s):{problems}")
        return clips

    def readable_features(self, features: FeatureSet) -> tuple[list[int], CachedClips]:
        """The rows whose files can be read, and their frames. The rest go into `problems`."""
        cache = FeatureCache(features)
        cached = cache.entries()
        wanted: dict[str, Segments] = defaultdict(dict)
        for key, path, span in zip(self._keys, self.paths, self._spans, strict=True):
            if key not in cached and path not in self.problems:
                wanted[path][key] = span
        if wanted:
            self._extract(cache, features, wanted)
        rows = [row for row, path in enumerate(self.paths) if path not in self.problems]
        return rows, cache.locate([self._keys[row] for row in rows])

    def _digest(self, path: str) -> str:
        try:
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            self.problems[path] = f"{path}: {error.strerror}"
            return ""

    def _extract(
        self, cache: FeatureCache, features: FeatureSet, wanted: dict[str, Segments]
    ) -> None:
        pending: dict[str, Frames] = {}
        pending_bytes = 0
        results = map_on_all_cores(lambda path: _extract_file(features, path, wanted[path]), wanted)
        shown = tqdm(results, f"{features.kind} features", len(wanted), unit="file", delay=0.5)
        for result, path in zip(shown, wanted, strict=True):
            if isinstance(result, AffectError):
                self.problems[path] = str(result)
                continue
            pending |= result
            pending_bytes += sum(frames.nbytes for frames in result.values())
            if pending_bytes >= _BYTES_PER_WRITE:
                cache.add(pending)
                pending, pending_bytes = {}, 0
        cache.add(pending)


def _extract_file(features: FeatureSet, path: str, segments: Segments) -> dict[str, Frames]:
    samples, rate = decode(Path(path))
    seconds, clips = len(samples) / rate, {}
    for key, (start, end) in segments.items():
        start, end = 0 if math.isnan(start) else start, seconds if math.isnan(end) else end
        segment = samples[round(start * rate) : round(end * rate)]
        if not len(segment) or end > seconds + _END_SLACK_SECONDS:
            raise AffectError(f"{path}: lasts {seconds:.2f} s and has no {start:g} to {end:g} s")
        clips[key] = features.extract(segment, rate)
    return clips
