"""BanglaSER, and telling it from RAVDESS."""

from itertools import product

import pytest

from affect import AffectError
from affect.data.combine import speaker_identities
from affect.data.loading import DataConfig, read_corpus

IN_BOTH = ["03-01-01-01-01-01-07.wav", "03-01-03-02-02-02-07.wav"]


def read(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return read_corpus(DataConfig(str(root)))


@pytest.mark.parametrize("folder", ["", "t9h6p943xy-5/BanglaSER/Actor {}/"])
def test_labels_speakers_and_slices(tmp_path, folder):
    codes = ["01-01-01-01-01", "02-01-02-03-02", "03-02-03-01-19", "04-02-01-02-33"]
    names = [f"{folder.format(c[-2:])}03-01-{c}.wav" for c in [*codes, "05-01-01-01-34"]]
    manifest = read(tmp_path, names)
    assert manifest.table[["label", "speaker", "sex", "sentence"]].to_numpy().tolist() == [
        ["happiness", "01", "male", "01"],
        ["sadness", "02", "female", "02"],
        ["anger", "19", "male", "03"],
        ["surprise", "33", "male", "01"],
        ["neutral", "34", "female", "01"],
    ]
    assert speaker_identities(manifest)[0] == "banglaser/01"


def test_misnamed_clips_are_kept_and_other_files_are_counted(tmp_path, caplog):
    twice = "03-01-05-01-01-03-03.wav"
    names = [f"Actor 03/{twice}", "Actor 15/01-01-04-02-03-02-15.wav", f"Actor 19/{twice}"]
    assert read(tmp_path, names).column("speaker").tolist() == ["03", "15", "19"]
    assert not caplog.text
    assert len(read(tmp_path, ["Actor 03/test.wav", f"again/Actor 03/{twice}"])) == 3
    assert caplog.text.count("Left out 2 file(s)") == 1


@pytest.mark.parametrize("folder", ["", "Actor_07/", "Actor 07/"])
@pytest.mark.parametrize(
    ("codes", "layout"),
    [
        *product(["01-01-03-01-07", "01-01-01-03-07", "01-01-01-01-25"], ["banglaser"]),
        *product(["03-01-01-01-07", "05-02-01-01-07", "06-01-01-01-07"], ["ravdess"]),
    ],
)
def test_a_name_that_only_one_corpus_has_decides(tmp_path, folder, codes, layout):
    names = [folder + name for name in [*IN_BOTH, f"03-01-{codes}.wav"]]
    assert read(tmp_path, names).layout == layout


@pytest.mark.parametrize(("folder", "layout"), [("Actor_07", "ravdess"), ("Actor 07", "banglaser")])
def test_the_makers_folders_decide_for_names_that_both_have(tmp_path, folder, layout):
    assert read(tmp_path / folder, IN_BOTH).layout == layout
    assert read(tmp_path, []).layout == layout


def test_names_that_both_have_are_refused_without_those_folders(tmp_path):
    with pytest.raises(AffectError, match="RAVDESS and BanglaSER both have"):
        read(tmp_path, IN_BOTH)


@pytest.mark.parametrize("codes", ["06-01-01-01-07", "01-01-01-01-35", "01-02-03-01-07"])
def test_a_mix_or_a_third_corpus_is_refused(tmp_path, codes):
    with pytest.raises(AffectError, match="look like RAVDESS's"):
        read(tmp_path, ["Actor 07/03-01-01-01-03-01-07.wav", f"Actor 07/03-01-{codes}.wav"])


def test_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECT_DATA", str(tmp_path))
    with pytest.raises(AffectError, match=r"data\.mendeley\.com"):
        read_corpus(DataConfig("banglaser"))
    read(tmp_path / "banglaser/Actor 07", IN_BOTH)
    assert read_corpus(DataConfig("banglaser")).classes == ("anger", "happiness")
