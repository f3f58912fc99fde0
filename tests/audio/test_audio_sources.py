"""Whatever a Python user holds: bytes, file objects and tensors, whole or as a stream."""

import io
import os
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from affect import AffectError
from affect.audio import decode, open_audio
from affect.inference.timeline import stream as streams

RATE = 8000
PCM = np.random.default_rng(0).integers(-9000, 9000, (4000, 2), dtype=np.int16)


@pytest.fixture
def wav(tmp_path):
    soundfile.write(tmp_path / "a.wav", PCM, RATE)
    return tmp_path / "a.wav"


def samples_of(audio):
    return np.concatenate([block for block, _ in audio.blocks()])


def test_encoded_audio_in_any_holder_can_be_read_twice(wav):
    data, just_written = wav.read_bytes(), io.BytesIO()
    just_written.write(data)
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    with wav.open("rb") as file, open(reading, "rb") as pipe:
        for held in (str(wav), data, bytearray(data), memoryview(data), just_written, file, pipe):
            audio = open_audio(held, RATE)
            assert audio.file == (held if isinstance(held, str) else None)
            np.testing.assert_array_equal(samples_of(audio), PCM / 32768)
            np.testing.assert_array_equal(decode(audio, channel=1)[0], PCM[:, 1] / 32768)
        assert not file.closed


def test_any_tensor():
    values = [0.5, -0.25, 0.0, 0.125]
    tensor = torch.tensor(values)
    for held in (
        *(values, tensor.bfloat16(), tensor.half(), tensor.double()[None], tensor.to_sparse()),
        *(tensor.clone().requires_grad_(), (tensor * 32768).short()),
    ):
        assert samples_of(open_audio(held, RATE)).tolist() == [[value] for value in values]


@pytest.mark.parametrize(
    "held",
    [
        *(None, 3, {"array": [0.1]}, [[0.1], [0.1, 0.2]], ["a.wav"], iter([0.1])),
        *(b"", b"not audio", PCM.tobytes(), io.StringIO("text")),
        *(torch.ones(9, dtype=torch.cfloat), torch.ones(9, device="meta")),
    ],
    ids=lambda held: type(held).__name__,
)
def test_what_is_no_audio_is_refused(held):
    with pytest.raises(AffectError):
        decode(open_audio(held, RATE))


def test_a_wrong_mode_or_rate_is_named(wav):
    with wav.open() as text, pytest.raises(AffectError, match="binary mode"):
        open_audio(text)
    with pytest.raises(AffectError, match="closed file"):
        open_audio(text)
    with pytest.raises(AffectError, match="8000 Hz, not 16000"):
        decode(open_audio(wav, 16000))


def test_bytes_cannot_name_another_file(wav, monkeypatch):
    monkeypatch.chdir(wav.parent)
    playlist = wav.with_name("list.ffconcat")
    playlist.write_text("ffconcat version 1.0\nfile a.wav\n")
    assert len(decode(playlist)[0]) == len(PCM)
    with playlist.open("rb") as file:
        for held in (playlist.read_bytes(), file):
            with pytest.raises(AffectError, match="cannot be read as audio"):
                decode(held)


class Recorder:
    """In place of the speech finder: keeps what the stream hands on."""

    def __init__(self, rate, channels):
        self.channels, self.seconds, self.chunks = channels, 0.0, []

    def feed(self, chunk):
        self.seconds += len(chunk) / RATE
        self.chunks.append(chunk)
        return []


def heard(chunks):
    recorder = Recorder(RATE, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "SpeechFinder", lambda *_: recorder)
        stream = streams.Stream(list, RATE, 2)
    for chunk in chunks:
        stream.feed(chunk)
    return np.concatenate(recorder.chunks)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, PCM.nbytes)), st.sampled_from([bytes, bytearray, memoryview]))
def test_a_stream_takes_pcm_bytes_split_anywhere(cuts, holder):
    data, edges = PCM.astype("<i2").tobytes(), [0, *sorted(cuts), PCM.nbytes]
    chunks = [holder(data[start:end]) for start, end in pairwise(edges)]
    np.testing.assert_array_equal(heard(chunks), PCM / 32768)


def test_a_stream_takes_tensors_and_refuses_the_rest(wav):
    tensor = torch.tensor(PCM / 32768, requires_grad=True)
    np.testing.assert_array_equal(heard(tensor.split(333)), PCM / 32768)
    for chunks in ([None], ["text"], [io.BytesIO()], [wav.read_bytes()], [b"\0", PCM]):
        with pytest.raises(AffectError):
            heard(chunks)
