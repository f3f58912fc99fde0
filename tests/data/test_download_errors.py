"""Corpora and encoders, from servers and proxies on 127.0.0.1 that fail as real ones do."""

import os
import socket
import ssl
import subprocess
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import Mock

import huggingface_hub
import pytest
from huggingface_hub import constants

from affect import AffectError
from affect.data.corpora.downloads.sources import SOURCES, download
from affect.features.encoders.weights import find_encoder

COMMIT = "a" * 40
BODY = b'{"model_type": "wav2vec2"}'


class Handler(BaseHTTPRequestHandler):
    """A file server, a Hub and a proxy that forwards nothing."""

    def answer(self):
        server, name = self.server, self.path.rpartition("/")[2]
        server.agents.append(self.headers["User-Agent"])
        missing = server.files and name not in server.files
        status, code = (404, "EntryNotFound") if missing else (server.status, server.code)
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Error-Message", server.message)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", name.encode().hex())
        self.send_header("Content-Length", len(BODY))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(BODY[: server.sent])

    do_GET = do_HEAD = do_CONNECT = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(status=200, code="", message="", sent=None, files=[], agents=[])
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed():
    """An address that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def waits(tmp_path, monkeypatch):
    """The seconds slept between retries, on a machine with no proxy, token or download."""
    for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AFFECT_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    slept = []
    clock = SimpleNamespace(**vars(time) | {"sleep": slept.append})
    for module in ("huggingface_hub.utils._http", "huggingface_hub.file_download"):
        monkeypatch.setattr(import_module(module), "time", clock)
    huggingface_hub.close_session()
    yield slept
    huggingface_hub.close_session()
    find_encoder.cache_clear()


@pytest.fixture
def encoder(monkeypatch):
    def fetch(url):
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        find_encoder.cache_clear()
        return find_encoder("maker/encoder", None)

    return fetch


@pytest.fixture
def corpus(monkeypatch):
    def fetch(url):
        monkeypatch.setitem(SOURCES, "emodb", replace(SOURCES["emodb"], url=f"{url}/emodb.zip"))
        return download("emodb")

    return fetch


@pytest.fixture(params=["corpus", "encoder"])
def fetch(request):
    return request.getfixturevalue(request.param)


def test_a_corpus_is_asked_for_under_our_own_name(corpus, server):
    with pytest.raises(AffectError, match="hash"):
        corpus(f"http://{server.host}")
    assert [agent.partition("/")[0] for agent in server.agents] == ["affect"]


def test_being_offline_is_said_without_retries(fetch, closed, waits):
    with pytest.raises(AffectError, match=r"cannot be reached. Check the network"):
        fetch(f"https://{closed}")
    assert waits == []


def test_no_name_resolves_when_offline(fetch, closed, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", Mock(side_effect=socket.gaierror(socket.EAI_AGAIN)))
    with pytest.raises(AffectError, match=r"cannot be reached. Check the network"):
        fetch(f"https://{closed}")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_wants_a_login(fetch, server, closed, monkeypatch, scheme):
    server.status, variable = 407, f"{scheme.upper()}_PROXY"
    monkeypatch.setenv(variable, f"http://me:secret@{server.host}")
    with pytest.raises(AffectError, match=f"wants a login.*{variable}") as caught:
        fetch(f"{scheme}://{closed}")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("fault", ["down", "refuses"])
def test_a_proxy_that_leads_nowhere(fetch, server, closed, monkeypatch, fault):
    server.status = 403
    monkeypatch.setenv("HTTPS_PROXY", f"http://{closed if fault == 'down' else server.host}")
    with pytest.raises(AffectError, match=r"through the proxy. Check HTTPS_PROXY"):
        fetch(f"https://{closed}")


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy(fetch, closed, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:secret@{closed}")
    with pytest.raises(AffectError, match="ALL_PROXY") as caught:
        fetch(f"https://{closed}")
    assert "secret" not in str(caught.value)


def test_a_certificate_that_is_not_trusted(fetch, server, program, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=inspector"]
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with pytest.raises(AffectError, match=r"not trusted.*SSL_CERT_FILE"):
        fetch(f"https://{server.host}")


def test_a_dropped_download(fetch, server):
    server.sent = 5
    with pytest.raises(AffectError, match=r"connection was lost. Run the command again"):
        fetch(f"http://{server.host}")


def test_a_busy_server(fetch, server):
    server.status = 503
    with pytest.raises(AffectError, match=r"HTTP 503. Try again later"):
        fetch(f"http://{server.host}")


@pytest.mark.parametrize(
    ("status", "code", "message", "advice"),
    [
        (401, "GatedRepo", "", "Accept its terms at .*/maker/encoder, then run 'hf auth login'"),
        (403, "GatedRepo", "", "Accept its terms"),
        (401, "RepoNotFound", "", "Check features.encoder"),
        (404, "RevisionNotFound", "", "features.revision=null"),
        (401, "", "Invalid credentials in Authorization header", "refused your token"),
    ],
)
def test_the_hubs_refusals(encoder, server, status, code, message, advice):
    vars(server).update(status=status, code=code, message=message)
    with pytest.raises(AffectError, match=advice):
        encoder(f"http://{server.host}")


def test_a_mirrors_plain_404_is_a_missing_file(encoder, server):
    checkpoint = encoder(f"http://{server.host}")
    server.status = 404
    assert checkpoint.file("processor_config.json") is None


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
def test_an_encoder_that_was_downloaded_needs_no_network(encoder, server, closed, weights):
    server.files = ["config.json", weights]
    folder = encoder(f"http://{server.host}").folder()
    assert sorted(path.name for path in folder.iterdir()) == server.files
    assert encoder(f"http://{closed}").folder() == folder
