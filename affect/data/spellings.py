"""Normalise the spelling of labels and speakers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_SYNONYMS = {
    "anger": ("angry", "ang"),
    "boredom": ("bored",),
    "disgust": ("disgusted", "dis"),
    "excitement": ("excited", "exc"),
    "fear": ("fearful", "afraid", "fea"),
    "happiness": ("happy", "joy", "hap"),
    "neutral": ("neu",),
    "sadness": ("sad",),
    "surprise": ("surprised", "sur"),
}
_EMOTION = {word: emotion for emotion, words in _SYNONYMS.items() for word in words}
# What R, pandas, SQL and people write for no value. "none" is not here, as it is a usual class.
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?"}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
# An integer that has been through a column of floats.
_WHOLE_FLOAT = re.compile(r"(-?\d+)[.,]0")
_INVISIBLE = re.compile("[\0\u200b\ufeff]")


def plain(text: str) -> str:
    """'Speaker ID' -> 'speaker_id', and '11.0' -> '11'."""
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    whole = _WHOLE_FLOAT.fullmatch(text)
    return whole[1] if whole else "_".join(text.casefold().split())


def meaning(label: str) -> str:
    """Equal for labels that name one emotion, such as 'Angry' and 'anger'."""
    word = plain(label).removesuffix(".")
    return _EMOTION.get(word, word)


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def is_no_value(text: str) -> bool:
    """Missing, or the error of a spreadsheet's formula."""
    return is_missing(text) or bool(_SPREADSHEET_ERROR.fullmatch(text))


def usual_spellings(values: Iterable[str]) -> dict[str, str]:
    """Each value -> as most rows spell it: 'Anna' and 'anna' are one, as are '11' and '11.0'."""
    spellings = [value for value, _ in Counter(values).most_common()]
    floats = [value for value in spellings if _WHOLE_FLOAT.fullmatch(value)]
    keys = {value: plain(value) for value in spellings}
    usual: dict[str, str] = {}
    for value in spellings:
        if not _WHOLE_FLOAT.fullmatch(value):
            usual.setdefault(keys[value], value)
    # A float has lost its leading zeros, so '3.0' is '03' where there is no '3'.
    padded = {key.lstrip("0") or "0": value for key, value in usual.items() if key.isdecimal()}
    for value in floats:
        usual.setdefault(keys[value], padded.get(keys[value], value))
    return {value: usual[key] for value, key in keys.items()}
