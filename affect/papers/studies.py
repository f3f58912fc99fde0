"""Each study: the batch that it needs, and what it makes of the results."""

from collections.abc import Callable, Sequence
from pathlib import Path

from affect.config import require
from affect.data.loading import read_corpus
from affect.errors import AffectError, suggestion
from affect.papers import compare, iemocap, window_sweep
from affect.papers.labels import labels
from affect.papers.products import Products
from affect.runs.folder import folder_name, numbered
from affect.runs.mlflow.store import Store
from affect.storage.checksums import digest
from affect.workflows.batch import BatchResult, run_batch
from affect.workflows.batch_file import load_batch

# The batch that a study needs, and its tables. The labels study trains nothing.
STUDIES: dict[str, tuple[str, Callable[[BatchResult], Products] | None]] = {
    "compare-table2": ("compare-table2", compare.table2),
    "compare-search": ("compare-search", compare.search),
    "iemocap-table1": ("iemocap-table1", iemocap.table1),
    "iemocap-table2": ("iemocap-slices", iemocap.table2),
    "iemocap-table3": ("iemocap-slices", iemocap.table3),
    "iemocap-table4": ("iemocap-table4", iemocap.table4),
    "iemocap-windows": ("iemocap-windows", window_sweep.sweep),
    "iemocap-labels": ("iemocap-slices", None),
}
_NEEDS_ONE_OF = {"iemocap-table2": ("sex", "style"), "iemocap-table3": ("agreement",)}
# CREMA-D's clips last about 250 frames, so IEMOCAP's windows would hold each of them whole.
_STAND_IN_WINDOWS = "grid.windows.size=40,80,120,160,200"


def run_study(
    name: str, data: str | None, out: Path | None, overrides: Sequence[str], slurm: bool = False
) -> tuple[Products, Path]:
    """The studies of one paper share a folder, so none trains what another already has."""
    if name not in STUDIES:
        raise AffectError(f"unknown study '{name}'. {suggestion(name, STUDIES)}")
    batch_name, make = STUDIES[name]
    batch = load_batch(batch_name, data, overrides)
    experiment = batch.variants[0].experiment
    manifest = read_corpus(experiment.data)
    if name == "iemocap-windows" and manifest.name == "crema-d-as-iemocap":
        batch = load_batch(batch_name, data, [_STAND_IN_WINDOWS, *overrides])
    if name.startswith("compare"):
        compare.require_development(manifest, experiment)
    if columns := _NEEDS_ONE_OF.get(name):
        names = " or ".join(columns)
        require(any(map(manifest.has, columns)), f"{name} needs a column named {names}")
    out = out or Path("runs", folder_name(f"{name.partition('-')[0]}-paper-{manifest.name}"))
    if make is None:
        products = labels(manifest)
    else:
        done = run_batch(batch, out, slurm)
        done.raise_failures()
        products = make(done)

    # Tables that say something else, as after a quick trial run, go beside the earlier ones.
    first, table = next(iter(products.tables.items()))
    for folder in numbered(out.absolute() / name):
        old = folder / f"{first}.md"
        if not folder.exists() or (old.exists() and old.read_bytes() == table.markdown().encode()):
            break
    folder.mkdir(parents=True, exist_ok=True)
    products.write(folder)
    files, params = sorted(folder.glob("[!.]*")), {"overrides": " ".join(overrides)}
    Store().log_files(manifest.name, name, files, digest(table.markdown()), {}, params)
    return products, folder
