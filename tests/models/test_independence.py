"""Audio that was trained on is known again, and no independence is claimed unchecked."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import affect
from affect.audio import decode
from affect.audio.landmarks import landmarks

RATE = 16000


@pytest.fixture
def protocol(model, write_table, tmp_path):
    def score(rows, saved=model):
        return affect.evaluate(saved, write_table(rows), tmp_path / "out").metrics["protocol"]

    return score


@pytest.fixture
def anonymous(rows):
    return [{"file": row["file"], "label": row["label"]} for row in rows[:8]]


def saved_again(rows, folder, change):
    for number, row in enumerate(rows):
        samples = change(soundfile.read(row["file"], dtype="int16")[0])
        soundfile.write(folder / f"{number}.flac", samples, RATE)
    return [row | {"file": f"{number}.flac"} for number, row in enumerate(rows)]


@pytest.mark.parametrize(
    "change",
    [
        lambda samples: samples,
        lambda samples: samples[160:],
        lambda samples: np.pad(samples, 4000),
        lambda samples: np.stack([samples[::-1], samples], axis=1),
    ],
)
def test_the_same_samples_in_another_file(protocol, anonymous, tmp_path, change):
    assert "trained on 8 of these clips" in protocol(saved_again(anonymous, tmp_path, change))


@pytest.mark.parametrize("start", [0, 0.01])
def test_an_overlapping_span_of_the_same_file(protocol, anonymous, start):
    assert "trained on 8 of these clips" in protocol([r | {"start": start} for r in anonymous])


def test_any_other_part_of_a_file_that_was_trained_on(protocol, anonymous):
    spans = [row | {"start": 0, "end": 0.01} for row in anonymous]
    assert "perhaps NOT speaker-independent: 8 clips" in protocol(spans)


def test_without_speakers_no_independence_is_claimed(protocol, anonymous, tmp_path):
    said = protocol(saved_again(anonymous, tmp_path, lambda samples: samples[::-1]))
    assert "NOT known to be speaker-independent: this data has no speakers" in said


def test_an_older_model_claims_only_what_it_can_check(protocol, model, anonymous, tmp_path):
    file = shutil.copytree(model, tmp_path / "older") / "heard.json"
    heard = json.loads(file.read_text())
    file.write_text(json.dumps({key: heard[key] for key in ("clips", "speakers")}))
    copies = saved_again(anonymous, tmp_path, lambda samples: samples)
    assert "no identical file" in protocol(copies, file.parent)


@given(st.integers(0, 2**32 - 1), st.integers(0, 5 * RATE), st.integers(3 * RATE, 5 * RATE))
def test_three_seconds_from_anywhere_share_a_landmark(seed, start, length):
    whole, other = np.random.default_rng(seed).normal(0, 0.1, (2, 10 * RATE)).astype("f4")
    marks = set(landmarks(whole[start : start + length], RATE))
    assert marks & set(landmarks(whole, RATE))
    assert not marks & set(landmarks(other, RATE))


def test_silence_has_no_landmark():
    assert landmarks(np.zeros(RATE, "f4"), RATE) == []


def test_a_clip_cut_from_another_may_not_cross_the_split(
    run_cli, rows, sentences, write_table, tmp_path
):
    soundfile.write(tmp_path / "whole.wav", sentences[0], RATE)
    soundfile.write(tmp_path / "cut.flac", decode(tmp_path / "whole.wav")[0][160:], RATE, "PCM_24")
    table = [row | {"fold": row["speaker"][0]} for row in rows]
    table += [table[0] | {"file": "whole.wav"}, table[-1] | {"file": "cut.flac"}]
    status, printed, _ = run_cli("check", write_table(table))
    assert status == 1
    assert "whole.wav (anger) = cut.flac" in printed


@pytest.mark.parametrize(("channels", "status"), [((0, 1), 0), ((0, ""), 1), ((1, 1), 1)])
def test_two_channels_are_not_the_same_audio(
    run_cli, rows, write_table, tmp_path, channels, status
):
    table = []
    for number, row in enumerate(rows[:4]):
        voices = [decode(one["file"])[0][:6000] for one in (row, rows[-1 - number])]
        soundfile.write(tmp_path / f"{number}.wav", np.stack(voices, axis=1), RATE)
        table += [
            {"file": f"{number}.wav", "label": row["label"], "start": start}
            | {"channel": channel, "split": part}
            for channel, part, start in zip(channels, ("train", "test"), (0, 0.01), strict=True)
        ]
    assert run_cli("check", write_table(table))[0] == status


def test_check_lists_a_file_that_is_cut_short_every_time(run_cli, rows, write_table, tmp_path):
    with open(rows[0]["file"], "rb") as whole:
        (tmp_path / "short.wav").write_bytes(whole.read(8000))
    table = write_table([rows[0] | {"file": "short.wav"}, *rows[1:]])
    for _cold_then_cached in range(2):
        assert "its end is missing (1)\n  short.wav" in run_cli("check", table)[1]


@pytest.mark.parametrize(("second", "status"), [((0.01, 0.39), 1), ((0.25, 0.39), 0)])
def test_one_span_under_two_speaker_ids(run_cli, rows, write_table, second, status):
    """Two people may talk at once, but hardly from the same start to the same end."""
    table = [
        {"file": row["file"], "label": row["label"], "speaker": part, "split": part}
        | {"start": start, "end": end}
        for row in rows[:4]
        for part, (start, end) in (("train", (0, 0.38)), ("test", second))
    ]
    assert run_cli("check", write_table(table))[0] == status


def test_a_greeting_in_every_call_is_no_overlap(protocol, rows, tmp_path):
    greeting = soundfile.read(rows[0]["file"], dtype="int16")[0]
    others = [{"file": row["file"], "label": row["label"]} for row in rows[1:11]]
    pause = np.zeros(RATE // 2, np.int16)
    calls = saved_again(others, tmp_path, lambda own: np.concatenate([greeting, pause, own[::-1]]))
    assert "no exact copy of its audio" in protocol(calls)
