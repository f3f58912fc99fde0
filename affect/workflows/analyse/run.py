"""Analyse the calls that a folder still lacks, and write its tables and index."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from tqdm import tqdm

from affect.config import require, split_override, typed
from affect.errors import listing
from affect.inference.parties.request import Parties
from affect.report.calls.index import write_index
from affect.storage import read_json
from affect.text.columns import align
from affect.workflows.analyse import folder
from affect.workflows.analyse.analyser import Analyser, Share
from affect.workflows.analyse.call import Call, Result, Status
from affect.workflows.analyse.recordings import list_recordings
from affect.workflows.analyse.settings import Settings
from affect.workflows.analyse.tables import Record, Tables
from affect.workflows.jobs.slurm import SlurmConfig, SlurmExecutor

log = logging.getLogger(__name__)

_CALLS_PRINTED = 10
# A Slurm job first loads the models, which takes as long as a few calls. It has one core.
_FEWEST_PER_SHARE, _MOST_PER_SHARE = 10, 100


@dataclass(frozen=True)
class Analysis:
    """What `affect.analyse` found.

    Attributes:
        folder: holds the tables, `index.html` and the calls' pages.
        calls: the rows of `calls.csv`, with the call to hear first at the top.
        negative: the classes that they are ranked by.
        analysed: how many of them this run analysed. The others were done before.
    """

    folder: Path
    calls: list[Record] = field(repr=False)
    negative: tuple[str, ...]
    analysed: int

    def __str__(self) -> str:
        rows = [["file", "party", "strongest moment", "ending", "score"]]
        for call in self.calls[:_CALLS_PRINTED]:
            if call["status"] == Status.OK:
                moment = f"{call['moment_label']} at {call['moment_start']:.1f} s"
                score = f"{call['score']:.2f}"
                rows.append([call["file"], str(call["party"]), moment, call["ending"], score])
        counts = Counter(call["status"] for call in self.calls)
        statuses = ", ".join(f"{count} {status}" for status, count in counts.items())
        lines = [
            f"{len(self.calls)} call(s): {statuses}. {self.analysed} analysed in this run.",
            f"Ranked by {', '.join(self.negative)}. Open {self.folder / folder.INDEX}",
        ]
        return "\n".join([align(rows, text_columns=4), *lines] if len(rows) > 1 else lines)


def slurm_settings(slurm: bool, overrides: Iterable[str]) -> SlurmConfig | None:
    given = dict(map(split_override, overrides))
    for key in given:
        require(key.startswith("slurm."), f"analyse takes only slurm.* settings, not '{key}'")
        require(slurm, f"{key} goes with --slurm")
    if not slurm:
        return None
    SlurmExecutor.require_slurm()
    values = {key.removeprefix("slurm."): text for key, text in given.items()}
    config = typed(SlurmConfig, values, "slurm")
    require(config.parallel > 0, "slurm.parallel is 1 or more")
    return config


def analyse(
    audio: Sequence[str], out: Path, settings: Settings, slurm: SlurmConfig | None
) -> Analysis:
    folder.require_own(out)
    recordings = list_recordings(audio, out)
    if rttm := Parties.parse(settings.parties).rttm:
        rttm.require_told_apart(str(recording.path) for recording in recordings)
    # Also for Slurm: mistakes show here, and the nodes find the weights downloaded.
    analyser = Analyser(replace(settings, device="cpu") if slurm else settings)
    key, out = settings.key(), out.resolve()
    with folder.claimed(out):
        calls = [Call.of(recording.path, out, key) for recording in recordings]
        _remove_stale_others(out, calls, key)
        # The largest first, so that the cores finish together.
        missing = sorted((call for call in calls if not call.is_settled), key=_size, reverse=True)
        for call in missing:
            folder.remove_call(out, folder.call_name(call.recording))
        if slurm:
            _on_slurm(missing, settings, SlurmExecutor(slurm, out / folder.SLURM))
        else:
            # Counting all calls, so that the threads, and thus the results, outlast a restart.
            threads = max(torch.get_num_threads() // len(calls), 1)
            _here(analyser, missing, threads)

        classes, given = analyser.predictor.classes, tuple(recordings[0].columns)
        tables = Tables(classes, analyser.negative, bool(settings.words), given)
        records = tables.write(out, zip(recordings, calls, strict=True))
        shown = list(tables.users_columns.values())
        write_index(out / folder.INDEX, records, shown, analyser.predictor.name, analyser.negative)
    if problems := [f"{call['file']}: {call['problem']}" for call in records if call["problem"]]:
        log.warning("%d call(s) have a problem:%s", len(problems), listing(problems))
    return Analysis(out, records, analyser.negative, len(missing))


def _remove_stale_others(out: Path, calls: Sequence[Call], key: str) -> None:
    """Calls that only an earlier run was given stay for a later one, as long as they are valid."""
    others = folder.stored_calls(out) - {folder.call_name(call.recording) for call in calls}
    stale = set(others)
    for name in others:
        with suppress(OSError, ValueError, KeyError, TypeError):
            recording = Path(read_json(out / folder.CALLS / f"{name}.json")["recording"])
            if Call.of(recording, out, key).is_settled:
                stale.remove(name)
    for name in stale:
        folder.remove_call(out, name)
    if others:
        log.warning(
            "%d call(s) of an earlier run are not among these, and leave the tables. The pages of "
            "%d are removed, as their recording is gone or the settings have changed.",
            *(len(others), len(stale)),
        )


def _size(call: Call) -> int:
    return os.path.getsize(call.recording) if os.path.isfile(call.recording) else 0


def _progress(calls: Sequence[Call]) -> tqdm:
    return tqdm(total=len(calls), desc="analysing", unit="call", disable=not calls)


def _here(analyser: Analyser, calls: Sequence[Call], threads: int) -> None:
    with _progress(calls) as bar, closing(analyser.analyse_all(calls, threads)) as ended:
        for _ in ended:
            bar.update()


def _on_slurm(calls: Sequence[Call], settings: Settings, executor: SlurmExecutor) -> None:
    each = len(calls) // executor.config.parallel
    each = min(max(each, _FEWEST_PER_SHARE), _MOST_PER_SHARE)
    count = math.ceil(len(calls) / each)
    shares = [Share(settings, list(calls[first::count])) for first in range(count)]
    sizes = {share: len(share.calls) for share in shares}
    with _progress(calls) as bar, closing(executor(shares, 1)) as ended:
        for share, error in ended:
            for call in share.calls:
                if not call.load():
                    call.save(Result(Status.FAILED, str(error)))
            bar.update(sizes[share])
