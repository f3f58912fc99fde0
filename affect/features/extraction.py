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


def cache_features(manifest: Manifest, features: FeatureSet) -> CachedClips:
    """Extract what the cache lacks. Every bad file is named in one error."""
    cache = FeatureCache(features)
    paths, starts, ends = (manifest.column(name).tolist() for name in ("path", "start", "end"))
    digests = _digest_files(paths)
    keys = [
        hashlib.sha256(f"{digests[path]} {start} {end}".encode()).hexdigest()[:32]
        for path, start, end in zip(paths, starts, ends, strict=True)
    ]
    cached = cache.entries()
    wanted: dict[str, Segments] = defaultdict(dict)
    for key, path, start, end in zip(keys, paths, starts, ends, strict=True):
        if key not in cached:
            wanted[path][key] = (start, end)
    if wanted:
        _extract_into(cache, features, wanted)
    return cache.locate(keys)


def _digest_files(paths: list[str]) -> dict[str, str]:
    digests, problems = {}, []
    for path in dict.fromkeys(paths):
        try:
            with open(path, "rb") as file:
                digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            problems.append(f"{path}: {error.strerror}")
    _refuse(problems)
    return digests


def _extract_into(cache: FeatureCache, features: FeatureSet, wanted: dict[str, Segments]) -> None:
    pending: dict[str, Frames] = {}
    pending_bytes, problems = 0, []
    results = map_on_all_cores(lambda path: _extract_file(features, path, wanted[path]), wanted)
    for result in tqdm(results, f"{features.kind} features", len(wanted), unit="file"):
        if isinstance(result, AffectError):
            problems.append(str(result))
            continue
        pending |= result
        pending_bytes += sum(frames.nbytes for frames in result.values())
        if pending_bytes >= _BYTES_PER_WRITE:
            cache.add(pending)
            pending, pending_bytes = {}, 0
    cache.add(pending)
    _refuse(problems)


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


def _refuse(problems: list[str]) -> None:
    if problems:
        raise AffectError(f"fix or remove these {len(problems)} file(s):{listing(problems)}")
