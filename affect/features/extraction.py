"""Fill the cache for a data set, on all cores."""

import hashlib
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from operator import or_
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from affect.audio import MOST_HOURS, Clip, Flaw, Samples, decode, open_audio, segment
from affect.audio.sources import OnFlaw
from affect.config import require
from affect.data.manifest import Manifest
from affect.errors import AffectError, listing
from affect.features.base import FeatureSet, Frames, speaker_mean
from affect.features.cache import CachedClips, FeatureCache
from affect.features.degrade import degrade, over_the_telephone
from affect.features.threads import map_on_all_cores, share_out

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
    channel: int | None
    start: float
    end: float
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
        self._channels = list(map(channel_number, manifest.column("channel")))
        self._spans = manifest.table[["start", "end"]].to_numpy(float).tolist()
        # Path -> why it cannot be used.
        self.problems: dict[str, str] = {}
        # Path -> a hash of its bytes.
        self.digests = digests or {path: self._digest(path) for path in dict.fromkeys(self.paths)}
        self.keys = [
            _key(self.digests[path], *span, *([] if channel is None else [f"channel {channel}"]))
            for path, channel, span in zip(self.paths, self._channels, self._spans, strict=True)
        ]

    def cut_as(self, manifest: Manifest) -> "Recordings":
        """The same files under other rows."""
        return self if manifest is self.manifest else Recordings(manifest, self.digests)

    def features(
        self, features: FeatureSet, copies: int = 0, telephone: bool = False
    ) -> CachedClips:
        """The frames of every clip and its degraded copies, extracting what the cache lacks."""
        variants = [_TELEPHONE if telephone else _AS_RECORDED, *map(str, range(copies))]
        cache, compute = FeatureCache(features), partial(self._extract, features)
        keys = self._fill(cache, features, compute, range(len(self.paths)), variants)
        self.raise_problems()
        if features.normalisation == "speaker":
            keys = self._without_speaker_means(cache, cache.locate(keys))
        return replace(cache.locate(keys), keys=self.keys)

    def measure(self, measure: Measure, rows: Sequence[int]) -> CachedClips:
        """For those of `rows` that are `readable` afterwards. The rest go into `problems`."""
        cache, compute = FeatureCache(measure), partial(self._measure, measure)
        self._fill(cache, measure, compute, rows, [_AS_RECORDED])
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

    def _fill(
        self,
        cache: FeatureCache,
        features: FeatureSet,
        compute: _Compute,
        rows: Sequence[int],
        variants: list[str],
    ) -> list[str]:
        keys = [
            _key(self.keys[row], variant) if variant else self.keys[row]
            for variant, row in product(variants, rows)
        ]
        cached, wanted = cache.intact(keys), defaultdict(list)
        for key, (variant, row) in zip(keys, product(variants, rows), strict=True):
            if key not in cached and self.paths[row] not in self.problems:
                channel, (start, end) = self._channels[row], self._spans[row]
                wanted[self.paths[row]].append(_Wanted(key, channel, start, end, variant))
        if wanted:
            features.prepare()
            shares = share_out(list(wanted), -(-features.files_per_task // len(variants)))
            tasks = ({path: wanted[path] for path in files} for files in shares)
            clips, total = map_on_all_cores(compute, tasks), sum(map(len, wanted.values()))
            _store(cache, tqdm(clips, f"{features.kind} features", total, unit="clip", delay=0.5))
        return keys

    def _extract(self, features: FeatureSet, work: _Work) -> Iterator[tuple[str, Frames]]:
        keys: deque[str] = deque()

        def clips() -> Iterator[Clip]:
            for wanted, clip, _ in self._read(work, decode):
                keys.append(wanted.key)
                yield _vary(clip, wanted)

        return ((keys.popleft(), frames) for frames in features.extract_all(clips()))

    def _measure(self, measure: Measure, work: _Work) -> Iterator[tuple[str, Frames]]:
        for wanted, clip, flaws in self._read(work, _decode_unmixed):
            yield wanted.key, measure(Excerpt(*clip, flaws))

    def _read(self, work: _Work, read: _Decode) -> Iterator[tuple[_Wanted, Clip, Flaw]]:
        """Each channel of a file is decoded once, however many clips it holds."""
        for path, wanted in work.items():
            try:
                for channel in dict.fromkeys(one.channel for one in wanted):
                    flaws = {Flaw(0)}
                    recording = read(path, channel, flaws.add)
                    # Or its frames would be stored under the key of what it held before.
                    require(self._digest(path) == self.digests[path], f"{path}: changed just now")
                    for one in (one for one in wanted if one.channel == channel):
                        yield one, _cut(path, recording, one), reduce(or_, flaws)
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


def channel_number(cell: float | None) -> int | None:
    """A table's channel as `decode` takes it."""
    return None if cell is None or math.isnan(cell) else int(cell)


def _decode_unmixed(path: str, channel: int | None, on_flaw: OnFlaw) -> Clip:
    """As `decode`, but (samples, channels)."""
    if channel is not None:
        samples, rate = decode(path, channel, on_flaw)
        return samples[:, None], rate
    blocks = list(open_audio(path).blocks(on_flaw, MOST_HOURS))
    return np.concatenate([block for block, _ in blocks]), blocks[0][1]


def _cut(path: str, recording: Clip, wanted: _Wanted) -> Clip:
    seconds, clip = len(recording[0]) / recording[1], segment(recording, wanted.start, wanted.end)
    if not len(clip[0]) or wanted.end > seconds + _END_SLACK_SECONDS:
        start, end = np.nan_to_num(wanted.start), np.nan_to_num(wanted.end, nan=seconds)
        raise AffectError(f"{path}: lasts {seconds:.2f} s and has no {start:g} to {end:g} s")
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
