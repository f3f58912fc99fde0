import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from affect.features import Smile

EXTRACT = """
import sys, numpy as np, opensmile
from affect.features import smile

assert not opensmile.__file__.isascii() and not smile.__file__.isascii()
[frames] = smile.Smile(kind="egemaps").build().compute_all([np.load("samples.npy")])
np.save("frames.npy", frames)
"""


def test_opensmile_installed_in_a_folder_that_is_not_ascii(sentences, tmp_path):
    folder, samples = tmp_path / "José Núñez 音声", sentences[0][:8000]
    for package in ("affect", "opensmile"):
        shutil.copytree(Path(find_spec(package).origin).parent, folder / package)
    np.save(folder / "samples.npy", samples)
    subprocess.run([sys.executable, "-c", EXTRACT], cwd=folder, check=True)
    [expected] = Smile(kind="egemaps").build().compute_all([samples])
    assert len(expected) > 1
    np.testing.assert_array_equal(np.load(folder / "frames.npy"), expected)
