import getpass
import subprocess
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
import tomli_w

from edge_app import load_config
from edge_app.cli.demo import free_port
from edge_app.render.sample_store import SPILL_BOX
from edge_app.updates import keys
from edge_app.updates.archive import read_contents
from edge_app.updates.parts import Part
from tests.support import (
    Mosquitto,
    Running,
    Scene,
    Subscriber,
    listening,
    program,
    retained,
    tools,
    until,
    write_config,
)
from tests.updates.test_bundles import repacked


@pytest.fixture
def fleet(tmp_path, store, key, catalog):
    scene, port = Scene(tmp_path / "scene", store.floor(SPILL_BOX)), free_port()
    rows = [
        f"leeds;aisle-7;pi;floor;{scene.folder};Hazard;",
        "leeds;aisle-7;;bay;/dev/video1;shelf, barcode;0,5",
        "leeds;aisle-8;;;;;",
    ]
    (table := tmp_path / "devices.csv").write_text(
        "\n".join(["Fleet", "Store;Device;Host;Camera;Source;Tasks;Rate", *rows])
    )
    provision = [
        "provision",
        table,
        "--output",
        tmp_path / "out",
        "--broker",
        f"mqtt://127.0.0.1:{port}",
        "--key",
        key,
        "--catalog",
        catalog,
    ]
    tools(*provision)
    return table, tmp_path / "out", port, provision


def test_provisioning_twice_keeps_passwords_and_the_acl_confines_each_device(tmp_path, fleet):
    _, out, port, provision = fleet
    first = load_config(path := out / "devices/leeds/aisle-7/aisled.toml")
    tools(*provision)
    assert load_config(path) == first and (first.camera[1].tasks, first.camera[1].rate) == (["shelf", "barcode"], 0.5)
    assert not any(one.stat().st_mode & 0o077 for one in (out, path, path.with_name("mqtt.password")))

    def login(folder):
        return tomllib.loads((out / folder / "aisled.toml").read_text())["mqtt"]["username"], (
            out / folder / "mqtt.password"
        ).read_text()

    path.write_text(
        tomli_w.dumps(tomllib.loads(path.read_text()) | {"state_dir": str(tmp_path / "state")}).replace(
            "tasks", "loop = true\ntasks", 1
        )
    )
    with (
        Mosquitto(tmp_path, f"password_file {out}/broker/passwords\nacl_file {out}/broker/acl", port),
        Subscriber(port, login=login("dashboard/leeds")) as dashboard,
        Subscriber(port, login=login("devices/leeds/aisle-8")) as neighbour,
        Running(path),
    ):
        alert = dashboard.event("hazard")["alert"]
        neighbour.send("commands/dismiss", f'{{"id": 1, "alert": "{alert}"}}')
        for intruder in (neighbour, dashboard):
            intruder.send("health", "forged")
        assert dashboard.command("acknowledge", alert=alert)["ok"]
        assert b"forged" not in dashboard.payloads("health") and not neighbour.messages


def test_every_bad_row_is_listed(tmp_path):
    (table := tmp_path / "devices.csv").write_text(
        "store,device,host,tasks\nleeds,a/b,,\nleeds,c,-oProxy,\nleeds,d,,spills\n"
    )
    error = tools("provision", table, "--output", tmp_path / "out", "--broker", "mqtt://127.0.0.1", ok=False).stderr
    assert all(f"line {line}" in error for line in (2, 3, 4)) and not (tmp_path / "out").exists()


def test_delivery_to_a_card(tmp_path, fleet):
    table, out, *_ = fleet
    (tmp_path / "card/etc").mkdir(parents=True)
    assert "name one" in tools("deliver", table, out, "--card", tmp_path / "card", ok=False).stderr
    tools("deliver", table, out, "--card", tmp_path / "card", "--device", "aisle-8")
    assert load_config(tmp_path / "card/etc/aisled/aisled.toml").device == "aisle-8"
    tools("deliver", table, out, "--card", tmp_path / "card", "--device", "aisle-7", "--target", "/opt/store/aisled")
    assert load_config(tmp_path / "card/opt/store/aisled/aisled.toml").device == "aisle-7"
    mistyped = ["--device", "aisle-8", "--device", "aisle-9"]
    assert "no device aisle-9" in tools("deliver", table, out, "--card", tmp_path / "card", *mistyped, ok=False).stderr


def test_provisioning_again_with_no_key_keeps_the_trusted_ones(tmp_path, fleet, trusted):
    table, out, _, provision = fleet
    keyless, other = provision[: provision.index("--key")], tmp_path / "other.key"

    def keys_of(device):
        return load_config(out / "devices/leeds" / device / "aisled.toml").trusted_keys

    table.write_text(f"{table.read_text()}\nleeds;aisle-9;;;;;")
    tools(*keyless)
    assert keys_of("aisle-7") == keys_of("aisle-9") == trusted
    keys.new_key(other)
    table.write_text(table.read_text().replace("leeds;aisle-8;;;;;\n", ""))  # its folder stays, with the old key
    tools(*keyless, "--key", other)
    tools(*keyless)
    assert keys_of("aisle-7") == keys_of("aisle-9") == [keys.public_line(keys.load_key(other))]


def test_delivery_over_ssh(tmp_path, fleet):
    table, out, *_ = fleet
    sshd, port = program("sshd"), free_port()
    if getpass.getuser() != "root":
        pytest.skip("delivery uses sudo on the device, which here is this machine")
    Path("/run/sshd").mkdir(exist_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "id"], check=True)
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'id.pub').read_text()}")
    (tmp_path / "client").write_text(
        f"Host pi\nHostName 127.0.0.1\nPort {port}\nIdentityFile {tmp_path}/id\nUserKnownHostsFile {tmp_path}/known\n"
    )
    (tmp_path / "server").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/id\nAuthorizedKeysFile {tmp_path}/id.pub\nStrictModes no\nPidFile none\nUsePAM yes\n"
    )
    with subprocess.Popen([sshd, "-D", "-f", tmp_path / "server"]) as server:
        try:
            until(lambda: listening(port))
            for _ in range(2):
                result = tools(
                    "deliver",
                    table,
                    out,
                    "--ssh-config",
                    tmp_path / "client",
                    "--target",
                    tmp_path / "it's etc",
                    ok=False,
                )
        finally:
            server.terminate()
    assert "aisle-7: delivered" in result.stdout and "aisle-8: FAILED: it has no host" in result.stdout
    assert load_config(tmp_path / "it's etc/aisled.toml").catalog.exists()


def test_a_rollout_stops_at_a_failure_reaches_an_offline_device_and_a_retired_one_is_cleared(
    tmp_path, store, key, trusted, packed, broker, heard
):
    cameras = [Scene(tmp_path / "scene", store.floor(SPILL_BOX)).camera(rate=1)]
    configs = [
        write_config(tmp_path / name, cameras, broker.url, device=name, trusted_keys=trusted, bundle_trial_s=1)
        for name in ("a", "b", "aisle-7")
    ]

    def rollout(bundle, ok):
        table = tools("rollout", bundle, "--config", configs[0], ok=ok).stdout.splitlines()[1:]
        return dict(line.split(maxsplit=1) for line in table)

    with Running(configs[2]):
        heard.event("hazard")
    heard.status("offline")
    with ExitStack() as stack:
        for config in configs[:2]:
            stack.enter_context(Running(config))
        until(lambda: all(f"aisled/leeds/{name}/health" in retained(broker.port) for name in "ab"))
        results = rollout(repacked(packed, tmp_path / "bad.bundle", {"answers.json": b"{}"}, key, version=4), ok=False)
        assert "known-answer" in results.pop("a") and set(results.values()) == {"not started"}
        assert rollout(packed, ok=True) == {
            "a": "updated",
            "b": "updated",
            "aisle-7": "offline; updates when it is back",
        }
        chunks = {topic.split("/")[3] for topic in retained(broker.port) if "@bundles" in topic}
        assert Part.of(b"{}").sha256 not in chunks and read_contents(packed).files["answers.json"].sha256 in chunks
    with Running(configs[2]):
        heard.health(lambda health: health["bundle"]["version"] == 5)
        assert "switch it off" in tools("retire", "aisle-7", "--config", configs[0], ok=False).stderr
    heard.status("offline")
    tools("retire", "aisle-7", "--config", configs[0])
    assert all(topic.startswith("aisled/leeds/") for topic in retained(broker.port))
