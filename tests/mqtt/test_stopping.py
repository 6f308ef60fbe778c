"""A client that has stopped holds no socket, whether or not the garbage collector comes."""

import pytest

from edge_app.core.config import Mqtt, Site
from edge_app.hub.server import run_dashboard
from edge_app.mqtt import client as client_module
from edge_app.mqtt.client import connected_client
from tests.support import camera, until, write_config
from tests.updates.devices import device


@pytest.fixture
def wake_up_sockets(monkeypatch):
    """Those of each client that starts. The clients are kept too, since a freed one closes its own."""
    clients, sockets, start = [], [], client_module.Client.loop_start

    def loop_start(client):
        outcome = start(client)
        clients.append(client)
        sockets.extend([client._sockpairR, client._sockpairW])
        return outcome

    monkeypatch.setattr(client_module.Client, "loop_start", loop_start)
    return sockets


def test_a_short_job(broker, wake_up_sockets):
    with connected_client(Mqtt(url=broker.url)):
        pass
    assert [one.fileno() for one in wake_up_sockets] == [-1, -1]


def test_the_hub(tmp_path, broker, wake_up_sockets):
    site = Site.model_validate({"state_dir": tmp_path, "mqtt": {"url": broker.url}, "dashboard": {"port": 0}})
    with run_dashboard(site):
        until(lambda: wake_up_sockets)
    assert [one.fileno() for one in wake_up_sockets] == [-1, -1]


def test_a_device(tmp_path, broker, heard, wake_up_sockets):
    with device(write_config(tmp_path, [camera("/dev/video99", "hazard")], broker.url), heard):
        pass
    assert {one.fileno() for one in wake_up_sockets} == {-1}
