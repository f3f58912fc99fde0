"""What `affect embed` does."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np

from affect.config import require
from affect.inference.embedding import is_table, listed_clips
from affect.inference.predictor import Predictor
from affect.storage import replacing

_SPANS = ("channel", "start", "end")


def write_embeddings(predictor: Predictor, files: Sequence[str], out: Path) -> tuple[int, ...]:
    """A row per file, or per row of one table, which also gives its spans. Returns the shape."""
    require(out.suffix == ".npz", f"{out} should end in .npz")
    require(not out.exists() or _holds_embeddings(out), f"{out} exists. Choose another --out.")
    table = listed_clips(files).table
    arrays = {"file": table["file"].to_numpy(str), "embedding": predictor.embed(table)}
    if is_table(files[0]):
        arrays |= {name: table[name].to_numpy(float) for name in _SPANS}
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    return arrays["embedding"].shape


def _holds_embeddings(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        names = {name.removesuffix(".npy") for name in archive.namelist()}
    return names - set(_SPANS) == {"file", "embedding"}
