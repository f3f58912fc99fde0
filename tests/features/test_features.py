import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import opensmile
import pytest
import soundfile
import torch
from torchaudio.transforms import MelSpectrogram

from affect import AffectError
from affect.audio import decode
from affect.data.corpora.synthetic import MANNERS, Voice, write_wav
from affect.data.manifest import build_manifest
from affect.features import Mel, Raw, Smile, extraction
from affect.features.cache import FeatureCache
from affect.features.degrade import degrade, over_the_telephone
from affect.features.extraction import Recordings

SPEECH = Voice(120, 1, 1).say(MANNERS["ang"], 1, np.random.default_rng(0)).astype("f4")
EVERY_SET = [
    (Mel(), 40),
    (Smile("is09"), 384),
    (Smile("is09", level="descriptors"), 32),
    (Smile("egemaps"), 88),
    (Smile("egemaps", level="descriptors"), 25),
    (Raw(), 160),
]


def test_mel_equals_torchaudios_transform():
    reference = MelSpectrogram(
        8000, 320, hop_length=128, n_mels=40, power=1, center=False, window_fn=torch.hamming_window
    )(torch.tensor(SPEECH))
    ours = Mel().build().extract(SPEECH, 8000)
    np.testing.assert_allclose(ours[:-1], reference.log().T, atol=1e-4)
    assert (len(ours) - 1) * 128 + 320 >= len(SPEECH), "the last samples are in the extra frame"


def test_descriptors_equal_opensmiles_own():
    smile = opensmile.Smile(
        opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.LowLevelDescriptors
    )
    ours = Smile("egemaps", level="descriptors").build().extract(SPEECH, 16000)
    np.testing.assert_array_equal(ours, smile.process_signal(SPEECH, 16000).to_numpy())


@pytest.mark.parametrize(("features", "width"), EVERY_SET)
def test_shape_and_odd_audio(features, width):
    frames = features.build().extract(SPEECH, 16000)
    assert frames.shape[1] == features.width == width
    assert len(frames) == pytest.approx(61 if features.kind == "mel" else 97, abs=3)
    for samples in (SPEECH[:1], SPEECH[:320], 0 * SPEECH, np.sign(SPEECH)):
        frames = features.build().extract(samples, 16000)
        assert len(frames) >= 1
        assert np.isfinite(frames).all()


def test_full_scale_does_not_wrap_round_in_opensmile():
    full = np.abs(np.sign(SPEECH - 0.01) + 1) / 2
    extract = Smile("is09").build().extract
    np.testing.assert_array_equal(extract(full, 16000), extract(full * (32767 / 32768), 16000))


def test_signal_normalisation_equation_4():
    samples = np.tile(np.array([0.1, 0.5], "f4"), 160)
    np.testing.assert_allclose(
        Raw().build().extract(samples, 16000).flatten(), [-1, 1] * 160, atol=1e-5
    )
    bands = Mel(normalisation="signal").build().extract(SPEECH, 16000)
    np.testing.assert_allclose([bands.mean(axis=0), bands.std(axis=0) - 1], 0, atol=1e-4)


@pytest.fixture
def clips(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECT_CACHE", str(tmp_path / "cache"))
    for number in range(4):
        write_wav(tmp_path / f"{number}.wav", SPEECH[number * 1000 :])
    return build_manifest("t", "table", tmp_path, [{"file": f"{n}.wav"} for n in range(4)])


def assert_fresh(manifest, features):
    cached = Recordings(manifest).features(features)
    for path, offset, length in zip(
        manifest.column("path"), cached.offsets, cached.lengths, strict=True
    ):
        expected = features.build().extract(*decode(Path(path)))
        np.testing.assert_allclose(cached.frames[offset : offset + length], expected, atol=1e-5)
    return cached


def test_the_cache_is_keyed_by_content_and_settings(clips, tmp_path, monkeypatch):
    assert_fresh(clips, Mel())
    assert_fresh(clips, Mel(hop_ms=10))
    assert_fresh(clips, Mel(normalisation="signal"))
    write_wav(tmp_path / "0.wav", SPEECH[::-1])
    assert_fresh(clips, Mel())

    monkeypatch.setattr(extraction, "decode", lambda path: pytest.fail(f"decoded {path} again"))
    (tmp_path / "1.wav").rename(tmp_path / "moved.wav")
    moved = build_manifest("t", "table", tmp_path, [{"file": "moved.wav"}])
    assert_fresh(moved, Mel(normalisation="neutral"))


def test_another_decoder_does_not_share_the_cache(clips, monkeypatch):
    files = set()
    for release in ("19.2", "19.3"):
        monkeypatch.setattr("affect.features.cache.version", {"av": release}.get)
        files.add(Recordings(clips).features(Mel()).file)
    assert len(files) == 2


@pytest.mark.parametrize(
    "damage", ["cut short", "killed writer", "no frames", "bad index", "one bit"]
)
def test_a_damaged_cache_heals(clips, damage):
    file = assert_fresh(clips, Mel()).file
    if damage == "cut short":
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2 + 1])
    elif damage == "killed writer":
        file.write_bytes(file.read_bytes() + b"half a row")
    elif damage == "no frames":
        file.unlink()
    elif damage == "one bit":
        np.memmap(file, np.uint8, "r+")[1003] ^= 64
    else:
        file.with_suffix(".npy").write_bytes(b"junk")
    FeatureCache(Mel()).add({"other": np.ones((900, 40), "f4")})
    assert_fresh(clips, Mel())
    other = FeatureCache(Mel()).locate(["other"])
    assert (other.frames[other.offsets[0] :] == 1).all()


def test_writers_at_once_lose_nothing(clips):
    def add(number):
        FeatureCache(Mel()).add({str(number): np.full((number, 40), number, "f4")})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(1, 17)))
    cached = FeatureCache(Mel()).locate([str(number) for number in range(1, 17)])
    for number, offset in enumerate(cached.offsets, start=1):
        assert (cached.frames[offset : offset + number] == number).all()


def test_frames_are_not_copied_to_other_processes(clips):
    cached = assert_fresh(clips, Mel())
    assert len(pickle.dumps(cached)) < cached.frames.nbytes / 10


def test_segments_and_bad_files(clips, tmp_path):
    def extract(*rows):
        return Recordings(build_manifest("t", "table", tmp_path, rows)).features(Mel())

    cached = extract({"file": "0.wav", "start": 0.25, "end": 0.75})
    expected = Mel().build().extract(decode(tmp_path / "0.wav")[0][4000:12000], 16000)
    np.testing.assert_allclose(cached.frames[cached.offsets[0] :], expected, atol=1e-5)

    (tmp_path / "bad.wav").write_text("no audio")
    with pytest.raises(AffectError, match=r"(?s)2 file.*bad\.wav.*0\.wav: lasts 1\.00 s"):
        extract({"file": "bad.wav"}, {"file": "1.wav"}, {"file": "0.wav", "start": 0, "end": 900})
    with pytest.raises(AffectError, match=r"(?s)gone\.wav.*lost\.wav"):
        extract({"file": "gone.wav"}, {"file": "lost.wav"})


def test_a_file_that_changes_during_extraction_is_not_cached_as_its_old_self(clips, tmp_path):
    recordings = Recordings(clips)
    write_wav(tmp_path / "0.wav", SPEECH[::-1])
    with pytest.raises(AffectError, match=r"0\.wav: changed"):
        recordings.features(Mel())
    write_wav(tmp_path / "0.wav", SPEECH)
    assert_fresh(clips, Mel())


def test_the_cache_is_listed_and_cleared_and_nothing_else_is(clips, tmp_path, run_cli):
    in_use = Recordings(clips).features(Mel())
    (tmp_path / "cache" / "thesis").mkdir()
    assert "sample_rate=8000 bands=40" in run_cli("cache")[1]
    assert run_cli("cache", "clear")[0] == 0
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["thesis"]
    assert_fresh(clips, Mel())
    # A run from before must fail, and never read the new file's frames as its own.
    with pytest.raises(FileNotFoundError):
        in_use.clip(0)


def test_speaker_means_are_subtracted(clips):
    spoken = Recordings(replace(clips, table=clips.table.assign(speaker=["a", "b", "a", "b"])))
    plain, centred = (spoken.features(Mel(normalisation=kind)) for kind in ("train", "speaker"))
    mean = (plain.clip(1).mean(axis=0) + plain.clip(3).mean(axis=0)) / 2
    np.testing.assert_allclose(centred.clip(3), plain.clip(3) - mean, atol=1e-5)
    assert spoken.keys == plain.keys, "a clip is still known by its audio alone"


def test_degraded_copies_differ_and_are_the_same_every_time(clips, tmp_path, monkeypatch):
    first = Recordings(clips).features(Mel(), copies=6)
    monkeypatch.setenv("AFFECT_CACHE", str(tmp_path / "another cache"))
    second = Recordings(clips).features(Mel(), copies=6)
    assert len({first.clip(row).tobytes() for row in range(28)}) == 28
    assert all(np.array_equal(first.clip(row), second.clip(row)) for row in range(28))
    assert np.isfinite(first.frames).all()


def test_most_copies_are_cut_to_their_speech_and_some_to_a_word(sentences):
    spoken, random = len(sentences[0]) / 16000, np.random.default_rng(0)
    copies = [degrade(np.pad(sentences[0], 32000), 16000, random) for _ in range(60)]
    seconds = np.array([len(samples) / rate for samples, rate in copies])
    # A copy is played up to an eighth faster or a seventh slower.
    word, tight = seconds < 1.2, np.abs(seconds / spoken - 1) < 0.25
    assert (word | tight | (seconds > 0.87 * (spoken + 4))).all()
    assert (word.mean(), tight.mean()) == pytest.approx((0.1, 0.7), abs=0.09)


def test_the_telephone_is_mu_law_at_8_khz():
    samples = (0.9 * np.sin(np.arange(4000) * 0.3)).astype("f4")
    heard, rate = over_the_telephone(samples, 8000)
    file = io.BytesIO()
    soundfile.write(file, samples, 8000, "ULAW", format="WAV")
    file.seek(0)
    assert rate == 8000
    # The two encoders may round a sample at a step's edge to different sides.
    assert np.mean(heard == soundfile.read(file, dtype="float32")[0]) > 0.95
