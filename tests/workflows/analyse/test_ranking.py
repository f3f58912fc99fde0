"""The measure, against sums that were worked out on paper."""

import pytest

from affect.audio.segment import Segment
from affect.errors import AffectError
from affect.inference.prediction import Prediction
from affect.inference.timeline.rows import Timeline
from affect.workflows.analyse.ranking import choose_negative, score_parties

CLASSES = ("anger", "happiness", "neutral", "sadness")


def scores(*turns):
    """Each turn is a party, a start, an end and the probabilities of anger and sadness."""
    rows = []
    for party, start, end, anger, sadness in turns:
        shares = None if anger is None else [anger, 0, 1 - anger - sadness, sadness]
        rows.append(Prediction.of(Segment("a", 0, start, end, party), CLASSES, shares))
    return score_parties(Timeline("a", 1000, CLASSES, rows), ("anger", "sadness"))


def test_the_score_is_the_mean_over_the_most_negative_five_seconds():
    turns = [(0, 0, 6, 0.1, 0), (0, 10, 12, 0.5, 0.1), (0, 20, 22, 0.8, 0.1), (0, 30, 36, 0, 0.2)]
    scored = scores(*turns)[0]
    assert scored.score == pytest.approx((2 * 0.9 + 2 * 0.6 + 1 * 0.2) / 5)
    assert [moment.start for moment in scored.moments] == [20, 10, 30, 0]
    assert scored.ending == "neutral"


def test_anger_counts_together_only_within_a_minute_and_a_party():
    assert scores((0, 0, 2.5, 1, 0), (0, 50, 52.5, 1, 0))[0].score == 1
    assert scores((0, 0, 2.5, 1, 0), (0, 70, 72.5, 1, 0))[0].score == 0.5
    two = scores((0, 0, 1, 1, 0), (1, 5, 7.5, 1, 0))
    assert [(party, own.score) for party, own in two.items()] == [(1, 0.5), (0, 0.2)]


def test_calm_speech_around_an_outburst_does_not_lower_its_score():
    calm = [(0, start, start + 5, 0, 0) for start in range(0, 900, 6)]
    scored = scores(*calm, (0, 900, 905, 0.9, 0), (0, 906, 911, 0.7, 0))[0]
    assert (scored.score, scored.ending) == (pytest.approx(0.9), "anger")


def test_an_unlabelled_party_has_no_score():
    assert list(scores(("agent", 0, 5, None, None), ("caller", 6, 8, 0, 0))) == ["caller"]


def test_the_classes_that_count():
    assert choose_negative(CLASSES, None) == ("anger",)
    assert choose_negative(CLASSES[1:], None) == ("sadness",)
    assert choose_negative(CLASSES, ["sad", "Angry"]) == ("anger", "sadness")
    assert choose_negative(("neutral", "upset"), None) == ("upset",)
    with pytest.raises(AffectError, match="not all of high, low with --negative"):
        choose_negative(("high", "low"), None)
