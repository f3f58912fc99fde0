import io
import shutil
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import affect
from affect import AffectError
from affect.features.base import Extractor
from affect.models.folder import load_model

CLOSE = {"atol": 1e-5, "rtol": 0}


@pytest.fixture
def files(rows):
    return [row["file"] for row in rows[:6]]


@pytest.fixture
def predictor(model):
    return affect.load(model)


def test_every_route_gives_the_same_vector(predictor, files, write_table):
    samples, rate = soundfile.read(files[0], dtype="float32")
    with open(files[0], "rb") as file:
        encoded = file.read()
    expected = predictor.embed(files[0])
    assert (expected.shape, expected.dtype) == ((128,), np.float32)
    for vector in (
        predictor.embed(encoded),
        predictor.embed(io.BytesIO(encoded)),
        predictor.embed(samples, rate),
        predictor.embed(samples.tolist(), rate),
        predictor.embed(torch.tensor(samples), rate),
        predictor.embed([samples, samples[::-1]], rate)[0],
        predictor.embed([files[1], encoded])[1],
        predictor.embed(np.array(files))[0],
        predictor.embed(pd.Series(files))[0],
        predictor.embed(iter(files))[0],
        predictor.embed(pd.DataFrame({"file": files}))[0],
        predictor.embed(write_table([{"file": file} for file in files]))[0],
    ):
        np.testing.assert_allclose(vector, expected, strict=True, **CLOSE)


def test_the_output_layers_turn_it_into_the_prediction(predictor, model, files):
    logits = load_model(model).network.head(torch.tensor(predictor.embed(files)))
    predicted = [list(predictor.predict(file).probabilities.values()) for file in files]
    np.testing.assert_allclose(logits.softmax(1).detach(), predicted, **CLOSE)


def test_rows_keep_their_order_and_repeats_and_are_cached(predictor, files):
    listed = [files[number] for number in (3, 0, 3, 5, 1)]
    alone = [predictor.embed(*soundfile.read(file)) for file in listed]
    np.testing.assert_allclose(predictor.embed(listed), alone, **CLOSE)
    with patch.object(Extractor, "extract_all", side_effect=AssertionError("extracted again")):
        np.testing.assert_allclose(predictor.embed(listed), alone, **CLOSE)


def test_a_table_names_channels_and_spans(predictor, model, files, write_table, run_cli, tmp_path):
    left, right = (soundfile.read(file, frames=6400)[0] for file in files[:2])
    soundfile.write(call := tmp_path / "call.wav", np.c_[left, right], 16000, "FLOAT")
    spans = [(1, 0.1, 0.4), (0, 0, 0.25)]
    rows = [
        {"file": call.name, "channel": c, "start": start, "end": end} for c, start, end in spans
    ]
    expected = predictor.embed([right[1600:], left[:4000]], 16000)
    np.testing.assert_allclose(
        predictor.embed(pd.DataFrame(rows).assign(file=call)), expected, **CLOSE
    )

    out = tmp_path / "spans.npz"
    assert run_cli("embed", write_table(rows), "--model", model, "--out", out)[0] == 0
    with np.load(out, allow_pickle=False) as saved:
        np.testing.assert_allclose(saved["embedding"], expected, **CLOSE)
        assert list(zip(saved["channel"], saved["start"], saved["end"], strict=True)) == spans


@pytest.mark.parametrize(
    "cell", [{"channel": -1}, {"channel": 0.5}, {"start": -0.2}, {"end": "soon"}, {"file": None}]
)
def test_a_bad_cell_is_named(predictor, files, cell):
    with pytest.raises(AffectError, match=r"at:\s+index 1$"):
        predictor.embed(pd.DataFrame([{"file": files[0]}, {"file": files[1]} | cell]))


def test_the_command_embeds_a_folder_and_replaces_only_embeddings(
    predictor, model, files, run_cli, tmp_path
):
    (folder := tmp_path / "audio").mkdir()
    copies = [str(shutil.copy(file, folder / f"{n}.wav")) for n, file in enumerate(files)]
    command = ("embed", folder, "--model", model, "--out", out := tmp_path / "vectors.npz")
    assert [run_cli(*command)[0] for _ in range(2)] == [0, 0]
    with np.load(out, allow_pickle=False) as saved:
        assert (list(saved), saved["file"].tolist()) == (["file", "embedding"], copies)
        np.testing.assert_array_equal(saved["embedding"], predictor.embed(files))
        np.testing.assert_array_equal(saved["embedding"], predictor.embed(folder))

    np.savez(out, mine=[1])
    status, _, errors = run_cli(*command)
    assert (status, list(np.load(out))) == (1, ["mine"])
    assert "exists" in errors


def test_unreadable_silent_and_missing_input(predictor, files, tmp_path, caplog):
    for nothing in ([], tmp_path, pd.DataFrame({"file": []})):
        with pytest.raises(AffectError, match="no recordings"):
            predictor.embed(nothing)
    with pytest.raises(AffectError, match="pass sample_rate"):
        predictor.embed(torch.zeros(8000))

    (tmp_path / "broken.wav").write_text("no audio")
    with pytest.raises(AffectError, match=r"(?s)2 file.*gone\.wav.*broken\.wav"):
        predictor.embed([files[0], tmp_path / "broken.wav", tmp_path / "gone.wav"])

    soundfile.write(silent := tmp_path / "silent.wav", np.zeros(8000), 16000)
    vectors = predictor.embed([files[0], silent])
    np.testing.assert_allclose(vectors[1], predictor.embed(np.zeros(8000), 16000), **CLOSE)
    assert "silent.wav" in caplog.text


def test_a_model_that_subtracts_each_speakers_mean(iemocap, files, tmp_path):
    data = affect.SpeechDataModule(iemocap, overrides=["features.normalisation=speaker"])
    affect.EmotionModule(data).save(tmp_path / "model")
    predictor, table = affect.load(tmp_path / "model"), pd.DataFrame({"file": files})
    by_table = predictor.embed(table.assign(speaker=[1, 1, 1, 2, 2, 2]))
    known = predictor.for_speaker(files[:3])
    np.testing.assert_allclose(known.embed(files[:3]), by_table[:3], **CLOSE)

    for speakers in ([1, 1, 1, 1, None, None], [1, 1, 1, 1, 1, 2]):
        with pytest.raises(AffectError, match="every row's speaker"):
            predictor.embed(table.assign(speaker=speakers))
    with pytest.raises(AffectError, match="for_speaker"):
        predictor.embed(files[0])
