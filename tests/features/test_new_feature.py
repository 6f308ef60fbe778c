"""A copy of the package gains the folder `lamp` and one line in the list of features, and nothing else."""

import json
import shutil

import cv2
import pytest
from playwright.sync_api import expect

from edge_app.cli.demo import free_port
from tests.support import PATIENCE, ROOT, Running, Scene, aisled, json_lines, listening, until, write_config


@pytest.fixture
def with_lamp(tmp_path, monkeypatch):
    features = shutil.copytree(ROOT / "edge_app", tmp_path / "edge_app") / "features"
    (tmp_path / "models").symlink_to(ROOT / "models")
    shutil.copytree(ROOT / "tests/features/lamp", features / "lamp")
    the_list = features / "__init__.py"
    the_list.write_text(the_list.read_text().replace('    "hazard",\n', '    "hazard",\n    "lamp",\n'))
    monkeypatch.chdir(tmp_path)  # `python -m edge_app` takes the package from here


@pytest.fixture
def lit(tmp_path, store):
    return Scene(tmp_path / "scene", cv2.rectangle(store.floor(), (96, 96), (127, 127), (255, 0, 255), cv2.FILLED))


def test_it_reaches_every_command(tmp_path, with_lamp, lit):
    (line,) = json_lines(aisled("analyze", "--task", "lamp", "--json", lit.folder))
    assert line["lamps"] == [{"box": pytest.approx([96, 96, 128, 128], abs=2), "score": 1}]
    (tmp_path / "labels.jsonl").write_text('{"image": "scene/now.jpg", "lit": true}')
    assert json_lines(aisled("evaluate", "--task", "lamp", "--json", tmp_path)) == [{"right": 1}]
    assert json_lines(aisled("bench", "--task", "lamp", "--seconds", 0, "--json"))[0]["lamp"]["findings"] == 1
    config = write_config(tmp_path, [lit.camera("lamp")], mqtt={"embedded_port": free_port()})
    assert "floor lamp" in aisled("doctor", "--config", config, "--frames", tmp_path).stdout
    config = write_config(tmp_path, [lit.camera("hazard", freezer="peas")])
    assert "freezer is only for the lamp task" in aisled("run", "--config", config, ok=False).stderr
    document = json.loads(aisled(module="edge_app.mqtt.asyncapi").stdout)
    event = document["components"]["schemas"]["Event"]["properties"]
    assert "commands_mute_lamp" in document["channels"] and "lamps" in event and "lamp" in event["type"]["enum"]


def test_it_reaches_a_subscriber_home_assistant_and_the_page(tmp_path, with_lamp, lit, broker, heard, page):
    cameras, port = [lit.camera("lamp", freezer="peas")], free_port()
    config = write_config(tmp_path, cameras, broker.url, home_assistant=True, dashboard={"port": port})
    with Running(config), Running(config, ("dashboard",)):
        assert heard.event("lamp", state="open", cause="peas")["lamps"][0]["score"] == 1
        heard.health(lambda health: health["cameras"]["floor"]["lamps"] == 1)
        assert any(b"floor freezer alarm" in one.payload for one in heard.messages if "homeassistant" in one.topic)
        assert heard.command("mute_lamp", camera="floor")["ok"]
        until(lambda: listening(port))
        page.goto(f"http://127.0.0.1:{port}")
        expect(page.get_by_role("heading", name="Freezer alarm (peas)")).to_be_visible(timeout=PATIENCE * 1000)
        page.get_by_role("button", name="Door shut").click()
        heard.event("lamp", reason="resolved")
        heard.health(lambda health: health["cameras"]["floor"]["lamps"] == 0)
