"""Score a saved model on other labelled data, over the classes that the two share."""

import hashlib
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from affect.checks import Inspection
from affect.config import require
from affect.corpora import DataConfig, read_corpus
from affect.corpora.combine import only_classes, speaker_identities, spelt_as
from affect.inference.classifier import Classifier
from affect.inference.heard import overlap
from affect.inference.model_folder import load_model, model_inside
from affect.manifest import TEST, UNLABELLED, Manifest
from affect.report.derived import save_derived
from affect.results import SPEAKER_MEANS, Result
from affect.training.outputs import utterance_table, visible_slices
from affect.training.provenance import data_fingerprint, digest, table_digest
from affect.training.run import default_folder, refuse_foreign_folder

log = logging.getLogger(__name__)


def evaluate(
    model: Path, data: DataConfig, out: Path | None, telephone: bool, device: str
) -> Result:
    if out:
        refuse_foreign_folder(out)
    classifier = load_model(model, device=device)
    spec, name = classifier.spec, _name(model)
    manifest = _shared_part(read_corpus(data), spec.classes)
    if spec.features.normalisation == "speaker":
        manifest.require_speakers("a model that subtracts each speaker's mean")
    inspection = Inspection(manifest)
    inspection.warn_or_stop()
    clips = inspection.recordings.features(spec.features, telephone=telephone)

    shared = torch.tensor([label in manifest.classes for label in spec.classes])
    probabilities = classifier.probabilities(clips.frames, clips.offsets, clips.lengths, shared)
    rows = np.arange(len(manifest))
    table = utterance_table(manifest, clips, rows, "all", probabilities.numpy())
    protocol = [
        f"a saved model, trained on {spec.trained_on or 'other data'}",
        _independence(model, manifest, clips.keys),
        *(["the test part"] if set(manifest.column("split")) == {TEST} else []),
        f"over {len(manifest.classes)} shared classes",
        *(["as 8 kHz mu-law"] if telephone else []),
        *([SPEAKER_MEANS] if spec.features.normalisation == "speaker" else []),
    ]
    about = {
        "experiment": name,
        "data": manifest.name,
        "seed": 0,
        "protocol": ", ".join(protocol),
        "slices": visible_slices(manifest),
        "key": digest([_digest(classifier), table_digest(manifest, clips), telephone]),
        "data_fingerprint": data_fingerprint(manifest, clips),
    }
    folder = out or default_folder(f"{name}-on-{manifest.name}", str(about["key"]))
    return save_derived(folder, manifest.classes, {"test": table}, ["all"], about)


def _name(model: Path) -> str:
    folder = model.resolve()
    return (folder.parent if folder.name == "model" else folder).name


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


def _independence(model: Path, manifest: Manifest, keys: list[str]) -> str:
    match overlap(model_inside(model), keys, speaker_identities(manifest)):
        case None:
            return "whether it has heard these speakers is not known"
        case (0, 0):
            return "which shares no clip or speaker id with this data"
        case (0, speakers):
            return f"NOT speaker-independent unless {speakers} shared speaker ids are other people"
        case counts:
            return f"NOT speaker-independent: it was trained on {counts[0]} of these clips"


def _digest(classifier: Classifier) -> str:
    weights = b"".join(tensor.numpy().tobytes() for tensor in classifier.state_dict().values())
    return hashlib.sha256(repr(classifier.spec).encode() + weights).hexdigest()
