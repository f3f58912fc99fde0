from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affect import AffectError
from affect.corpora import DataConfig, read_corpus
from affect.manifest import build_manifest
from affect.splits import SplitConfig, make_split
from affect.training.data import CompareDataModule, IemocapDataModule
from affect.training.experiment import load_experiment


def corpus(speakers="abcdef", **columns):
    """Two clips of two classes per speaker. `columns` map a speaker to a value."""
    rows = [
        {"file": "f", "label": label, "speaker": who} | {k: v[who] for k, v in columns.items()}
        for who, label in product(speakers, "xxyy")
    ]
    return build_manifest("made-up", "table", Path(), rows)


def sides(manifest, fold, column="speaker"):
    values = manifest.column(column)
    return ["".join(sorted(set(values[rows]))) for rows in (fold.train, fold.validation, fold.test)]


@given(
    clips=st.lists(st.text("xyz", max_size=9), min_size=2, max_size=12),
    folds=st.integers(2, 12),
    validation=st.sampled_from([0, 0.15, 0.5]),
)
def test_no_speaker_is_on_two_sides_and_each_clip_is_tested_once(clips, folds, validation):
    rows = [
        {"file": "f", "label": label, "speaker": chr(65 + who)}
        for who, labels in enumerate(clips)
        for label in "xy" + labels
    ]
    manifest, folds = build_manifest("m", "table", Path(), rows), min(folds, len(clips))
    split = make_split(manifest, SplitConfig(folds=folds, validation=validation))
    assert len(split.folds) == folds
    assert all(len(fold.test) for fold in split.folds)
    assert sorted(np.concatenate([fold.test for fold in split.folds])) == list(range(len(rows)))
    for fold in [*split.folds, split.final]:
        assert sorted("".join(sides(manifest, fold))) == sorted(set(manifest.column("speaker")))
        labels = manifest.column("label")
        assert set(labels[fold.validation]) <= set(labels[fold.train])


def test_leave_one_speaker_out():
    split = make_split(corpus(), SplitConfig(folds=6))
    assert [sides(corpus(), fold)[2] for fold in split.folds] == list("abcdef")
    assert "leave-one-speaker-out" in split.protocol
    with pytest.raises(AffectError, match="more than the 6 speakers"):
        make_split(corpus(), SplitConfig(folds=7))


def test_speakers_with_one_class_each_are_spread():
    manifest = corpus(label=dict(zip("abcdef", "xxxyyy", strict=True)))
    for fold in make_split(manifest, SplitConfig(folds=3)).folds:
        assert sides(manifest, fold, "label")[2] == "xy"


def test_a_fold_column_replaces_the_default(caplog):
    manifest = corpus(fold=dict(zip("abcdef", ["10", "10", "2", "2", "2", "1"], strict=True)))
    split = make_split(manifest, SplitConfig(folds=5))
    tested = {fold.name: sides(manifest, fold)[2] for fold in split.folds}
    assert list(tested.items()) == [("1", "f"), ("2", "cde"), ("10", "ab")]
    assert "replaces split.folds=5" in caplog.text
    assert len(make_split(manifest, SplitConfig("speaker", 5)).folds) == 5


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ("train train train devel test test", ["abc", "d", "ef"]),
        ("train train train train test test", ["bcd", "a", "ef"]),
        ("train train train train devel devel", ["bcd", "a", "ef"]),
    ],
)
def test_a_split_column_never_selects_on_what_it_scores(parts, expected):
    manifest = corpus(split=dict(zip("abcdef", parts.split(), strict=True)))
    split = make_split(manifest, SplitConfig())
    assert [sides(manifest, fold) for fold in split.folds] == [expected]
    assert split.final is None


@pytest.mark.parametrize("column", ["fold", "split"])
def test_a_given_split_that_shares_a_speaker_is_refused(column):
    manifest = corpus("ab", **{column: {"a": "train", "b": "test"}})
    manifest.table.loc[0, column] = "test"
    with pytest.raises(AffectError, match="a: test, train"):
        make_split(manifest, SplitConfig())


def test_unknown_speakers_are_refused_with_both_ways_out():
    manifest = corpus(speaker=dict.fromkeys("abcdef", ""))
    with pytest.raises(AffectError, match=r"data\.speaker_pattern.*split\.kind=random"):
        make_split(manifest, SplitConfig())
    split = make_split(manifest, SplitConfig("random", 3))
    assert [len(fold.test) for fold in split.folds] == [8, 8, 8]
    assert "NOT speaker-independent" in split.protocol


def test_iemocap_keeps_sessions_whole(iemocap):
    manifest = read_corpus(DataConfig(str(iemocap)))
    for number, fold in enumerate(IemocapDataModule.split(manifest, SplitConfig()).folds, start=1):
        train, validation, test = sides(manifest, fold, "session")
        assert (len(train), len(validation), test) == (3, 1, str(number))
    assert "leave-one-speaker" in IemocapDataModule.split(manifest, SplitConfig(folds=10)).protocol


def test_compare_selects_on_development_and_says_so(compare):
    manifest = read_corpus(DataConfig(str(compare)))
    split = CompareDataModule.split(manifest, SplitConfig())
    assert sides(manifest, split.folds[0], "split") == ["train", "devel", "devel"]
    assert "also chosen" in split.protocol


def test_sessions_that_share_speakers_are_not_folds():
    manifest = corpus()
    manifest.table["session"] = [str(row % 5) for row in range(len(manifest))]
    for fold in IemocapDataModule.split(manifest, SplitConfig()).folds:
        assert sorted("".join(sides(manifest, fold))) == list("abcdef")
    manifest.table["speaker"] = ""
    with pytest.raises(AffectError, match="who is speaking"):
        IemocapDataModule.split(manifest, SplitConfig())


def test_a_benchmarks_folds_go_by_their_test_speakers():
    rows = [{"file": f"{n}", "label": f"{n % 2}", "speaker": f"{n // 2 + 1:02}"} for n in range(48)]
    actors = build_manifest("ravdess", "table", Path(), rows)
    split = make_split(actors, load_experiment("whisper", ["split=ravdess-emobox"]).split)
    assert set(actors.column("speaker")[split.folds[2].test]) == {"08", "09", "19", "23"}
    assert [(len(fold.train), len(fold.test)) for fold in split.folds] == [(40, 8)] * 6
