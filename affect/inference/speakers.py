"""For a model that subtracts each speaker's mean: whose mean belongs to which party."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from affect.audio.segment import AudioSegment, Segment
from affect.config import require
from affect.features.base import Frames


@dataclass(frozen=True)
class Speakers:
    # By channel. The one under None is for a party on any other. Most models have none.
    means: dict[int | None, Frames]

    @property
    def by_channel(self) -> bool:
        return any(channel is not None for channel in self.means)

    def without_mean(self, frames: Frames, segment: Segment) -> Frames:
        mean = self.means.get(segment.channel, self.means.get(None))
        return frames if mean is None else frames - mean

    def known_parties(
        self, found: Iterable[AudioSegment], name: str, others: set[int | None]
    ) -> Iterator[AudioSegment]:
        """`found`, until a party has no mean of its own. `others` gathers the unnamed channels."""
        for speech in found:
            if self.means and speech.channel not in self.means:
                others.add(speech.channel)
                require(
                    len(others) <= (None in self.means),
                    f"{name}: channel {speech.channel} is another party, who needs a mean of their "
                    "own. Pass --speaker CHANNEL=DIR for each, or use for_speaker(files, channel).",
                )
            yield speech
