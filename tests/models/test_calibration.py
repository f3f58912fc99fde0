import json
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import affect
from affect import AffectError
from affect.models.calibration import Calibration, CalibrationConfig, Posterior, Turn
from affect.scoring.priors import parse_priors

CLASSES = ("anger", "neutral", "sadness")


def posterior(training_priors=(), offsets=(), **settings):
    config = CalibrationConfig(**settings)
    return Posterior(Calibration.of(config, CLASSES, training_priors, offsets))


def normalised(*odds):
    return pytest.approx(np.array(odds) / sum(odds), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "shares"),
    [
        ("equal", [1, 1, 1]),
        ("neutral=0.8", [1, 8, 1]),
        ("Angry = 0.3, NEUTRAL=0.6", [3, 6, 1]),
        ("anger=0.33,neutral=0.33,sadness=0.33", [1, 1, 1]),
    ],
)
def test_priors_are_read_by_meaning_and_the_other_classes_split_the_rest(text, shares):
    assert parse_priors(text, CLASSES) == normalised(*shares)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "between 0 and 1"),
        ("0.8", "between 0 and 1"),
        ("neutral=80", "between 0 and 1"),
        ("neutral=0,8", "between 0 and 1"),
        ("neutral=nan", "between 0 and 1"),
        ("nuetral=0.8", "Did you mean 'neutral'"),
        ("anger=0.1,angry=0.2", "twice"),
        ("anger=0.5,neutral=0.5", "leave nothing"),
        ("anger=0.1,neutral=0.1,sadness=0.1", "do not sum to 1"),
    ],
)
def test_bad_priors_are_named(text, message):
    with pytest.raises(AffectError, match=message):
        parse_priors(text, CLASSES)


def test_bayes_rule_swaps_the_training_priors_for_the_given_ones():
    (answer,) = posterior((0.5, 0.25, 0.25), priors="neutral=0.8")([[0.6, 0.3, 0.1]], [])
    assert answer == normalised(0.6 / 0.5 * 0.1, 0.3 / 0.25 * 0.8, 0.1 / 0.25 * 0.1)


def test_without_settings_the_networks_probabilities_stay():
    assert posterior((0.7, 0.3, 0.0))([[0.6, 0.3, 0.1]], [])[0] == normalised(0.6, 0.3, 0.1)


def test_a_class_that_was_never_trained_on_gains_nothing_from_priors():
    (answer,) = posterior((0.5, 0.5, 0.0), priors="equal")([[0.6, 0.3, 0.1]], [])
    assert answer == normalised(0.6, 0.3, 0.1)


def test_a_short_segment_moves_towards_the_priors():
    (answer,) = posterior(priors="neutral=0.8", sure_seconds=1)(
        [[0.81, 0.1, 0.09]], [Turn(0, 3, 3.5)]
    )
    assert answer == normalised(0.9 * 0.1, 0.1**0.5 * 0.8, 0.3 * 0.1)


def test_context_is_the_same_partys_earlier_speech_and_fades_in_a_pause():
    earlier, other, own = np.array([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8], [0.2, 0.7, 0.1]])
    turns = [Turn(0, 0, 5), Turn(1, 5, 9), Turn(0, 25, 26)]
    answers = posterior(context_seconds=2)([earlier, other, own], turns)
    np.testing.assert_allclose(answers[:2], [earlier, other], atol=1e-6)
    weight = 2 / math.e
    assert answers[2] == normalised(*(own * earlier**weight) ** (1 / (1 + weight)))


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0.1, 6)), min_size=1), st.data())
def test_segments_may_come_in_any_portions(spoken, data):
    ends = np.cumsum([seconds + 0.5 for _, seconds in spoken])
    turns = [Turn(party, end - s, end) for (party, s), end in zip(spoken, ends, strict=True)]
    raw = np.random.default_rng(0).dirichlet([1, 1, 1], len(turns))
    cut = data.draw(st.integers(0, len(turns)))
    at_once, in_two = (posterior(sure_seconds=1, context_seconds=2) for _ in range(2))
    portions = [in_two(raw[:cut], turns[:cut]), in_two(raw[cut:], turns[cut:])]
    np.testing.assert_array_equal(np.concatenate(portions), at_once(raw, turns))


def test_any_model_takes_priors(model, rows, run_cli):
    file, odds = rows[0]["file"], np.array([1, 1, 27, 1])
    plain = np.array(list(affect.load(model).predict(file).probabilities.values()))
    command = ("predict", file, "--model", model, "--priors", "neutral=0.9", "--format", "json")
    (record,) = json.loads(run_cli(*command)[1])
    assert list(record.values())[2:] == pytest.approx(plain * odds / (plain @ odds), abs=1e-4)
    assert affect.load(model, priors="neutral=0.7").priors["anger"] == pytest.approx(0.1)


def test_cross_validation_states_and_uses_its_priors(rows, write_table, tmp_path):
    table = write_table([row for n, row in enumerate(rows) if row["label"] != "anger" or n < 40])

    def train(name, *settings):
        quick = ["split.folds=2", "trainer.max_epochs=1", "balance.loss_weights=false"]
        return affect.train("functionals", table, tmp_path / name, [*quick, *settings])

    plain, balanced = train("plain"), train("balanced", "balance.loss_weights=true")
    assert plain.metrics["protocol"].endswith("with the priors of the training loss")
    assert balanced.metrics["protocol"].endswith("with equal priors")
    shares = plain.predictions["label"].value_counts(normalize=True).to_dict()
    assert affect.load(plain.folder).priors == pytest.approx(shares, abs=1e-5)
    assert affect.load(balanced.folder).priors == pytest.approx(dict.fromkeys(shares, 0.25))

    sure = train("sure", "calibration.priors=sadness=0.999")
    assert "sadness 1" in sure.metrics["protocol"]
    assert (sure.predictions["p_sadness"] > plain.predictions["p_sadness"]).all()
    with pytest.raises(AffectError, match="'fear', but the model has no such class"):
        train("unknown", "calibration.priors=fear=0.1")


@pytest.mark.parametrize("offsets", [[1, 2], [0, 0, 0, math.nan], ["a", 0, 0, 0]])
def test_damaged_offsets_are_refused(model, tmp_path, offsets):
    spec = shutil.copytree(model, tmp_path / "model") / "model.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"offsets": offsets}))
    with pytest.raises(AffectError, match="model in"):
        affect.load(spec.parent)
