import os
import sys

import pytest

from affect import AffectError
from affect.data.combine import speaker_identities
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


@pytest.mark.parametrize("form", ["AudioData/{}/{}.wav", "{}/{}.wav", "ALL/{}_{}.wav", "{}_{}.wav"])
def test_savee(read, form, caplog):
    codes = ["a01", "d02", "f03", "h04", "n30", "sa05", "su15"]
    manifest = read([*(form.format("DC", code) for code in codes), form.format("KL", "a01")])
    labels = ["anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise"]
    expected = [[label, "DC", "male"] for label in labels] + [["anger", "KL", "male"]]
    assert cells(manifest, "label", "speaker", "sex") == expected
    assert speaker_identities(manifest)[0] == "savee/dc"
    assert not caplog.text


def test_savee_in_both_forms_or_one_speaker_of_it(read, tmp_path, caplog):
    assert len(read(["JE/a01.wav", "JE/h01.wav", "ALL/JE_a01.wav"])) == 2
    assert "Left out 1" in caplog.text
    assert read_corpus(DataConfig(str(tmp_path / "JE"))).column("speaker").tolist() == ["JE"] * 2


def test_savees_short_names_in_class_subfolders_are_the_users_own(read):
    assert read(["calm/a01.wav", "tense/a01.wav"]).classes == ("calm", "tense")


@pytest.mark.parametrize("folder", ["EMOVO/{}/", ""])
def test_emovo(read, folder):
    names = ["dis-f1-b1", "gio-f1-d2", "neu-f2-l4", "pau-f3-n5", "rab-m1-b1", "sor-m2-b2"]
    manifest = read([f"{folder.format(name[4:6])}{name}.wav" for name in [*names, "tri-m3-b3"]])
    assert cells(manifest, "label", "speaker", "sex", "sentence") == [
        ["disgust", "f1", "female", "b1"],
        ["happiness", "f1", "female", "d2"],
        ["neutral", "f2", "female", "l4"],
        ["fear", "f3", "female", "n5"],
        ["anger", "m1", "male", "b1"],
        ["surprise", "m2", "male", "b2"],
        ["sadness", "m3", "male", "b3"],
    ]
    assert speaker_identities(manifest)[0] == "emovo/f1"


@pytest.mark.parametrize(("name", "site"), [("savee", "surrey"), ("emovo", "fub")])
def test_a_corpus_without_a_download_names_its_makers_site(tmp_path, monkeypatch, name, site):
    monkeypatch.setenv("AFFECT_DATA", str(tmp_path))
    with pytest.raises(AffectError, match=site):
        read_corpus(DataConfig(name))
