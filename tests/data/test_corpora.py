import os
import sys

import pytest

from affect import AffectError
from affect.data.loading import DataConfig, read_corpus

LABELS = "lab/ComParE2018_SelfAssessedAffect"


@pytest.fixture
def read(tmp_path):
    def lay_out_and_read(names=(), texts=None, **settings):
        for name, text in (dict.fromkeys(names, "") | (texts or {})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return read_corpus(DataConfig(str(tmp_path), **settings))

    return lay_out_and_read


def cells(manifest, *columns):
    return manifest.table[list(columns)].to_numpy().tolist()


def test_compare_has_ordered_classes_and_a_blind_test_part(read):
    table = (
        "file_name\tArousal\tValence\n"
        "train_0001.wav\tl\th\ntrain_0002.wav\th\tl\ndevel_0001.wav\tl\tm\ntest_0002.wav\t?\t?\n"
    )
    manifest = read(["v2/wav/test_0001.wav", "v2/wav/._test_0001.wav"], {f"v2/{LABELS}.tsv": table})
    assert manifest.classes == ("l", "m", "h")
    assert manifest.targets().tolist() == [2, 0, 1, -1, -1]
    assert cells(manifest, "file", "split")[2:4] == [
        ["v2/wav/devel_0001.wav", "devel"],
        ["v2/wav/test_0001.wav", "test"],
    ]
    assert not manifest.has("speaker")

    confidential = {f"v2/{LABELS}.confidential.tsv": "file_name\tValence\ntest_0001.wav\tl\n"}
    assert read(texts=confidential).targets().tolist() == [2, 0, 1, 0, -1]


def test_compare_converted_to_commas_or_with_a_bad_label(read):
    table = "file_name,Valence\r\ntrain_0001.wav,h\r\ndevel_0001.wav,l\r\n"
    assert read(texts={f"{LABELS}.csv": table}).targets().tolist() == [1, 0]
    with pytest.raises(AffectError, match=r"row 4.*'x'"):
        read(texts={f"{LABELS}.csv": table + "train_0002.wav,x"})


def test_compare_counts_recordings_that_its_table_lacks(read, caplog):
    table = "file_name,Valence\ntrain_0001.wav,h\ndevel_0001.wav,l\n"
    assert len(read(["wav/train_0001.wav", "wav/train_0002.wav"], {f"{LABELS}.csv": table})) == 2
    assert "Left out 1 recording(s)" in caplog.text


def test_emodb(read):
    manifest = read(["wav/03a01Fa.wav", "wav/16b10Ad.wav", "wav/08a02Wc.wav", "wav/._03a01Fa.wav"])
    assert cells(manifest, "label", "speaker", "sex") == [
        ["happiness", "03", "male"],
        ["anger", "08", "female"],
        ["fear", "16", "female"],
    ]


def test_ravdess_ignores_a_second_copy(read, caplog):
    names = ["Actor_01/03-01-05-01-02-01-01.wav", "Actor_12/03-01-02-02-01-01-12.wav"]
    manifest = read([*names, f"again/{names[0]}"])
    assert cells(manifest, "file", "label", "speaker", "sex", "intensity") == [
        [names[0], "anger", "01", "male", "normal"],
        [names[1], "calm", "12", "female", "strong"],
    ]
    assert "Left out 1" in caplog.text


def test_crema_d_takes_the_voice_only_votes(read):
    votes = """\
"","A","D","F","H","N","S","fileName"
"100001",1,0,0,0,0,3,"1040_ITH_SAD_XX"
"100002",6,2,0,0,0,0,"1001_IEO_ANG_HI"
"200001",9,0,0,0,0,0,"1040_ITH_SAD_XX"
"""
    manifest = read(
        [
            "AudioWAV/1040_ITH_SAD_X.wav",
            "AudioWAV/1001_IEO_ANG_HI.wav",
            "AudioMP3/1001_IEO_ANG_HI.mp3",
        ],
        {
            "processedResults/tabulatedVotes.csv": votes,
            "VideoDemographics.csv": '"ActorID","Sex"\n1001,"Male"\n1040,"Female"\n',
        },
    )
    assert cells(manifest, "label", "speaker", "sex") == [
        ["anger", "1001", "male"],
        ["sadness", "1040", "female"],
    ]
    assert manifest.vote_shares().tolist() == [[0.75, 0], [0.25, 0.75]]


def test_class_subfolders_win_over_a_corpuss_file_names(read):
    names = ["calm/03a01Fa.wav", "tense/deep/08a02Wc.WAV", "tense/notes.txt", ".git/x.wav"]
    assert cells(read(names), "file", "label") == [[names[0], "calm"], [names[1], "tense"]]
    for pattern in (r"(\d\d)a", r"\d\d", r"(/)(?P<speaker>\d+)"):
        assert read(speaker_pattern=pattern).column("speaker").tolist() == ["03", "08"]
    with pytest.raises(AffectError, match=r"(?s)finds no speaker.*08a02Wc"):
        read(speaker_pattern="(03)")
    with pytest.raises(AffectError, match=r"loose\.wav"):
        read(["loose.wav"])


def test_folders_that_cannot_be_trained_on(read):
    with pytest.raises(AffectError, match="neither a known corpus"):
        read()
    with pytest.raises(AffectError, match="at least two classes"):
        read(["joy/a.wav"])


def test_a_corpus_by_name(read, tmp_path, monkeypatch):
    read(["emodb/wav/03a01Fa.wav", "emodb/wav/08a02Wc.wav"])
    monkeypatch.setenv("AFFECT_DATA", str(tmp_path))
    assert len(read_corpus(DataConfig("emodb"))) == 2
    with pytest.raises(AffectError, match="affect download ravdess"):
        read_corpus(DataConfig("ravdess"))


def test_a_speakers_letter_case_does_not_matter(read):
    manifest = read(["a/Anna_1.wav", "b/anna_2.wav"], speaker_pattern=r"(\w+)_")
    assert len(set(manifest.column("speaker"))) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8_is_named(read):
    with pytest.raises(AffectError, match=r"rename .*rger\.wav"):
        read(["a/1.wav", os.fsdecode(b"b/\xe4rger.wav")])
