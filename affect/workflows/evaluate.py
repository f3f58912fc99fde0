"""Score a saved model on other labelled data, over the classes that the two share."""

import hashlib
import logging
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from affect.config import require
from affect.data.combine import only_classes, spelt_as
from affect.data.loading import DataConfig, located, read_corpus
from affect.data.manifest import TEST, UNLABELLED, Manifest
from affect.features.inspection import Inspection
from affect.inference.utterances import predict_utterances, utterance_table, visible_slices
from affect.models.classifier import Classifier
from affect.models.fingerprints import independence
from affect.models.folder import SHIPPED, load_model, model_inside
from affect.runs.folder import RunFolder
from affect.runs.metrics import About
from affect.runs.mlflow.store import check_store
from affect.runs.provenance import code_version
from affect.scoring.targets import Target
from affect.storage.checksums import digest
from affect.workflows.derived import save_derived

log = logging.getLogger(__name__)


def evaluate(
    model: Path, data: DataConfig, out: RunFolder | None, telephone: bool, device: str
) -> RunFolder:
    if out:
        out.refuse_if_foreign()
    check_store(data)
    classifier = load_model(model, device=device)
    spec, name = classifier.spec, _name(model)
    manifest = _shared_part(read_corpus(data), spec.classes)
    caveats, inspection = spec.features.caveats(manifest), Inspection(manifest)
    inspection.warn_or_stop()
    segments, clips = inspection.frames(spec.features, spec.speech_only, telephone=telephone)

    target, rows = Target(manifest.classes), np.arange(len(manifest))
    shared = [spec.classes.index(label) for label in target.classes]
    among_shared = partial(classifier.probabilities, among=shared)
    probabilities = predict_utterances(among_shared, segments, clips, rows)
    table = utterance_table(inspection, rows, "all", target.predictions(probabilities))
    protocol = [
        f"a saved model, trained on {spec.trained_on or 'other data'}",
        independence(model_inside(model), inspection.fingerprints),
        *(["the test part"] if set(manifest.column("split")) == {TEST} else []),
        f"over {len(manifest.classes)} shared classes",
        *(["as 8 kHz mu-law"] if telephone else []),
        *caveats,
    ]
    sources = [clips.file.parent.name, code_version()]
    about: About = {
        "experiment": name,
        "data": manifest.name,
        "seed": 0,
        "protocol": ", ".join(protocol),
        "slices": visible_slices(manifest),
        "key": digest([_digest(classifier), inspection.table_digest, telephone, *sources]),
        "command": _command(model, data, telephone),
        "data_fingerprint": inspection.data_fingerprint,
    }
    out = out or RunFolder.default(f"{name}-on-{manifest.name}", about["key"])
    return save_derived(out, target, {"test": table}, ["all"], about)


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
