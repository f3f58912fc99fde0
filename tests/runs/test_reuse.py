"""A run folder is used again only if it is whole, and its result would be the same."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest

import affect
from affect import AffectError
from affect.features import cache
from affect.models import NETWORKS
from affect.plugins.outside_code import describe_code
from affect.runs import provenance

SETTINGS = ["split.folds=2", "split.only=1", "trainer.max_epochs=1"]
NETWORK = """
from dataclasses import dataclass

from torch import nn

import own_helpers
from affect.models.base import Network, NetworkConfig, mean_frame


@dataclass(frozen=True)
class Config(NetworkConfig):
    kind: str = "own"

    def build(self, width, classes, waveform):
        return Own(width, classes)


class Own(Network):
    def __init__(self, width, classes):
        super().__init__()
        self.output = nn.Linear(width, classes)

    def forward(self, frames, lengths):
        return self.output(own_helpers.squash(mean_frame(frames, lengths)))
"""
HELPERS = "GAIN = 2\n\ndef squash(values):\n    return (GAIN * values).tanh()\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(network=NETWORK, helpers=HELPERS):
        for name, source in (("own_helpers", helpers), ("own_network", network)):
            (tmp_path / f"{name}.py").write_text(source)
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        monkeypatch.setitem(NETWORKS, "own", importlib.import_module("own_network").Config)

    return write


def test_an_edit_to_a_users_own_network_is_another_run(install, iemocap):
    def train():
        return affect.train("lstm", iemocap, None, [*SETTINGS, "model.kind=own"]).folder

    install()
    first = train()
    install(network=f"# A comment changes nothing.\n{NETWORK}")
    assert train() == first
    install(helpers=HELPERS.replace("GAIN = 2", "GAIN = 3"))
    assert train() != first


@pytest.mark.parametrize(
    ("old", "new"), [("tanh()", "relu()"), ("GAIN = 2", "GAIN = 3"), ("classes)\n\n", "9)\n\n")]
)
def test_an_edit_in_a_notebook_is_seen(old, new):
    def run_cell(source):
        names = {"__name__": "notebook"}
        exec(source.replace("import own_helpers", "").replace("own_helpers.", ""), names)
        return describe_code(names["Config"])

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "notebook", type(sys)("notebook"))
        cell = NETWORK + HELPERS
        assert run_cell(cell) == run_cell(cell) != run_cell(cell.replace(old, new))


def test_features_from_another_decoder_are_another_run(iemocap, tmp_path, monkeypatch):
    affect.train("lstm", iemocap, tmp_path / "run", SETTINGS)
    monkeypatch.setattr(cache, "version", lambda package: "99")
    with pytest.raises(AffectError, match="holds a run with other"):
        affect.train("lstm", iemocap, tmp_path / "run", SETTINGS)


def test_source_counts_towards_the_code_version_wherever_it_lies(tmp_path, monkeypatch):
    package = Path(affect.__file__).parent
    assert [name for name in provenance.CHANGES_NO_FIT if not (package / name).exists()] == []
    monkeypatch.setattr(provenance, "_PACKAGE", tmp_path)
    monkeypatch.setattr(provenance, "_source_digest", provenance._source_digest.__wrapped__)
    before = provenance.code_version()
    (tmp_path / "moved.py").write_text("gain = 2")
    assert provenance.code_version() != before


@pytest.mark.parametrize(("name", "data"), [("page.js", b"draw();"), ("a.safetensors", b"\xff")])
def test_scripts_and_weights_count_towards_the_package_digest(tmp_path, monkeypatch, name, data):
    monkeypatch.setattr(provenance, "_PACKAGE", tmp_path)
    monkeypatch.setattr(provenance, "_source_digest", provenance._source_digest.__wrapped__)
    (tmp_path / name).write_bytes(data)
    before = provenance.package_digest()
    (tmp_path / name).write_bytes(2 * data)
    assert provenance.package_digest() != before


@pytest.fixture(scope="module")
def finished(iemocap, tmp_path_factory):
    return affect.train("lstm", iemocap, tmp_path_factory.mktemp("finished"), SETTINGS)


DAMAGES = {
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "another class": lambda data: data.replace(b"anger", b"angdr"),
    "another JSON": lambda data: b"[]",
    "other digits": lambda data: data.replace(b"1", b"2"),
}


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("metrics.json", "cut"),
        ("metrics.json", "another JSON"),
        ("metrics.json", "other digits"),
        ("predictions.csv", "cut"),
        ("utterances.json", "other digits"),
        ("report.html", "zeroed"),
        ("model/weights.safetensors", "other digits"),
        ("model/heard.json", "cut"),
        ("model/model.json", "another class"),
        ("folds/1/fit.json", "another JSON"),
        ("folds/1/probabilities.npz", "zeroed"),
        ("folds/1/epochs.jsonl", "cut"),
        ("folds/final/model/weights.safetensors", "zeroed"),
    ],
)
def test_the_same_command_repairs_a_damaged_run(finished, iemocap, tmp_path, run_cli, name, damage):
    folder = shutil.copytree(finished.folder, tmp_path / "run")
    (folder / name).write_bytes(DAMAGES[damage]((folder / name).read_bytes()))
    if name in ("metrics.json", "utterances.json"):
        status, _, errors = run_cli("compare", folder, finished.folder)
        assert (status, "damaged" in errors) == (1, True)
    result = affect.train("lstm", iemocap, folder, SETTINGS)
    assert result.uar == finished.uar
    assert result.predictions.equals(finished.predictions)
    for kept in (
        "predictions.csv",
        "model/weights.safetensors",
        "model/heard.json",
        "model/model.json",
    ):
        assert (folder / kept).read_bytes() == (finished.folder / kept).read_bytes()
    assert "</html>" in (folder / "report.html").read_text()


def test_a_run_that_lost_its_identity_is_refused(finished, iemocap, tmp_path):
    folder = shutil.copytree(finished.folder, tmp_path / "run")
    (folder / "run.json").write_text("{")
    with pytest.raises(AffectError, match=r"damaged run\.json"):
        affect.train("lstm", iemocap, folder, SETTINGS)


def test_a_run_without_checksums_is_refused_if_it_lacks_a_column(tmp_path, run_cli):
    stored = Path(__file__).parents[1] / "stored/format-1/lstm"
    file = shutil.copytree(stored, tmp_path / "run") / "utterances.json"
    file.write_text(file.read_text().replace('"label"', '"lebal"'))
    assert "utterances.json is missing or damaged" in run_cli("compare", file.parent, stored)[2]
