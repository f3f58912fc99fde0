"""Score a saved model on other labelled data, over the classes that the two share."""

import hashlib
import logging
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from affect.config import require
from affect.data.combine import only_classes, spelt_as
from affect.data.loading import DataConfig, located, read_corpus
from affect.data.manifest import TEST, UNLABELLED, Manifest
from affect.features.inspection import Inspection
from affect.models.classifier import Classifier
from affect.models.fingerprints import independence
from affect.models.folder import SHIPPED, load_model, model_inside
from affect.runs.folder import SPEAKER_MEANS, Result
from affect.runs.mlflow.store import check_store
from affect.runs.provenance import code_version, data_fingerprint, table_digest
from affect.storage.checksums import digest
from affect.workflows.derived import save_derived
from affect.workflows.jobs.outputs import utterance_table, visible_slices
from affect.workflows.jobs.run import default_folder, refuse_foreign_folder

log = logging.getLogger(__name__)


def evaluate(
    model: Path, data: DataConfig, out: Path | None, telephone: bool, device: str
) -> Result:
    if out:
        refuse_foreign_folder(out)
    check_store(data)
    classifier = load_model(model, device=device)
    spec, name = classifier.spec, _name(model)
    manifest = _shared_part(read_corpus(data), spec.classes)
    if spec.features.normalisation == "speaker":
        manifest.require_speakers("a model that subtracts each speaker's mean")
    inspection = Inspection(manifest)
    inspection.warn_or_stop()
    segments, keys = inspection.segments(spec.hears_speech_only), inspection.recordings.keys
    recordings = inspection.recordings.cut_as(segments.manifest)
    clips = recordings.features(spec.features, telephone=telephone)

    shared = torch.tensor([label in manifest.classes for label in spec.classes])
    rows = np.arange(len(manifest))
    probabilities = segments.probabilities(classifier, clips, rows, shared)
    table = utterance_table(manifest, keys, rows, "all", probabilities.numpy())
    protocol = [
        f"a saved model, trained on {spec.trained_on or 'other data'}",
        independence(model_inside(model), inspection.fingerprints),
        *(["the test part"] if set(manifest.column("split")) == {TEST} else []),
        f"over {len(manifest.classes)} shared classes",
        *(["as 8 kHz mu-law"] if telephone else []),
        *([SPEAKER_MEANS] if spec.features.normalisation == "speaker" else []),
    ]
    sources = [clips.file.parent.name, code_version()]
    about = {
        "experiment": name,
        "data": manifest.name,
        "seed": 0,
        "protocol": ", ".join(protocol),
        "slices": visible_slices(manifest),
        "key": digest([_digest(classifier), table_digest(manifest, keys), telephone, *sources]),
        "command": _command(model, data, telephone),
        "data_fingerprint": data_fingerprint(manifest, keys),
    }
    folder = out or default_folder(f"{name}-on-{manifest.name}", str(about["key"]))
    return save_derived(folder, manifest.classes, {"test": table}, ["all"], about)


def _command(model: Path, data: DataConfig, telephone: bool) -> list[str]:
    """The words that repeat this evaluation from any folder."""
    data, usual = located(data), asdict(DataConfig())
    settings = asdict(replace(data, path=None, more=None)).items()
    return [
        *("affect", "evaluate", "shipped" if model == SHIPPED else str(model.absolute())),
        *(word for path in data.paths for word in ("--data", str(path))),
        *(f"data.{key}={value}" for key, value in settings if value != usual[key]),
        *(["--telephone"] if telephone else []),
    ]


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


def _digest(classifier: Classifier) -> str:
    weights = b"".join(tensor.numpy().tobytes() for tensor in classifier.state_dict().values())
    return hashlib.sha256(repr(classifier.spec).encode() + weights).hexdigest()
