import json
import os
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import affect
from affect import AffectError


def test_a_model_folder_runs_no_code(model, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    copy = shutil.copytree(model, tmp_path / "model")
    torch.save(Payload(), copy / "weights.safetensors")
    with pytest.raises(AffectError, match="damaged"):
        affect.load(copy)
    # Nor through an encoder's folder that it names.
    (tmp_path / "config.json").write_text('{"model_type": "wav2vec2"}')
    torch.save(Payload(), tmp_path / "pytorch_model.bin")
    spec = json.loads((copy / "model.json").read_text())
    spec["features"] = {"kind": "pretrained", "encoder": str(tmp_path)}
    (copy / "model.json").write_text(json.dumps(spec))
    with pytest.raises(AffectError, match=r"no model\.safetensors"):
        affect.load(copy)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda data: data.replace(b'version": ', b'version": 9'), "newer release"),
        ("model.json", lambda data: data[:40], "damaged"),
        ("weights.safetensors", lambda data: data[:-9], "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model, tmp_path, file, change, message):
    copy = shutil.copytree(model, tmp_path / "model")
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    with pytest.raises(affect.AffectError, match=message):
        affect.load(copy)


@pytest.mark.parametrize("has_checksum", [True, False])
def test_zeroed_weights_are_refused(model, tmp_path, has_checksum):
    folder = shutil.copytree(model, tmp_path / "model")
    if not has_checksum:
        described = json.loads((folder / "model.json").read_text())
        del described["files"]
        (folder / "model.json").write_text(json.dumps(described))
        assert affect.load(folder).classes
    weights = load_file(folder / "weights.safetensors")
    # A checksum finds any change. Without one, only a file of zeros can be told.
    zeroed = [name for name in weights if name.startswith("network") or not has_checksum]
    save_file(weights | {n: 0 * weights[n] for n in zeroed}, folder / "weights.safetensors")
    with pytest.raises(AffectError, match="damaged"):
        affect.load(folder)
