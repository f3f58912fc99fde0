import re
from pathlib import Path

from affect.batch.description import load_batch
from affect.config import EXPERIMENTS, shipped
from affect.training.experiment import load_experiment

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
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
