"""What `affect adapt` does."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from affect.config import require
from affect.data.spellings import meaning
from affect.inference.adaptation import line_offsets, party_capped_weights
from affect.inference.predictor import Predictor
from affect.inference.timeline.rows import Timeline
from affect.models.calibration import CalibrationConfig, Posterior, Turn
from affect.models.classifier import ModelSpec
from affect.models.fingerprints import FINGERPRINTS
from affect.models.folder import load_model, model_inside, save_model
from affect.scoring.priors import class_number
from affect.text.columns import align
from affect.workflows.conversations import recordings_in, timelines_of

FEWEST_RECORDINGS, LEAST_SECONDS = 3, 60
# Speech sounds angry where the model, with its own priors, gives anger more than this.
_SURELY = 0.5
# With this share of it, the median would be far from that of neutral speech.
_MOST_ANGER = 0.4


@dataclass(frozen=True)
class Adaptation:
    """What `affect.adapt` did.

    Attributes:
        folder: the adapted model.
        adapted_to: how much speech it heard.
        before, after: each label's share of that speech.
    """

    folder: Path
    adapted_to: str
    before: dict[str, float]
    after: dict[str, float]

    def __str__(self) -> str:
        shares = {"before": self.before, "after": self.after}
        rows = [[when, *(f"{s:.0%}" for s in own.values())] for when, own in shares.items()]
        table = align([["", *self.before], *rows])
        return f"Adapted to {self.adapted_to}, labelled:\n{table}\nModel: {self.folder}"


def adapt(
    model: Path,
    audio: Sequence[str],
    out: Path,
    neutral: str,
    device: str,
    priors: str | None,
    force: bool,
) -> Adaptation:
    require(not out.exists(), f"{out} exists: choose a new folder with --out")
    files, classifier = recordings_in(audio), load_model(model, device=device, priors=priors)
    spec = classifier.spec
    require(not spec.features.by_speaker, "this model is already centred on each speaker's mean")
    number = class_number(neutral, spec.classes, "adapt needs a neutral class. --neutral names")
    _require_recordings(len(files))

    # The network's own probabilities, so that adapting again starts afresh. Each channel is one
    # party, as a shouting voice may be taken for several, and would then count several times.
    classifier.spec = replace(spec, calibration=CalibrationConfig(), offsets=())
    speech = _Speech.of(timelines_of(Predictor(classifier), files, parties="channels"))
    _require_recordings(speech.recordings)
    require(
        speech.seconds >= LEAST_SECONDS,
        f"these recordings hold {int(speech.seconds)} s of speech, and adapt needs "
        f"{LEAST_SECONDS} s or more. A few minutes are better.",
    )
    if not force:
        _refuse_anger(spec, speech)
    evidence = classifier.spec.calibrated.evidence(speech.probabilities)
    parties = len({turn.party for turn in speech.turns})
    offsets = line_offsets(evidence, speech.weights, spec.calibrated.priors, number, parties)
    heard = f"{speech.seconds:.0f} s of speech in {speech.recordings} recordings"
    classifier.spec = replace(spec, offsets=tuple(offsets.tolist()), adapted_to=heard)
    save_model(classifier, out)
    if (fingerprints := model_inside(model) / FINGERPRINTS).is_file():
        shutil.copyfile(fingerprints, out / FINGERPRINTS)
    return Adaptation(out, heard, speech.shares(spec), speech.shares(classifier.spec))


@dataclass(frozen=True)
class _Speech:
    """Every party's segments, with the network's probabilities and their weights."""

    recordings: int
    turns: list[Turn]
    probabilities: NDArray[np.float64]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, timelines: Sequence[Timeline]) -> "_Speech":
        require(any(timeline.rows for timeline in timelines), "these recordings hold no speech")
        parties = [replace(t, rows=rows) for t in timelines for rows in t.parties().values()]
        return cls(
            sum(bool(timeline.rows) for timeline in timelines),
            [Turn(n, row.start, row.end) for n, party in enumerate(parties) for row in party.rows],
            np.concatenate([party.probabilities() for party in parties]),
            party_capped_weights([party.lengths() for party in parties]),
        )

    @property
    def lengths(self) -> list[float]:
        return [turn.end - turn.start for turn in self.turns]

    @property
    def seconds(self) -> float:
        return sum(self.lengths)

    def answers(self, spec: ModelSpec) -> NDArray[np.float32]:
        return Posterior(spec.calibrated)(self.probabilities, self.turns)

    def shares(self, spec: ModelSpec) -> dict[str, float]:
        seconds = np.bincount(self.answers(spec).argmax(axis=1), self.lengths, len(spec.classes))
        return dict(zip(spec.classes, (seconds / self.seconds).tolist(), strict=True))


def _require_recordings(count: int) -> None:
    require(
        count >= FEWEST_RECORDINGS,
        f"adapt needs {FEWEST_RECORDINGS} or more recordings with speech, of different people, so "
        f"that no one caller's mood is taken as normal. There are {count}.",
    )


def _refuse_anger(spec: ModelSpec, speech: _Speech) -> None:
    anger = [meaning(name) == "anger" for name in spec.classes]
    angry = np.average(speech.answers(spec)[:, anger].sum(axis=1) > _SURELY, weights=speech.weights)
    require(
        angry < _MOST_ANGER,
        f"{angry:.0%} of this speech sounds angry to the model, and adapting would make that "
        "normal. Give it ordinary recordings. If you have listened and these are, add --force.",
    )
