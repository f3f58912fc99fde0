import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulated_scores import DESIGNS, rates

from affect.scoring.intervals import Outcomes, estimate, holm


def simulate(rng, speakers=10, clips=40):
    """Speakers differ in how well they are recognised. The true UAR is 0.6."""
    skill = rng.beta(6, 4, speakers).repeat(clips)
    labels = rng.choice(list("aaabc"), len(skill))
    return Outcomes(
        labels, np.arange(speakers).repeat(clips), 1.0 * (rng.random(len(skill)) < skill)
    )


def test_equal_speakers_give_the_t_test_on_their_means():
    rng = np.random.default_rng(0)
    values = rng.normal(0.1, 0.2, 12).repeat(30) + rng.normal(0, 0.1, 360)
    ours = estimate(values, np.arange(12).repeat(30))
    theirs = stats.ttest_1samp(values.reshape(12, 30).mean(axis=1), 0)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.resampled == "speakers"


@given(st.integers(0, 40), st.integers(0, 40))
def test_unknown_speakers_give_the_exact_binomial_interval_and_say_so(right, wrong):
    hits = np.repeat([1.0, 0.0], [right, wrong + (not right)])
    wa = Outcomes(np.full(len(hits), "a"), np.full(len(hits), ""), hits).wa()
    exact = stats.binomtest(right, len(hits)).proportion_ci()
    assert (wa.low, wa.high) == pytest.approx(tuple(exact), abs=1e-9)
    assert wa.resampled == "clips"


def test_five_angry_clips_cannot_make_a_score_sure():
    hits = np.repeat([1.0, 0.0, 1.0], [904, 96, 5])
    uar = Outcomes(np.repeat(["neutral", "anger"], [1000, 5]), np.full(1005, ""), hits).uar()
    least_anger_recall = stats.binomtest(5, 5).proportion_ci().low
    assert uar.low == pytest.approx((0.904 + least_anger_recall) / 2, abs=0.02)
    assert uar.value < uar.high < 0.97


@pytest.mark.parametrize("design", DESIGNS)
def test_a_rare_class_keeps_coverage_and_gives_few_false_findings(design):
    cases = [(5, 0.9), (10, 0.7), (20, 0.98), (200, 0.5)]
    covered, found = np.array([rates(100, design, *case) for case in cases]).T
    assert covered.mean() >= 0.93
    assert covered.min() >= 0.9
    assert found.mean() <= 0.07


clip = st.tuples(
    st.sampled_from("abc"), st.sampled_from("wxyz"), *[st.sampled_from([0, 0.5, 1])] * 2
)


@given(st.lists(clip, min_size=1, max_size=30))
def test_a_paired_test_agrees_with_its_interval_and_its_mirror(clips):
    labels, speakers, *hits = map(np.array, zip(*clips, strict=True))
    first, second = (Outcomes(labels, speakers, 1.0 * each) for each in hits)
    uar, gap, mirror = first.uar(), first.uar_above(second), second.uar_above(first)
    assert 0 <= uar.low <= uar.value <= uar.high <= 1
    assert uar.low < uar.high
    assert (gap.low, gap.high, gap.p) == pytest.approx((-mirror.high, -mirror.low, mirror.p))
    assert (gap.p < 0.05) == (gap.low > 0 or gap.high < 0)


def test_a_real_gap_is_found_between_runs_and_between_slices():
    good = simulate(np.random.default_rng(4))
    poor = Outcomes(good.labels, good.speakers, good.hits * (np.arange(400) % 2))
    fewer_classes = poor[poor.labels != "c"]
    for other, gap in (
        (poor, good.uar_above(poor)),
        (fewer_classes, good.uar_above_slice(fewer_classes)),
    ):
        assert gap.value == pytest.approx(good.uar().value - other.uar().value)
        assert gap.p < 0.01


def test_intervals_cover_the_truth_95_times_in_100():
    rng = np.random.default_rng(1)
    intervals = [simulate(rng).uar() for _ in range(200)]
    assert 0.91 <= np.mean([i.low <= 0.6 <= i.high for i in intervals]) <= 0.99


def test_equally_good_runs_are_seldom_called_different():
    rng = np.random.default_rng(2)
    alarms = 0
    for _ in range(100):
        first = simulate(rng)
        second = Outcomes(first.labels, first.speakers, simulate(rng).hits)
        alarms += first.uar_above(second).p < 0.05
    assert 1 <= alarms <= 10


def test_speakers_who_agree_by_luck_do_not_shrink_the_interval():
    wa = Outcomes(np.full(8, "a"), np.repeat(["x", "y"], 4), np.tile([1.0, 0], 4)).wa()
    assert wa.high - wa.low > 0.6


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.6])


def test_the_order_of_the_rows_does_not_move_an_interval():
    outcomes = simulate(np.random.default_rng(3))
    by_label = np.argsort(outcomes.labels)
    assert str(outcomes[by_label].uar()) == str(outcomes[by_label[::-1]].uar())
