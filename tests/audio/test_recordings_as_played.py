"""Gaps, tracks, damage and telephone formats: the samples are those that a player would play."""

import io
import re
import struct
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import encode, mux

from affect import AffectError
from affect.audio import Flaw, decode, mono_frame, open_audio, read_blocks
from affect.audio.decoding.gaps import fill_gaps

RATE = 16000


def beeps(*starts, seconds=6, rate=RATE):
    """A tone of half a second at each start, over faint noise."""
    time = np.arange(seconds * rate) / rate
    sounding = sum((start <= time) & (time < start + 0.5) for start in starts)
    noise = np.random.default_rng(0).normal(0, 0.003, len(time))
    return (0.5 * sounding * np.sin(2 * np.pi * 440 * time) + noise).astype("f4")


def onsets(samples, rate):
    loud = np.flatnonzero(np.abs(samples) > 0.2) / rate
    return loud[np.diff(loud, prepend=-1) > 0.2].tolist()


def read(source, channel=None):
    """The times of the beeps, and the flaws."""
    flaws = []
    return onsets(*decode(source, channel, flaws.append)), flaws


def at(*times):
    return pytest.approx(times, abs=0.08)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.webm", "libopus"), ("a.mp4", "aac"), ("a.mkv", "flac"), ("a.ts", "aac")],
)
def test_a_gap_in_the_timestamps_is_silence(tmp_path, name, codec):
    track = (codec, RATE, beeps(1, 5), 0)
    path = mux(tmp_path / name, track, stamp=lambda _, time: time + 10 * (time > 3))
    assert read(path) == (at(1, 15), [])


def test_a_long_gap_takes_no_memory_and_an_absurd_one_is_refused(tmp_path):
    def with_gap(hours):
        track = ("libopus", RATE, beeps(1, 5), 0)
        return mux(tmp_path / "a.webm", track, stamp=lambda _, t: t + 3600 * hours * (t > 3))

    blocks = open_audio(with_gap(1)).blocks()
    tracemalloc.start()
    seconds = sum(len(block) / rate for block, rate in blocks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seconds == pytest.approx(3606, abs=0.1)
    assert peak < 10e6
    with pytest.raises(AffectError, match="gaps in its timestamps"):
        list(open_audio(with_gap(500)).blocks())


def silences(times):
    """What is put between frames of 20 ms with these timestamps."""
    frames = [mono_frame(np.zeros(20, "f4"), 1000) for _ in times]
    for frame, time in zip(frames, times, strict=True):
        frame.pts, frame.time_base = round(1000 * time), av.AVRational(1, 1000)
    pieces = list(fill_gaps(frames, 0.0, "a"))
    assert [piece for piece in pieces if not isinstance(piece, float)] == frames
    return [piece for piece in pieces if isinstance(piece, float)]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**32), st.floats(0.3, 1000), st.integers(40, 150))
def test_jitter_adds_nothing_and_hides_no_gap(seed, gap, place):
    times = 0.02 * np.arange(200) + np.random.default_rng(seed).uniform(-0.04, 0.04, 200)
    times[5] += 9999  # one wrong stamp
    times[10:30] = times[30]  # packets that were held up, and stamped as they came
    assert silences(times) == []
    times[place:] += gap
    assert silences(times) == [pytest.approx(gap, abs=0.05)]


def test_a_gap_counts_after_the_clock_starts_again():
    second = 0.02 * np.arange(100)
    assert silences(np.concatenate([second, second, second + 3])) == [pytest.approx(1)]


@pytest.mark.parametrize(("name", "codec"), [("a.mka", "flac"), ("a.opus", "libopus")])
def test_timestamps_may_start_at_five_hours(tmp_path, name, codec):
    assert read(mux(tmp_path / name, (codec, RATE, beeps(1, 5), 5 * 3600))) == (at(1, 5), [])


@pytest.mark.parametrize("subtype", ["OPUS", "VORBIS"])
def test_a_damaged_ogg_page_moves_nothing(tmp_path, subtype):
    starts = np.arange(0.2, 12)
    soundfile.write(tmp_path / "a.ogg", beeps(*starts, seconds=12), RATE, subtype)
    data = (tmp_path / "a.ogg").read_bytes()
    pages = [found.start() for found in re.finditer(b"OggS", data)]
    assert read(data) == (at(*starts), [])
    for page in pages[2:-2]:
        damaged = bytearray(data)
        damaged[page + 400] ^= 0xFF
        times, flaws = read(damaged)
        assert flaws == [Flaw.DAMAGED]
        assert times[-1] == pytest.approx(starts[-1], abs=0.08)
        # A beep may lose its start with the page, but none sounds where there was none.
        assert all((time - 0.15) % 1 < 0.6 for time in times)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_further_tracks_are_further_channels(tmp_path, name):
    first, second = ("aac", RATE, beeps(1, 5), 0), ("aac", 44100, beeps(2, rate=44100), 3)
    path = mux(tmp_path / name, first, second)
    for source in (path, path.read_bytes()):
        assert [read(source, channel) for channel in (0, 1)] == [(at(1, 5), []), (at(5), [])]
    with pytest.raises(AffectError, match=r"no channel 2\. It has 2"):
        decode(path, 2)


def test_a_pipe_gives_every_track_too(tmp_path):
    path = mux(tmp_path / "a.mkv", ("flac", RATE, beeps(1), 0), ("flac", RATE, beeps(4), 0))
    both = np.concatenate([block for block, _ in read_blocks(Pipe(path.read_bytes()))])
    assert [onsets(channel, RATE) for channel in both.T] == [at(1), at(4)]


def test_a_track_that_cannot_be_decoded_is_named(tmp_path):
    path = mux(tmp_path / "a.mkv", ("flac", RATE, beeps(1), 0), ("libopus", RATE, beeps(4), 0))
    assert read(path.read_bytes().replace(b"A_OPUS", b"A_WHAT")) == (at(1), [Flaw.UNREAD_TRACK])


@pytest.mark.parametrize(
    ("ending", "codec"), [("mp3", "libmp3lame"), ("adts", "aac"), ("ogg", "libopus")]
)
def test_rate_and_channels_may_change_midway(tmp_path, ending, codec):
    def part(rate, layout, *channels):
        return encode(
            tmp_path / f"a.{ending}", codec, rate, np.stack(channels), layout
        ).read_bytes()

    high = beeps(2, rate=48000)
    mono, stereo = part(24000, "mono", beeps(1, rate=24000)), part(48000, "stereo", high, high)
    assert read(mono + stereo) == (pytest.approx([1, 8], abs=0.2), [])
    assert read(stereo + mono, 1) == (pytest.approx([2, 7], abs=0.2), [])
    assert read(mono + part(48000, "stereo", high, 0 * high))[1] == [Flaw.MIXED_DOWN]


def test_one_bad_aac_packet_costs_only_itself(tmp_path):
    path = mux(tmp_path / "a.mp4", ("aac", RATE, beeps(1, 5), 0))
    with av.open(path) as container:
        packet = list(container.demux())[45]
    random, flagged = np.random.default_rng(0), 0
    for _ in range(60):
        data = bytearray(path.read_bytes())
        data[packet.pos : packet.pos + packet.size] = random.bytes(packet.size)
        times, flaws = read(data)
        assert [times[0], times[-1]] == pytest.approx([1, 5], abs=0.01)
        flagged += flaws == [Flaw.DAMAGED]
    assert flagged > 50


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        *[(name, "ULAW", 8000) for name in ("a.ul", "a.ULAW", "a.pcmu")],
        *[(name, "ALAW", 8000) for name in ("a.al", "a.alaw")],
        ("a.gsm", "GSM610", 8000),
        ("a.sln", "PCM_16", 8000),
        ("a.sln16", "PCM_16", 16000),
    ],
)
def test_headerless_telephone_formats(tmp_path, name, subtype, rate):
    soundfile.write(tmp_path / name, beeps(1, 5, rate=rate), rate, subtype, format="RAW")
    with (tmp_path / name).open("rb") as file:
        assert read(tmp_path / name) == read(file) == (at(1, 5), [])
    assert decode(tmp_path / name)[1] == rate


def test_g722_is_wideband(tmp_path):
    assert read(mux(tmp_path / "a.g722", ("g722", RATE, beeps(1, 5), 0))) == (at(1, 5), [])


def test_a_header_outranks_the_ending_and_without_either_it_is_refused(tmp_path):
    for name in ("a.ul", "a.raw", "a.pcm"):
        soundfile.write(tmp_path / name, beeps(1), RATE, "PCM_16", format="WAV")
        assert read(tmp_path / name) == (at(1), [])
    for name in ("a.raw", "a.pcm"):
        soundfile.write(tmp_path / name, beeps(1), RATE, "PCM_16", format="RAW")
        with pytest.raises(AffectError, match="does not say its sample rate"):
            decode(tmp_path / name)


@pytest.mark.parametrize(
    "kind", ["WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "MP3", "OGG", "webm"]
)
def test_a_file_that_is_cut_short_is_read_with_a_warning(tmp_path, caplog, kind):
    path = tmp_path / f"a.{kind.lower()}"
    if kind == "webm":
        mux(path, ("libopus", RATE, beeps(1, 5), 0))
    else:
        soundfile.write(path, beeps(1, 5), RATE, format=kind)
    assert read(path) == (at(1, 5), [])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert read(path) == (at(1), [Flaw.CUT_SHORT])
    assert not caplog.text
    decode(path)
    assert caplog.messages == [f"{path}: audio that is cut short, so its end is missing."]


@pytest.mark.parametrize("unknown", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_wav_of_unknown_length_is_whole(tmp_path, unknown):
    soundfile.write(tmp_path / "a.wav", beeps(1, 5), RATE)
    data = bytearray((tmp_path / "a.wav").read_bytes())
    for place in (4, data.index(b"data") + 4):
        struct.pack_into("<I", data, place, unknown)
    assert read(data) == (at(1, 5), [])


@pytest.mark.parametrize("tail", [b"", bytes(700), b"TAG" + b" " * 125])
def test_an_mp3_with_no_length_header_is_whole(tmp_path, tail):
    # Silence first, so that a length guessed from the bit rate is far too long.
    samples = np.concatenate([np.zeros(10 * RATE, "f4"), beeps(1, 5)])
    soundfile.write(tmp_path / "a.mp3", samples, RATE, bitrate_mode="VARIABLE")
    data = (tmp_path / "a.mp3").read_bytes()
    assert b"Xing" in data
    assert read(data.replace(b"Xing", bytes(4)) + tail) == (pytest.approx([11, 15], abs=0.2), [])
