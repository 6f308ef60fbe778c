"""The config file's own tables. Every fault in it is found at load. `features/config.py` adds the features' keys."""

import os
import re
import ssl
import tomllib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import time
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar
from urllib.parse import unquote, urlsplit

from pydantic import Field, PrivateAttr, SecretStr, ValidationError, ValidationInfo, model_validator

from edge_app.core.errors import AisledError
from edge_app.core.files import read_text
from edge_app.core.hub_config import MOST_RECEIVERS, Dashboard, Notify
from edge_app.core.payloads import NewZone, Polygon
from edge_app.core.sections import (
    HIGHEST_PORT,
    MAX_FILE_BYTES,
    File,
    Login,
    Name,
    Place,
    Seconds,
    Section,
    beside_config,
    existing,
    explain,
    is_loopback,
    within_hours,
)

PICAMERA = re.compile(r"picamera(?::(\d+))?", re.IGNORECASE)
HOST_OR_NUMBER = re.compile(r"[0-9.:]+")
"""A camera's address with no scheme, or the number that other programs take for a USB camera."""
DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
SourceKind = Literal["picamera", "device", "stream", "web", "onvif", "pushed", "folder", "video"]
NETWORK_SOURCES: dict[str, SourceKind] = {
    "rtsp": "stream",
    "rtsps": "stream",
    "http": "web",
    "https": "web",
    "onvif": "onvif",
    "onvifs": "onvif",
}
Mount = Literal["fixed", "moving"]
Pixels = Annotated[int, Field(ge=64, le=8192)]


class Mqtt(Login):
    """The `[mqtt]` table: where the broker is, and how to trust it."""

    url: SecretStr | None = None
    """With none, a broker is started on loopback at `embedded_port`."""
    embedded_port: int = Field(DEFAULT_PORTS["mqtt"], ge=1, le=HIGHEST_PORT)
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None
    strict_certificates: bool = True
    """False keeps Python 3.13 from refusing certificates that lack an extension. They are verified all the same."""
    trusted_network: bool = False
    """Allows a login to cross the network in clear text."""

    @property
    def address(self) -> tuple[str, int, bool]:
        """Host, port, and whether to use TLS."""
        url = urlsplit(self.url.get_secret_value() if self.url else f"mqtt://127.0.0.1:{self.embedded_port}")
        try:
            if url.scheme in DEFAULT_PORTS and url.hostname and url.path in ("", "/"):
                return url.hostname, url.port or DEFAULT_PORTS[url.scheme], url.scheme == "mqtts"
        except ValueError:
            pass
        raise ValueError("write the url as mqtt://host:port or mqtts://host:port")

    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_file)
        if not self.strict_certificates:
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.cert_file:
            context.load_cert_chain(self.cert_file, self.key_file, password="")
        return context

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        host, _, secure = self.address
        if self.url and (url := urlsplit(self.url.get_secret_value())).username:
            self.username = unquote(url.username)
            self.password = SecretStr(unquote(url.password)) if url.password else self.password
        if not self.url and self.username:
            raise ValueError("a username needs the url of your broker; add it")
        if not secure and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError(
                "certificates are set but the url is not mqtts://, so nothing would be encrypted; change it"
            )
        if self.username and not (secure or is_loopback(host) or self.trusted_network):
            raise ValueError(
                "the login would cross the network in clear text; use mqtts://, "
                "or set trusted_network = true if nobody else can listen on it"
            )
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file; add it")
        try:
            if secure:
                self.tls()
        except OSError as error:
            raise ValueError(f"the certificates do not load ({error}); give unencrypted PEM files") from None
        return self


class Geometry(Section):
    """How a robot's camera sits. Angles are in degrees."""

    height_m: float = Field(1, gt=0, le=10)
    tilt: float = Field(30, ge=-10, le=90)
    pan: float = Field(0, ge=-180, le=180)
    field_of_view: float = Field(66, ge=10, le=170)


class Camera(Login):
    """A `[[camera]]` table, without the keys that features add to it."""

    default_rates: ClassVar[Mapping[str, Mapping[Mount, float]]] = {}
    """Frames a second by task and mount. The features fill this in."""
    place_tasks: ClassVar[frozenset[str]] = frozenset()
    """The tasks that watch a floor or a shelf. The features fill this in too."""

    name: Name
    source: str = Field(repr=False)
    tasks: list[str]
    mount: Mount = "fixed"
    rate: Annotated[float, Field(gt=0, le=60)] | None = None
    resolution: tuple[Pixels, Pixels] | None = None
    rotation: Literal[0, 90, 180, 270] = 0
    loop: bool = False
    doze: bool = True
    profile: str | None = None
    ca_file: File | None = None
    focus_m: Annotated[float, Field(gt=0)] | None = None
    max_shutter_ms: Annotated[float, Field(ge=0.1, le=1000)] | None = None
    zones: list[NewZone] = []
    ignore: list[Polygon] = []
    geometry: Geometry | None = None
    bay: Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)] | None = None
    """The bay that it watches, as the planogram names it."""

    @property
    def kind(self) -> SourceKind:
        if PICAMERA.fullmatch(self.source):
            return "picamera"
        if self.source == "pushed":
            return "pushed"
        scheme, is_address, _ = self.source.lower().partition("://")
        if is_address and scheme in NETWORK_SOURCES:
            return NETWORK_SOURCES[scheme]
        if self.source.startswith("/dev/"):
            return "device"
        return "folder" if os.path.isdir(self.source) else "video"  # noqa: PTH112 (Path.is_dir may raise)

    @property
    def is_file(self) -> bool:
        """Whether the source is recorded, not live."""
        return self.kind in ("folder", "video")

    @property
    def address_without_login(self) -> str:
        """Never to be shown, since some cameras take a password in the path."""
        parts = urlsplit(self.source)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    @property
    def login(self) -> tuple[str, str] | None:
        """A network camera's username and password: from their keys, or else from within its address."""
        if self.username:
            return self.username, self.password.get_secret_value() if self.password else ""
        parts = urlsplit(self.source)
        return (unquote(parts.username), unquote(parts.password or "")) if parts.username else None

    @property
    def may_doze(self) -> bool:
        """Whether a look every second or two will do while nothing moves. A pack may pass a scanner in less."""
        return self.doze and self.mount == "fixed" and self.place_tasks.issuperset(self.tasks)

    def _check_address(self) -> None:
        with suppress(ValueError):
            if (parts := urlsplit(self.source)).hostname and parts.port != 0:
                return
        raise ValueError("source is no whole address; check its host and port, and give a password in password_file")

    def rate_of(self, task: str) -> float:
        """How many frames a second a task gets."""
        return self.rate or self.default_rates[task][self.mount]

    def refuse_keys(self, *keys: str, only_for: str) -> None:
        for key in keys:
            if (value := getattr(self, key)) and value != type(self).model_fields[key].default:
                raise ValueError(f"{key} is only for {only_for}; remove it")

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        if self.is_file:
            path = beside_config(Path(self.source), info)
            # A mistyped address may hold a password, so it must not be echoed as a missing file.
            looks_like_an_address = "@" in self.source or HOST_OR_NUMBER.fullmatch(self.source)
            if ":/" in self.source or not self.source or (looks_like_an_address and not os.access(path, os.F_OK)):
                raise ValueError(
                    "source must be picamera, pushed, /dev/..., rtsp://..., http://..., onvif://..., "
                    "a video file or a folder"
                )
            if not (info.context or {}).get("elsewhere"):  # a config for another machine names its files
                self.source = str(existing(path))
        self.tasks = list(dict.fromkeys(self.tasks))
        if self.kind != "picamera":
            self.refuse_keys("focus_m", "max_shutter_ms", only_for="a Pi camera")
        if self.kind in NETWORK_SOURCES.values():
            self._check_address()
        else:
            self.refuse_keys("username", only_for="an RTSP, HTTP or ONVIF source")
        if self.kind != "onvif":
            self.refuse_keys("profile", only_for="an ONVIF source")
        if not self.source.lower().startswith(("https://", "onvifs://")):
            self.refuse_keys("ca_file", only_for="an https:// or onvifs:// source")
        if not self.is_file:
            self.refuse_keys("loop", only_for="a video file or a folder")
        if self.mount == "fixed":
            self.refuse_keys("geometry", only_for='mount = "moving"')
        else:
            self.refuse_keys("zones", only_for='mount = "fixed"')
        return self


class Alerts(Section):
    """The `[alerts]` table, without the keys that features add to it."""

    blind_after_s: Seconds = 60
    moved_after_s: Seconds = 30
    snapshots: bool = True
    blur_people: bool = True


class Site(Section):
    """The part of a config that the dashboard and the fleet's tools read. With no `store` they see every store."""

    store: Name | None = None
    state_dir: Place = Field(Path("state"), validate_default=True)
    mqtt: Mqtt = Mqtt()
    dashboard: Dashboard = Dashboard()
    notify: list[Notify] = Field([], max_length=MOST_RECEIVERS)


class Config(Site):
    """A device's whole config, without the keys that features add to it."""

    store: Name
    device: Name
    trusted_keys: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]{43}=$")]] = []
    bundle_trial_s: Seconds = 60
    home_assistant: bool = False
    catalog: Place | None = None
    planogram: Place | None = None
    """A fault in this file, or its absence, shows in `health` and stops no task."""
    models: File | None = None
    threads: Annotated[int, Field(ge=1, le=64)] | None = None
    accelerator: Literal["auto", "cpu"] = "auto"
    expert: bool = True
    expert_cpu: float = Field(0.5, ge=0.01, le=1)
    """The share of one core that the expert may take in the long run."""
    closed_hours: tuple[time, time] | None = None
    robot_socket: Place | None = None
    outbox_mb: float = Field(16, gt=0, le=1000)
    journal_mb: float = Field(16, ge=0.2, le=1000)
    alerts: Alerts = Alerts()
    camera: list[Camera]
    _faults: dict[tuple[str, str], str] = PrivateAttr(default_factory=dict)

    @property
    def faults(self) -> dict[tuple[str, str], str]:
        """By camera and task, what is wrong with its keys. Only a config that is loaded for running has any."""
        return self._faults

    def is_closed(self, local: time) -> bool:
        return bool(self.closed_hours and within_hours(local, *self.closed_hours))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [camera.name for camera in self.camera]
        for camera in self.camera:
            if names.count(camera.name) > 1:
                raise ValueError(f"two cameras are named {camera.name!r}; rename one")
        if any(hour.tzinfo for hour in self.closed_hours or ()):
            raise ValueError(
                'write closed_hours as ["22:00", "06:00"], in local time; remove the offset if there is one'
            )
        return self


S = TypeVar("S", bound=Site)


def read_config(
    path: Path,
    kind: type[S],
    passed_over: Collection[str] = (),
    running: bool = False,
    change: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> S:
    """Relative paths in the file are relative to its folder. Top-level keys in `passed_over` are not looked at.

    `change` makes the table that is checked from the one in the file.
    """
    try:
        table = tomllib.loads(read_text(path, MAX_FILE_BYTES))
        table = change({key: value for key, value in table.items() if key not in passed_over})
        return kind.model_validate(table, context={"folder": path.absolute().parent, "running": running, "whole": kind})
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AisledError(f"{path} is not valid TOML: {error}; mend that line") from None
    except ValidationError as error:
        raise AisledError(f"{path}: {explain(error)}") from None
