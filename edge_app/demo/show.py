"""`aisled demo`: the real daemon and its embedded broker on the sample store, heard by an ordinary subscriber."""

import socket
import tempfile
import threading
from datetime import datetime
from pathlib import Path

import click

from edge_app.catalog.build import build_catalog
from edge_app.catalog.sources import read_sources
from edge_app.config import load_config
from edge_app.daemon.service import Daemon
from edge_app.demo.store import SampleStore, write_video
from edge_app.errors import AisledError
from edge_app.inference.bundle import Bundle
from edge_app.mqtt.client import new_client
from edge_app.payloads import Event
from edge_app.shelf.embed import Embedder

CONFIG = """\
store = "sample"
device = "aisle-1"
catalog = "sample.catalog"

[mqtt]
embedded_port = {port}

[alerts]
gap_after_s = 10

[[camera]]
name = "floor"
source = "floor.avi"
tasks = ["hazard"]

[[camera]]
name = "bay"
source = "shelf.avi"
tasks = ["shelf"]
"""
OWN_CAMERA = """
To watch your own camera, save this as aisled.toml and start `aisled run`:

    store = "my-store"
    device = "aisle-1"

    [[camera]]
    name = "floor"
    source = "/dev/video0"    # or picamera, rtsp://..., a video file, an image folder
    tasks = ["hazard"]

Listen with: mosquitto_sub -v -t 'aisled/+/+/events/#'"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def describe(event: Event) -> str:
    if event.reason:
        return f"{event.type} close: {event.reason}"
    if event.hazards:
        return f"hazard {event.state}: {event.hazards[0].kind} at {[round(value) for value in event.hazards[0].box]}"
    if event.gaps:
        return f"gap {event.state}: {event.gaps[0].name} has sold out"
    if event.products is not None:
        names = sorted({product.name for product in event.products if product.name})
        return f"shelf: {len(event.products)} facings of {len(names)} products ({', '.join(names[:3])}, ...)"
    return f"{event.type} {event.state}"


def run_demo(keep: Path | None) -> None:
    if keep and keep.exists() and any(keep.iterdir()):
        raise AisledError(f"{keep} is not empty; choose a new folder")
    with tempfile.TemporaryDirectory() as scratch:
        click.echo("Drawing a sample store and building its catalogue...")
        folder, store = keep or Path(scratch), SampleStore()
        sources = read_sources(store.write_catalog(folder))
        build_catalog(sources, folder / "sample.catalog", Embedder(Bundle().model("embedder")))
        write_video(folder / "floor.avi", store.floor_story())
        write_video(folder / "shelf.avi", store.shelf_story())
        (folder / "aisled.toml").write_text(CONFIG.format(port=free_port()))
        click.echo("Replaying 45 seconds from two cameras. These events arrive over MQTT:\n")
        _replay_and_listen(folder / "aisled.toml")
    click.echo(OWN_CAMERA)


def _replay_and_listen(path: Path) -> None:
    daemon = Daemon(config := load_config(path))
    subscribed, times = threading.Event(), list[datetime]()

    def show(topic: str, payload: bytes) -> None:
        times.append((event := Event.model_validate_json(payload)).time)
        click.echo(f"{(event.time - times[0]).total_seconds():5.1f} s  {topic:42}  {describe(event)}")

    listener = new_client(config.mqtt, "demo")
    listener.on_subscribe = lambda *_: subscribed.set()
    listener.on_message = lambda _client, _data, message: show(message.topic, bytes(message.payload))
    listener.connect(*config.mqtt.address[:2])
    listener.subscribe("aisled/+/+/events/#", 1)
    listener.loop_start()
    subscribed.wait(10)
    daemon.replay()
    listener.disconnect()
    listener.loop_stop()
