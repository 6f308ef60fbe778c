"""Fetching, from a hub of our own on the loopback address that publishes a tiny checkpoint of the real layout."""

import hashlib
import io
import json
import os
import re
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from click.testing import CliRunner

from edge_app.cli import main
from edge_app.core.errors import AisledError
from edge_app.inference.expert import FILE_NAME
from edge_app.inference.expert_fetch import Publication, fetch_expert
from edge_app.inference.expert_weights import GAP_LIST, GAPS, GRAPH, Checkpoint, Gap, write_model

TEXT_BYTES, ROWS, COLUMNS = 5000, 8, 64
WEIGHT = np.random.default_rng(0).normal(size=(2 * ROWS, COLUMNS)).astype("<f4")
TENSORS = json.dumps({"weight": {"data_offsets": [TEXT_BYTES, TEXT_BYTES + WEIGHT.nbytes]}}).encode()
HEADER = len(TENSORS).to_bytes(8, "little") + TENSORS
CHECKPOINT = HEADER + b"t" * TEXT_BYTES + WEIGHT.tobytes()
NEEDED = len(HEADER) + WEIGHT.nbytes


@pytest.fixture
def publication(tmp_path):
    gaps = [Gap(name="weight#1", shape=[ROWS, COLUMNS], offset=64, scales_offset=8)]
    with zipfile.ZipFile(blueprint := tmp_path / "blueprint.zip", "w") as archive:
        archive.writestr(GRAPH, b"g" * 64)
        archive.writestr(GAPS, GAP_LIST.dump_json(gaps))
    write_model(Checkpoint(io.BytesIO(CHECKPOINT)), model := io.BytesIO(), blueprint)
    return Publication(
        "maker/model.safetensors",
        range(len(HEADER)),
        range(len(HEADER) + TEXT_BYTES, len(CHECKPOINT)),
        hashlib.sha256(HEADER + WEIGHT.tobytes()).hexdigest(),
        blueprint,
        hashlib.sha256(model.getvalue()).hexdigest(),
    )


class Hub(HTTPServer):
    """Redirects to its store, as the real one does. It breaks a connection after `each` bytes, and fails after `left`."""

    content, ranges, each, left, sent = CHECKPOINT, True, 10**9, 10**9, 0


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, body = self.server, b""
        if self.path != "/store":
            self.send_response(302)
            self.send_header("Location", "/store")
        elif hub.left <= 0:
            self.send_response(503)
        else:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            body = hub.content[first : last + 1] if hub.ranges else hub.content
            self.send_response(206 if hub.ranges else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        body = body[: min(hub.each, hub.left)]
        hub.left, hub.sent = hub.left - len(body), hub.sent + len(body)
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with Hub(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def home(tmp_path):
    return tmp_path / "new/home"


def test_only_the_image_tower_is_downloaded_and_only_once(hub, publication, home):
    told, umask = [], os.umask(0o077)
    try:
        path = fetch_expert(home, None, lambda *state: told.append(state), publication)
    finally:
        os.umask(umask)
    assert list(home.iterdir()) == [path] and path.stat().st_mode & 0o777 == 0o644
    assert told == [(len(HEADER), NEEDED), (NEEDED, NEEDED)]
    scales = np.frombuffer(path.read_bytes(), "<f4", ROWS, 8)[:, None]
    restored = np.frombuffer(path.read_bytes(), np.int8, offset=64).reshape(ROWS, COLUMNS) * scales
    assert (abs(restored - WEIGHT[ROWS:]) <= scales * 0.501).all() and scales.max() < 0.04
    assert fetch_expert(home, publication=publication) == path and hub.sent == NEEDED


@pytest.mark.parametrize("cut_after", [0, 10, len(HEADER), len(HEADER) + 1000, NEEDED - 1])
def test_a_download_resumes_where_it_stopped(hub, publication, home, cut_after):
    hub.left = cut_after
    with pytest.raises(AisledError, match=r"503.*resume"):
        fetch_expert(home, publication=publication)
    assert not (home / FILE_NAME).exists()
    hub.left = 10**9
    assert fetch_expert(home, publication=publication).exists() and hub.sent == NEEDED


@pytest.mark.parametrize("fault", [{"each": 500}, {"ranges": False}])
def test_a_connection_that_keeps_breaking_or_a_proxy_without_ranges_still_delivers(hub, publication, home, fault):
    vars(hub).update(fault)
    assert fetch_expert(home, publication=publication).exists()


def test_a_bad_download_is_deleted_and_a_damaged_model_is_replaced(hub, publication, home):
    hub.content = CHECKPOINT[:-1] + b"x"
    with pytest.raises(AisledError, match="hash is wrong"):
        fetch_expert(home, publication=publication)
    assert not list(home.iterdir())
    hub.content = CHECKPOINT
    with pytest.raises(AisledError, match="hash is wrong"):
        fetch_expert(home, publication=replace(publication, model_sha256="0" * 64))
    assert not (home / FILE_NAME).exists()
    (home / FILE_NAME).write_bytes(b"worn card")
    assert fetch_expert(home, publication=publication).stat().st_size == 64 + ROWS * COLUMNS


def test_a_sign_in_page_in_place_of_the_file_is_an_error_and_does_no_lasting_harm(hub, publication, home):
    hub.content, hub.ranges = b"<html>Accept the terms of this network</html>" * 3, False
    with pytest.raises(AisledError, match="cannot be downloaded"):
        fetch_expert(home, publication=publication)
    hub.content, hub.ranges = CHECKPOINT, True
    assert fetch_expert(home, publication=publication).exists()


def test_a_second_fetch_into_one_folder_is_refused(hub, publication, home):
    def meanwhile(*_):
        with pytest.raises(AisledError, match="already being fetched"):
            fetch_expert(home, publication=publication)

    assert fetch_expert(home, None, meanwhile, publication).exists()


def test_a_folder_may_hold_the_checkpoint_or_the_finished_model(hub, publication, home, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(CHECKPOINT)
    stick = fetch_expert(tmp_path / "stick", tmp_path, publication=publication)
    assert fetch_expert(home, stick.parent, publication=publication).read_bytes() == stick.read_bytes()
    assert not hub.sent


@pytest.mark.parametrize(
    ("name", "message"), [("model.safetensors", "another model"), (FILE_NAME, "hash is wrong"), ("x", "there is no")]
)
def test_the_command_says_what_is_wrong_with_a_folder(tmp_path, home, name, message):
    (tmp_path / name).write_bytes(CHECKPOINT)
    result = CliRunner().invoke(main, ["models", "fetch", "--from", str(tmp_path), "--to", str(home)])
    assert result.exit_code == 1 and message in result.output and not list(home.iterdir())
