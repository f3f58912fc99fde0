import numpy as np
import pytest
from scipy import stats

from affect.uncertainty import Outcomes, estimate, holm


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
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()), abs=0.005)
    assert ours.p == pytest.approx(theirs.pvalue, rel=0.2)
    assert ours.resampled == "speakers"


def test_unknown_speakers_give_the_binomial_interval_and_say_so():
    hits = np.repeat([1.0, 0.0], [700, 300])
    wa = Outcomes(np.full(1000, "a"), np.full(1000, ""), hits).wa()
    margin = 1.96 * (0.7 * 0.3 / 1000) ** 0.5
    assert (wa.low, wa.high) == pytest.approx((0.7 - margin, 0.7 + margin), abs=0.002)
    assert wa.resampled == "clips"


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


@pytest.mark.parametrize("right", [0, 20])
def test_all_right_or_all_wrong_is_still_uncertain(right):
    wa = Outcomes(np.full(20, "a"), np.full(20, ""), np.full(20, right / 20)).wa()
    assert (wa.low, wa.high) == pytest.approx(tuple(stats.binomtest(right, 20).proportion_ci()))


def test_the_order_of_the_rows_does_not_move_an_interval():
    outcomes = simulate(np.random.default_rng(3))
    by_label = np.argsort(outcomes.labels)
    assert str(outcomes[by_label].uar()) == str(outcomes[by_label[::-1]].uar())
