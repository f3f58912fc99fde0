"""What can be wrong with a recording that is still read."""

import enum
from collections.abc import Callable


class Flaw(enum.IntFlag):
    CUT_SHORT = enum.auto()
    DAMAGED = enum.auto()
    UNREAD_TRACK = enum.auto()
    MIXED_DOWN = enum.auto()

    @property
    def description(self) -> str:
        return "; ".join(_DESCRIPTIONS[flaw] for flaw in self)


OnFlaw = Callable[[Flaw], None]

_DESCRIPTIONS = {
    Flaw.CUT_SHORT: "audio that is cut short, so its end is missing",
    Flaw.DAMAGED: "audio with damaged parts, which were skipped",
    Flaw.UNREAD_TRACK: "audio with a track in an unknown codec, which was left out",
    Flaw.MIXED_DOWN: "audio whose channels change midway, and are mixed from there on",
}
