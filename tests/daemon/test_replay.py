"""The sample store through the real daemon and broker, against the events that it is known to give.

After a change that is meant to alter them, record them again with `AISLED_RECORD=1` and read the difference.
"""

import json
import os
from datetime import datetime
from pathlib import Path

import pytest

from edge_app.render.sample_store import write_video
from tests.support import Mosquitto, Subscriber, aisled, camera, conforms, retained, write_config

RECORDED = Path(__file__).with_name("sample_store_events.jsonl")
STORIES = {"floor": ["hazard"], "shelf": ["shelf"], "counter": ["barcode", "expiry"]}
SLACK = {"box": 6, "score": 0.15}
"""Pixels, and score. Versions of OpenCV draw the sample store a little differently."""


@pytest.fixture(scope="module")
def replayed(tmp_path_factory, store, catalog):
    folder = tmp_path_factory.mktemp("replay")
    cameras = [
        camera(write_video(folder / f"{name}.avi", getattr(store, f"{name}_story")()), *tasks, name=name)
        for name, tasks in STORIES.items()
    ]
    with Mosquitto(folder) as broker, Subscriber(broker.port) as heard:
        config = write_config(folder, cameras, broker.url, catalog=catalog, alerts={"gap_after_s": 10})
        aisled("run", "--replay", "--config", config)
        heard.status("offline")
        yield heard, retained(broker.port)


def repeatable(events):
    """Times become seconds from the start, and alerts numbers. The verdicts on dates depend on this machine's clock."""
    start, alerts = datetime.fromisoformat(events[0]["time"]), {}
    for event in events:
        if event["type"] == "expiry" and "alert" in event:
            continue
        event = {key: value for key, value in event.items() if key not in ("id", "seq", "clock_synced")}
        for key in event.keys() & {"time", "opened"}:
            event[key] = (datetime.fromisoformat(event[key]) - start).total_seconds()
        if "alert" in event:
            event["alert"] = alerts.setdefault(event["alert"], len(alerts))
        if "products" in event:  # the packs of one shelf differ in height by less than a pixel
            event["products"] = sorted(event["products"], key=lambda one: (one["box"][1] // 100, one["box"][0]))
        yield event


def loosely(value, key=None):
    if key in SLACK:
        return pytest.approx(value, abs=SLACK[key])
    if isinstance(value, dict):
        return {key: loosely(one, key) for key, one in value.items()}
    return [loosely(one) for one in value] if isinstance(value, list) else value


def test_the_events_are_those_recorded(replayed):
    heard, _ = replayed
    events = list(repeatable(heard.events()))
    if os.environ.get("AISLED_RECORD"):
        RECORDED.write_text("".join(json.dumps(event, sort_keys=True) + "\n" for event in events))
    assert events == [loosely(json.loads(line)) for line in RECORDED.read_text().splitlines()]
    assert [event["seq"] for event in heard.events()] == list(range(1, len(heard.events()) + 1))


def test_the_messages_are_as_the_committed_and_the_released_asyncapi_documents_say(replayed):
    heard, still_retained = replayed
    for document in ("docs/asyncapi.json", "tests/released/f3cb25f/docs/asyncapi.json"):
        met = conforms(heard.messages, document, only_its_keys=document.startswith("docs"))
        assert met >= {"health", "events_camera_type", "alerts_alert", "shelves_camera"}
    assert "not compiled" in heard.health()["accelerator_reason"]
    assert not [topic for topic in still_retained if heard.event("hazard")["alert"] in topic]
