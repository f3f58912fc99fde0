from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affect import AffectError
from affect.data.loading import DataConfig, read_corpus
from affect.data.manifest import build_manifest
from affect.data.splits import SplitConfig, inner_parts, make_split, moves_with_split_seed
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
    for number, fold in enumerate(make_split(manifest, SplitConfig()).folds, start=1):
        train, validation, test = sides(manifest, fold, "session")
        assert (len(train), len(validation), test) == (3, 1, str(number))
    assert make_split(manifest, SplitConfig(folds=10)).protocol == (
        "leave-one-speaker-out (10 folds), speaker-independent, sessions NOT kept whole"
    )


def test_compare_selects_on_development_and_says_so(compare):
    manifest = read_corpus(DataConfig(str(compare)))
    split = make_split(manifest, SplitConfig(), compare_rules=True)
    assert sides(manifest, split.folds[0], "split") == ["train", "devel", "devel"]
    assert "also chosen" in split.protocol


def test_a_benchmarks_folds_go_by_their_test_speakers():
    rows = [{"file": f"{n}", "label": f"{n % 2}", "speaker": f"{n // 2 + 1:02}"} for n in range(48)]
    actors = build_manifest("ravdess", "table", Path(), rows)
    split = make_split(actors, load_experiment("whisper", ["split=ravdess-emobox"]).split)
    assert set(actors.column("speaker")[split.folds[2].test]) == {"08", "09", "19", "23"}
    assert [(len(fold.train), len(fold.test)) for fold in split.folds] == [(40, 8)] * 6


@given(
    links=st.lists(st.tuples(st.sampled_from("abcdefghij"), st.sampled_from([*"1234567", ""]))),
    seed=st.integers(0, 3),
)
def test_linked_speakers_and_groups_are_never_parted(links, seed):
    apart = [("k", "8"), ("l", "8"), ("m", ""), ("n", "9"), ("o", "")]
    rows = [
        {"file": "f", "label": label, "speaker": who, "group": group}
        for who, group in links + apart
        for label in "xy"
    ]
    manifest = build_manifest("m", "combined", Path(), rows)
    split = make_split(manifest, SplitConfig(folds=3, seed=seed))
    assert split.protocol == "3 speaker-independent folds, groups kept whole"
    inner = inner_parts(manifest, np.arange(len(rows)), 3)
    for side in (*split.sides(len(rows)), inner):
        for column in ("speaker", "group"):
            parts = manifest.table.assign(side=side).groupby(column)["side"].nunique()
            assert parts.drop("", errors="ignore").max() == 1


PAIRS = dict(zip("abcdef", "112233", strict=True))


def test_groups_without_speakers_claim_no_more_than_that():
    manifest = corpus(speaker=dict.fromkeys("abcdef", ""), group=PAIRS)
    split = make_split(manifest, SplitConfig())
    assert [sides(manifest, fold, "group")[2] for fold in split.folds] == ["1", "2", "3"]
    assert split.protocol == "leave-one-group-out (3 folds), speakers not known"


def test_folds_that_would_part_a_group_are_refused_or_stated():
    with pytest.raises(AffectError, match="4 folds need as many groups"):
        make_split(corpus(group=PAIRS), SplitConfig(folds=4))
    with pytest.raises(AffectError, match=r"(?s)puts groups on more than one side.*2: p, q"):
        make_split(
            corpus(group=PAIRS, fold=dict(zip("abcdef", "pppqqq", strict=True))), SplitConfig()
        )
    for speakers, clause in (("a,b,c; d,e,f", "groups NOT kept"), ("a,b; c,d,e,f", "groups kept")):
        assert (
            clause in make_split(corpus(group=PAIRS), SplitConfig(test_speakers=speakers)).protocol
        )


def test_split_seeds_give_other_folds_that_are_still_stratified():
    rows = [
        {"file": "f", "label": label, "speaker": f"{who:02}"}
        for who in range(20)
        for label in "x" * (10 + who) + "y" * 3 * (who % 4 == 0)
    ]
    manifest, seen = build_manifest("m", "table", Path(), rows), set()
    for seed in range(10):
        split = make_split(manifest, SplitConfig(seed=seed))
        seen.add(frozenset(tuple(fold.test) for fold in split.folds))
        for fold in split.folds:
            common, rare = np.bincount(manifest.targets()[fold.test])
            assert (common, rare) == (pytest.approx(390 / 5, rel=0.25), 3)
    assert len(seen) == 10
    assert moves_with_split_seed(split.protocol)


def test_a_split_seed_that_cannot_move_the_folds_says_so(caplog):
    assert not moves_with_split_seed(make_split(corpus(), SplitConfig(folds=6, seed=1)).protocol)
    assert "split.seed=1 changes nothing" in caplog.text
