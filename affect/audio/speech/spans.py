"""Cut known spans out of a recording that is read a block at a time."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from affect.audio import Clip, Samples
from affect.audio.segment import Segment


def cut_spans(blocks: Iterable[Clip], spans: Sequence[Segment]) -> Iterator[tuple[Segment, Clip]]:
    """Each span with its (samples, channels), in the order in which they end.

    A span that reaches past the recording's end gets the samples that there are, if any.
    """
    waiting = deque(sorted(spans, key=lambda span: span.end))
    longest = max((span.end - span.start for span in spans), default=0)
    # The latest blocks, and the numbers of their first sample and of the one after their last.
    recent, first, last = deque[Samples](), 0, 0

    def cut(span: Segment, rate: int) -> tuple[Segment, Clip]:
        samples = np.concatenate(recent) if len(recent) > 1 else recent[0]
        start, end = (round(rate * time) - first for time in (span.start, span.end))
        return span, (samples[start:end], rate)

    for block, rate in blocks:
        while recent and first + len(recent[0]) < last - longest * rate - 1:
            first += len(recent.popleft())
        recent.append(block)
        last += len(block)
        while waiting and round(rate * waiting[0].end) <= last:
            yield cut(waiting.popleft(), rate)
    for span in waiting:
        yield cut(span, rate)
