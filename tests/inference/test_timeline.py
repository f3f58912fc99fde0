import csv
import io
import json
import shutil
import signal
import subprocess
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import affect
from affect import AffectError
from affect.audio import resample
from affect.audio.speech.finder import _Turns

RATE = 16000
# Channel and start of each sentence. The last two overlap.
TURNS = [(0, 1.0), (1, 4.5), (0, 8.0), (1, 9.0)]


@pytest.fixture(scope="module")
def call(sentences):
    audio = np.random.default_rng(0).normal(0, 3e-4, (13 * RATE, 2)).astype("f4")
    for (channel, start), samples in zip(TURNS, sentences, strict=True):
        audio[int(start * RATE) :][: len(samples), channel] += samples
    return audio


@pytest.fixture(scope="module")
def file(call, tmp_path_factory):
    path = tmp_path_factory.mktemp("call") / "call.wav"
    soundfile.write(path, call, RATE, "FLOAT")
    return path


@pytest.fixture(scope="module")
def predictor(model):
    return affect.load(model)


def spans(rows):
    return [(row.channel, row.start, row.end) for row in rows]


def assert_same_rows(rows, expected):
    assert spans(rows) == spans(expected)
    for row, other in zip(rows, expected, strict=True):
        assert row.probabilities == pytest.approx(other.probabilities, abs=1e-4)


def test_each_turn_is_a_row_with_the_answer_for_its_audio(predictor, file, call, sentences):
    timeline = predictor.timeline(file)
    turns = [(c, at, at + len(s) / RATE) for (c, at), s in zip(TURNS, sentences, strict=True)]
    np.testing.assert_allclose(spans(timeline.rows), turns, atol=0.2)
    for row in timeline.rows:
        own = call[round(row.start * RATE) : round(row.end * RATE), row.channel]
        assert row.probabilities == pytest.approx(
            predictor.predict(own, RATE).probabilities, abs=1e-5
        )
    spoken = sum(row.end - row.start for row in timeline.rows if row.channel == 1)
    assert sum(timeline.summary()[1].values()) == pytest.approx(spoken)


def test_with_context_a_file_a_stream_and_a_score_still_agree(
    model, file, call, write_table, tmp_path
):
    spec = shutil.copytree(model, tmp_path / "model") / "model.json"
    calibration = {"priors": "neutral=0.5", "sure_seconds": 3, "context_seconds": 2}
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"calibration": calibration}))
    attentive = affect.load(spec.parent)
    timeline, stream = attentive.timeline(file), attentive.stream(RATE, 2)
    fed = [row for chunk in np.array_split(call, 37) for row in stream.feed(chunk)]
    assert_same_rows(fed + stream.close(), timeline.rows)
    last = timeline.rows[-1]
    alone = attentive.predict(call[round(last.start * RATE) : round(last.end * RATE), 1], RATE)
    assert last.probabilities != pytest.approx(alone.probabilities, abs=1e-3)

    mean = np.average(timeline.probabilities(), 0, timeline.lengths())
    # Twice, as one recording must not be the next one's context.
    for answer in attentive.predict_files([file, file]):
        assert list(answer.probabilities.values()) == pytest.approx(mean, abs=1e-4)
    rows = [
        {"file": file, "end": 13 - n / 100, "label": c} for n, c in enumerate(attentive.classes)
    ]
    scored = affect.evaluate(spec.parent, write_table([row | {"start": 0} for row in rows]))
    np.testing.assert_allclose(scored.probabilities(scored.predictions), [mean] * 4, atol=1e-3)


def test_channels_that_are_the_same_are_one_party(predictor, call, tmp_path):
    mono = call[:, 0]
    expected = predictor.timeline(mono, RATE).rows
    assert_same_rows(predictor.timeline(np.stack([mono, mono]), RATE).rows, expected)
    soundfile.write(tmp_path / "lossy.ogg", np.stack([mono, 0.9 * mono], axis=1), RATE)
    assert list(predictor.timeline(tmp_path / "lossy.ogg").parties()) == [0]


@pytest.mark.parametrize("delay", [0, 8, 1600])
def test_a_voice_that_leaks_into_the_other_channel_is_not_a_turn_there(predictor, call, delay):
    leaky = (call + 0.1 * np.roll(call[:, ::-1], delay, axis=0))[: 7 * RATE]
    assert [row.channel for row in predictor.timeline(leaky, RATE).rows] == [0, 1]


@pytest.mark.parametrize("level", [0, 1e-3, 0.1])
def test_silence_and_noise_get_no_label(predictor, level):
    noise = np.random.default_rng(0).normal(0, level, 5 * RATE)
    assert predictor.timeline(noise, RATE).rows == []
    assert predictor.predict(noise, RATE).prediction is None


def test_a_model_of_other_sounds_than_speech_still_answers(write_table, tmp_path):
    random, rows = np.random.default_rng(0), []
    for number in range(8):
        soundfile.write(
            tmp_path / f"{number}.wav", random.normal(0, 0.02 * 5 ** (number % 2), 8000), RATE
        )
        rows.append({"file": f"{number}.wav", "label": f"c{number % 2}", "speaker": number // 2})
    affect.train(
        "lstm", write_table(rows), tmp_path / "run", ["split.folds=2", "trainer.max_epochs=1"]
    )
    assert affect.load(tmp_path / "run").predict(tmp_path / "0.wav").prediction


def test_unbroken_speech_is_split_and_none_is_lost(predictor, sentences):
    rows = predictor.timeline(np.resize(np.concatenate(sentences), 30 * RATE), RATE).rows
    assert max(row.end - row.start for row in rows) < 6.1
    assert sum(row.end - row.start for row in rows) > 29


@given(st.lists(st.tuples(st.sampled_from([0.0, 0.4, 0.6, 1.0]), st.integers(1, 250)), max_size=12))
def test_stretches_are_in_order_short_and_known_within_a_second(runs):
    turns, found = _Turns(), []
    for frame, probability in enumerate(p for p, count in runs for _ in range(count)):
        if span := turns.step(frame, probability):
            assert 0 <= (frame + 1 - span[1]) * 0.032 < 0.9
            found.append(span)
    assert all(0 < (end - start) * 0.032 < 6.1 for start, end in found)
    assert all(first[1] <= second[0] for first, second in pairwise(found))


@settings(max_examples=6)
@given(
    st.lists(st.integers(0, 30000), min_size=1, max_size=4), st.sampled_from([8000, 16000, 44100])
)
def test_a_stream_gives_the_files_rows_in_chunks_of_any_size(predictor, call, sizes, rate):
    audio = np.stack([resample(channel, RATE, rate) for channel in call[: 10 * RATE].T], axis=1)
    edges = np.resize([*sizes, 1, 700], 2000).cumsum()
    stream, rows = predictor.stream(rate, channels=2), []
    for chunk in np.split(audio, edges[edges < len(audio)]):
        rows += stream.feed(chunk)
    assert_same_rows(rows + stream.close(), predictor.timeline(audio, rate).rows)


def test_a_stream_answers_within_a_second(predictor, call):
    stream, delays = predictor.stream(RATE, 2), []
    for chunk in np.split((call * 32767).astype("i2").ravel(), 650):
        delays += [stream.seconds - row.end for row in stream.feed(chunk)]
    assert len(delays) == 4
    assert max(delays) < 1
    with pytest.raises(AffectError, match=r"\(samples, 2\)"):
        stream.feed(np.zeros((2, 100)))


def test_standard_input_is_answered_while_it_is_still_open(model, predictor, file):
    command = [sys.executable, "-m", "affect", "predict", "-", "--timeline", "--format", "csv"]
    data, pipes = file.read_bytes(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    expected = predictor.timeline(file).rows
    heard = int((expected[0].end + 1) * RATE) * 8
    with subprocess.Popen(["timeout", "120", *command, "--model", model], **pipes) as process:
        process.stdin.write(data[:heard])
        process.stdin.flush()
        early = process.stdout.readline() + process.stdout.readline()
        text = (early + process.communicate(data[heard:])[0]).decode()
    rows = csv.DictReader(io.StringIO(text))
    assert early.count(b"\n") == 2
    assert [(int(r["channel"]), float(r["start"]), float(r["end"])) for r in rows] == spans(
        expected
    )


def test_ctrl_c_ends_live_audio_and_keeps_what_was_heard(model, file, tmp_path):
    command = [sys.executable, "-m", "affect", "predict", "-", "--labels", tmp_path / "live.txt"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--model", model], **pipes) as process:
        process.stdin.write(file.read_bytes()[: 8 * 6 * RATE])
        process.stdin.flush()
        assert all(process.stdout.readline() for _ in range(2))
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    assert (tmp_path / "live.txt").read_text().startswith("0.9")


def test_memory_does_not_grow_with_the_recording(predictor, call, tmp_path):
    def peak(repeats):
        soundfile.write(tmp_path / "long.flac", np.tile(call, (repeats, 1)), RATE)
        tracemalloc.start()
        assert len(predictor.timeline(tmp_path / "long.flac").rows) >= 4 * repeats
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(60) < 1.5 * peak(12)


def test_the_command_prints_the_contracts_columns_and_goes_on_past_a_bad_file(run_cli, model, file):
    arguments = ("predict", "gone.wav", file, "--timeline", "--model", model)
    status, printed, errors = run_cli(*arguments, "--format", "json")
    assert (status, errors.count("gone.wav")) == (1, 1)
    assert list(json.loads(printed)[3])[:7] == [
        "file",
        "channel",
        "party",
        "start",
        "end",
        "prediction",
        "p_anger",
    ]
    assert "party 1" in run_cli(*arguments)[1]
