"""Fill the cache for a data set, on all cores."""

import hashlib
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from operator import or_
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from affect.audio import MOST_HOURS, Clip, Flaw, Samples, decode, open_audio
from affect.audio.segment import Segment
from affect.audio.sources import OnFlaw
from affect.config import require
from affect.data.manifest import Manifest
from affect.errors import AffectError, listing
from affect.features.base import Extractor, FeatureSet, Frames, speaker_mean
from affect.features.cache import CachedClips, FeatureCache
from affect.features.degrade import degrade, over_the_telephone
from affect.features.threads import FILES_PER_TASK, map_on_all_cores, share_out

_BYTES_PER_WRITE = 128 << 20
_SECONDS_PER_WRITE = 10
# Segment times are often rounded up past the end of their file.
_END_SLACK_SECONDS = 0.5
_AS_RECORDED, _TELEPHONE = "", "telephone"


class Excerpt(NamedTuple):
    """A row's audio: (samples, channels), with only its own channel if it names one."""

    samples: Samples
    rate: int
    # Of the whole recording.
    flaws: Flaw


@dataclass(frozen=True)
class Measure(FeatureSet):
    """Facts about a row's audio, which are cached as if they were its frames."""

    def __call__(self, excerpt: Excerpt) -> Frames:
        raise NotImplementedError


class _Wanted(NamedTuple):
    key: str
    segment: Segment
    # As recorded, over the telephone, or the number of a degraded copy.
    variant: str


_Work = dict[str, list[_Wanted]]
_Compute = Callable[[_Work], Iterator[tuple[str, Frames]]]
_Decode = Callable[[str, int | None, OnFlaw], Clip]


class Recordings:
    """A data set's audio. Each clip is known by its content, which is hashed once."""

    def __init__(self, manifest: Manifest, digests: dict[str, str] | None = None) -> None:
        self.manifest = manifest
        self.paths: list[str] = manifest.column("path").tolist()
        # Path -> why it cannot be used.
        self.problems: dict[str, str] = {}
        # Path -> a hash of its bytes.
        self.digests = digests or {path: self._digest(path) for path in dict.fromkeys(self.paths)}
        spans = manifest.table[["channel", "start", "end"]].to_numpy(float).tolist()
        self.keys = [
            _key(self.digests[path], *times, *([f"channel {channel:g}"] if channel >= 0 else []))
            for path, (channel, *times) in zip(self.paths, spans, strict=True)
        ]

    def cut_as(self, manifest: Manifest) -> "Recordings":
        """The same files under other rows."""
        return self if manifest is self.manifest else Recordings(manifest, self.digests)

    def features(
        self,
        features: FeatureSet,
        copies: int = 0,
        telephone: bool = False,
        extractor: Extractor | None = None,
    ) -> CachedClips:
        """The frames of every clip and its degraded copies.

        What the cache lacks is extracted by `extractor`, or by one that is built for that.
        """
        variants = [_TELEPHONE if telephone else _AS_RECORDED, *map(str, range(copies))]
        cache = FeatureCache(features)
        keys, work = self._missing(cache, range(len(self.paths)), variants)
        if work:
            extractor = extractor or features.build()
            tasks = extractor.tasks(list(work), len(variants))
            _fill(cache, work, partial(self._extract, extractor), tasks, features.kind)
        self.raise_problems()
        if features.by_speaker:
            keys = self._without_speaker_means(cache, cache.locate(keys))
        return cache.locate(keys)

    def measure(self, measure: Measure, rows: Sequence[int]) -> CachedClips:
        """For those of `rows` that are `readable` afterwards. The rest go into `problems`."""
        cache = FeatureCache(measure)
        if work := self._missing(cache, rows, [_AS_RECORDED])[1]:
            tasks = share_out(list(work), FILES_PER_TASK)
            _fill(cache, work, partial(self._measure, measure), tasks, measure.kind)
        return cache.locate([self.keys[row] for row in self.readable(rows)])

    def readable(self, rows: Iterable[int]) -> list[int]:
        return [row for row in rows if self.paths[row] not in self.problems]

    def raise_problems(self) -> None:
        if self.problems:
            problems = listing(list(self.problems.values()))
            raise AffectError(f"fix or remove these {len(self.problems)} file(s):{problems}")

    def _digest(self, path: str) -> str:
        try:
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except (OSError, ValueError) as error:
            self.problems[path] = f"{path}: {getattr(error, 'strerror', error)}"
            return ""

    def _missing(
        self, cache: FeatureCache, rows: Sequence[int], variants: list[str]
    ) -> tuple[list[str], _Work]:
        """The key of each variant of each row, and those that the cache lacks, by file."""
        keys = [
            _key(self.keys[row], variant) if variant else self.keys[row]
            for variant, row in product(variants, rows)
        ]
        cached, work = cache.intact(keys), defaultdict(list)
        for key, (variant, row) in zip(keys, product(variants, rows), strict=True):
            if key not in cached and self.paths[row] not in self.problems:
                work[self.paths[row]].append(_Wanted(key, self.manifest.segments[row], variant))
        return keys, work

    def _extract(self, extractor: Extractor, work: _Work) -> Iterator[tuple[str, Frames]]:
        keys: deque[str] = deque()

        def clips() -> Iterator[Clip]:
            for wanted, clip, _ in self._read(work, decode):
                keys.append(wanted.key)
                yield _vary(clip, wanted)

        return ((keys.popleft(), frames) for frames in extractor.extract_all(clips()))

    def _measure(self, measure: Measure, work: _Work) -> Iterator[tuple[str, Frames]]:
        for wanted, clip, flaws in self._read(work, _decode_unmixed):
            yield wanted.key, measure(Excerpt(*clip, flaws))

    def _read(self, work: _Work, read: _Decode) -> Iterator[tuple[_Wanted, Clip, Flaw]]:
        """Each channel of a file is decoded once, however many clips it holds."""
        for path, wanted in work.items():
            try:
                for channel in dict.fromkeys(one.segment.channel for one in wanted):
                    flaws = {Flaw(0)}
                    recording = read(path, channel, flaws.add)
                    # Or its frames would be stored under the key of what it held before.
                    require(self._digest(path) == self.digests[path], f"{path}: changed just now")
                    for one in (one for one in wanted if one.segment.channel == channel):
                        yield one, _cut(path, recording, one.segment), reduce(or_, flaws)
            except AffectError as error:
                self.problems[path] = str(error)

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


def _fill(
    cache: FeatureCache, work: _Work, compute: _Compute, tasks: Iterable[list[str]], kind: str
) -> None:
    shares = ({path: work[path] for path in files} for files in tasks)
    clips, total = map_on_all_cores(compute, shares), sum(map(len, work.values()))
    _store(cache, tqdm(clips, f"{kind} features", total, unit="clip", delay=0.5))


def _decode_unmixed(path: str, channel: int | None, on_flaw: OnFlaw) -> Clip:
    """As `decode`, but (samples, channels)."""
    if channel is not None:
        samples, rate = decode(path, channel, on_flaw)
        return samples[:, None], rate
    blocks = list(open_audio(path).blocks(on_flaw, MOST_HOURS))
    return np.concatenate([block for block, _ in blocks]), blocks[0][1]


def _cut(path: str, recording: Clip, segment: Segment) -> Clip:
    seconds, clip = len(recording[0]) / recording[1], segment.cut(recording)
    end = seconds if segment.end == math.inf else segment.end
    if not len(clip[0]) or end > seconds + _END_SLACK_SECONDS:
        raise AffectError(
            f"{path}: lasts {seconds:.2f} s and has no {segment.start:g} to {end:g} s"
        )
    return clip


def _vary(clip: Clip, wanted: _Wanted) -> Clip:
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
