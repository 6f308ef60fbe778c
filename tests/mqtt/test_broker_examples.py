from edge_app.backup.conversation import REQUESTS
from edge_app.features.messages import RETAINED_ROOTS
from edge_app.hub.fleet.differences import OFFERS
from tests.support import ROOT, Mosquitto, Subscriber, retained, until


def test_the_example_bridge_carries_alerts_up_and_commands_down(tmp_path, broker, heard):
    example = (ROOT / "examples/bridge.conf").read_text().replace("central.example:8883", f"127.0.0.1:{broker.port}")
    plain = "\n".join(line for line in example.splitlines() if not line.startswith(("bridge_cafile", "remote_")))
    with Mosquitto(tmp_path, f"allow_anonymous true\n{plain}") as store, Subscriber(store.port) as device:
        device.send("alerts/a1", "{}", retain=True)
        until(lambda: "alerts/a1" in retained(broker.port))
        heard.send("commands/resolve", "{}")
        assert until(lambda: device.payloads("commands/resolve")) == [b"{}"]


def test_the_example_bridge_carries_every_retained_topic():
    assert all(f"/+/{root}/# out" in (ROOT / "examples/bridge.conf").read_text() for root in RETAINED_ROOTS)


def test_the_example_bridge_carries_what_a_central_hub_needs_to_look_after_a_fleet():
    assert all(f"/+/{topic} out" in (ROOT / "examples/bridge.conf").read_text() for topic in (REQUESTS, *OFFERS))


def test_the_example_acl_confines_a_device(tmp_path):
    with (
        Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {ROOT}/examples/mosquitto.acl") as broker,
        Subscriber(broker.port, login=("@dashboard", "")) as dashboard,
        Subscriber(broker.port, login=("aisle-7", "")) as own,
        Subscriber(broker.port, login=("aisle-8", "")) as other,
    ):
        other.send("status", "forged")
        own.send("status", "online")
        assert until(lambda: dashboard.payloads("status")) == [b"online"] and not other.messages
