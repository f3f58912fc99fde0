"""Score a saved model on other labelled data, over the classes that the two share."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from affect.config import require
from affect.data.combine import only_classes, spelt_as
from affect.data.loading import DataConfig, located, read_corpus
from affect.data.manifest import TEST, UNLABELLED, Manifest
from affect.features.inspection import Inspection
from affect.inference.predictor import Predictor
from affect.inference.utterances import (
    predict_segments,
    predict_utterances,
    utterance_table,
    visible_slices,
)
from affect.models.classifier import Classifier, ModelSpec
from affect.models.fingerprints import independence
from affect.models.folder import SHIPPED, load_model, model_inside, model_name
from affect.runs.folder import RunFolder
from affect.runs.metrics import About
from affect.runs.mlflow.store import check_store
from affect.runs.provenance import code_version
from affect.scoring.false_alarms import Conversations, Heard, Labelled, score_conversations
from affect.scoring.priors import class_number, describe_priors
from affect.scoring.targets import Target
from affect.storage.checksums import digest, file_sums
from affect.workflows.conversations import recordings_in, timelines_of
from affect.workflows.derived import save_derived

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """What `affect evaluate` was asked for."""

    model: Path
    data: DataConfig
    telephone: bool
    priors: str | None
    # Files or folders of ordinary speech.
    conversations: list[str]

    @property
    def command(self) -> list[str]:
        """The words that repeat it from any folder."""
        data, usual = located(self.data), asdict(DataConfig())
        settings = asdict(replace(data, path=None, more=None)).items()
        model = "shipped" if self.model == SHIPPED else str(self.model.absolute())
        ordinary = (str(Path(path).expanduser().absolute()) for path in self.conversations)
        return [
            *("affect", "evaluate", model),
            *(word for path in data.paths for word in ("--data", str(path))),
            *(word for path in ordinary for word in ("--conversations", path)),
            *(f"data.{key}={value}" for key, value in settings if value != usual[key]),
            *(["--priors", self.priors] if self.priors else []),
            *(["--telephone"] if self.telephone else []),
        ]


def evaluate(asked: Evaluation, out: RunFolder | None, device: str) -> RunFolder:
    if out:
        out.refuse_if_foreign()
    check_store(asked.data)
    classifier = load_model(asked.model, device=device, priors=asked.priors)
    spec, name, telephone = classifier.spec, model_name(asked.model.resolve()), asked.telephone
    manifest = _shared_part(read_corpus(asked.data), spec.classes)
    conversations = recordings_in(asked.conversations)
    neutral = _neutral(spec, asked.data) if conversations else ""
    caveats, inspection = spec.features.caveats(manifest), Inspection(manifest)
    inspection.warn_or_stop()
    segments, clips = inspection.frames(spec.features, spec.speech_only, telephone=telephone)

    target, rows = Target(manifest.classes), np.arange(len(manifest))
    shared = [spec.classes.index(label) for label in target.classes]
    probabilities = predict_utterances(classifier, segments, clips, rows, among=shared)
    table = utterance_table(inspection, rows, "all", target.predictions(probabilities))
    protocol = [
        f"a saved model, trained on {spec.trained_on or 'other data'}",
        independence(model_inside(asked.model), inspection.fingerprints),
        *spec.caveats,
        *(["the test part"] if set(manifest.column("split")) == {TEST} else []),
        f"over {len(manifest.classes)} shared classes",
        *(["as 8 kHz mu-law"] if telephone else []),
        *caveats,
        describe_priors(spec.calibrated.priors[shared], target.classes),
    ]
    sources: list[object] = [clips.file.parent.name, code_version()]
    if conversations:
        sources += [neutral, [file_sums(Path(), [file]) for file in conversations]]
    about: About = {
        "experiment": name,
        "data": manifest.name,
        "seed": 0,
        "protocol": ", ".join(protocol),
        "slices": visible_slices(manifest),
        "key": digest([classifier.digest(), inspection.table_digest, telephone, *sources]),
        "command": asked.command,
        "data_fingerprint": inspection.data_fingerprint,
    }
    if conversations:
        by_segment = predict_segments(classifier, segments, clips, segments.rows(rows))
        labelled = Labelled(manifest.column("label"), by_segment, segments)
        about["conversations"] = _false_alarms(classifier, conversations, neutral, labelled)
    out = out or RunFolder.default(f"{name}-on-{manifest.name}", about["key"])
    return save_derived(out, target, {"test": table}, ["all"], about)


def _neutral(spec: ModelSpec, data: DataConfig) -> str:
    require(
        not spec.features.by_speaker,
        "--conversations needs a model that does not subtract each speaker's mean",
    )
    asked_by = "--conversations needs data.neutral_label, which names"
    return spec.classes[class_number(data.neutral_label, spec.classes, asked_by)]


def _false_alarms(
    classifier: Classifier, files: list[str], neutral: str, labelled: Labelled
) -> Conversations:
    predictor = Predictor(classifier)
    timelines = timelines_of(predictor, files)
    require(any(timeline.rows for timeline in timelines), "the conversations hold no speech")
    heard = {
        str(timeline.file): Heard(timeline.probabilities(), timeline.lengths())
        for timeline in timelines
    }
    return score_conversations(predictor.priors, neutral, heard, labelled)


def _shared_part(manifest: Manifest, classes: tuple[str, ...]) -> Manifest:
    manifest = spelt_as(manifest, classes)
    shared = [label for label in classes if label in manifest.classes]
    require(
        len(shared) >= 2,
        f"the model knows {', '.join(classes)}, and {manifest.name} has "
        f"{', '.join(manifest.classes)}. Match at least two with data.rename=THEIRS=OURS.",
    )
    if others := [label for label in manifest.classes if label not in shared]:
        count = manifest.table["label"].isin(others).sum()
        log.warning("Left out %d clips of classes the model lacks: %s.", count, ", ".join(others))
    manifest = only_classes(manifest, shared)
    labelled = manifest.table[manifest.targets() != UNLABELLED]
    if (labelled["split"] == TEST).any():
        labelled = labelled[labelled["split"] == TEST]
    return replace(manifest, table=labelled.reset_index(drop=True))
