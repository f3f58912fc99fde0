"""Cut clips into windows of frames, and group windows of like length into batches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affect.config import require

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class WindowConfig:
    size: int = 500
    step: int = 50
    # Of a recording that is more than one utterance, take only its segments of speech.
    speech_only: bool = True

    def __post_init__(self) -> None:
        require(self.size >= 1, "windows.size must be at least 1 frame")
        require(
            1 <= self.step <= self.size,
            f"windows.step ({self.step}) must be from 1 to windows.size ({self.size}), "
            "or frames would be skipped",
        )


@dataclass(frozen=True)
class Windows:
    """Positions in one flat array of frames. No frames are copied."""

    clip: Indices
    start: Indices
    length: Indices

    def __len__(self) -> int:
        return len(self.clip)

    @property
    def span(self) -> slice:
        """The frames from the first window's to the last one's."""
        return slice(self.start.min(), (self.start + self.length).max())

    def __getitem__(self, chosen: Indices) -> "Windows":
        return Windows(self.clip[chosen], self.start[chosen], self.length[chosen])


def cut_windows(offsets: Indices, lengths: Indices, config: WindowConfig) -> Windows:
    """A short clip is one short window; a long clip's last window ends on its last frame."""
    last_start = np.maximum(lengths - config.size, 0)
    counts = -(-last_start // config.step) + 1
    clip = np.repeat(np.arange(len(lengths)), counts)
    position = np.arange(len(clip)) - np.repeat(np.cumsum(counts) - counts, counts)
    start = offsets[clip] + np.minimum(position * config.step, last_start[clip])
    return Windows(clip, start, np.minimum(lengths, config.size)[clip])


def batch_by_length(
    lengths: Indices, batch_size: int, shuffle: np.random.Generator | None = None
) -> list[Indices]:
    """Batches of near-equal size whose members have like lengths, so that little is padded."""
    # Jitter changes who shares a batch from one epoch to the next.
    keys = lengths * shuffle.uniform(0.95, 1.05, len(lengths)) if shuffle else lengths
    batches = np.array_split(np.argsort(keys, kind="stable"), -(-len(lengths) // batch_size))
    return [batches[i] for i in shuffle.permutation(len(batches))] if shuffle else batches
