import pytest

from affect import AffectError
from affect.data.loading import DataConfig, read_corpus

# Invented turns that hold every irregular line known from the real release. → is a TAB.
SUMMARY = """\
% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]

[412.0300 - 415.7125]→Ses03M_impro05a_F000→sad→[1.5000, 2.5000, 2.0000]
C-E1:→Sadness;→(Anger; then Happiness, perhaps)
C-E2:→Disgust; Sadness; Fear;→()
C-E4:→Other;→(homesick, worn out)
C-F3:→Sadness;→()
A-E1:→val 2; act 2; dom  2;→(far away)
A-F3:→val 2; act 1; dom  3;→()

[6.2901 - 8.2357]→Ses03M_impro05a_F001→hap→[5.5000, 4.5000, 0.5000]
C-E1:→Happiness;→()
C-E2:→Happiness;→()
C-E4:→Anger;→()
C-F3:→Excited; ;→()
A-E1:→val 6; act 6; dom ;→()
A-E2:→val 6; act 3; dom  1;→()

[9.0000 - 9.9000]→Ses03M_impro05a_F002→xxx→[3.0000, 3.0000, 3.0000]
C-E1:→Neutral;→()
C-E2:→Anger;→()
C-E4:→Frustration;→()

[10.0000 - 11.0000]→Ses03M_impro05a_F003→oth→[3.0000, 3.0000, 3.0000]
C-E1:→Other;→()
C-E2:→Other;→()
C-E4:→Surprise;→()

[1.0000 - 2.0000]→Ses03M_impro05a_M000→ang→[3.0000, 3.0000, 3.0000]
C-E1:→Anger;→()
C-E2:→Anger;→()
C-E4:→Anger;→()
C-M3:→;→()

[3.0000 - 4.0000]→Ses03M_impro05a_M001→exc→[3.0000, 3.0000, 3.0000]
C-E1:→Excited;→()
C-E2:→Excited; Happiness;→()
C-E4:→Excited;→()
C-M3:→Excited;→()

""".replace("→", "\t")
SCRIPTED = """\
% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]

[1.0000 - 2.0000]→Ses05M_script01_1b_F010→neu→[3.0000, 3.0000, 3.0000]
C-E1:→Neutral;→()
C-E2:→Neutral;→()
C-E6:→Neutral;→()

""".replace("→", "\t")


@pytest.fixture(params=["\n", "\r\n"])
def release(tmp_path, request):
    files = {
        "Session3/dialog/EmoEvaluation/Ses03M_impro05a.txt": SUMMARY,
        "Session5/dialog/EmoEvaluation/Ses05M_script01_1b.txt": SCRIPTED,
        "Session3/dialog/EmoEvaluation/._Ses03M_impro05a.txt": "\0\5\26\7\xff",
        "Session3/dialog/EmoEvaluation/Categorical/Ses03M_impro05a_e2_cat.txt": (
            "Ses03M_impro05a_F000 :Neutral state; :Fear; ()\n"
        ),
        "Session3/dialog/transcriptions/Ses03M_impro05a.txt": "M: Yes.\nF : No.\n",
        "Session3/sentences/wav/Ses03M_impro05a/Ses03M_impro05a_F000.pk": "",
    }
    for name, text in files.items():
        path = tmp_path / "any name" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, newline=request.param)
    return tmp_path


def test_turns(release):
    for root in (release, release / "any name"):
        table = read_corpus(DataConfig(str(root))).table
        columns = ["label", "speaker", "session", "sex", "style", "agreement"]
        assert table[columns].to_numpy().tolist() == [
            ["sadness", "3F", "3", "female", "improvised", "3"],
            ["happiness", "3F", "3", "female", "improvised", "2"],
            ["anger", "3M", "3", "male", "improvised", "3"],
            ["neutral", "5F", "5", "female", "scripted", "3"],
        ]
        turn = "Session5/sentences/wav/Ses05M_script01_1b/Ses05M_script01_1b_F010.wav"
        assert table["path"][3] == str(release / "any name" / turn)


def test_soft_targets_follow_the_papers_example(release):
    manifest = read_corpus(DataConfig(str(release)))
    assert manifest.classes == ("anger", "happiness", "neutral", "sadness")
    assert manifest.vote_shares()[:3].tolist() == [
        [0, 0, 0, 0.5],  # three of six words; the comment's do not count
        [0.25, 0.5, 0, 0],  # happy, happy, angry, excited
        [1, 0, 0, 0],  # a lone ';' casts no vote
    ]


def test_excited_replaces_or_joins_happy(release):
    replaced = read_corpus(DataConfig(str(release), excited="replace"))
    assert replaced.table["label"].tolist() == ["sadness", "anger", "excitement", "neutral"]
    assert replaced.table["agreement"][2] == "4"
    merged = read_corpus(DataConfig(str(release), excited="merge"))
    assert merged.table["label"].tolist().count("happiness") == 2
    assert merged.vote_shares()[[1, 3], 1].tolist() == [0.75, 1]


@pytest.mark.parametrize("line", ["C-E1:\tBoredom;\t()", "[1.0 - 2.0]\tnonsense"])
def test_an_unknown_line_is_named(release, line):
    summary = next(release.rglob("Ses05M_script01_1b.txt"))
    summary.write_text(SCRIPTED + line)
    with pytest.raises(AffectError, match=r"script01_1b\.txt, line 8"):
        read_corpus(DataConfig(str(release)))
