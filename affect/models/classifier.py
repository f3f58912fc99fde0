"""Frames -> utterance probabilities: the path that test scores and `predict` share."""

import hashlib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from affect.data.windows import Indices, WindowConfig, Windows, batch_by_length, cut_windows
from affect.features import FeatureSet
from affect.features.base import Frames
from affect.models import NetworkConfig
from affect.models.calibration import Calibration, CalibrationConfig
from affect.scoring.targets import Target

# Some openSMILE columns lie thousands of deviations out, which would overflow fp16.
_MOST_DEVIATIONS = 20.0
# The size of a prediction batch. Each window counts 15 frames more than it has, so that clips of
# one frame come a thousand at a time.
_FRAMES_PER_BATCH = 16480


@dataclass(frozen=True)
class ModelSpec:
    """What model.json says of a model: all but its weights."""

    classes: tuple[str, ...]
    features: FeatureSet
    windows: WindowConfig
    network: NetworkConfig
    trained_on: str = ""
    # Whether a recording without speech is left unlabelled. Not so for a model of other sounds.
    needs_speech: bool = False
    calibration: CalibrationConfig = field(default_factory=CalibrationConfig)
    # Each class's share of the training loss. Where a folder has none, they count as equal.
    training_priors: tuple[float, ...] = ()
    # From `affect adapt`: what it adds to each class's log-probability, and what it heard.
    offsets: tuple[float, ...] = ()
    adapted_to: str = ""

    @property
    def calibrated(self) -> Calibration:
        return Calibration.of(self.calibration, self.classes, self.training_priors, self.offsets)

    @property
    def caveats(self) -> list[str]:
        """For the protocol of any score that rests on this model."""
        adapted = f"adapted without labels to {self.adapted_to}, whose speakers may be among these"
        return [adapted] if self.adapted_to else []

    @property
    def target(self) -> Target:
        return Target(self.classes)

    @property
    def speech_only(self) -> bool:
        return self.needs_speech and self.windows.speech_only


class Classifier(nn.Module):
    """A network with the normalisation that it was trained with."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        width = spec.features.width
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.network = spec.network.build(width, len(spec.classes), spec.features.kind == "raw")

    def digest(self) -> str:
        """Of all that decides its answers."""
        weights = b"".join(tensor.numpy().tobytes() for tensor in self.state_dict().values())
        return hashlib.sha256(repr(self.spec).encode() + weights).hexdigest()

    def normalise(self, frames: Tensor) -> Tensor:
        scores = (frames - self.mean).div_(self.deviation)
        return scores.clamp_(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, width), (batch,) -> logits (batch, classes)"""
        return self.network(self.normalise(frames), lengths)

    def probabilities(
        self, frames: Frames, offsets: Indices, lengths: Indices, among: Any = slice(None)
    ) -> Frames:
        """The network's (clips, classes or those `among` them), for a flat array. In fp32."""
        outputs, clip = self._by_window(self.network, frames, offsets, lengths)
        return average_windows(self.spec.target.activate(outputs[:, among]), clip)

    def embeddings(self, frames: Frames, offsets: Indices, lengths: Indices) -> Frames:
        """(clips, the network's embedding size)"""
        return average_windows(*self._by_window(self.network.embed, frames, offsets, lengths))

    @torch.inference_mode()
    def _by_window(
        self, network: Callable[..., Tensor], frames: Frames, offsets: Indices, lengths: Indices
    ) -> tuple[Tensor, Indices]:
        """A row for each window of the clips, and the clip that it is from."""
        self.eval()
        windows, rows = cut_windows(offsets, lengths, self.spec.windows), []
        batch_size = max(_FRAMES_PER_BATCH // (windows.length.max() + 15), 1)
        batches = batch_by_length(windows.length, batch_size)
        exact = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
        with exact if self.mean.is_cuda else nullcontext():
            for batch in batches:
                padded, sizes = (one.to(self.mean.device) for one in gather(frames, windows[batch]))
                rows.append(network(self.normalise(padded), sizes))
        return torch.cat(rows).cpu(), windows.clip[np.concatenate(batches)]

    @torch.inference_mode()
    def attention(self, frames: Frames) -> Frames:
        """A weight for each frame of one clip: the mean over the windows that hold it."""
        windows = cut_windows(np.array([0]), np.array([len(frames)]), self.spec.windows)
        total, count = np.zeros((2, len(frames)), np.float32)
        for start, length in zip(windows.start, windows.length, strict=True):
            window = self.normalise(torch.tensor(frames[None, start : start + length]))
            weights = self.network.attention_weights(window, torch.tensor([length]))
            step = np.arange(length) * weights.shape[1] // length
            total[start : start + length] += weights[0].numpy()[step]
            count[start : start + length] += 1
        return total / count


def gather(frames: Frames, windows: Windows) -> tuple[Tensor, Tensor]:
    """One copy for a whole batch: (windows, longest, width) and the true lengths."""
    steps = np.minimum(np.arange(windows.length.max()), windows.length[:, None] - 1)
    padded = frames.take(windows.start[:, None] + steps, axis=0)
    return torch.from_numpy(padded), torch.from_numpy(windows.length)


def average_windows(values: Tensor, clip: Indices) -> Frames:
    """The mean over each clip's windows (Tarantino et al., section 3.7)."""
    owner = torch.from_numpy(clip)
    counts = owner.bincount()
    totals = values.new_zeros(len(counts), values.shape[1]).index_add(0, owner, values)
    return (totals / counts[:, None]).numpy()
