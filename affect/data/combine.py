"""Bring the labels of corpora to one set, and join the corpora."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import pandas as pd

from affect.config import require
from affect.data.manifest import VOTES, Manifest, clip_keys, votes_in
from affect.data.parties import is_party
from affect.data.spellings import meaning, plain, usual_spellings
from affect.errors import suggestion

log = logging.getLogger(__name__)

# Corpora whose speaker ids hold only within them. In users' data, an id may be one person in all.
_PUBLIC = {"emodb", "crema-d", "ravdess", "iemocap", "banglaser", "savee", "emovo"}


def relabel(manifest: Manifest, names: Mapping[str, str]) -> Manifest:
    """With each label in `names` replaced. The votes for labels that merge are summed."""
    labels = manifest.table["label"].map(lambda old: names.get(old, old))
    table = manifest.table.assign(label=labels)
    votes = votes_in(table)
    merged = votes.rename(columns={VOTES + old: VOTES + new for old, new in names.items()})
    table = table.drop(columns=votes.columns).join(merged.T.groupby(level=0, sort=False).sum().T)
    classes = dict.fromkeys(names.get(name, name) for name in manifest.classes)
    return replace(manifest, table=table, classes=tuple(classes))


def spelt_as(manifest: Manifest, classes: Sequence[str]) -> Manifest:
    """Each label that means one of `classes` takes its name."""
    known = {meaning(name): name for name in reversed(classes)}
    others = (label for label in manifest.classes if label not in classes)
    return relabel(manifest, {label: known.get(meaning(label), label) for label in others})


def one_spelling(manifest: Manifest, named: Sequence[str]) -> Manifest:
    """Labels that name one emotion become one class, unless both are among `named`."""
    spellings = defaultdict(list)
    for label in manifest.table["label"].value_counts().index.drop("", errors="ignore"):
        spellings[meaning(label)].append(label)
    wanted, names = set(map(plain, named)), dict[str, str]()
    for labels in spellings.values():
        kept = [label for label in labels if plain(label) in wanted] or labels[:1]
        names |= {label: kept[0] for label in labels if label not in kept}
    if not names:
        return manifest
    changes = ", ".join(f"'{old}' as '{new}'" for old, new in names.items())
    advice = "To keep two labels apart, name both in data.classes."
    log.warning("%s: read %s. %s", manifest.name, changes, advice)
    merged = relabel(manifest, names)
    return replace(merged, classes=tuple(name for name in manifest.classes if name not in names))


def renamed(corpora: list[Manifest], pairs: Mapping[str, str]) -> list[Manifest]:
    labels = sorted({label for corpus in corpora for label in corpus.classes})
    spelling, wanted = {plain(label): label for label in labels}, {}
    for old, new in pairs.items():
        hint = suggestion(old, labels)
        require(plain(old) in spelling, f"data.rename: no label is '{old}'. {hint}")
        wanted[plain(old)] = spelling.get(plain(new), new)
    names = {label: wanted[plain(label)] for label in labels if plain(label) in wanted}
    return [relabel(corpus, names) for corpus in corpora] if names else corpora


def only_classes(manifest: Manifest, classes: Sequence[str]) -> Manifest:
    manifest = spelt_as(manifest, classes)
    for name in classes:
        hint = suggestion(name, manifest.classes)
        require(name in manifest.classes, f"data.classes: {manifest.name} has no '{name}'. {hint}")
    table = manifest.table[manifest.table["label"].isin([*classes, ""])].reset_index(drop=True)
    return replace(manifest, table=table, classes=tuple(dict.fromkeys(classes)))


def _ids(corpus: Manifest, column: str) -> list[str]:
    """Of speakers or groups. Those of a public corpus go under its name."""
    own = f"{corpus.name}/" if corpus.layout in _PUBLIC else ""
    return [name and own + name for name in corpus.column(column)]


def speaker_identities(corpus: Manifest) -> list[str]:
    """For each row, a name that is the same in any data set that may hold that person.

    It is empty for a call's party, who could be anybody.
    """
    identities = list(map(cache(plain), _ids(corpus, "speaker")))
    if not corpus.speakers_are_parties:
        return identities
    pairs = zip(identities, is_party(corpus), strict=True)
    return ["" if unknown else identity for identity, unknown in pairs]


def combine(corpora: Sequence[Manifest]) -> Manifest:
    """One data set with a `corpus` slice. A label is spelt as the first corpus that has it does."""
    tables, classes = [], list[str]()
    # A public corpus's own speaker id -> that id under the corpus's name.
    public: dict[str, str] = {}
    for corpus in corpora:
        corpus = spelt_as(corpus, classes)
        classes += [name for name in corpus.classes if name not in classes]
        ids = {column: _ids(corpus, column) for column in ("speaker", "group")}
        tables.append(corpus.table.assign(corpus=corpus.name, **ids))
        if corpus.layout in _PUBLIC:
            full_ids = dict(zip(corpus.column("speaker"), ids["speaker"], strict=True))
            public |= {plain(speaker): full for speaker, full in full_ids.items()}
    table = pd.concat(tables, ignore_index=True)
    # In doubt, two ids are one person or group: that can only make a split stricter.
    usual = usual_spellings(table["speaker"].tolist())
    usual = {speaker: public.get(plain(speaker), spelt) for speaker, spelt in usual.items()}
    table["speaker"] = table["speaker"].map(usual)
    table["group"] = table["group"].map(usual_spellings(table["group"].tolist()))
    require(
        not clip_keys(table).duplicated().any(), "the data sets share clips: give each corpus once"
    )
    for column in ("speaker", "fold", "split"):
        lacking = [corpus.name for corpus in corpora if not corpus.has(column)]
        require(
            len(lacking) in (0, len(corpora)),
            f"{', '.join(lacking)} has no '{column}' column and the other data has: "
            "give it to all or to none",
        )
    name = "+".join(corpus.name for corpus in corpora)
    of_parties = any(corpus.speakers_are_parties for corpus in corpora)
    joined = Manifest(name, "combined", tuple(classes), table, of_parties)
    fillers = dict.fromkeys(joined.slices, "") | dict.fromkeys(votes_in(table), 0)
    return replace(joined, table=table.fillna(fillers))
