"""One ONNX file from waveform to probabilities, traced from the modules that `predict` runs."""

import json
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.export._patches import register_lstm_while_loop_decomposition

from affect.config import require
from affect.errors import AffectError
from affect.models.classifier import Classifier
from affect.scoring.scores import LEAST_PROBABILITY
from affect.storage import replacing

_PROTOBUF_BYTES = 2**31


class _WholeModel(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier, self.extractor = classifier, classifier.spec.features.build()
        self.shift = torch.from_numpy(classifier.spec.calibrated.shift).float()
        self.log_priors = torch.from_numpy(classifier.spec.calibrated.priors).log().float()

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) -> (classes,)"""
        frames, spec = self.extractor.standardise(self.extractor(waveform)), self.classifier.spec
        windows = spec.windows
        # The rule of `cut_windows`, for one clip whose length is not known yet.
        length = torch.sym_min(frames.shape[0], windows.size)
        last_start = frames.shape[0] - length
        count = (last_start + windows.step - 1) // windows.step + 1
        starts = (torch.arange(count) * windows.step).clamp_max(last_start)
        cut = frames[starts[:, None] + torch.arange(length)]
        outputs = self.classifier(cut, torch.full_like(starts, length))
        return self._posterior(spec.target.activate(outputs).mean(dim=0), waveform)

    def _posterior(self, probabilities: Tensor, waveform: Tensor) -> Tensor:
        """The rule of `Posterior`, for a segment with none before it."""
        spec = self.classifier.spec
        evidence = probabilities.clamp_min(LEAST_PROBABILITY).log() + self.shift
        if sure := spec.calibration.sure_seconds * spec.features.rate:
            evidence = evidence * (torch.ones_like(waveform).sum() / sure).clamp_max(1)
        return (evidence + self.log_priors).softmax(dim=0)


def write_onnx(classifier: Classifier, file: Path) -> None:
    features = classifier.spec.features
    require(file.suffix.lower() == ".onnx", f"{file} should end in .onnx")
    require(not (problem := features.export_problem()), problem)
    try:
        import onnx
        import onnxscript  # noqa: F401 (torch's exporter needs it)
    except ImportError:
        raise AffectError("export needs onnx: install affect with its [export] extra") from None
    model = _WholeModel(classifier).eval().requires_grad_(False)
    size = sum(tensor.nbytes for tensor in model.state_dict().values())
    require(size < _PROTOBUF_BYTES, "the encoder's layers pass 2 GB, the most in one ONNX file")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        # Without the second, the exporter works through an LSTM step by step, for minutes.
        with warnings.catch_warnings(action="ignore"), register_lstm_while_loop_decomposition():
            program = torch.onnx.export(
                model,
                # Long enough for several windows and pieces, so that no size is taken to be one.
                (torch.zeros(97 * features.rate + 1),),
                input_names=["waveform"],
                output_names=["probabilities"],
                dynamic_shapes=({0: "samples"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise AffectError(f"torch cannot export this network or its features: {cause}") from None
    assert program is not None
    about = {"classes": json.dumps(classifier.spec.classes), "sample_rate": str(features.rate)}
    program.model.metadata_props.update(about)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as draft:
        onnx.save(program.model_proto, draft, "protobuf")
