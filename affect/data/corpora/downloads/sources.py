"""Get a public corpus from its makers, into AFFECT_DATA."""

import hashlib
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import pooch

from affect.config import require
from affect.data.corpora import crema_d, emodb, ravdess
from affect.data.corpora.downloads.errors import explain
from affect.data.corpora.files import data_home
from affect.errors import AffectError


@dataclass(frozen=True)
class Archive:
    url: str
    checksum: str
    clip_name: re.Pattern[str]
    subfolder: Callable[[re.Match[str]], str]
    terms: str

    def fetch(self, target: Path) -> None:
        # Zenodo has refused the default, python-requests.
        headers = {"User-Agent": f"affect/{version('affect')} (speech emotion toolkit)"}
        downloader = pooch.HTTPDownloader(progressbar=True, headers=headers)
        try:
            archive = pooch.retrieve(
                self.url, self.checksum, "zip", target.parent, downloader=downloader
            )
        except (OSError, ValueError) as error:
            raise AffectError(
                f"cannot download {self.url}: {explain(error, self.url)} "
                "You can also fetch it in a browser, unpack it and pass its folder to --data."
            ) from None
        with ZipFile(archive) as members:
            for member in members.namelist():
                # Only the clip's own name is used, so the archive's folders do not matter.
                if name := self.clip_name.fullmatch(PurePosixPath(member).name):
                    path = target / self.subfolder(name) / name.string
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(members.read(member))


@dataclass(frozen=True)
class LfsRepository:
    url: str
    checksum: str
    terms: str

    def fetch(self, target: Path) -> None:
        require(
            bool(shutil.which("git") and shutil.which("git-lfs")),
            "CREMA-D's makers publish it through Git LFS: install git and git-lfs, then try again",
        )
        clone = target.with_name("clone")
        tables = [crema_d.ACTORS_TABLE, crema_d.VOTES_TABLE]
        wanted = ["AudioWAV", *tables]
        self._git("clone", "--depth=1", "--no-checkout", self.url, str(clone))
        self._git("-C", str(clone), "lfs", "install", "--local")
        self._git("-C", str(clone), "reset", "--quiet")  # so that the LFS attributes apply
        # Only these paths are checked out, so the video is never fetched.
        self._git("-C", str(clone), "checkout", "HEAD", "--", *wanted)
        require(
            audio_checksum(clone / "AudioWAV") == self.checksum,
            f"the audio from {self.url} does not match its known checksum",
        )
        for name in wanted:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (clone / name).rename(target / name)

    def _git(self, *arguments: str) -> None:
        done = subprocess.run(["git", *arguments], stdout=subprocess.DEVNULL, check=False)
        require(done.returncode == 0, f"cannot download {self.url}: see git's message above")


SOURCES: dict[str, Archive | LfsRepository] = {
    "emodb": Archive(
        "https://zenodo.org/records/7447302/files/emodb.zip",
        "md5:9d21362dbc5676ef3ab4745d83ced0db",
        emodb.CLIP_NAME,
        lambda name: "wav",
        "EmoDB: Burkhardt et al. (2005), CC BY 4.0.",
    ),
    "ravdess": Archive(
        "https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip",
        "md5:bc696df654c87fed845eb13823edef8a",
        ravdess.CLIP_NAME,
        lambda name: f"Actor_{name['actor']}",
        "RAVDESS: Livingstone and Russo (2018), CC BY-NC-SA 4.0 (non-commercial).",
    ),
    "crema-d": LfsRepository(
        "https://gitlab.com/cs-cooper-lab/crema-d-mirror.git",
        "c8e22a36111e01793573031794307bd28d7b5cc992806c2015747203d6692c83",
        "CREMA-D: Cao et al. (2014), Open Database License.",
    ),
}


def download(name: str) -> Path:
    """The corpus's folder, which appears only once it is whole. One that is there is kept."""
    folder, source = data_home() / name, SOURCES[name]
    if folder.is_dir() and any(folder.iterdir()):
        return folder
    print(source.terms, file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("WARNING")
    with TemporaryDirectory(prefix=f".{name}-", dir=folder.parent) as scratch:
        source.fetch(Path(scratch, name))
        if folder.is_dir():
            folder.rmdir()  # Windows replaces no folder, even an empty one
        Path(scratch, name).replace(folder)
    return folder


def audio_checksum(folder: Path) -> str:
    """Of the files' contents alone, since one name differs between copies."""
    digests = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob("*.wav"))
    return hashlib.sha256("".join(digests).encode()).hexdigest()
