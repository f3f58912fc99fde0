import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from affect.config import EXPERIMENTS, shipped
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
        for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


@pytest.fixture
def users_folder(rows, sentences, write_table, tmp_path, monkeypatch):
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
    (tmp_path / "mine.yaml").write_text("experiments: [lstm]")


def test_the_manuals_commands_and_python_run(users_folder, run_cli):
    """In the README's order, with one epoch. Slurm and make have their own tests."""
    for experiment in ("lstm", "transformer"):
        assert run_cli("train", experiment, "--data", "emodb", "trainer.max_epochs=1")[0] == 0
    readme, ran = (ROOT / "README.md").read_text(), []
    pages = [
        readme,
        *((ROOT / p).read_text() for p in re.findall(r"\| \[.*\((docs/\S+)\)", readme)),
    ]
    for page in pages:
        names = {}
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
            if language == "python":
                exec(block, names)
            for line in re.findall(r"^affect .*", block, re.MULTILINE):
                if "[" in line or "--slurm" in line:
                    continue
                words = shlex.split(line, comments=True)[1:]
                if "<" in words:
                    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
                    subprocess.run(line, shell=True, check=True, env=os.environ | {"PATH": path})
                else:
                    status, _, errors = run_cli(
                        *words, *["trainer.max_epochs=1"] * (words[0] == "batch")
                    )
                    assert status == 0, (line, errors)
                ran.append(words[0])
    assert {"train", "predict", "evaluate", "export", "compare", "fuse", "batch"} <= set(ran)
