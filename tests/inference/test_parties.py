"""Who speaks: by channel, by voice and as an RTTM file says."""

import json
import os
import shutil
import subprocess
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import affect
from affect import AffectError
from affect.audio import decode, resample
from affect.audio.segment import Segment
from affect.audio.speech.spans import cut_spans
from affect.inference.parties.clustering import Run, diarise
from affect.inference.parties.voices import Voices, Windows

RATE = 8000
VOICES = ("en-us+f3", "en-gb+m3")
# Who speaks, the pause before it in seconds, and what they say. One answer comes at once.
SCRIPT = [
    (0, 0.5, "Good morning, how can I help you"),
    (1, 1.0, "I have been waiting for my order all week"),
    (0, 1.0, "Let me look into that now"),
    (1, 0.0, "Nobody rang me and nobody wrote"),
    (0, 1.0, "We will send you a new one tomorrow"),
    (1, 1.0, "That is what you told me last time"),
]


@pytest.fixture(scope="module")
def call(program, tmp_path_factory):
    """Its samples, with a channel for each voice, and each turn's voice, start and end."""
    file, parts, turns = tmp_path_factory.mktemp("turn") / "turn.wav", [], []
    for voice, pause, text in SCRIPT:
        subprocess.run([program("espeak-ng"), "-v", VOICES[voice], "-w", file, text], check=True)
        samples = resample(*decode(file), RATE)
        loud = np.flatnonzero(np.abs(samples) > 0.01)
        spoken = np.pad(0.7 * samples[loud[0] : loud[-1]], (round(pause * RATE), 0))
        before = sum(map(len, parts)) / RATE
        turns.append((voice, before + pause, before + len(spoken) / RATE))
        parts.append(np.outer(spoken, np.eye(2)[voice]))
    audio = np.concatenate([*parts, np.zeros((RATE, 2))])
    return (audio + np.random.default_rng(0).normal(0, 3e-4, audio.shape)).astype("f4"), turns


@pytest.fixture(scope="module")
def mono(call, tmp_path_factory):
    path = tmp_path_factory.mktemp("mono") / "my call.wav"
    soundfile.write(path, call[0].sum(axis=1), RATE, "FLOAT")
    return path


@pytest.fixture(scope="module")
def predictor(model, tmp_path_factory):
    """With context, so that a row depends on its party's earlier ones."""
    spec = shutil.copytree(model, tmp_path_factory.mktemp("m") / "attentive") / "model.json"
    calibration = {"calibration": {"context_seconds": 2}}
    spec.write_text(json.dumps(json.loads(spec.read_text()) | calibration))
    return affect.load(spec.parent)


def turns_of(timeline):
    return [(row.party, row.start, row.end) for row in timeline.rows]


def test_two_voices_on_one_channel_are_two_parties(predictor, mono, call):
    timeline = predictor.timeline(mono)
    np.testing.assert_allclose(turns_of(timeline), call[1], atol=0.3)
    assert {row.channel for row in timeline.rows} == {0}
    assert (timeline.model, timeline.seconds) == ("attentive", len(call[0]) / RATE)
    assert list(predictor.timeline(mono, parties="channels").parties()) == [0]
    assert list(predictor.timeline(mono, parties=1).parties()) == [0]


def test_one_voice_stays_one_party_and_agrees_with_a_stream_and_with_predict(predictor, call):
    alone = call[0][:, 1]
    timeline, stream = predictor.timeline(alone, RATE), predictor.stream(RATE)
    live = stream.feed(alone) + stream.close()
    assert turns_of(timeline) == [(0, row.start, row.end) for row in live]
    expected = [list(row.probabilities.values()) for row in live]
    np.testing.assert_allclose(timeline.probabilities(), expected, atol=1e-5)
    mean = np.average(expected, 0, timeline.lengths())
    assert list(predictor.predict(alone, RATE).probabilities.values()) == pytest.approx(mean, 1e-4)


def test_names_go_by_channel_or_by_who_speaks_first(predictor, call):
    def parties(*channels):
        timeline = predictor.timeline(np.stack(channels, axis=1), RATE, ["a", "b"])
        return "".join(row.party for row in timeline.rows)

    first, second = call[0].T
    assert parties(second, first) == "bababa"
    assert parties(first + second) == parties(first + second, first + second) == "ababab"
    # A party who says nothing does not make two of the other.
    assert (parties(first, 0 * first), parties(0 * first, first)) == ("aaa", "bbb")


def test_a_call_with_two_channels_needs_no_voice_encoder(predictor, call, monkeypatch):
    monkeypatch.delattr(Voices, "embed")
    assert list(predictor.timeline(call[0], RATE).summary()) == [0, 1]


def test_a_channel_that_speaks_late_is_still_a_party(predictor, call, monkeypatch):
    expected = predictor.timeline(call[0], RATE)
    monkeypatch.setattr("affect.inference.parties.assignment._SEGMENTS_AHEAD", 1)
    monkeypatch.setattr("affect.inference.parties.assignment.LEAST_SECONDS", 0)
    assert predictor.timeline(call[0], RATE) == expected


def test_only_computes_nothing_for_the_others_and_context_follows_the_party(
    predictor, mono, monkeypatch
):
    whole, heard = predictor.timeline(mono, parties="agent,caller"), []
    extract_all = predictor._extractor.extract_all

    def listen(clips):
        return extract_all(heard.append(len(clip[0]) / RATE) or clip for clip in clips)

    monkeypatch.setattr(predictor._extractor, "extract_all", listen)
    some = predictor.timeline(mono, parties="agent,caller", only="caller")
    assert turns_of(some) == turns_of(whole)
    np.testing.assert_allclose(heard, whole.lengths()[1::2], atol=1e-3)
    np.testing.assert_allclose(some.probabilities()[1::2], whole.probabilities()[1::2], atol=1e-5)
    for row in some.parties()["agent"]:
        assert {row.prediction, *row.probabilities.values()} == {None}


def test_a_stream_takes_names_for_its_channels(predictor, call):
    stream = predictor.stream(RATE, 2, "agent,caller", only="caller")
    rows = stream.feed(call[0]) + stream.close()
    assert [(r.party, bool(r.prediction)) for r in rows] == [("agent", False), ("caller", True)] * 3
    with pytest.raises(AffectError, match="live audio has one party on each channel"):
        predictor.stream(RATE, 1, "agent,caller")


def test_a_named_pipe_keeps_to_channels(predictor, mono, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.wav")
    threading.Thread(target=pipe.write_bytes, args=[mono.read_bytes()], daemon=True).start()
    assert list(predictor.timeline(pipe).parties()) == [0]


def test_rttm_is_written_as_pyannote_reads_it_and_gives_the_same_rows(run_cli, model, mono):
    from pyannote.database.util import load_rttm

    rttm, command = mono.with_name("out.rttm"), ("predict", mono, "--model", model, "--format=json")
    rows = json.loads(run_cli(*command, "--parties", "Zoë,caller", "--rttm", rttm)[1])
    read = list(load_rttm(rttm)["my_call"].itertracks(yield_label=True))
    assert [party for _, _, party in read] == ["Zoë", "caller"] * 3
    np.testing.assert_allclose([[*s] for s, _, _ in read], [[r["start"], r["end"]] for r in rows])
    assert json.loads(run_cli(*command, "--parties", rttm)[1]) == rows


def test_an_rttm_of_the_mix_gets_channels_and_short_rows(predictor, call, tmp_path):
    _, start, end = call[1][1]
    lines = [(f"{start} {end - start}", "007"), ("5 4", "1"), ("8 5", "1")]
    text = "".join(f"SPEAKER x 1 {when} <NA> <NA> {who} <NA> <NA>\n" for when, who in lines)
    (tmp_path / "x.rttm").write_text(f";; a comment\n{text}")
    timeline = predictor.timeline(call[0], RATE, tmp_path / "x.rttm")
    assert (timeline.rows[0].party, timeline.rows[0].channel) == ("007", 1)
    assert turns_of(timeline)[1:] == [(1, 5, 9), (1, 9, 13)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("SPEAKER other 1 0 1 <NA> <NA> a", "no turns of the recording 'my_call'"),
        ("SPEAKER my_call 1 0 1", "line 1: expected"),
        ("SPEAKER my_call 1 nan 1 <NA> <NA> a", "line 1: a turn starts"),
        ("SPEAKER my_call 1 500 1 <NA> <NA> a", "has speech at 500 s"),
        ("SPEAKER my_call 2 0 1 <NA> <NA> a", "a turn on channel 2"),
        ("start,end", "has no line such as"),
    ],
)
def test_a_wrong_rttm_file_is_explained(predictor, mono, tmp_path, line, message):
    (tmp_path / "x.rttm").write_text(line)
    with pytest.raises(AffectError, match=message):
        predictor.timeline(mono, parties=str(tmp_path / "x.rttm"))


@pytest.mark.parametrize(
    ("parties", "only", "message"),
    [
        (0, None, "from 1 to 20"),
        (2.5, None, "not 2.5"),
        ("a,,b", None, "empty name"),
        ("a,a", None, "different name"),
        ("agent,caller", "calller", "Did you mean 'caller'"),
        ("auto", "caller", "Name them"),
        (2, 2, "no party '2'"),
        (3, None, "3 parties for 2 channel"),
        ("agent", None, "channel 1 .* has speech"),
        ("gone.rttm", None, "cannot be read"),
    ],
)
def test_wrong_parties_are_explained(predictor, call, parties, only, message):
    with pytest.raises(AffectError, match=message):
        predictor.timeline(call[0], RATE, parties, only)


def test_memory_holds_no_more_than_a_few_segments(predictor, call, tmp_path, monkeypatch):
    """With embeddings of the right size in place of the encoder's, which take long."""

    def embed(_, clips):
        counts = (max(len(samples) // 1280, 1) for samples, _ in clips)
        return [Windows(np.zeros((n, 64), "f4"), np.full(n, 0.16, "f4")) for n in counts]

    monkeypatch.setattr(Voices, "embed", embed)

    def peak(repeats):
        soundfile.write(tmp_path / "long.flac", np.tile(call[0].sum(axis=1), repeats), RATE)
        tracemalloc.start()
        predictor.timeline(tmp_path / "long.flac")
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(48) - peak(16) < 0.25 * 32 * call[0][:, 0].nbytes


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_the_number_of_speakers_and_their_changes_are_found(count):
    random = np.random.default_rng(count)
    centres, segments, expected = random.normal(0, 0.5, (count, 64)), [], []
    for number in range(16):
        first, second = number % count, (number + number % 3 // 2) % count
        vectors = centres[[first] * 9 + [second] * 7] + random.normal(0, 0.5, (16, 64))
        segments.append(Windows(vectors, np.full(16, 0.16)))
        expected.append([Run(0, first), Run(9, second)][: 1 + (first != second)])
    assert diarise(segments) == expected


def test_more_parties_than_there_is_speech_for():
    assert diarise([Windows(np.ones((3, 64)), np.full(3, 0.16))], count=5) == [[Run(0, 0)]]


@given(st.lists(st.tuples(st.integers(0, 220), st.integers(1, 60))), st.integers(1, 70))
def test_spans_are_cut_alike_from_blocks_of_any_size(pairs, size):
    samples = np.arange(200, dtype="f4")[:, None]
    blocks = [(samples[first : first + size], 10) for first in range(0, 200, size)]
    cut = list(cut_spans(blocks, [Segment(None, 0, a / 10, (a + n) / 10) for a, n in pairs]))
    assert len(cut) == len(pairs)
    for span, (own, _) in cut:
        assert own.tolist() == span.cut((samples, 10))[0].tolist()


@pytest.mark.parametrize("command", ["predict", "analyse"])
def test_namesakes_do_not_share_an_rttm_files_turns(run_cli, tmp_path, command):
    for day in ("monday", "tuesday"):
        (tmp_path / day).mkdir()
        (tmp_path / day / "call.wav").touch()
    (rttm := tmp_path / "x.rttm").write_text("SPEAKER call 1 0 1 <NA> <NA> agent <NA> <NA>")
    out = ["--out", tmp_path / "out"] if command == "analyse" else []
    status, _, errors = run_cli(command, tmp_path, "--parties", rttm, *out)
    assert status == 1
    assert "cannot tell" in errors


def test_a_file_of_turns_under_another_ending_is_not_taken_for_a_name(model, calls, tmp_path):
    (turns := tmp_path / "turns.txt").write_text("SPEAKER 0 1 0.0 1.0 <NA> <NA> a <NA> <NA>\n")
    with pytest.raises(AffectError, match=r"ends in \.rttm"):
        affect.load(model).timeline(calls / "0.wav", parties=str(turns))
