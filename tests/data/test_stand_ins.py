from itertools import product

import pytest

from affect import AffectError
from affect.data.loading import DataConfig, read_corpus

# Votes (A, D, F, H, N, S) by acted emotion.
VOTES = {
    "ANG": "8,2,0,0,0,0",
    "DIS": "0,7,0,0,3,0",  # a majority outside the four classes
    "FEA": "0,0,4,0,4,2",  # a tie
    "HAP": "0,0,0,6,4,0",
    "NEU": "1,0,0,0,4,5",  # heard as sad
    "SAD": "0,0,0,0,9,1",  # heard as neutral
}


@pytest.fixture(scope="module")
def crema_d(tmp_path_factory):
    """Empty files in CREMA-D's numbers: 91 actors, with 12 neutral clips and 14 of the rest."""
    root, actors = tmp_path_factory.mktemp("crema-d"), range(1001, 1092)
    (root / "AudioWAV").mkdir()
    (root / "processedResults").mkdir()
    lines = [",A,D,F,H,N,S,fileName"]
    for actor, emotion, sentence in product(actors, VOTES, "ABCDEFGHIJKLMN"):
        if emotion != "NEU" or sentence < "M":
            name = f"{actor}_{sentence * 3}_{emotion}_XX"
            (root / "AudioWAV" / f"{name}.wav").touch()
            lines.append(f"1{len(lines):05d},{VOTES[emotion]},{name}")
    (root / "processedResults/tabulatedVotes.csv").write_text("\n".join(lines))
    sexes = [f"{actor},{'Male' if actor % 2 else 'Female'}" for actor in actors]
    (root / "VideoDemographics.csv").write_text("\n".join(["ActorID,Sex", *sexes]))
    return str(root)


def test_the_compare_stand_in(crema_d):
    table = read_corpus(DataConfig(crema_d, stand_in="compare")).table
    assert table["split"].value_counts().to_dict() == {"train": 846, "devel": 742, "test": 724}
    assert (table["label"] == "l").groupby(table["split"]).mean().round(2).tolist() == [0.11] * 3
    assert table.groupby("speaker")["split"].nunique().max() == 1
    assert table.groupby("label")["acted"].agg(set).to_dict() == {
        "l": {"anger", "disgust", "fear", "sadness"},
        "m": {"neutral"},
        "h": {"happiness"},
    }


def test_the_iemocap_stand_in(crema_d):
    table = read_corpus(DataConfig(crema_d, stand_in="iemocap")).table
    assert set(zip(table["acted"], table["label"], table["agreement"], strict=True)) == {
        ("anger", "anger", "76-100%"),
        ("happiness", "happiness", "51-75%"),
        ("neutral", "sadness", "0-50%"),
        ("sadness", "neutral", "76-100%"),
    }
    assert table.groupby("session")["speaker"].nunique().tolist() == [19, 18, 18, 18, 18]


def test_a_subset_of_speakers_is_even_over_sessions_and_sexes(crema_d):
    table = read_corpus(DataConfig(crema_d, stand_in="iemocap", max_speakers=20)).table
    assert table.groupby(["session", "sex"])["speaker"].nunique().tolist() == [2] * 10


def test_the_stand_in_has_no_excited_class(crema_d):
    with pytest.raises(AffectError, match="needs IEMOCAP itself"):
        read_corpus(DataConfig(crema_d, stand_in="iemocap", excited="replace"))
