import ast
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import soundfile

import affect
from affect.config import EXPERIMENTS, shipped
from affect.features import FEATURE_SETS
from affect.models import NETWORKS
from affect.training.experiment import load_experiment
from affect.workflows.batch_file import load_batch

ROOT = Path(__file__).parents[1]


def example(page):
    return re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_settings_page_lists_exactly_the_settings():
    table = (ROOT / "docs/training.md").read_text().split("## Settings")[1].split("\n## ")[0]
    listed = {
        key
        for row in table.splitlines()
        for key in re.findall(r"`(.+?)`", row.split(" | ")[0])
        if row.startswith("|")
    }
    assert listed == {key for name in shipped(EXPERIMENTS) for key in load_experiment(name).flat()}


def test_the_yaml_examples_load(tmp_path):
    (tmp_path / "experiment.yaml").write_text(example("training.md"))
    assert load_experiment(tmp_path / "experiment.yaml").features.kind == "egemaps"
    (tmp_path / "batch.yaml").write_text(example("batches.md"))
    assert len(load_batch(tmp_path / "batch.yaml").variants) == 4


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("affect/**/*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


@pytest.fixture
def users_folder(rows, sentences, calls, iemocap, compare, write_table, tmp_path, monkeypatch):
    """What the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AFFECT_DATA", str(tmp_path / "corpora"))
    monkeypatch.setenv("AFFECT_CACHE", str(tmp_path / "cache"))
    write_table(rows[:16], "calls.csv")
    letters = {"anger": "W", "happiness": "F", "neutral": "N", "sadness": "T"}
    (emodb := tmp_path / "corpora/emodb/wav").mkdir(parents=True)
    for number, row in enumerate(rows[16:32]):
        shutil.copy(row["file"], emodb / f"0{number % 2}a{number:02}{letters[row['label']]}a.wav")
    (tmp_path / "audio").symlink_to(emodb)
    soundfile.write("call.wav", np.pad(sentences[0][:, None], [(8000, 16000), (0, 1)]), 16000)
    (tmp_path / "ordinary-calls").symlink_to(calls)
    (tmp_path / "mine.yaml").write_text("experiments: [lstm]")
    (tmp_path / "IEMOCAP_full_release").symlink_to(iemocap)
    (tmp_path / "ComParE2018_SelfAssessedAffect").symlink_to(compare)
    with patch.dict(NETWORKS), patch.dict(FEATURE_SETS):
        yield


def test_the_manuals_commands_and_python_run(users_folder, run_cli):
    """In the README's order, with one epoch and without Slurm, which has its own tests."""
    for experiment in ("lstm", "transformer"):
        assert run_cli("train", experiment, "--data", "emodb", "trainer.max_epochs=1")[0] == 0
    readme, ran = (ROOT / "README.md").read_text(), []
    pages = [
        readme,
        *((ROOT / p).read_text() for p in re.findall(r"\| \[.*\((docs/\S+)\)", readme)),
    ]
    for page in pages:
        names = {"__name__": "__main__"}
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
            if language == "python":
                exec(block, names)
            for line in re.findall(r"^affect .*", block, re.MULTILINE):
                if "[" in line:
                    continue
                words = shlex.split(line.replace(" --slurm", ""), comments=True)[1:]
                if "<" in words:
                    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
                    subprocess.run(line, shell=True, check=True, env=os.environ | {"PATH": path})
                else:
                    status, _, errors = run_cli(
                        *words, *["trainer.max_epochs=1"] * (words[0] == "batch")
                    )
                    assert status == 0, (line, errors)
                ran.append(words[0])
    commands = {"train", "predict", "evaluate", "embed", "export", "compare", "fuse", "batch"}
    commands |= {"adapt", "analyse"}
    assert commands <= set(ran)


def test_the_docstrings_examples_run(users_folder, rows):
    """With a small model in runs/calls, and with networks that train for one epoch."""
    import pytorch_lightning
    import torch

    def run(documented):
        exec(textwrap.dedent(inspect.getdoc(documented).split("Example:\n")[1]), names)

    def train(experiment, data, out=None, overrides=()):
        assert load_experiment(experiment, overrides)
        own = [setting for setting in overrides if setting.startswith("model.")]
        return real_train("lstm", data, out, [*own, "split.folds=2", "trainer.max_epochs=1"])

    real_train, files = affect.train, [row["file"] for row in rows]
    model = affect.load(train("lstm", "calls.csv", "runs/calls").folder)
    names = {"__name__": "__main__", "affect": affect, "torch": torch, "dataclass": dataclass}
    names |= {"pytorch_lightning": pytorch_lightning, "Path": Path, "model": model}
    names |= {"chunk": np.zeros(800), "timeline": model.timeline("call.wav")}
    with patch.object(affect, "train", train):
        for documented in (affect.NetworkConfig, affect.FeatureSet, affect.register, real_train):
            run(documented)
    for name in ("load", "evaluate", "adapt", "export"):
        run(getattr(affect, name))
    for name in ("predict", "predict_files", "timeline", "stream", "embed"):
        run(getattr(model, name))
    for name in ("IemocapDataModule", "CompareDataModule", "SpeechDataModule", "EmotionModule"):
        run(getattr(affect, name))
    run(affect.EmotionModule.save)
    run(names["timeline"].save)
    assert names["vectors"].shape == (16, 128)
    assert affect.load("my-model").classes == model.classes

    by_speaker = ["features.normalisation=speaker", "split.folds=2", "trainer.max_epochs=1"]
    names["model"] = affect.load(affect.train("lstm", "calls.csv", None, by_speaker).folder)
    names |= {"agent_files": files[:4], "caller_files": files[4:8]}
    run(model.for_speaker)


def test_type_checkers_and_completion_know_every_public_name():
    tree = ast.parse(Path(affect.__file__).read_text())
    imported = {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    assert set(affect.__all__) <= (imported | defined) & set(dir(affect))
    assert [getattr(affect, name).__name__ for name in affect.__all__] == affect.__all__
