import hashlib
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

import pytest

from affect.data.corpora.downloads.sources import SOURCES


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECT_DATA", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def publish(name, members):
            with ZipFile(tmp_path / "corpus.zip", "w") as archive:
                for member in members:
                    archive.writestr(member, member)
            checksum = "md5:" + hashlib.md5((tmp_path / "corpus.zip").read_bytes()).hexdigest()
            url = f"http://127.0.0.1:{server.server_port}/corpus.zip"
            monkeypatch.setitem(SOURCES, name, replace(SOURCES[name], url=url, checksum=checksum))
            return tmp_path / "corpus.zip"

        yield publish
        server.shutdown()


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    ("name", "member", "lands"),
    [
        ("emodb", "emodb/deep/wav/03a01Fa.wav", "wav/03a01Fa.wav"),
        ("ravdess", "../03-01-05-01-02-01-07.wav", "Actor_07/03-01-05-01-02-01-07.wav"),
    ],
)
def test_an_archive_is_laid_out_and_fetched_once(serve, home, run_cli, name, member, lands):
    archive = serve(name, [member, "db.yaml", "__MACOSX/._03a01Fa.wav"])
    assert run_cli("download", name)[:2] == (0, f"{home / name}\n")
    assert files(home) == [f"{name}/{lands}"]
    assert (home / name / lands).read_text() == member
    archive.unlink()
    assert run_cli("download", name)[:2] == (0, f"{home / name}\n")


@pytest.mark.parametrize("fault", ["changed", "missing"])
def test_a_bad_download_leaves_nothing(serve, home, run_cli, fault):
    archive = serve("emodb", ["03a01Fa.wav"])
    archive.write_bytes(b"other") if fault == "changed" else archive.unlink()
    status, _, errors = run_cli("download", "emodb")
    assert status == 1
    assert ("hash" if fault == "changed" else "404") in errors
    assert not list(home.iterdir())


def test_crema_d_comes_through_git_lfs(tmp_path, home, run_cli, monkeypatch, program):
    program("git-lfs")
    wanted = ["AudioWAV/a.wav", "VideoDemographics.csv", "processedResults/tabulatedVotes.csv"]
    origin = tmp_path / "origin"
    for name in [*wanted, "VideoFlash/a.flv"]:
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        (origin / name).write_text(name)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in ["init", "lfs install --local", "lfs track *.wav *.flv", "add .", "commit -m all"]:
        subprocess.run([*git, *step.split()], check=True, capture_output=True)

    source = replace(SOURCES["crema-d"], url=origin.as_uri())
    monkeypatch.setitem(SOURCES, "crema-d", source)
    assert "checksum" in run_cli("download", "crema-d")[2]

    checksum = hashlib.sha256(hashlib.sha256(b"AudioWAV/a.wav").hexdigest().encode()).hexdigest()
    monkeypatch.setitem(SOURCES, "crema-d", replace(source, checksum=checksum))
    assert run_cli("download", "crema-d")[0] == 0
    assert files(home / "crema-d") == wanted
