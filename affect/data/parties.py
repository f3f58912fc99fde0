"""Speakers who are known only as the parties to a call."""

import os
from dataclasses import replace

import pandas as pd

from affect.data.manifest import Manifest

# Between the call and the party in a speaker's id.
_PARTY = ", party "


def has_parties(table: pd.DataFrame) -> bool:
    """Whether its rows are spans of calls, with a `party` as in a timeline."""
    return "party" in table and bool(table["start"].notna().any())


def parties_as_speakers(manifest: Manifest) -> Manifest:
    """Each missing speaker becomes that call's party, and each call is a group.

    The same agent may be a party to many calls, so no split of these is speaker-independent.
    """
    table = manifest.table
    unknown = table["speaker"] == ""
    if not (has_parties(table) and unknown.any()):
        return manifest
    calls = table["path"].map({path: os.path.realpath(path) for path in set(table["path"])})
    table = table.assign(
        speaker=table["speaker"].mask(unknown, calls + _PARTY + table["party"]),
        group=table["group"].mask(table["group"] == "", calls),
    )
    return replace(manifest, table=table, speakers_are_parties=True)


def is_party(manifest: Manifest) -> list[bool]:
    """For each row, whether its speaker's id was made of its call and party."""
    return [_PARTY in speaker for speaker in manifest.column("speaker")]
