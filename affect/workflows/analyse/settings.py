"""What `affect analyse` was asked to do with each call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from affect.config import require
from affect.features.encoders.weights import EncoderFiles
from affect.inference.parties.request import OnlyLike, Parties, PartiesLike
from affect.models.folder import SPEC, WEIGHTS, model_inside, model_name
from affect.runs.provenance import package_digest
from affect.storage.checksums import digest, file_sums

MOMENTS, ALL = "moments", "all"


@dataclass(frozen=True)
class Settings:
    """See `affect.analyse`. It holds no loaded model, so that it can be sent to a node."""

    model: Path
    priors: str | None
    device: str
    parties: PartiesLike
    only: OnlyLike
    negative: Sequence[str] | None
    words: str | None
    whisper: EncoderFiles | None
    language: str | None
    copy_audio: bool

    def __post_init__(self) -> None:
        require(
            self.words in (None, MOMENTS, ALL), f"words is {MOMENTS} or {ALL}, not '{self.words}'"
        )
        require(bool(self.words) or not self.language, "--language goes with --words")
        Parties.parse(self.parties, self.only)

    def key(self) -> str:
        """Changes with whatever could give a call another result or page."""
        code = [version("affect"), package_digest()]
        weights = file_sums(model_inside(self.model), [SPEC, WEIGHTS])
        model = [model_name(self.model), weights, self.priors]
        asked = Parties.parse(self.parties, self.only)
        # A set's order differs from run to run.
        parties = [repr(replace(asked, only=frozenset())), sorted(asked.only)]
        whisper = self.whisper and [self.whisper.name, self.whisper.revision, self.language]
        # Calls are ranked from their stored rows, so `negative` only decides what is transcribed.
        words = [self.words, whisper, self.negative if self.words == MOMENTS else None]
        return digest([code, model, parties, words, self.copy_audio])
