"""What `affect embed` does."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np

from affect.config import require
from affect.inference.embedding import SPAN_COLUMNS, is_table, listed_clips
from affect.inference.predictor import Predictor
from affect.storage import replacing


def write_embeddings(predictor: Predictor, files: Sequence[str], out: Path) -> tuple[int, ...]:
    """A row per file, or per row of one table, which also gives its spans. Returns the shape."""
    require(out.suffix == ".npz", f"{out} should end in .npz")
    require(not out.exists() or _holds_embeddings(out), f"{out} exists. Choose another --out.")
    table = listed_clips(files).table
    vectors = predictor.embed(table.assign(file=table["path"]))
    arrays = {"file": table["file"].to_numpy(str), "embedding": vectors}
    if is_table(files[0]):
        arrays |= {name: table[name].to_numpy(float) for name in SPAN_COLUMNS}
    out.parent.mkdir(parents=True, exist_ok=True)
    # Not np.savez, which cannot name an array "file".
    with replacing(out) as draft, ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return vectors.shape


def _holds_embeddings(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        names = {name.removesuffix(".npy") for name in archive.namelist()}
    return names - set(SPAN_COLUMNS) == {"file", "embedding"}
