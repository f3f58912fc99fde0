import av
import numpy as np
import pytest
from recordings import encode

from affect import AffectError
from affect.audio import decode, from_array, mix_down, resample


def tone(rate, hertz=440, seconds=0.5):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)).astype("f4")


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.wav", "pcm_s16le", 16000, "mono"),
        ("é %d: b.wav", "pcm_s24le", 96000, "stereo"),
        ("a.wav", "pcm_f32le", 44100, "7.1"),
        ("a.wav", "pcm_mulaw", 8000, "mono"),
        ("a.flac", "flac", 22050, "stereo"),
        ("a.mp3", "libmp3lame", 44100, "stereo"),
        ("a.m4a", "aac", 44100, "mono"),
        ("a.webm", "libopus", 48000, "stereo"),
        ("a.ogg", "libopus", 48000, "mono"),
    ],
)
def test_formats_give_the_same_tone(tmp_path, name, codec, rate, layout):
    channels = np.tile(tone(rate), (av.AudioLayout(layout).nb_channels, 1))
    samples = resample(*decode(encode(tmp_path / name, codec, rate, channels, layout)), 16000)
    assert len(samples) == pytest.approx(8000, abs=600)
    middle = samples[2000:6000]
    assert np.abs(np.fft.rfft(middle)).argmax() * 4 == 440
    assert middle.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.06)


def test_tags_in_an_old_encoding_do_no_harm(tmp_path):
    clean = encode(tmp_path / "a.wav", "pcm_s16le", 8000, tone(8000)[None], "mono")
    assert b"Lavf" in clean.read_bytes()
    (tmp_path / "b.wav").write_bytes(clean.read_bytes().replace(b"Lavf", "Töne".encode("cp1252")))
    np.testing.assert_array_equal(decode(tmp_path / "b.wav")[0], decode(clean)[0])


def test_channels_are_averaged(tmp_path):
    channels = np.stack([tone(8000), 0 * tone(8000)])
    samples, _ = decode(encode(tmp_path / "a.wav", "pcm_f32le", 8000, channels, "stereo"))
    np.testing.assert_allclose(samples, tone(8000) / 2)


@pytest.mark.parametrize(
    ("second", "inverted"),
    [
        (-tone(8000, seconds=90), True),
        (0.9 - tone(8000, seconds=90), True),
        (tone(8000, seconds=90) - 4, False),
        (-tone(8000, 900, 90), False),
        # Like the first for a whole block at a time, but not over the recording.
        (tone(8000, seconds=90) * np.repeat([-1, 1], 360000), False),
    ],
)
def test_an_inverted_channel_does_not_cancel_the_first(tmp_path, second, inverted):
    first = tone(8000, seconds=90) + 0.9
    channels = np.stack([first, second]).astype("f4")
    expected = (first - second if inverted else first + second) / 2
    from_file, _ = decode(encode(tmp_path / "a.wav", "pcm_f32le", 8000, channels, "stereo"))
    for found in (from_file, mix_down(from_array(channels))):
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_resampling_keeps_time_and_removes_what_would_alias():
    down = resample(tone(44100), 44100, 8000)
    np.testing.assert_allclose(down[50:-50], tone(8000)[50:-50], atol=1e-3)
    assert np.abs(resample(tone(16000, 6000), 16000, 8000)[50:-50]).max() < 1e-3
    assert len(resample(np.ones(1, "f4"), 48000, 8000)) == 1


@pytest.mark.parametrize("content", [b"", b"not audio at all", b"RIFF\x24\0\0\0WAVEfmt "])
def test_what_is_not_audio_is_named(tmp_path, content):
    (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(AffectError, match=r"bad\.wav"):
        decode(tmp_path / "bad.wav")


def test_arrays_of_any_type_and_orientation():
    pcm = np.array([-32768, 0, 16384, 8192], np.int16)
    same = [pcm, pcm / 32768, pcm.astype("i4") << 16, (pcm // 256 + 128).astype("u1")]
    for array in [*same, np.stack([pcm, pcm]), np.stack([pcm, pcm]).T]:
        assert mix_down(from_array(array)).tolist() == [-1, 0, 0.5, 0.25]
    for bad, cause in [
        ([], "empty"),
        ([0.1, np.nan], "NaN"),
        ([1, 2], "int64"),
        ([9e3], "-1 to 1"),
    ]:
        with pytest.raises(AffectError, match=cause):
            from_array(bad)


def test_a_long_recording_is_read_whole(tmp_path):
    samples = tone(8000, 441, seconds=300)
    decoded, _ = decode(encode(tmp_path / "a.wav", "pcm_f32le", 8000, samples[None], "mono"))
    np.testing.assert_array_equal(decoded, samples)


def test_a_damaged_packet_costs_only_itself(tmp_path, caplog):
    path = encode(tmp_path / "a.mp3", "libmp3lame", 16000, tone(16000, seconds=9)[None], "mono")
    np.memmap(path, np.uint8, "r+")[9000:9400] = 0
    assert len(decode(path)[0]) == pytest.approx(9 * 16000, rel=0.03)
    assert "a.mp3: audio with damaged parts" in caplog.text
