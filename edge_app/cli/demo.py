"""`aisled demo`: the real daemon and its embedded broker on the sample store, heard by an ordinary subscriber."""

import socket
import tempfile
import threading
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import click

from edge_app.catalog.build import build_catalog
from edge_app.catalog.embed import Embedder
from edge_app.catalog.sources import read_sources
from edge_app.core.errors import AisledError
from edge_app.core.payloads import Event, details_of
from edge_app.daemon.service import Daemon
from edge_app.features.config import load_config
from edge_app.features.expiry.events import ExpiryDetails
from edge_app.features.hazard.events import HazardDetails
from edge_app.features.price.events import PRICE, PriceDetails
from edge_app.features.shelf.events import ShelfDetails
from edge_app.hub.server import run_dashboard
from edge_app.inference.bundle import Bundle
from edge_app.mqtt.client import connected_client
from edge_app.render.sample_store import FACINGS, UNTIDY, SampleStore, write_video

CONFIG = """\
store = "sample"
device = "aisle-1"
catalog = "sample.catalog"
planogram = "planogram.csv"
date_order = "dmy"
expert = false    # the demo is the same, and as quick, whether or not the expert is fetched

[mqtt]
embedded_port = {port}

[dashboard]
port = 0

[alerts]
gap_after_s = 10

[[camera]]
name = "floor"
source = "floor.avi"
loop = true
zones = [{{ name = "Breakfast aisle", polygon = [[0, 0.2], [1, 0.2], [1, 1], [0, 1]] }}]
tasks = ["hazard"]

[[camera]]
name = "bay"
source = "shelf.avi"
loop = true
tasks = ["shelf"]
bay = "A1"

[[camera]]
name = "labels"
source = "labels.avi"
loop = true
tasks = ["shelf", "price"]

[[camera]]
name = "counter"
source = "counter.avi"
loop = true
tasks = ["barcode", "expiry"]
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
    floor, shelf, pack = (
        details_of(event, HazardDetails),
        details_of(event, ShelfDetails),
        details_of(event, ExpiryDetails),
    )
    if event.reason:
        return f"{event.type} close: {event.reason}"
    if labels := details_of(event, PriceDetails).labels:
        if event.alert:
            return f"price {event.state}: {labels[0].name}. {PRICE.note(event)}"
        return "price: " + ", ".join(f"{label.shown} is {label.state}" for label in labels)
    if floor.hazards:
        return f"hazard {event.state}: {floor.hazards[0].kind} at {[round(value) for value in floor.hazards[0].box]}"
    if pack.dates and event.alert:
        return f"expiry {event.state}: {event.cause}"
    if pack.dates:
        return f"expiry: {pack.dates[0].text} is {pack.dates[0].date}"
    if pack.barcodes:
        return f"barcode: {pack.barcodes[0].gtin} is {pack.barcodes[0].name}"
    if shelf.gaps:
        what = "has sold out" if shelf.gaps[0].facings == FACINGS else "has room for more"
        return f"gap {event.state}: {shelf.gaps[0].name} {what}"
    if shelf.stock and event.alert:
        return f"stock {event.state}: {shelf.stock[0].name} is {event.cause} in bay {shelf.bay}, shelf {shelf.shelf}"
    if shelf.stock:
        others = [f"{row.name} {row.state}" for row in shelf.stock if row.state != "ok"]
        states = ", ".join([f"{len(shelf.stock) - len(others)} ok", *others])
        return f"stock: {states}; compliance {shelf.compliance or 0:.0%}"
    if shelf.products is not None:
        names = sorted({product.name for product in shelf.products if product.name})
        return f"shelf: {len(shelf.products)} facings of {len(names)} products ({', '.join(names[:3])}, ...)"
    return f"{event.type} {event.state}"


def write_sample(folder: Path) -> Path:
    store = SampleStore()
    sources = read_sources(store.write_catalog(folder))
    build_catalog(sources, folder / "sample.catalog", Embedder(Bundle().model("embedder")))
    store.write_planogram(folder)
    stories = {"floor": store.floor_story(), "shelf": store.shelf_story(UNTIDY), "counter": store.counter_story()}
    for name, story in (stories | {"labels": store.label_story()}).items():
        write_video(folder / f"{name}.avi", story)
    (path := folder / "aisled.toml").write_text(CONFIG.format(port=free_port()))
    return path


def run_demo(keep: Path | None, live: bool) -> None:
    if keep and keep.exists() and any(keep.iterdir()):
        raise AisledError(f"{keep} is not empty; choose a new folder")
    with tempfile.TemporaryDirectory() as scratch:
        click.echo("Drawing a sample store and building its catalogue...")
        config, times = load_config(write_sample(keep or Path(scratch))), list[datetime]()

        def show(topic: str, payload: bytes) -> None:
            times.append((event := Event.model_validate_json(payload)).time)
            click.echo(f"{(event.time - times[0]).total_seconds():5.1f} s  {topic:45}  {describe(event)}")

        daemon = Daemon(config)
        with run_dashboard(config) as address, connected_client(config.mqtt, show, ("aisled/+/+/events/#",)):
            if live:
                click.echo(f"{OWN_CAMERA}\n\nThe dashboard is at {address} until you press Ctrl-C. Events over MQTT:\n")
                with daemon, suppress(KeyboardInterrupt):
                    threading.Event().wait()
            else:
                click.echo(f"The dashboard is at {address} during this replay; `aisled demo --live` keeps it open.\n")
                daemon.replay()
                click.echo(OWN_CAMERA)
