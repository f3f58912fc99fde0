"""Timelines of ordinary, unlabelled recordings: what `evaluate` measures on and `adapt` fits to."""

import os
from collections.abc import Sequence

from tqdm import tqdm

from affect.audio.files import expand_folders
from affect.config import require
from affect.errors import AffectError, listing
from affect.inference.predictor import Predictor
from affect.inference.timeline.rows import Timeline


def recordings_in(paths: Sequence[str]) -> list[str]:
    """The files that these paths name or hold, as absolute paths and each once."""
    files = expand_folders(map(os.path.expanduser, paths))
    missing = [file for file in files if not os.path.isfile(file)]
    require(not missing, f"these recordings do not exist:{listing(missing)}")
    return list(dict.fromkeys(map(os.path.abspath, files)))


def timelines_of(
    predictor: Predictor, files: Sequence[str], parties: str = "auto"
) -> list[Timeline]:
    """One error names all the files that cannot be read."""
    timelines, problems = [], []
    for file in tqdm(files, "timelines", unit="file", delay=2):
        try:
            timelines.append(predictor.timeline(file, parties=parties))
        except AffectError as error:
            problems.append(str(error))
    require(not problems, f"fix or remove these {len(problems)} file(s):{listing(problems)}")
    return timelines
