"""Print the seconds that autrainer's preprocessing takes, without its start-up. Run by peer.py.

AUTRAINER_PYTHON benchmarks/autrainer_loop.py EMODB mel|raw
"""

import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from autrainer.core.scripts.preprocess_script import preprocess_main

AUDIO = {"autrainer.datasets.utils.AudioFileHandler": {"target_sample_rate": 16000}}
# As our `features/mel-16k`.
BANDS = {"sample_rate": 16000, "window_size": 640, "hop_size": 256, "mel_bins": 64}
BANDS |= {"fmin": 0, "fmax": 8000, "ref": 1.0, "amin": 1e-10, "top_db": None}
STEPS = {"mel": [{"autrainer.transforms.PannMel": BANDS}], "raw": []}


def seconds(audio: Path, kind: str) -> float:
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        Path(scratch, "default").symlink_to(audio)
        names = sorted(path.name for path in audio.glob("*.wav"))
        for number, part in enumerate(("train", "dev", "test")):
            rows = "".join(f"{name},{name[5]}\n" for name in names[number::3])
            Path(scratch, f"{part}.csv").write_text(f"path,label\n{rows}")
        dataset = {
            "id": "emodb",
            "_target_": "autrainer.datasets.BaseClassificationDataset",
            "path": scratch,
            "features_subdir": "features",
            "index_column": "path",
            "target_column": "label",
            "file_type": "npy",
            "file_handler": "autrainer.datasets.utils.NumpyFileHandler",
            "metrics": ["autrainer.metrics.UAR"],
            "tracking_metric": "autrainer.metrics.UAR",
            "criterion": None,
            "transform": None,
        }
        steps = ["autrainer.transforms.StereoToMono", *STEPS[kind]]
        started = time.perf_counter()
        preprocess_main("emodb", dataset, {"file_handler": AUDIO, "pipeline": steps}, 0, 0)
        elapsed = time.perf_counter() - started
        assert len(list(Path(scratch, "features").iterdir())) == len(names)
        return elapsed


if __name__ == "__main__":
    print(min(seconds(Path(sys.argv[1], "wav"), sys.argv[2]) for _ in range(3)))
