"""Kernel ridge regression on a clip's mean frame. Its weights have a closed-form solution."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from affect.config import require
from affect.models.base import Network, NetworkConfig, mean_frame

MOST_LANDMARKS = 16384
# The Gaussian kernel's gamma, on the mean squared difference of z-scores.
_GAMMA = 0.3


@dataclass(frozen=True)
class RidgeConfig(NetworkConfig):
    kind: str = "ridge"
    # Nystrom landmarks: the training clips that a clip is compared with. With 0, it is linear.
    landmarks: int = 4096
    # The L2 penalty. By default it is chosen on held-out speakers.
    penalty: float | None = None
    # The weight of the invariance penalty: outputs for a clip's augmented copies should agree.
    invariance: float = 0.0
    # A factor on how far neutral's output strays from its mean. Acted neutral is read flatly, so
    # at 1 a conversation sounds far less neutral than any speech that is read aloud.
    neutral_weight: float = 1.0
    # What is left out in turn, to choose the penalty and the temperature on.
    held_out: Literal["speakers", "corpora"] = "speakers"
    # A saved ridge head to correct, in place of solving a new one: a folder, or "shipped".
    start_from: str | None = None

    def __post_init__(self) -> None:
        require(0 <= self.landmarks <= MOST_LANDMARKS, f"model.landmarks is 0 to {MOST_LANDMARKS}")
        require(self.penalty is None or self.penalty > 0, "model.penalty must be above 0")
        require(self.invariance >= 0, "model.invariance cannot be negative")
        require(0 <= self.neutral_weight <= 1, "model.neutral_weight is from 0 to 1")

    def build(self, width: int, classes: int, waveform: bool) -> Network:
        return Ridge(self, width, classes)


class Ridge(Network):
    landmarks: Tensor

    def __init__(self, config: RidgeConfig, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("landmarks", torch.zeros(config.landmarks, width, dtype=torch.half))
        self.output = nn.Linear(config.landmarks or width, classes)

    def kernel_features(self, means: Tensor) -> Tensor:
        """(batch, width) -> what the output is linear in: (batch, landmarks or width)"""
        if not len(self.landmarks):
            return means / means.shape[1] ** 0.5
        landmarks = self.landmarks.float()
        norms = means.square().sum(dim=1, keepdim=True) + landmarks.square().sum(dim=1)
        distances = torch.addmm(norms, means, landmarks.T, alpha=-2) / means.shape[1]
        return (-_GAMMA * distances).exp()

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        return self.output(self.kernel_features(mean_frame(frames, lengths)))
