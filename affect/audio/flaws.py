"""What can be wrong with a recording that is still read."""

import enum


class Flaw(enum.IntFlag):
    CUT_SHORT = enum.auto()
    DAMAGED = enum.auto()

    @property
    def description(self) -> str:
        return "; ".join(_DESCRIPTIONS[flaw] for flaw in self)


_DESCRIPTIONS = {
    Flaw.CUT_SHORT: "audio that is cut short, so its end is missing",
    Flaw.DAMAGED: "audio with damaged parts, which were skipped",
}
