"""Import torchaudio beside any build of torch."""

import sys
from importlib import import_module
from typing import Any


def load_torchaudio() -> Any:
    """Its compiled extension fails beside a torch that was built for another CUDA version.

    The filterbanks are plain Python, so it is then imported as a build that has no extension.
    """
    try:
        return import_module("torchaudio")
    except (OSError, RuntimeError):
        loader: Any = sys.modules["torchaudio._extension.utils"]
        loader._load_lib = lambda name: False
        return import_module("torchaudio")
