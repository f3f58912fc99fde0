"""A linear classifier on a clip's mean frame: the challenges' kind of baseline."""

from dataclasses import dataclass

from torch import Tensor, nn

from affect.config import require
from affect.models.base import Network, NetworkConfig, mean_frame


@dataclass(frozen=True)
class LinearConfig(NetworkConfig):
    kind: str = "linear"
    dropout: float = 0.5

    def __post_init__(self) -> None:
        require(0 <= self.dropout < 1, "model.dropout is from 0 to below 1")

    def build(self, width: int, classes: int, waveform: bool) -> Network:
        return LinearClassifier(self, width, classes)


class LinearClassifier(Network):
    def __init__(self, config: LinearConfig, width: int, classes: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(width, classes)
        # With thousands of inputs and few clips, random starting weights would never wash out.
        nn.init.zeros_(self.output.weight)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        return self.output(self.dropout(mean_frame(frames, lengths)))
