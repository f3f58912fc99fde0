"""Analyse calls with loaded models: several at once here, or a share of them on a Slurm node."""

import math
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field

import torch
from filelock import FileLock

from affect.audio import Audio, Clip, Flaw
from affect.audio.flaws import OnFlaw
from affect.audio.mp3 import write_mp3
from affect.config import require
from affect.errors import AffectError
from affect.features.threads import torch_threads
from affect.inference.predictor import Predictor
from affect.inference.timeline.page import write_page
from affect.inference.timeline.rows import Timeline
from affect.models.folder import load_model, model_name
from affect.storage import replacing
from affect.workflows.analyse.call import Call, Result, Status
from affect.workflows.analyse.folder import SLURM
from affect.workflows.analyse.playback import browsers_play, link
from affect.workflows.analyse.ranking import choose_negative, score_parties
from affect.workflows.analyse.settings import ALL, Settings
from affect.workflows.analyse.words import Transcriber

_MOMENTS_TRANSCRIBED = 3


class Analyser:
    """Loading it refuses whatever would be wrong for every call."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._stop = settings, threading.Event()
        classifier = load_model(settings.model, None, settings.device, settings.priors)
        self.negative = choose_negative(classifier.spec.classes, settings.negative)
        require(
            not classifier.spec.features.by_speaker,
            "this model subtracts each speaker's mean, which analyse does not know: use another",
        )
        self.predictor = Predictor(classifier, model_name(settings.model))
        self._transcriber = None
        if settings.whisper:
            self._transcriber = Transcriber(settings.whisper, settings.language, settings.device)

    def analyse_all(self, calls: Sequence[Call], threads: int) -> Generator[Call, None, None]:
        """Yields each call as it ends. They share the models, and each has `threads` cores."""
        pool = ThreadPoolExecutor(max(torch.get_num_threads() // threads, 1))
        try:
            for future in as_completed(pool.submit(self.analyse, call, threads) for call in calls):
                yield future.result()
        finally:
            self._stop.set()
            pool.shutdown(cancel_futures=True)

    def analyse(self, call: Call, threads: int) -> Call:
        name = str(call.recording)
        audio = _Watched(name, name, call.recording, stop=self._stop)
        try:
            with torch_threads(threads):
                result = self._result(call, audio)
        except AffectError as error:
            status = Status.UNREADABLE if isinstance(error, _Unreadable) else Status.FAILED
            result = Result(status, str(error).removeprefix(f"{name}: "))
        except (CancelledError, OSError):
            raise
        except Exception as error:  # one call must not keep the others from their tables
            result = Result(Status.FAILED, repr(error))
        call.save(result)
        return call

    def _result(self, call: Call, audio: "_Watched") -> Result:
        """Also writes the page, for a call with speech."""
        timeline = self.predictor.timeline(audio, None, self._settings.parties, self._settings.only)
        problem = "; ".join(flaw.description for flaw in sorted(audio.flaws))
        if not timeline.rows:
            return Result(Status.SILENT, problem, timeline.seconds)

        words, played = self._words(timeline, audio), call.recording
        # A browser may count time in another way in a file with flaws.
        if self._settings.copy_audio or audio.flaws or not browsers_play(played):
            played = call.file("mp3")
            with replacing(played) as draft, draft.open("wb") as file:
                write_mp3(audio, file)
        page = call.file("html")
        said = {index: text for index, text in enumerate(words) if text}
        write_page(timeline, page, link(played, page.parent), said)
        labelled = any(row.prediction is not None for row in timeline.rows)
        status = Status.OK if labelled else Status.UNLABELLED
        return Result(status, problem, timeline.seconds, timeline.rows, words)

    def _words(self, timeline: Timeline, audio: Audio) -> list[str]:
        if self._transcriber is None:
            return []
        chosen = timeline.rows
        if self._settings.words != ALL:
            strongest = next(iter(score_parties(timeline, self.negative).values()), None)
            chosen = strongest.moments[:_MOMENTS_TRANSCRIBED] if strongest else []
        texts = dict(zip(map(id, chosen), self._transcriber.transcribe(audio, chosen), strict=True))
        return [texts.get(id(row), "") for row in timeline.rows]


@dataclass(eq=False)
class Share:
    """Some of the calls, as one Slurm job."""

    settings: Settings
    # Those that are not known to be done.
    calls: list[Call]

    @property
    def done(self) -> bool:
        while self.calls and self.calls[-1].load():
            self.calls.pop()
        return not self.calls

    def run(self, threads: int) -> None:
        analyser = Analyser(self.settings)
        for call in reversed(self.calls):
            # The cluster may still be working on this call for a command that was killed.
            with FileLock(call.out / SLURM / call.file("lock").name):
                if not call.load():
                    analyser.analyse(call, threads)


class _Unreadable(AffectError):
    """The fault lies with the recording, and not with the options."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Watched(Audio):
    """A recording that notes its flaws, and gives up between two blocks when the run is stopped."""

    stop: threading.Event
    flaws: set[Flaw] = field(default_factory=set)

    def blocks(self, on_flaw: OnFlaw | None = None, most_hours: float = math.inf) -> Iterator[Clip]:
        try:
            for block in super().blocks(self.flaws.add, most_hours):
                if self.stop.is_set():
                    raise CancelledError
                yield block
        except AffectError as error:
            raise _Unreadable(str(error)) from None
