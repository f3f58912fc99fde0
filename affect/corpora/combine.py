"""Bring the labels of corpora to one set, and join the corpora."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import pandas as pd

from affect.config import require
from affect.corpora.table import plain, usual_spellings
from affect.errors import suggestion
from affect.manifest import CLIP_COLUMNS, VOTES, Manifest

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
# Their speaker ids are their own. In users' data, one id may well be one person throughout.
_PUBLIC = {"emodb", "crema-d", "ravdess", "iemocap"}


def meaning(label: str) -> str:
    """Equal for labels that name one emotion, such as 'Angry' and 'anger'."""
    return _EMOTION.get(plain(label), plain(label))


def relabel(manifest: Manifest, names: Mapping[str, str]) -> Manifest:
    table = manifest.table.assign(
        label=manifest.table["label"].map(lambda old: names.get(old, old))
    )
    votes = table.filter(regex=f"^{VOTES}")
    merged = votes.rename(columns={VOTES + old: VOTES + new for old, new in names.items()})
    table = table.drop(columns=votes.columns).join(merged.T.groupby(level=0, sort=False).sum().T)
    classes = dict.fromkeys(names.get(name, name) for name in manifest.classes)
    return replace(manifest, table=table, classes=tuple(classes))


def spelt_as(manifest: Manifest, classes: Sequence[str]) -> Manifest:
    """Each label that means one of `classes` takes its name."""
    known = {meaning(name): name for name in reversed(classes)}
    others = (label for label in manifest.classes if label not in classes)
    return relabel(manifest, {label: known.get(meaning(label), label) for label in others})


def renamed(corpora: list[Manifest], pairs: Mapping[str, str]) -> list[Manifest]:
    labels = sorted({label for corpus in corpora for label in corpus.classes})
    spelling, wanted = {plain(label): label for label in labels}, {}
    for old, new in pairs.items():
        require(
            plain(old) in spelling, f"data.rename: no label is '{old}'. {suggestion(old, labels)}"
        )
        wanted[plain(old)] = spelling.get(plain(new), new)
    names = {label: wanted[plain(label)] for label in labels if plain(label) in wanted}
    return [relabel(corpus, names) for corpus in corpora] if names else corpora


def only_classes(manifest: Manifest, classes: Sequence[str]) -> Manifest:
    manifest = spelt_as(manifest, classes)
    for name in classes:
        require(
            name in manifest.classes,
            f"data.classes: {manifest.name} has no '{name}'. {suggestion(name, manifest.classes)}",
        )
    table = manifest.table[manifest.table["label"].isin([*classes, ""])].reset_index(drop=True)
    return replace(manifest, table=table, classes=tuple(dict.fromkeys(classes)))


def _speakers(corpus: Manifest) -> list[str]:
    own = f"{corpus.name}/" if corpus.layout in _PUBLIC else ""
    return [own + speaker for speaker in corpus.column("speaker")]


def speaker_identities(corpus: Manifest) -> list[str]:
    """For each row, a name that is the same in any data set that may hold that person."""
    return list(map(cache(plain), _speakers(corpus)))


def combine(corpora: Sequence[Manifest]) -> Manifest:
    """One data set with a `corpus` slice. A label is spelt as the first corpus that has it does."""
    tables, classes = [], list[str]()
    for corpus in corpora:
        corpus = spelt_as(corpus, classes)
        classes += [name for name in corpus.classes if name not in classes]
        tables.append(corpus.table.assign(corpus=corpus.name, speaker=_speakers(corpus)))
    table = pd.concat(tables, ignore_index=True)
    # In doubt, two ids are one person: that can only make a split stricter.
    usual = usual_spellings(table["speaker"])
    for corpus in corpora:
        if corpus.layout in _PUBLIC:
            usual |= dict(zip(map(plain, corpus.column("speaker")), _speakers(corpus), strict=True))
    table["speaker"] = [usual.get(plain(speaker), "") for speaker in table["speaker"]]
    require(
        not table.duplicated(list(CLIP_COLUMNS)).any(),
        "the data sets share clips: give each corpus once",
    )
    for column in ("speaker", "fold", "split"):
        lacking = [corpus.name for corpus in corpora if not corpus.has(column)]
        require(
            len(lacking) in (0, len(corpora)),
            f"{', '.join(lacking)} has no '{column}' column and the other data has: "
            "give it to all or to none",
        )
    name = "+".join(corpus.name for corpus in corpora)
    joined = Manifest(name, "combined", tuple(classes), table)
    fillers = dict.fromkeys(joined.slices, "") | dict.fromkeys(table.filter(regex=f"^{VOTES}"), 0)
    return replace(joined, table=table.fillna(fillers))
