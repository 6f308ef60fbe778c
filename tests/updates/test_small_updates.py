import hashlib
import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from types import SimpleNamespace

import pytest

from edge_app import load_config
from edge_app.catalog.store import open_catalog
from edge_app.daemon import updater
from edge_app.daemon.engine import Engine
from edge_app.features.hazard.task import HazardTask
from edge_app.inference import expert as expert_file
from edge_app.inference.manifest import SHIPPED, Manifest
from edge_app.render.sample_store import PRICES, sku_of
from edge_app.updates import archive, download, keys
from edge_app.updates.contents import CATALOG
from edge_app.updates.slots import Slots
from tests.support import ROOT, Scene, Subscriber, camera, retained, until, write_config
from tests.updates.devices import CloudBroker, device, health_of, technician
from tools.fleet import store as fleet_store

NO_CAMERA = "/dev/video99"
BUNDLES = "aisled/leeds/@bundles/"


@pytest.fixture
def chain(tmp_path, broker, key, trusted, catalog, catalog_csv, monkeypatch):
    """A technician whose last night has built the sample catalogue, and a way to make devices."""
    monkeypatch.setattr(updater, "CHECK_S", 0.05)
    monkeypatch.setattr(download, "LATE_CHUNK_S", 0)
    export = shutil.copytree(catalog_csv.parent, tmp_path / "export")
    (tmp_path / "work").mkdir()
    shutil.copy(catalog, tmp_path / "work" / CATALOG)
    with open_catalog(tmp_path / "empty.catalog", create=True):
        pass

    def config(name, *tasks, url=broker.url, **keys):
        settings = {"trusted_keys": trusted, "bundle_trial_s": 0, "catalog": tmp_path / "empty.catalog"}
        return write_config(tmp_path / name, [camera(NO_CAMERA, *tasks, **keys)], url, device=name, **settings)

    def update(*arguments, url=broker.url, ok=True):
        site = config("technician", url=url)
        return technician("update", "--work", tmp_path / "work", "--key", key, "--config", site, *arguments, ok=ok)

    return SimpleNamespace(config=config, update=update, export=export, products=export / "catalog.csv")


def in_use(config):
    slots = Slots(load_config(config))
    return slots.configured(slots.read().active)


def pictured(config):
    with open_catalog(in_use(config).catalog) as catalog:
        return {item.sku for item, references in catalog.items() if references}


def parts_sent(heard, since):
    topics = [one.topic for one in heard.messages[since:] if one.topic.startswith(BUNDLES) and one.payload]
    return {name for topic in topics if len(name := topic.split("/")[3]) == 64}


def parts_held(broker):
    return {name for topic in retained(broker.port) if "@bundles" in topic and len(name := topic.split("/")[3]) == 64}


@pytest.mark.slow
def test_nights_of_a_store(tmp_path, chain, broker, heard, monkeypatch):
    fetched, read = [], download.RetainedReader.read
    monkeypatch.setattr(
        download.RetainedReader,
        "read",
        lambda reader, topics, *grace: fetched.extend(topics if grace else []) or read(reader, topics, *grace),
    )
    rows = chain.products.read_text().splitlines()
    chain.products.write_text("\n".join(row for row in rows if not row.startswith("1006")))
    (prices := tmp_path / "prices-leeds.csv").write_text("Item No;price\n1001;1,99\n1005;2,50\n")
    (plan := tmp_path / "plan.csv").write_text("bay,shelf,position,sku,facings\nA1,1,1,1001,3\nA2,1,1,1002,3\n")
    night = ["--products", chain.products, "--prices", tmp_path / "prices-{store}.csv", "--planogram", plan]
    night += ["--column", "prices.sku=Item No", "--column", "products.price="]  # prices come from their own list
    snacks, floor = chain.config("snacks", "shelf", categories=["snacks"], bay="A1"), chain.config("floor")
    with device(snacks, heard) as daemon, device(floor, heard):
        assert chain.update(*night).items() >= {"snacks": "updated", "floor": "updated"}.items()
        assert pictured(snacks) == {"1001", "1005"} and not (in_use(floor).models / CATALOG).exists()
        assert in_use(snacks).planogram.read_text().count("\n") == 3
        models = {entry.cpu.sha256 for entry in Manifest.load(SHIPPED).models.values()}
        assert not any(name in topic for name in models for topic in fetched)  # they came with the install

        first, since = parts_held(broker), len(heard.messages)
        chain.update(*night)
        assert not parts_sent(heard, since) and health_of(heard, "snacks")["bundle"]["version"] == 1

        fetched.clear()
        chain.products.write_text("\n".join(rows))
        prices.write_text("Item No;price\n1001;2,19\n")
        chain.update(*night)
        assert pictured(snacks) == {"1001", "1005", "1006"}
        found = daemon.command("find_products", query="POFFA")["products"]
        assert [product["sku"] for product in found] == ["1006"]
        heard.catch_up()
        new = parts_sent(heard, since)
        assert {topic.split("/")[3] for topic in fetched} == new and len(new) < 12
        assert first - parts_held(broker) and parts_held(broker) - first == new

        chain.products.write_text("\n".join(rows[:3]))
        prices.unlink()
        output = chain.update(*night, ok=False)["output"]
        assert "2 products in place of 12" in output and "prices-leeds.csv" in output
        assert health_of(heard, "snacks")["bundle"]["version"] == 2
    with open_catalog(in_use(snacks).catalog) as catalog:
        listed = {item.sku: item.price and str(item.price) for item, _ in catalog.items()}
    first_catalogue = {sku_of(index): price for index, price in enumerate(PRICES)}
    assert listed == first_catalogue | {"1001": "2.19", "1005": "2.50", "1006": None}  # tonight, last night, never

    chain.config("snacks", "shelf", skus=["1005", "1012"])
    with device(snacks, heard):
        health_of(heard, "snacks", lambda health: "run the update again" in str(health["problems"]))
        chain.update()
        health = health_of(heard, "snacks", lambda health: "run the update" not in str(health["problems"]))
        assert pictured(snacks) == {"1005", "1012"} and health["bundle"]["version"] == 2
    assert max(len(one.payload) + len(one.topic) for one in heard.messages) < 100_000


@pytest.mark.slow
def test_a_bundle_with_no_planogram_brings_the_pictures_that_the_devices_own_calls_for(tmp_path, chain, heard):
    (plan := tmp_path / "plan.csv").write_text("bay,shelf,position,sku,facings\nA1,1,1,1001,3\nA2,1,1,1002,3\n")
    config = chain.config("aisle-7", "shelf", skus=["1005"], bay="A1")
    config.write_text(f'planogram = "{plan}"\n{config.read_text()}')
    with device(config, heard):
        until(lambda: heard.json("needs")[-1]["planned"] == ["1001"])
        assert chain.update()["aisle-7"] == "updated" and pictured(config) == {"1001", "1005"}
        plan.write_text("bay,shelf,position,sku,facings\nA1,1,1,1003,3\nA1,1,2,1004,3\n")
        until(lambda: heard.json("needs")[-1]["planned"] == ["1003", "1004"])


@pytest.mark.slow
def test_a_bundle_that_failed_on_a_full_disk_is_taken_once_there_is_room(chain, heard, monkeypatch):
    monkeypatch.setattr(updater, "RETRY_S", 0.3)
    full, usage = chain.config("full", "barcode"), shutil.disk_usage
    has_room = []
    monkeypatch.setattr(
        shutil,
        "disk_usage",
        lambda path: usage(path) if has_room or full.parent not in path.parents else SimpleNamespace(free=1000),
    )
    with device(full, heard), device(chain.config("other"), heard):
        results = chain.update(ok=False)
        assert results["full"].startswith("WAITS: the disk needs") and results["other"] == "updated"
        has_room.append(True)
        health_of(heard, "full", lambda health: health["bundle"] == {"version": 1, "on_trial": False})


@pytest.mark.slow
def test_a_part_that_the_broker_has_lost_or_changed_installs_nothing_and_is_sent_again(chain, broker, heard):
    late = chain.config("late", "shelf")
    with device(late, heard):
        pass
    with device(chain.config("first"), heard):
        assert chain.update()["late"].startswith("offline")
    with closing(sqlite3.connect(chain.export.parent / "work" / CATALOG)) as db:
        cutout = db.execute("SELECT cutout FROM pictures").fetchone()[0]
    chunks = {topic: download.inflated(chunk) for topic, chunk in retained(broker.port).items()}
    (topic,) = [topic for topic, content in chunks.items() if cutout in content]
    heard.client.publish(topic, zlib.compress(chunks[topic][:-1] + b"!"), 1, True).wait_for_publish()
    with device(late, heard):
        refused = health_of(heard, "late", lambda health: health["bundle"].get("lacks"))["bundle"]
        assert (refused["version"], refused["lacks"]) == (0, topic.split("/")[3]) and not pictured(late)
        assert chain.update()["late"] == "updated" and len(pictured(late)) == 12


@pytest.mark.slow
def test_an_update_needs_no_retained_message_on_a_wildcard(chain, broker, heard, monkeypatch):
    monkeypatch.setattr("edge_app.daemon.health.EVERY_S", 0.5)
    monkeypatch.setattr(fleet_store, "ROLL_CALL_S", 2)
    with CloudBroker(broker.port) as cloud:
        one, two = (chain.config(name, "barcode", url=cloud.url) for name in ("one", "two"))
        with device(one, heard):
            with device(two, heard):
                until(lambda: chain.update(url=cloud.url).keys() >= {"one", "two"})
            (prices := chain.export / "prices.csv").write_text("sku,price\n1001,3.00\n")
            results = chain.update("--prices", prices, url=cloud.url)
            assert (results["one"], results["two"]) == ("updated", "offline; updates when it is back")
        with device(two, heard):
            health_of(heard, "two", lambda health: health["bundle"]["version"] == 2)
        technician("retire", "two", "--config", one)
        with Subscriber(int(cloud.url.rpartition(":")[2]), "aisled/leeds/+/+") as through_the_cloud:
            through_the_cloud.catch_up()
            assert not any(message.retain for message in through_the_cloud.messages)
    assert not [topic for topic in retained(broker.port) if "/two/" in topic]


@pytest.mark.slow
def test_a_released_bundle_rolls_out_and_a_released_rollout_is_cleared(tmp_path, broker, heard):
    released = ROOT / "tests/released/f3cb25f"
    trusted = [(released / "trusted.key.pub").read_text().strip()]
    shutil.copy(released / "sample.catalog", tmp_path)
    cameras = [camera(NO_CAMERA, "hazard", "shelf")]
    config = write_config(
        tmp_path, cameras, broker.url, trusted_keys=trusted, catalog="sample.catalog", bundle_trial_s=0
    )
    old = hashlib.sha256(b"old").hexdigest()
    heard.send("update", json.dumps({"version": 1, "sha256": old, "size": 300_000}), retain=True)
    for topic, payload in {
        f"{BUNDLES}{old}/0": "x",
        f"{BUNDLES}{old}/1": "x",
        "aisled/leeds/old/status": "online",
        "aisled/leeds/old/health": '{"versions": {"aisled": "0.2.0"}}',
    }.items():
        heard.client.publish(topic, payload, 1, True).wait_for_publish()
    with device(config, heard):
        health_of(heard, "aisle-7", lambda health: "run it again" in health["bundle"].get("error", ""))
        output = technician("rollout", released / "1.bundle", "--config", config, ok=False)["output"]
        assert "aisle-7  updated" in output and "it runs aisled 0.2.0; upgrade it" in output
    assert old not in parts_held(broker) and len(pictured(config)) == 12


@pytest.mark.slow
def test_an_update_signed_with_another_key_is_refused(tmp_path, chain, broker, heard):
    keys.new_key(other := tmp_path / "other.key")
    with device(chain.config("a"), heard):
        assert "not in trusted_keys" in chain.update("--key", other, ok=False)["a"]
    assert not parts_held(broker) and "aisled/leeds/a/update" not in retained(broker.port)


@pytest.mark.slow
def test_a_task_that_failed_before_does_not_have_a_bundle_withdrawn(
    tmp_path, store, chain, broker, heard, trusted, monkeypatch
):
    monkeypatch.setattr(HazardTask, "map", lambda *_: 1 / 0)
    cameras = [Scene(tmp_path / "scene", store.floor()).camera()]
    with device(write_config(tmp_path, cameras, broker.url, trusted_keys=trusted, bundle_trial_s=1), heard):
        heard.health(lambda health: health["cameras"]["floor"]["errors"])
        assert chain.update()["aisle-7"] == "updated"


@pytest.mark.long
def test_the_expert_travels_once(tmp_path, chain, heard, expert, fetched_expert):
    models = shutil.copytree(SHIPPED, tmp_path / "models", ignore=shutil.ignore_patterns("checkpoints"))
    (models / expert_file.FILE_NAME).symlink_to(fetched_expert)
    config = chain.config("a")
    with device(config, heard):
        chain.update("--expert", "--models", models)
        first, since = (in_use(config).models / expert_file.FILE_NAME).stat(), len(heard.messages)
        (prices := chain.export / "prices.csv").write_text("sku,price\n1001,3.00\n")
        chain.update("--expert", "--models", models, "--prices", prices)
        assert health_of(heard, "a", lambda health: health["bundle"]["version"] == 2)["expert"]["state"] == "on"
    assert expert_file.DIGEST not in parts_sent(heard, since)
    assert (in_use(config).models / expert_file.FILE_NAME).stat().st_ino == first.st_ino


def test_a_model_that_a_bundle_lacks_is_the_shipped_one(tmp_path, key, trusted):
    (models := tmp_path / "models").mkdir()
    shutil.copy(SHIPPED / "embedder.tflite", models)
    Manifest(models={"embedder": Manifest.load(SHIPPED).models["embedder"]}).save(models)
    archive.pack(bundle := tmp_path / "1.bundle", 1, key, models, None)
    config = write_config(tmp_path, [camera(NO_CAMERA, "hazard", "price")], trusted_keys=trusted)
    Slots(load_config(config)).install(bundle)
    engine = Engine(in_use(config))
    assert not engine.faults and engine.bundle.loaded.keys() >= {"hazard", "price_reader"}
