"""What the released manual shows still works: every config, command line and piece of Python.

Only places are changed: a host becomes a server on loopback, and a system path a temporary one. The lines that install
the program are those of `.ci/run` and `test_install.py`.
"""

import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

import pytest
import tomli_w
import trustme

from edge_app import Analyzer, load_config
from edge_app.cli import main as aisled_command
from edge_app.cli.demo import free_port
from edge_app.core.images import encode, to_bgr
from edge_app.features.messages import FullEvent
from edge_app.inference.manifest import SHIPPED, Manifest
from edge_app.render.sample_store import SPILL_BOX, sku_of, write_video
from tests.support import (
    PATIENCE,
    ROOT,
    Mosquitto,
    Running,
    Scene,
    Subscriber,
    listening,
    need,
    need_torch,
    until,
    write_config,
)
from tools.cli import main as tools_command

MANUAL = Path(__file__).with_name("f3cb25f") / "docs"
BLOCKS = defaultdict(list)
"""The code blocks by page and language."""
for path in MANUAL.glob("*.md"):
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL):
        BLOCKS[path.stem, language].append(code)


def test_this_file_covers_every_block():
    assert {f"{page} {language}": len(blocks) for (page, language), blocks in BLOCKS.items()} == {
        **{"README sh": 1, "README toml": 1, "catalog sh": 1, "catalog csv": 1, "configure toml": 1},
        **{"dashboard sh": 1, "install sh": 3, "mqtt json": 1, "mqtt sh": 1, "provisioning csv": 1},
        **{"provisioning sh": 3, "tasks sh": 1, "tasks python": 1, "training sh": 1},
    }


@pytest.fixture
def here(tmp_path, store, catalog):
    """A working folder with the files that the manual names."""
    pictures = {
        **dict.fromkeys(("photo.jpg", "folder/a.jpg"), store.floor(SPILL_BOX)),
        **dict.fromkeys(
            ("photos/198643.jpg", "front.jpg", "new-design.jpg", "pack-in-hand.jpg"), to_bgr(store.packs[3])
        ),
        "bay.jpg": store.shelf(),
        "lid.jpg": store.back(3, "EXP 03/04/27"),
    }
    for name, image in pictures.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encode(image, quality=95))
    write_video(tmp_path / "clip.avi", [store.floor()] * 2).rename(tmp_path / "clip.mp4")
    shutil.copyfile(catalog, tmp_path / "leeds.catalog")
    (tmp_path / "mqtt.password").write_text("secret")
    (stand_ins := tmp_path / "bin").mkdir()
    for name, script in {
        "aisled": f'exec "{sys.executable}" -m edge_app "$@"',
        "aisled-tools": f'exec "{sys.executable}" -m tools "$@"',
        "sudo": 'shift 2; exec "$@"',  # only `sudo -u USER ...` is run
        "ssh": "cat >> sent-over-ssh.tar",
    }.items():
        (stand_ins / name).write_text(f"#!/bin/sh\n{script}\n")
        (stand_ins / name).chmod(0o755)
    return tmp_path


def shell(folder, script, places=()):
    for shown, ours in dict(places).items():
        assert shown in script
        script = script.replace(shown, str(ours))
    environment = os.environ | {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    result = subprocess.run(
        ["sh", "-e", "-c", script], cwd=folder, env=environment, capture_output=True, text=True, timeout=PATIENCE * 8
    )
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stdout + result.stderr
    return result


def test_the_configs(here):
    cameras = []
    for page in ("README", "configure"):
        (here / "aisled.toml").write_text(BLOCKS[page, "toml"][0])
        cameras += [(one.kind, one.tasks) for one in load_config(here / "aisled.toml").camera]
    assert cameras == [("device", ["hazard"]), ("picamera", ["hazard"]), ("device", ["shelf"])]


def test_every_key_of_the_config_tables_is_still_known(here):
    (here / "aisled.toml").write_text(BLOCKS["configure", "toml"][0])
    config = load_config(here / "aisled.toml")
    tables = {"Top level": config, "`[mqtt]`": config.mqtt, "`[[camera]]`": config.camera[0]}
    tables |= {"`[alerts]`": config.alerts, "`[dashboard]`": config.dashboard}
    text = (MANUAL / "configure.md").read_text() + (MANUAL / "dashboard.md").read_text()
    for heading, table in tables.items():
        section = text.split(f"\n## {heading}\n")[1].split("\n#")[0]
        keys = {key for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE) for key in re.findall(r"\w+", cell)}
        assert keys and keys <= type(table).model_fields.keys()


def test_the_commands_named_in_running_text_and_their_options_exist():
    text = " ".join(path.read_text() for path in MANUAL.glob("*.md"))
    lines = re.findall(r"`(?:\.venv/bin/)?(aisled(?:-tools)? [a-z][^`]*)`", text)
    assert len(lines) > 10
    for program, name, *words in map(shlex.split, lines):
        command = (aisled_command if program == "aisled" else tools_command).commands[name]
        assert {word for word in words if word.startswith("--")} <= {opt for one in command.params for opt in one.opts}
        if name == "benchmark" and words != ["NAME"]:
            assert words[0] in command.params[0].type.choices
    assert all(f"\n{target}:" in (ROOT / "Makefile").read_text() for target in re.findall(r"`make ([\w-]+)`", text))


def test_tasks_from_the_command_line_and_python(here):
    output = shell(here, BLOCKS["tasks", "sh"][0]).stdout
    assert "spill" in output and "2027-04-03  expiry" in output and len(list(here.glob("marked/*.jpg"))) == 4
    (bay,) = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert bay["products"][0].keys() >= {"box", "score", "sku", "name", "candidates"}
    assert re.search(rf"pack-in-hand.jpg .* {sku_of(3)}", output)
    (here / "snippet.py").write_text(BLOCKS["tasks", "python"][0])
    assert f"{sku_of(0)} (" in shell(here, f"{shlex.quote(sys.executable)} snippet.py").stdout


def test_the_catalogue(here):
    (here / "products.csv").write_text(BLOCKS["catalog", "csv"][0])
    output = shell(here, BLOCKS["catalog", "sh"][0]).stdout
    assert "1 products" in output and "removed 198643" in output and "0 pairs" in output


def test_a_device_with_its_examples_commands_dashboard_and_doctor(here, store, broker, heard):
    assert FullEvent.model_validate_json(BLOCKS["mqtt", "json"][0]).zone == "Dairy"
    config = write_config(here, [Scene(here / "scene", store.floor(SPILL_BOX)).camera(mount="moving")], broker.url)
    doctor = re.search(r"sudo -u aisled aisled doctor .*", BLOCKS["install", "sh"][1])[0]
    assert "passes messages" in shell(here, doctor, {"/etc/aisled": here}).stdout
    robot = shell(here, shlex.join([sys.executable, str(MANUAL / "robot.py"), "photo.jpg", "aisled.toml"]))
    alert = heard.event("hazard")
    assert robot.stdout.startswith("spill") and alert["pose"]["y"] == 4
    subscriber = [sys.executable, MANUAL / "subscriber.py", "127.0.0.1", str(broker.port)]
    with subprocess.Popen(subscriber, stdout=subprocess.PIPE) as listener:
        try:
            assert listener.stdout.readline().startswith(b"hazard at aisle-7 floor")
        finally:
            listener.kill()
    _, *dashboard = shlex.split(BLOCKS["dashboard", "sh"][0].replace("8080", str(port := free_port())))
    with Running(config), Running(config, dashboard[:1] + dashboard[3:]):
        heard.status("online")
        until(lambda: listening(port))
        places = {"mosquitto_pub": f"mosquitto_pub -h 127.0.0.1 -p {broker.port}", "a41c07d2be9f4e55": alert["alert"]}
        shell(here, BLOCKS["mqtt", "sh"][0], places)
        assert until(lambda: heard.json("replies/resolve")) == [{"id": "r1", "ok": True}]


def test_provisioning_a_bundle_and_a_rollout(here, store):
    provision, bundles, rollout = BLOCKS["provisioning", "sh"]
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(here / "ca.crt")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(here / "server.pem")
    (here / "devices.csv").write_text(BLOCKS["provisioning", "csv"][0])
    (here / "card/etc").mkdir(parents=True)
    shell(here, provision, {"broker.example:8883": f"127.0.0.1:{port}", "/media/rootfs": here / "card"})
    assert b"aisle-7@leeds" in (here / "sent-over-ssh.tar").read_bytes()

    config = here / "card/etc/aisled/aisled.toml"
    cameras = [Scene(here / "scene", store.floor()).camera()]
    config.write_text(tomli_w.dumps(tomllib.loads(config.read_text()) | {"state_dir": "state", "camera": cameras}))
    assert "bundle 7 is active" in shell(here, bundles, {"/etc/aisled": config.parent}).stdout

    config.write_text("bundle_trial_s = 0\n" + config.read_text())
    settings = f"certfile {here}/server.pem\nkeyfile {here}/server.pem\nallow_anonymous true"
    roll_out, retire = rollout.splitlines()
    tls = ssl.create_default_context(cafile=here / "ca.crt")
    with Mosquitto(here, settings, port), Subscriber(port, "aisled/leeds/aisle-8/#", tls=tls) as heard:
        with Running(config) as daemon:
            until(lambda: any(b'"version":7,"on_trial":false' in one.payload for one in heard.messages))
            assert "aisle-8" in shell(here, roll_out).stdout
            daemon.stop()
        shell(here, retire)
        until(lambda: [one.payload for one in heard.messages if one.topic.endswith("/status")][-1] == b"")


@pytest.mark.slow
def test_fine_tuning_on_dismissed_hazards(here, store):
    need_torch()
    need(shutil.which("python3.11"), "Python 3.11 for the converter")
    shutil.copytree(MANUAL.with_name("state"), here / "state")
    shutil.rmtree(here / "photos")
    (here / "aisled.toml").write_text(BLOCKS["README", "toml"][0])
    (here / "models").symlink_to(SHIPPED)
    (here / "other-photos").mkdir()
    (here / "other-photos/labels.jsonl").write_text('{"image": "../photo.jpg", "hazard": true}')
    result = shell(here, BLOCKS["training", "sh"][0], {"--steps 500": "--steps 2"})
    report = json.loads(result.stdout[result.stdout.index("{") : result.stdout.rindex("}") + 1])
    assert report["output_cosine"]["map"] > 0.98 and report["photos"]["float"] == report["photos"]["int8"]
    assert "edgetpu_compiler is not installed" in result.stderr and re.search(r"hazards_found +1", result.stdout)
    assert Manifest.load(here / "leeds-models").models["hazard"].cpu != Manifest.load(SHIPPED).models["hazard"].cpu
    assert Analyzer(models=here / "leeds-models").hazards(store.floor(SPILL_BOX))[0].kind == "spill"
