"""What a model predicts. A target owns its encoding, loss, activation, columns and metrics.

Tensors are used through their own methods, so that reading a finished run imports no torch.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor

    from affect.data.manifest import Manifest
    from affect.scoring.metrics import Scores

# The factors on a solved head's outputs that calibration chooses among.
_SCALES = np.logspace(-1, 3, 201).tolist()


@dataclass(frozen=True)
class Target:
    """One label for each utterance, learned by cross-entropy."""

    classes: tuple[str, ...]
    label_smoothing: float = 0.0

    @property
    def columns(self) -> list[str]:
        """The names of the model's outputs, in tables and records."""
        return [f"p_{name}" for name in self.classes]

    def encode(self, manifest: Manifest) -> NDArray[np.float32]:
        """(rows, classes): what the model should give for each row."""
        return np.eye(len(self.classes), dtype=np.float32)[manifest.targets()]

    def activate(self, outputs: Tensor) -> Tensor:
        """A network's outputs (windows, classes) -> probabilities."""
        return outputs.softmax(dim=1)

    def loss(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """(windows,)"""
        return _cross_entropy(outputs, encoded, self.label_smoothing)

    def accuracy(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return (outputs.argmax(dim=1) == encoded.argmax(dim=1)).float().mean()

    def predictions(self, probabilities: NDArray[Any]) -> dict[str, Any]:
        """(utterances, classes) -> the columns `prediction` and `p_<class>`."""
        labels = np.array(self.classes)[probabilities.argmax(axis=1)]
        by_class = dict(zip(self.columns, probabilities.T.tolist(), strict=True))
        return {"prediction": labels} | by_class

    def score(self, table: pd.DataFrame, subgroup: bool = False) -> Scores:
        """The scores of utterances with a label, a speaker and their `predictions`."""
        from affect.scoring.metrics import score_with_intervals

        return score_with_intervals(table, self.classes, self.columns, subgroup)

    def curves(self, part: str, probabilities: Tensor, labels: Tensor) -> dict[str, float]:
        """The few scores that are logged while fitting, under keys such as `val_uar`."""
        from affect.scoring.metrics import score

        scores = score(probabilities, labels)
        return {f"{part}_{key}": scores[key] for key in ("uar", "wa", "loss")}

    def merit(self, curves: dict[str, float]) -> tuple[float, float]:
        """Highest for the best epoch: by validation UAR and, of equals, the lowest loss."""
        return curves["val_uar"], -curves["val_loss"]

    def calibrate(self, outputs: Tensor, encoded: Tensor, weights: Tensor) -> tuple[float, float]:
        """Temperature scaling: the best factor on `outputs`, and the cross-entropy that is left."""
        # As in Platt (1999): n right answers out of n do not make the next one certain.
        doubt = 1 / (len(encoded) + 2)

        def loss(step: int) -> float:
            each = _cross_entropy(_SCALES[step] * outputs, encoded, doubt)
            return (each @ weights / weights.sum()).item()

        # The loss is convex in the factor, so the best is the first that the next does not beat.
        best = bisect_left(range(len(_SCALES) - 1), True, key=lambda n: loss(n) <= loss(n + 1))
        return _SCALES[best], loss(best)


class Votes(Target):
    """Each class's share of the listeners' votes, learned by squared error."""

    def encode(self, manifest: Manifest) -> NDArray[np.float32]:
        return manifest.vote_shares()

    def loss(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return (self.activate(outputs) - encoded).square().sum(dim=1)


def _cross_entropy(logits: Tensor, shares: Tensor, smoothing: float) -> Tensor:
    """Gorrostieta et al., eq. 4, with label smoothing."""
    smoothed = shares * (1 - smoothing) + smoothing / shares.shape[1]
    return -(logits.log_softmax(dim=1) * smoothed).sum(dim=1)
