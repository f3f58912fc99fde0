"""One experiment on one data set: its jobs, and the folder that they fill."""

import os
import shutil

import pandas as pd

from affect.data.manifest import UNLABELLED
from affect.data.splits import validates_on_devel
from affect.errors import AffectError
from affect.inference.utterances import visible_slices
from affect.report.page import write_report
from affect.runs.folder import RunFolder
from affect.runs.keys import job_key, run_key
from affect.runs.metrics import About
from affect.runs.provenance import code_version, git_commit, package_digest
from affect.storage import write_text
from affect.storage.checksums import check_files, digest, file_sums
from affect.training.plan import Plan
from affect.workflows.jobs.job import Job


class Run:
    """Opening the folder of the same run again keeps its finished jobs."""

    def __init__(self, plan: Plan, out: RunFolder, final_model: bool = True) -> None:
        self.plan, self.out, self.key = plan, out, run_key(plan)
        self.id = out.claim(self.key)
        write_text(out.config, plan.experiment.to_yaml())
        # Folders go by position, since a fold's name is the user's text.
        self.fold_jobs = [
            Job(plan, fold, out.fit(number), job_key(plan, fold))
            for number, fold in enumerate(plan.split.folds, start=1)
        ]
        self.jobs, final = list(self.fold_jobs), plan.split.final
        if final is not None and final_model:
            self.jobs.append(Job(plan, final, out.fit("final"), job_key(plan, final)))
        # The job whose model is the run's.
        self.model_job = self.jobs[-1] if final is None or final_model else None

    def is_written(self) -> bool:
        """Whether the run's files are all whole, and were written from these jobs by this code."""
        folder = self.out.folder
        try:
            metrics = RunFolder(folder).metrics
            check_files(folder, metrics["files"])
            if self.model_job:
                fitted = self.model_job.folder / "model"
                check_files(folder / "model", file_sums(fitted, os.listdir(fitted)))
            report = self.out.report.read_bytes()
        except (AffectError, OSError, ValueError, KeyError):
            return False
        return report.rstrip().endswith(b"</html>") and metrics["written_from"] == self._origin()

    def write(self) -> RunFolder:
        """Finished jobs -> the run's model, predictions, metrics and report."""
        plan, first = self.plan, self.jobs[0]
        parts = {"test": pd.concat([job.utterances("test") for job in self.fold_jobs]).sort_index()}
        if validates_on_devel(plan.manifest, first.fold):
            parts["development"] = first.utterances("validation")
        if job := self.model_job:
            shutil.copytree(job.folder / "model", self.out.folder / "model", dirs_exist_ok=True)
            if UNLABELLED in plan.manifest.targets():
                parts["unlabelled"] = job.utterances("unlabelled")
        about: About = {
            "experiment": plan.experiment.name,
            "data": plan.manifest.name,
            "seed": plan.experiment.seed,
            "protocol": plan.split.protocol,
            "slices": visible_slices(plan.manifest),
            "key": self.key,
            "data_fingerprint": plan.inspection.data_fingerprint,
            "written_from": self._origin(),
            "code_version": code_version(),
            "git_commit": git_commit(),
        }
        folds = {job.fold.name: job.fitting() for job in self.fold_jobs}
        write_report(result := self.out.write(plan.target, parts, folds, about))
        return result

    def _origin(self) -> str:
        return digest([package_digest(), [job.fitting() for job in self.jobs]])
