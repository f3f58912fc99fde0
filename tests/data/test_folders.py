"""Folders with a table or a split, corpora that look alike, and data sets that are joined."""

import os
from pathlib import Path

import pytest

from affect import AffectError
from affect.data.loading import DataConfig, located, read_corpus
from affect.training.experiment import load_experiment


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*names, texts=None):
        for name, text in (dict.fromkeys(names, "") | (texts or {})).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    return write


def read(path, *more, **settings):
    return read_corpus(DataConfig(path, os.pathsep.join(more) or None, **settings))


def cells(manifest, *columns):
    return manifest.table[list(columns)].to_numpy().tolist()


def test_a_folders_own_table_finds_its_audio_by_name(lay_out, tmp_path, caplog):
    table = {"d/meta.csv": "file_id,emotion\na.1,x\nb,y", "d/speakers.csv": "id,age\n1,30"}
    lay_out("d/samples/a.1.wav", "d/samples/b.flac", "d/samples/c.wav", texts=table)
    manifest = read("d")
    assert manifest.name == "d"
    assert cells(manifest, "path", "label") == [
        [str(tmp_path / "d/samples/a.1.wav"), "x"],
        [str(tmp_path / "d/samples/b.flac"), "y"],
    ]
    assert "Left out 1 recording(s) that meta.csv does not list" in caplog.text
    lay_out("d/noisy/b.wav")
    with pytest.raises(AffectError, match=r"(?s)data\.audio_folder.*b: noisy.b\.wav or samples"):
        read("d")
    assert len(read("d", audio_folder="d/samples")) == 2


def test_a_lost_file_is_not_replaced_by_a_namesake(lay_out, tmp_path):
    lay_out("a.wav", "old/b.wav", texts={"t.csv": "file,label\na.wav,x\nb.wav,y"})
    assert read("t.csv").column("path")[1] == str(tmp_path / "b.wav")


def test_several_tables_are_a_split_or_a_question(lay_out):
    lay_out(texts={"d/train.csv": "file,label\na,x\nb,y", "d/test.tsv": "file\tlabel\nc\tx"})
    assert cells(read("d"), "file", "split") == [["c", "test"], ["a", "train"], ["b", "train"]]
    lay_out(texts={"d/old.csv": "file,label\na,x"})
    with pytest.raises(AffectError, match="several tables"):
        read("d")


@pytest.mark.parametrize("layout", ["d/{part}/{label}/1.wav", "d/{label}/{part}/1.wav"])
def test_folders_of_a_split_are_not_classes(lay_out, layout):
    lay_out(*(layout.format(part=p, label=x) for p in ("Training", "val") for x in "xy"))
    found = sorted(cells(read("d"), "label", "split"))
    assert found == [["x", "devel"], ["x", "train"], ["y", "devel"], ["y", "train"]]
    lay_out("d/extra/x/1.wav")
    with pytest.raises(AffectError, match="also recordings outside"):
        read("d")


def test_a_test_folder_may_have_no_classes(lay_out):
    lay_out("d/train/x/1.wav", "d/train/y/1.wav", "d/test/1.wav")
    assert read("d").targets().tolist() == [-1, 0, 1]


def test_containers_are_found_and_other_files_counted(lay_out, caplog):
    endings = "mkv avi ts w64 rf64 gsm ul al ulaw alaw g722 WMV"
    lay_out(*(f"d/Angry/1.{ending}" for ending in endings.split()), "d/anger/1.wav", "d/y/1.wav")
    lay_out("d/y/2.raw", "d/y/3.raw")
    assert read("d").targets().tolist() == [0] * 13 + [1]
    assert "Left out 2 file(s) that are not audio by their ending: .raw (2)" in caplog.text


@pytest.mark.parametrize(
    "codes", ["02-01-03-01-05", "02-01-01-03-05", "02-01-01-01-25", "01-02-01-01-05"]
)
def test_another_corpus_is_not_taken_for_ravdess(lay_out, codes):
    lay_out("d/03-01-02-01-01-01-05.wav", "d/03-01-03-01-02-02-24.wav")
    assert read("d").classes == ("calm", "happiness")
    lay_out(f"d/03-01-{codes}.wav")
    with pytest.raises(AffectError, match="look like RAVDESS's"):
        read("d")


def test_a_few_clips_of_a_corpus_do_not_stand_for_the_folder(lay_out):
    lay_out("d/03a01Fa.wav", "d/08a02Wc.wav", *(f"d/mine/{n}.wav" for n in range(3)))
    with pytest.raises(AffectError, match=r"2 clip\(s\) named as in a known corpus.*among 3"):
        read("d")


def test_speakers_folders_are_not_classes(lay_out):
    lay_out("d/Actor_01/03-02-01-01-01-01-01.wav", "d/Actor_02/03-02-01-01-01-01-02.wav")
    with pytest.raises(AffectError, match="Actor_01 are not classes"):
        read("d")


def test_a_pattern_gives_speakers_only_to_joined_data_that_lacks_them(lay_out):
    lay_out("emodb/03a01Fa.wav", "emodb/08a02Wc.wav", "d/happy/s1_a.wav", "d/angry/s2_a.wav")
    speakers = read("emodb", "d", speaker_pattern=r"(s\d)_").column("speaker")
    assert speakers.tolist() == ["emodb/03", "emodb/08", "s2", "s1"]


def test_a_setting_names_its_data_set_and_survives_a_saved_config(lay_out, tmp_path):
    tables = {
        "calls.csv": "clip,mood\ns1:1.wav,hot\ns2:1.wav,calm",
        "lab.csv": "file,label,speaker\n1.wav,hot,p\n2.wav,calm,q\n3.wav,odd,q",
    }
    lay_out("audio/s1:1.wav", texts=tables)
    overrides = [
        "data.columns=calls::file=clip,label=mood",
        "data.audio_folder=calls.csv::audio",
        r"data.speaker_pattern=calls::(s\d)(?::|;)",
        "data.rename=calm=neutral;calls::hot=anger;lab::hot=happiness",
        "data.classes=lab::happiness,calm",
    ]
    experiment = load_experiment("lstm", overrides).with_data("calls.csv", "lab.csv")
    Path("config.yaml").write_text(experiment.to_yaml())
    data = located(load_experiment("config.yaml").data)
    assert located(data) == data
    os.chdir("audio")
    manifest = read_corpus(data)
    assert cells(manifest, "label", "speaker") == [
        ["anger", "s1"],
        ["neutral", "s2"],
        ["happiness", "p"],
        ["neutral", "q"],
    ]
    assert manifest.column("path")[0] == str(tmp_path / "audio/s1:1.wav")
    with pytest.raises(AffectError, match=r"no data set is called 'labs'.*'lab'"):
        read("../lab.csv", rename="labs::a=b")


def test_joined_data_keeps_groups_and_channels(lay_out, iemocap):
    table = "file,channel,label,speaker,group\na.wav,{0},anger,p{0},1\nb.wav,{0},sad,q{0},"
    lay_out(texts={"left.csv": table.format(0), "right.csv": table.format(1)})
    groups = read("left.csv", "right.csv", str(iemocap)).column("group").tolist()
    assert groups[:4] == ["1", "", "1", ""]
    assert set(groups[4:]) == {f"iemocap/{session}" for session in range(1, 6)}
