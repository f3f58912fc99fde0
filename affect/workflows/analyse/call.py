"""One call as a unit of work, and the result that it leaves in the folder."""

import os
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

from affect.inference.prediction import Prediction
from affect.storage.checksums import digest, read_checked_json, write_checked_json
from affect.workflows.analyse.folder import CALLS, call_name
from affect.workflows.analyse.playback import link


class Status(StrEnum):
    """In the order in which calls are listed."""

    OK = "ok"
    # It has speech, but none of the parties to label.
    UNLABELLED = "unlabelled"
    SILENT = "silent"
    UNREADABLE = "unreadable"
    # For another cause than its audio, such as not fitting the options.
    FAILED = "failed"


@dataclass(frozen=True)
class Result:
    status: Status
    # Why it has no timeline, or what is wrong with the audio that it has one of.
    problem: str = ""
    seconds: float | None = None
    rows: list[Prediction] = field(default_factory=list)
    # For each row, if any was transcribed.
    words: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Call:
    recording: Path
    out: Path
    # Equal for calls that would give the same result and page.
    key: str

    @classmethod
    def of(cls, recording: Path, out: Path, settings_key: str) -> "Call":
        """A recording counts as changed when its size or its time of modification is."""
        try:
            about = os.stat(recording)
            version = [about.st_size, about.st_mtime_ns]
        except (OSError, ValueError):
            version = []
        return cls(recording, out, digest([settings_key, link(recording, out.resolve()), version]))

    def file(self, ending: str) -> Path:
        return self.out / CALLS / f"{call_name(self.recording)}.{ending}"

    def save(self, result: Result) -> None:
        """After the page and any audio, which it vouches for."""
        files = [ending for ending in ("html", "mp3") if self.file(ending).exists()]
        about = {"key": self.key, "recording": str(self.recording), "files": files}
        write_checked_json(self.file("json"), about | asdict(result))

    def load(self) -> Result | None:
        """None if there is no result, or one that is stale or damaged."""
        try:
            stored = read_checked_json(self.file("json"))
            if stored["key"] != self.key or not all(self.file(e).exists() for e in stored["files"]):
                return None
            rows = [Prediction(**row) for row in stored["rows"]]
            status = Status(stored["status"])
            return Result(status, stored["problem"], stored["seconds"], rows, stored["words"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    @property
    def is_settled(self) -> bool:
        """Whether a later run keeps its result. What went wrong may have been mended since."""
        result = self.load()
        return result is not None and result.status not in (Status.UNREADABLE, Status.FAILED)
