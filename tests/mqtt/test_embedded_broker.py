"""The embedded broker, met by its owner's programs and by guests."""

import json
import queue
import socket
from contextlib import suppress
from types import SimpleNamespace

import paho.mqtt.client as paho
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_app.cli.demo import free_port
from edge_app.core.config import Mqtt
from edge_app.core.errors import AisledError
from edge_app.mqtt import exchange
from edge_app.mqtt.broker import EmbeddedBroker
from edge_app.mqtt.client import connected_client, new_client
from edge_app.mqtt.local_login import local_login, password_path
from edge_app.mqtt.packets import Greeting, Packet
from tests.support import PATIENCE, PREFIX, Subscriber, until

GUEST = ("somebody", "")
GREETING = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x00\x00\x01x"
ANNOUNCES_200_MB = b"\x80\x84\xaf\x5f"


@pytest.fixture(scope="module")
def port():
    broker = EmbeddedBroker(number := free_port())
    yield number
    broker.stop()


@pytest.fixture
def owner(port):
    with Subscriber(port) as subscriber:
        yield subscriber


def read_until_closed(connection):
    connection.settimeout(PATIENCE)
    return b"".join(iter(lambda: connection.recv(1000), b""))


@pytest.mark.parametrize("login", [GUEST, ("aisled", "a guess"), ("", None)])
def test_a_guest_sends_poses_and_nothing_else_and_is_told_why(port, owner, login):
    with Subscriber(port, login=login) as guest:
        reply = guest.command("dismiss", alert="a1")
        for topic in ("alerts/a1", "status", "update", "pose"):
            guest.send(topic, "from a guest", retain=True)
        until(lambda: owner.payloads("pose"))
    assert not reply["ok"] and str(password_path(port)) in reply["error"]
    assert [message.topic for message in owner.messages] == [f"{PREFIX}pose"]
    with Subscriber(port) as late:
        late.catch_up()
        assert not late.payloads("pose")


def test_a_guest_hears_alerts_but_no_frames_or_backups_live_or_retained(port, owner):
    topics = ("replies/frame", "commands/add_frame", "backup", "alerts/a2")
    for topic in topics:
        owner.send(topic, "retained", retain=True)
    owner.catch_up()
    with Subscriber(port, login=GUEST) as guest:
        for topic in topics:
            owner.send(topic, "", retain=True)
        until(lambda: len(guest.payloads("alerts/a2")) == 2)
        assert {message.topic for message in guest.messages} == {f"{PREFIX}alerts/a2"}


def test_a_guests_will_is_no_command_and_its_id_evicts_nobody(port, owner):
    settings, heard = Mqtt(embedded_port=port), queue.SimpleQueue()
    hub = new_client(settings, "hub", persistent=True)
    hub.on_connect = lambda client, *_: client.subscribe(f"{PREFIX}marker")
    hub.on_subscribe = lambda *_: heard.put("subscribed")
    hub.on_message = lambda *_: heard.put("message")
    hub.connect("127.0.0.1", port)
    hub.loop_start()
    assert heard.get(timeout=PATIENCE) == "subscribed"
    guest = paho.Client(paho.CallbackAPIVersion.VERSION2, "hub", reconnect_on_failure=False)
    guest.will_set(f"{PREFIX}commands/dismiss", "{}")
    guest.connect("127.0.0.1", port)
    until(lambda: guest.loop(0.01) or guest.is_connected())
    guest.socket().shutdown(socket.SHUT_WR)
    read_until_closed(guest.socket())
    owner.catch_up()
    assert heard.get(timeout=PATIENCE) == "message" and not owner.payloads("commands/+")
    hub.disconnect()
    hub.close()
    guest._reset_sockets()


@pytest.mark.parametrize("start", [b"\x10", GREETING + b"\x30", GREETING + b"\x82"], ids=["connect", "publish", "sub"])
def test_an_oversize_packet_is_refused_on_its_header_alone(port, start):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(start + ANNOUNCES_200_MB)
        assert len(read_until_closed(connection)) <= len(b"\x20\x02\x00\x00")


def test_an_owner_may_send_a_whole_command_and_no_more(port, owner):
    owner.send("commands/add_reference", bytes(2_000_000))
    assert len(until(lambda: owner.payloads("commands/add_reference"))[0]) == 2_000_000
    with connected_client(Mqtt(embedded_port=port)) as client:
        client.publish(f"{PREFIX}pose", bytes(2_200_000))
        until(lambda: not client.is_connected())
    owner.catch_up()
    assert not owner.payloads("pose")


def test_junk_disturbs_no_other_client(port, owner):
    @settings(max_examples=25)
    @given(st.sampled_from([b"", GREETING]), st.binary(max_size=30))
    def send(start, junk):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(start + junk)

    send()
    owner.catch_up()
    assert len(owner.messages) == 1


def test_guests_cannot_shut_an_owner_out(port, monkeypatch):
    monkeypatch.setattr(exchange, "MOST_GUESTS", 0)
    with socket.create_connection(("127.0.0.1", port)) as connection, Subscriber(port) as owner:
        connection.sendall(GREETING)
        assert read_until_closed(connection) == b"\x20\x02\x00\x03"
        owner.catch_up()


def test_connections_that_say_nothing_do_not_pile_up(port, monkeypatch):
    monkeypatch.setattr(exchange, "MOST_STRANGERS", 1)
    with socket.create_connection(("127.0.0.1", port)) as silent, Subscriber(port):
        assert read_until_closed(silent) == b""


def test_a_subscriber_that_stops_reading_is_cut_off(port, monkeypatch, caplog):
    monkeypatch.setattr(exchange, "MOST_BACKLOG_BYTES", 1_000_000)
    with socket.create_connection(("127.0.0.1", port)) as suspended, connected_client(Mqtt(embedded_port=port)) as own:
        suspended.sendall(GREETING + b"\x82\x06\x00\x01\x00\x01#\x00")

        def flood():
            own.publish(f"{PREFIX}shelves/bay", bytes(500_000), 1).wait_for_publish(PATIENCE)
            return "has stopped reading" in caplog.text

        until(flood)
        with suppress(ConnectionResetError):
            read_until_closed(suspended)
        assert own.is_connected()


def test_a_guest_is_read_at_a_robots_rate_and_no_faster(monkeypatch):
    clock, pose = SimpleNamespace(monotonic=lambda: clock.now, now=1000.0), Packet(0x30, bytes(100))
    monkeypatch.setattr(exchange, "time", clock)
    guest = exchange.Client(Greeting("", 0, None, None, b""), is_owner=False, writer=None)
    for _ in range(1000):
        clock.now += 0.01
        assert not guest.pause_after(pose)
    for _ in range(5500):
        clock.now += guest.pause_after(pose)
    assert clock.now == pytest.approx(1020, abs=0.1)


def test_a_guest_cannot_subscribe_without_end(port):
    with Subscriber(port, "a", login=GUEST) as guest:
        answers = queue.SimpleQueue()
        guest.client.on_subscribe = lambda _client, _data, _mid, reasons, _properties: answers.put(reasons)
        guest.client.subscribe([(str(number), 0) for number in range(150)])
        assert sum(reason.is_failure for reason in answers.get(timeout=PATIENCE)) == 51


def test_the_password_is_private_new_at_each_start_and_found_by_any_config():
    port, passwords = free_port(), set()
    for settings_ in (Mqtt(embedded_port=port), Mqtt.model_validate({"url": f"mqtt://localhost:{port}"})):
        broker, heard = EmbeddedBroker(port), queue.SimpleQueue()
        with pytest.raises(AisledError, match="cannot listen"):
            EmbeddedBroker(port)
        passwords.add(password_path(port).read_text())
        assert not password_path(port).stat().st_mode & 0o077 and local_login(port)[1] in passwords
        with connected_client(settings_, lambda _, payload, heard=heard: heard.put(payload), ("#",)) as client:
            client.publish(f"{PREFIX}commands/frame", "{}")
            assert json.loads(heard.get(timeout=PATIENCE)) == {}
        broker.stop()
    assert len(passwords) == 2 and not password_path(port).exists()


def test_the_daemon_reaches_its_broker_where_the_password_cannot_be_written(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    broker = EmbeddedBroker(port := free_port())
    with Subscriber(port) as own:
        own.catch_up()
    broker.stop()
    assert "no other program can give commands" in caplog.text
