import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from affect.inference.adaptation import line_offsets, party_capped_weights

# Anger, neutral and sadness.
EQUAL = np.ones(3) / 3
# So many parties that nothing is in doubt.
MANY = 1e30


def ordinary(count, seed=0):
    """Evidence whose margins over neutral have the deviations 1 and 2."""
    return np.random.default_rng(seed).normal([1, 0, -4], [1, 0, 2], (count, 3))


def test_a_class_is_put_one_and_a_half_deviations_above_ordinary_speech():
    evidence = ordinary(40_000)
    offsets = line_offsets(evidence, np.ones(len(evidence)), EQUAL, 1, MANY)
    assert offsets == pytest.approx([-2.5, 0, 1], abs=0.08)
    assert (evidence + offsets > 0).mean(axis=0)[::2] == pytest.approx(norm.sf(1.5), abs=0.006)


def test_the_priors_count_towards_the_threshold_and_a_rare_class_stays_rare():
    evidence, priors = ordinary(40_000), np.array([0.001, 0.73, 0.73 / np.e])
    offsets = line_offsets(evidence, np.ones(len(evidence)), priors, 1, MANY)
    assert offsets == pytest.approx([-1.5, 0, 2], abs=0.08)


def test_few_parties_may_lower_a_class_but_hardly_raise_one():
    evidence = ordinary(40_000) - np.array([0, 0, 2])
    few, some = (line_offsets(evidence, np.ones(40_000), EQUAL, 1, count) for count in (3, 36))
    assert few == pytest.approx([-2.5, 0, 0], abs=0.08)
    assert some == pytest.approx([-2.5, 0, 3 - 3 * 2 / 6], abs=0.08)


@given(st.lists(st.floats(-9, 9), min_size=3, max_size=3))
def test_a_lines_constant_is_taken_out(line):
    evidence, weights = ordinary(50), np.linspace(1, 2, 50)
    plain, shifted = (
        one + line_offsets(one, weights, EQUAL, 1, MANY) for one in (evidence, evidence + line)
    )
    np.testing.assert_allclose(shifted - shifted[:, [1]], plain - plain[:, [1]], atol=1e-9)


def test_one_long_angry_caller_stays_angry():
    parties = [ordinary(20, seed) for seed in range(5)] + [ordinary(1000) + np.array([6, 0, 0])]
    weights = party_capped_weights([np.full(len(party), 2.0) for party in parties])
    assert weights[100:].sum() == pytest.approx(weights[:20].sum())
    offsets = line_offsets(np.concatenate(parties), weights, EQUAL, 1, MANY)
    assert np.mean((parties[-1] + offsets).argmax(axis=1) == 0) > 0.99
