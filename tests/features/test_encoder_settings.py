"""Encoders that differ from the published ones, as small random checkpoints beside transformers."""

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import layer_norm

from affect import AffectError
from affect.features import Pretrained
from affect.features.encoders import pretrained

NOISE = np.random.default_rng(0).normal(0.02, 0.1, 40 * 16000).astype("f4")
WAV2VEC2 = {"hidden_size": 48, "intermediate_size": 32, "num_hidden_layers": 2, "conv_dim": [8] * 7}


def frames_of(folder, precision="32"):
    return Pretrained(
        encoder=str(folder), layers="2", level="frames", precision=precision, accelerator="cpu"
    )


def second_layer(model, inputs):
    hidden = model.eval()(inputs, output_hidden_states=True).hidden_states[2][0]
    return layer_norm(hidden, hidden.shape[1:]).detach().numpy()


def random_whisper(**settings):
    torch.manual_seed(0)
    sizes = {"d_model": 128, "encoder_layers": 3, "encoder_ffn_dim": 32, "decoder_layers": 0}
    usual = {"encoder_attention_heads": 2, "init_std": 0.2}
    return transformers.WhisperModel(transformers.WhisperConfig(**sizes | usual | settings))


@pytest.mark.parametrize(("heads", "positions"), [(4, 1500), (1, 1500), (2, 250), (2, 2000)])
def test_whisper_takes_its_heads_and_positions_from_the_checkpoint(tmp_path, heads, positions):
    model = random_whisper(encoder_attention_heads=heads, max_source_positions=positions)
    model.save_pretrained(tmp_path)
    # It ends in silence, since transformers mirrors the last samples.
    samples = np.pad(NOISE[: positions * 320 - 400], (0, 400))
    bands = transformers.WhisperFeatureExtractor(chunk_length=positions // 50)
    inputs = bands(samples, sampling_rate=16000, return_tensors="pt").input_features
    expected = np.tile(second_layer(model.encoder, inputs), (2, 1))
    # Twice the samples must be cut into two pieces of all its positions.
    found = frames_of(tmp_path).build().extract(np.tile(samples, 2), 16000)
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("normalise", [False, True])
def test_do_normalize_is_read_where_transformers_saves_it(tmp_path, normalise):
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(**WAV2VEC2, feat_extract_norm="layer", conv_bias=True)
    model = transformers.Wav2Vec2Model(config)
    model.save_pretrained(tmp_path)
    # Left by an earlier save.
    transformers.Wav2Vec2FeatureExtractor(do_normalize=not normalise).save_pretrained(tmp_path)
    (tmp_path / "vocab.json").write_text('{"<pad>": 0, "<unk>": 1}')
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"))
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalise)
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(tmp_path)
    inputs = transformers.AutoFeatureExtractor.from_pretrained(tmp_path)(
        np.pad(NOISE[:16000], (0, 80)), sampling_rate=16000, return_tensors="pt"
    )
    found = frames_of(tmp_path).build().extract(NOISE[:16000], 16000)
    np.testing.assert_allclose(found, second_layer(model, inputs.input_values), atol=1e-3)


def test_what_would_be_misread_is_refused(tmp_path):
    random_whisper(activation_function="relu").save_pretrained(tmp_path / "relu")
    with pytest.raises(AffectError, match="activation 'relu'"):
        frames_of(tmp_path / "relu").build()
    config = transformers.Wav2Vec2Config(**WAV2VEC2, conv_stride=[5, 2, 2, 2, 2, 2, 1])
    transformers.Wav2Vec2Model(config).save_pretrained(tmp_path / "fine")
    with pytest.raises(AffectError, match="every 160 samples"):
        frames_of(tmp_path / "fine").build()


def test_a_clip_that_overflows_fp16_is_encoded_in_fp32(tmp_path, monkeypatch):
    model = random_whisper()
    model.encoder.layers[0].fc2.bias.data[0] = 1e6
    model.save_pretrained(tmp_path)
    types = {"16": torch.float16, "32": torch.float32}
    monkeypatch.setattr(pretrained, "encoder_dtype", lambda asked, device: types[asked])
    clips = [(NOISE[:length], 16000) for length in (4000, 9000)]
    for clip, found in zip(
        clips, frames_of(tmp_path, "16").build().extract_all(clips), strict=True
    ):
        assert np.isfinite(found).all()
        np.testing.assert_array_equal(found, frames_of(tmp_path).build().extract(*clip))


def test_features_that_are_not_finite_in_fp32_are_one_error(tmp_path):
    model = random_whisper()
    model.encoder.conv1.bias.data[0] = torch.nan
    model.save_pretrained(tmp_path)
    with pytest.raises(AffectError, match="not finite"):
        frames_of(tmp_path).build().extract(NOISE[:4000], 16000)
