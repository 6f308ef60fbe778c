"""Real parts for the tests: Mosquitto, a subscriber, and the daemon as a process."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from importlib.util import find_spec
from pathlib import Path

import paho.mqtt.client as paho
import pytest
import tomli_w

from edge_app.cli.demo import free_port
from edge_app.mqtt.local_login import local_login

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
PREFIX = "aisled/leeds/aisle-7/"
PATIENCE = float(os.environ.get("AISLED_TEST_PATIENCE", 60))


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return present


def program(name):
    return need(shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"), f"{name} from the system's packages")


def need_torch():
    need(find_spec("torch"), "the `tools` extra")


def data(name):
    need((DATA / name).exists(), "the public photo sets in ../shared/data")
    return DATA / name


def until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def aisled(*arguments, ok=True, module="edge_app", **options):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE * 8, check=False, **options)
    assert (result.returncode == 0) == ok and "Traceback" not in result.stderr, result.stdout + result.stderr
    return result


def tools(*arguments, **options):
    return aisled(*arguments, module="tools", **options)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    def __init__(self, folder, settings="allow_anonymous true", port=None):
        self.port = port or free_port()
        self.url, self._config = f"mqtt://127.0.0.1:{self.port}", folder / f"mosquitto-{self.port}.conf"
        user = "user root\n" * (os.geteuid() == 0)
        self._config.write_text(f"{user}max_queued_messages 100000\nlistener {self.port} 127.0.0.1\n{settings}\n")

    def __enter__(self):
        self.process = subprocess.Popen([program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL)
        until(lambda: listening(self.port), "Mosquitto")
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)
        self.process.wait()


class Subscriber:
    def __init__(self, port, topic="#", login=None, tls=None):
        self.messages, ready = [], threading.Event()
        client = self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_connect = lambda client, *_: client.subscribe(topic, 1)
        client.on_subscribe = lambda *_: ready.set()
        client.on_message = lambda _client, _data, message, heard=self.messages: heard.append(message)
        if login := login or local_login(port):
            client.username_pw_set(*login)
        if tls:
            client.tls_set_context(tls)
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert ready.wait(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()
        self.client._reset_sockets()  # or the garbage collector finds paho's wake-up pair open, in some later test

    def payloads(self, pattern):
        return [
            bytes(one.payload) for one in list(self.messages) if paho.topic_matches_sub(PREFIX + pattern, one.topic)
        ]

    def json(self, pattern):
        return [json.loads(payload) for payload in self.payloads(pattern) if payload]

    def events(self, kind="+", **fields):
        return [event for event in self.json(f"events/+/{kind}") if fields.items() <= event.items()]

    def event(self, kind, **fields):
        return until(lambda: self.events(kind, **fields), f"a {kind} event with {fields}")[0]

    def health(self, condition=lambda _: True):
        return until(lambda: [one for one in self.json("health")[-1:] if condition(one)], "a health report")[0]

    def status(self, wanted):
        until(lambda: self.payloads("status")[-1:] == [wanted.encode()], f"status {wanted}")

    def send(self, topic, payload, retain=False):
        self.client.publish(PREFIX + topic, payload, 1, retain).wait_for_publish(PATIENCE)

    def command(self, command, /, **fields):
        fields = {"id": uuid.uuid4().hex} | fields
        before = len(self.json(f"replies/{command}"))
        self.send(f"commands/{command}", json.dumps(fields))
        return until(
            lambda: [one for one in self.json(f"replies/{command}")[before:] if one.get("id") == fields["id"]]
        )[0]

    def catch_up(self):
        self.send("marker", marker := uuid.uuid4().hex.encode())
        until(lambda: marker in self.payloads("marker"))


def conforms(messages, document="docs/asyncapi.json", only_its_keys=True):
    """Check real messages against their channels' schemas, and return the channels that were met."""
    import jsonschema  # only here, since the ARM run has none

    spec, met = json.loads((ROOT / document).read_text()), set()
    for name, channel in spec["channels"].items():
        pattern = "/".join("+" if level[0] == "{" else level for level in channel["address"].split("/"))
        if not (reference := channel["messages"][name]["payload"].get("$ref")):
            continue
        validator = jsonschema.Draft202012Validator({"$ref": reference, "components": spec["components"]})
        known_keys = spec["components"]["schemas"][reference.split("/")[-1]]["properties"].keys()
        for message in messages:
            if message.payload and paho.topic_matches_sub(pattern, message.topic):
                validator.validate(payload := json.loads(message.payload))
                assert payload.keys() <= known_keys or not only_its_keys
                met.add(name)
    return met


def retained(port):
    with Subscriber(port) as late:
        late.catch_up()
        return {one.topic.removeprefix(PREFIX): bytes(one.payload) for one in late.messages if one.retain}


def write_config(folder, cameras, url=None, **settings):
    quick = {"hazard_after_s": 1, "clean_after_s": 1, "gap_after_s": 1}
    table = {"store": "leeds", "device": "aisle-7", "threads": 1, "alerts": quick, "camera": cameras}
    table |= {"mqtt": {"url": url}} if url else {}
    folder.mkdir(exist_ok=True)
    table = {key: value for key, value in (table | settings).items() if value is not None}
    (path := folder / "aisled.toml").write_text(tomli_w.dumps(json.loads(json.dumps(table, default=str))))
    return path


def camera(source, *tasks, **settings):
    return {"name": "floor", "source": str(source), "tasks": list(tasks or ["hazard"]), **settings}


class Scene:
    """A looping folder of one picture, which a test can change under a running daemon."""

    def __init__(self, folder, image):
        self.folder = folder
        folder.mkdir()
        self.show(image)

    def show(self, image):
        from edge_app.core.files import replace_file
        from edge_app.core.images import encode

        replace_file(self.folder / "now.jpg", encode(image, quality=92))

    def camera(self, *tasks, **settings):
        return camera(self.folder, *tasks, **{"loop": True, "rate": 4} | settings)


class Running:
    def __init__(self, config, command=("run",), program=("-m", "edge_app"), **environment):
        self._log = config.parent / f"log-{uuid.uuid4().hex[:6]}.txt"
        with self._log.open("wb") as log:
            arguments = [sys.executable, *program, *command, "--config", config]
            self.process = subprocess.Popen(arguments, stdout=log, stderr=log, env=os.environ | environment)

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.kill()
        self.process.wait()
        if failure:
            print(self.log)


def brief(events, *kinds):
    return [
        " ".join(filter(None, (one["type"], one.get("state"), one.get("reason"))))
        for one in events
        if not kinds or one["type"] in kinds
    ]


def patched(code):
    """The real command, after a fault is planted in it."""
    return "-c", f"{code}\nfrom edge_app.cli import main; main()"


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
