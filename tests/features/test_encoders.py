import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import layer_norm

from affect import AffectError
from affect.features import Pretrained
from affect.features.encoders.weights import find_encoder
from affect.features.threads import map_on_all_cores

TINY = Pretrained(encoder="openai/whisper-tiny", layers="1,3", precision="32", accelerator="cpu")
FRAMES = replace(TINY, level="frames")


def normalised(hidden, layers):
    rows = [layer_norm(hidden[layer][0], hidden[layer].shape[2:]) for layer in layers]
    return torch.cat(rows, dim=1).detach().numpy()


BASE = replace(FRAMES, encoder="openai/whisper-base")


@pytest.fixture(scope="module")
def padded_call():
    """Whisper as transformers runs it."""
    bands = transformers.WhisperFeatureExtractor()
    encoder = transformers.WhisperModel.from_pretrained(BASE.encoder).encoder

    def call(samples):
        inputs = bands(samples, sampling_rate=16000, return_tensors="pt").input_features
        return normalised(encoder(inputs, output_hidden_states=True).hidden_states, [1, 3])

    return call


def test_fully_padded_it_equals_transformers(sentences, padded_call):
    padded = np.pad(sentences[0], (0, 480000 - len(sentences[0])))
    np.testing.assert_allclose(BASE.build().extract(padded, 16000), padded_call(padded), atol=2e-3)


def test_stand_ins_come_close_to_the_padding(sentences, padded_call):
    for samples in sentences[:2]:
        ours = BASE.build().extract(samples, 16000)
        theirs = padded_call(samples)[: len(ours)]
        assert len(ours) == -(-len(samples) // 320)
        # With no stand-ins it is about 0.97.
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("precision", ["32", "auto"])
def test_a_clip_is_encoded_alike_whatever_it_is_packed_with(sentences, precision):
    encoder = replace(FRAMES, precision=precision).build()
    clips = [(samples[:length], 16000) for samples in sentences for length in (1, 9000, 9100, None)]
    packed = map_on_all_cores(encoder.extract_all, [clips[:9], clips[9:]])
    for clip, frames in zip(clips, packed, strict=True):
        np.testing.assert_allclose(
            frames, encoder.extract(*clip), atol=1e-4 if precision == "32" else 0.5
        )


def test_a_clip_over_30_s_is_windowed_and_not_cut(sentences):
    long = np.resize(np.concatenate(sentences), 50 * 16000)
    halves = [FRAMES.build().extract(half, 16000) for half in np.split(long, 2)]
    np.testing.assert_allclose(
        FRAMES.build().extract(long, 16000), np.concatenate(halves), atol=1e-4
    )
    np.testing.assert_allclose(
        TINY.build().extract(long, 16000)[0], np.mean(halves, (0, 1)), atol=1e-4
    )


def test_the_noise_floor_hides_a_fainter_noise(sentences):
    noisy = sentences[0] + np.random.default_rng(0).normal(0, 1e-3, len(sentences[0])).astype("f4")
    plain, floored = (
        np.abs(
            features.build().extract(sentences[0], 16000) - features.build().extract(noisy, 16000)
        ).mean()
        for features in (TINY, replace(TINY, noise_floor=20))
    )
    assert floored < plain / 3


def test_silence_and_gain_can_be_made_to_matter_less(sentences):
    def distance(features, other):
        return np.abs(
            features.build().extract(sentences[0], 16000) - features.build().extract(other, 16000)
        ).mean()

    quiet, late = sentences[0] / 20, np.pad(sentences[0], (0, 64000))
    assert distance(replace(TINY, equal_loudness=True), quiet) < 1e-4 < distance(TINY, quiet) / 100
    assert distance(replace(TINY, skip_silence=True), late) < distance(TINY, late) / 5


@pytest.mark.parametrize(
    ("depth", "layers"), [(4, "2,3,4"), (6, "3,4,5"), (12, "5,6,7,8"), (24, "10,12,14,16")]
)
def test_any_size_gets_its_middle_layers(tmp_path, depth, layers):
    transformers.WhisperConfig(encoder_layers=depth).save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").touch()
    assert Pretrained(encoder=str(tmp_path)).pinned().layers == layers


def test_a_local_folder_in_shards_works_and_is_pinned_to_its_weights(sentences, tmp_path):
    model = transformers.WhisperModel.from_pretrained(TINY.encoder)
    model.save_pretrained(tmp_path, max_shard_size="20MB")
    local = replace(TINY, encoder=str(tmp_path)).pinned()
    np.testing.assert_array_equal(*(f.build().extract(sentences[0], 16000) for f in (local, TINY)))
    shutil.copy(*sorted(tmp_path.glob("*.safetensors"))[-2:])
    find_encoder.cache_clear()
    with pytest.raises(AffectError, match="not those of"):
        local.build()


def test_once_downloaded_an_encoder_needs_no_network():
    pinned = TINY.pinned()
    pinned.build()
    code = (
        "import socket; socket.socket.connect = socket.getaddrinfo = lambda *_: exit(1)\n"
        f"from affect.features import Pretrained; {pinned!r}.build(); {TINY!r}.build()"
    )
    assert len(pinned.revision) == 40
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_missing_encoder_is_one_message(iemocap, tmp_path):
    command = [sys.executable, "-m", "affect", "train", "whisper", "--data", iemocap]
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    said = [line for line in done.stderr.splitlines() if not line.startswith("warning:")]
    assert (done.returncode, len(said)) == (1, 1), done.stderr
    assert "openai/whisper-small" in said[0]


def reference_wav2vec2(name, samples, layers):
    # Ours hears a little silence past the end, so that the last 20 ms get a token too.
    samples = np.pad(samples, (0, -len(samples) % 320 + 80))
    inputs = transformers.Wav2Vec2FeatureExtractor()(
        samples, sampling_rate=16000, return_tensors="pt"
    )
    model = transformers.AutoModel.from_pretrained(name)
    return normalised(model(inputs.input_values, output_hidden_states=True).hidden_states, layers)


def test_wav2vec2_by_name(sentences):
    name = "facebook/wav2vec2-base-960h"
    ours = replace(FRAMES, encoder=name).build().extract(sentences[0], 16000)
    np.testing.assert_allclose(ours, reference_wav2vec2(name, sentences[0], [1, 3]), atol=1e-3)


@pytest.mark.parametrize("kind", ["hubert", "wavlm"])
@pytest.mark.parametrize("large", [False, True])
def test_hubert_and_wavlm(sentences, tmp_path, kind, large):
    sizes = {
        "hidden_size": 48,
        "intermediate_size": 32,
        "num_hidden_layers": 4,
        "conv_dim": [8] * 7,
    }
    config = transformers.AutoConfig.for_model(kind, do_stable_layer_norm=large, **sizes)
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config)
    torch.nn.init.normal_(model.encoder.layer_norm.weight)
    model.save_pretrained(tmp_path)
    features = replace(FRAMES, encoder=str(tmp_path))
    each = map_on_all_cores(features.build().extract_all, [[(s, 16000)] * 2 for s in sentences])
    for samples, ours in zip(sentences, list(each)[::2], strict=True):
        np.testing.assert_allclose(ours, reference_wav2vec2(tmp_path, samples, [1, 3]), atol=1e-3)
