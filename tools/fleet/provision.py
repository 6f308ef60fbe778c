"""Writing a fleet's folder: each device's files, the hub's, and the broker's."""

import secrets
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomli_w
from pydantic import ValidationError

from edge_app.catalog.store import open_catalog
from edge_app.core.config import Mqtt
from edge_app.core.errors import AisledError
from edge_app.core.files import read_text, replace_file
from edge_app.core.hub_config import Dashboard
from edge_app.core.sections import MAX_FILE_BYTES, explain, is_loopback
from edge_app.features import feature_named
from edge_app.mqtt.home_assistant import discovery_topic
from tools.fleet.broker_files import write_broker_files
from tools.fleet.certificates import Authority, certified_name, open_authority
from tools.fleet.plan import Device

HUB_LOGIN = "@hub"
"""No device can have this name, nor those of the other roles, since a device's name has no @."""
HTTPS_PORT = 443


@dataclass(frozen=True)
class Servers:
    """Where the fleet's broker and hub are, and how they are trusted. These are the options of `provision`."""

    broker: str
    ca: Path | None = None
    public_ca: bool = False
    trusted_network: bool = False
    hub: str | None = None
    database: str | None = None

    def mqtt_table(self, username: str) -> dict[str, Any]:
        trust = {"trusted_network": True} if self.trusted_network else {}
        return {"url": self.broker, "username": username, **trust}

    def checked_broker(self) -> Mqtt:
        """Every option is checked here, before anything is written."""
        try:
            broker = Mqtt.model_validate(self.mqtt_table(HUB_LOGIN) | {"ca_file": self.ca})
        except ValidationError as error:
            advice = explain(error).replace("set trusted_network = true", "add --trusted-network")
            raise AisledError(f"--broker: {advice}") from None
        if broker.username != HUB_LOGIN:
            raise AisledError("--broker holds a login, but each device gets its own; leave it out")
        if self.ca and self.public_ca:
            raise AisledError("give --ca or --public-ca, not both")
        if self.hub and not _is_page_address(self.hub):
            raise AisledError("write --hub as https://host:port")
        if self.database and not (self.hub and _is_database_address(self.database)):
            raise AisledError("--database needs --hub, and is written as postgresql://user@host/name, with no password")
        is_certified_here = broker.address[2] and not (self.ca or self.public_ca)
        for url in filter(None, (self.hub, self.broker if is_certified_here else None)):
            certified_name(str(urlsplit(url).hostname))
        return broker


def _is_page_address(url: str) -> bool:
    try:
        Dashboard(public_url=url, port=urlsplit(url).port or HTTPS_PORT)
    except ValueError:
        return False
    return urlsplit(url).scheme == "https"


def _is_database_address(url: str) -> bool:
    login, at, _ = url.removeprefix("postgresql://").partition("@")
    return url.startswith("postgresql://") and bool(login and at) and ":" not in login


def rights(devices: list[Device]) -> dict[str, list[str]]:
    """By login, its ACL. A device reaches only its own topics and the bundles. A hub reads all and gives commands."""
    rules: dict[str, list[str]] = {}
    for device in devices:
        rules[device.username] = [
            f"readwrite aisled/{device.key}/#",
            f"read aisled/{device.store}/@bundles/#",
            f"write {discovery_topic(device.store, device.name)}",
        ]
    for store in dict.fromkeys(device.store for device in devices):
        for login in (f"@dashboard@{store}", HUB_LOGIN):
            rules.setdefault(login, []).extend([f"read aisled/{store}/#", f"write aisled/{store}/+/commands/+"])
        rules[f"@technician@{store}"] = [f"readwrite aisled/{store}/#", "write homeassistant/device/+/config"]
    return rules


def _password(path: Path) -> str:
    """Kept from an earlier run, so that provisioning again locks nobody out."""
    if not path.exists():
        replace_file(path, secrets.token_urlsafe(24).encode(), 0o600)
    return path.read_text().strip()


def _read_table(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_FILE_BYTES)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise AisledError(f"{path} is not valid TOML: {error}; mend that line") from None


def _earlier_keys(output: Path) -> list[str]:
    """Those of the latest run. A device that has since left the list may still name a key that was given up."""
    latest = max(output.glob("devices/*/*/aisled.toml"), key=lambda config: config.stat().st_mtime_ns, default=None)
    return list(_read_table(latest).get("trusted_keys", [])) if latest else []


def _broker_trust(output: Path, servers: Servers) -> tuple[Authority | None, bytes | None]:
    """The authority that certifies the broker if that is ours, and the certificate that its clients trust."""
    if servers.ca or servers.public_ca:
        return None, servers.ca.read_bytes() if servers.ca else None
    if not (output / "broker" / "broker.crt").exists():
        # A fleet that reaches its broker by another's certificate must not be switched to ours unasked.
        for config in output.glob("technician/*/aisled.toml"):
            earlier = _read_table(config).get("mqtt", {})
            if earlier.get("url") == servers.broker:
                return None, (config.parent / earlier["ca_file"]).read_bytes() if "ca_file" in earlier else None
    authority = open_authority(output / "authority")
    return authority, authority.path.read_bytes()


class _Folders:
    """Writes one folder for each login, and collects the passwords for the broker."""

    def __init__(self, servers: Servers, trusted_certificate: bytes | None):
        self._servers, self._trusted_certificate = servers, trusted_certificate
        self.passwords: dict[str, str] = {}

    def write(self, folder: Path, username: str, table: dict[str, Any], keep_edits: bool = False) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.passwords[username] = _password(folder / "mqtt.password")
        mqtt = self._servers.mqtt_table(username) | {"password_file": "mqtt.password"}
        if self._trusted_certificate:
            replace_file(folder / "ca.crt", self._trusted_certificate)
            mqtt["ca_file"] = "ca.crt"
        path = folder / "aisled.toml"
        earlier = _read_table(path) if keep_edits else {}
        if (table := earlier | table | {"mqtt": mqtt}) != earlier:  # an unchanged file keeps its comments
            replace_file(path, tomli_w.dumps(table).encode(), 0o600)


def _page_table(output: Path, address: str, database: str | None) -> dict[str, Any]:
    """The hub's `[dashboard]`, over whatever the user has added to it. Its certificate and password are made here."""
    (folder := output / "hub").mkdir(0o700, exist_ok=True)
    host, port = str(urlsplit(address).hostname), urlsplit(address).port or HTTPS_PORT
    table = {"cert_file": "hub.crt", "key_file": "hub.key"} | _read_table(folder / "aisled.toml").get("dashboard", {})
    if table.get("public_url") != address:
        table |= {"host": "127.0.0.1" if is_loopback(host) else "0.0.0.0", "port": port, "public_url": address}
    open_authority(output / "authority").certify_page(host, folder / "hub.crt")
    if database:
        _password(folder / "database.password")
        table |= {"database": database, "database_password_file": "database.password"}
    return table


def write_fleet(devices: list[Device], output: Path, servers: Servers, keys: list[str], catalog: Path | None) -> None:
    broker = servers.checked_broker()
    if catalog:
        with open_catalog(catalog):
            pass
    output.mkdir(0o700, parents=True, exist_ok=True)
    authority, trusted_certificate = _broker_trust(output, servers) if broker.address[2] else (None, None)
    folders = _Folders(servers, trusted_certificate)
    keys = keys or _earlier_keys(output)  # with none, the devices would refuse every update
    for device in devices:
        folder, table = output / "devices" / device.key, device.table() | {"trusted_keys": keys}
        tasks = {task for camera in device.cameras for task in camera["tasks"]}
        needs_catalog = any(feature_named(task).catalog != "unused" for task in tasks)
        folders.write(folder, device.username, table | ({"catalog": "store.catalog"} if needs_catalog else {}))
        if needs_catalog and catalog:
            shutil.copyfile(catalog, folder / "store.catalog")
        elif needs_catalog:
            with open_catalog(folder / "store.catalog", create=True):
                pass
    for store in {device.store for device in devices}:
        for role in ("dashboard", "technician"):
            folders.write(output / role / store, f"@{role}@{store}", {"store": store}, keep_edits=True)
    if servers.hub or (output / "hub").exists():  # a hub from an earlier run keeps its login
        page = {"dashboard": _page_table(output, servers.hub, servers.database)} if servers.hub else {}
        folders.write(output / "hub", HUB_LOGIN, page, keep_edits=True)
    write_broker_files(output / "broker", broker, folders.passwords, rights(devices), authority)
