"""The daemon's config file. Every fault in it is found at load."""

import difflib
import os
import re
import ssl
import tomllib
import unicodedata
from datetime import time
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import quote, unquote, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    IPvAnyAddress,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from edge_app.core.errors import AisledError
from edge_app.core.payloads import DateText, Polygon, Share, Zone
from edge_app.core.spreadsheets import read_text
from edge_app.features.expiry.findings import DateOrder

Task = Literal["hazard", "shelf", "barcode", "expiry"]
DEFAULT_RATES: dict[Task, float] = {"hazard": 2, "shelf": 1, "barcode": 4, "expiry": 2}
PICAMERA = re.compile(r"picamera(?::(\d+))?", re.IGNORECASE)


def _topic_level(name: str) -> str:
    if not re.fullmatch(r"\w([\w.-]{0,62}\w)?", name) or not unicodedata.is_normalized("NFKC", name):
        raise ValueError("use up to 64 letters, digits, dots, dashes and underscores, since it becomes part of a topic")
    return name


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), Path(os.path.expandvars(path)).expanduser())


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist; check the path")
    return path


Name = Annotated[str, AfterValidator(_topic_level)]
Place = Annotated[Path, AfterValidator(_beside_config)]
File = Annotated[Place, AfterValidator(_existing)]
Seconds = Annotated[float, Field(ge=0, le=86400)]


class Section(BaseModel, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                near = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                advice = f"did you mean {near[0]!r}?" if near else f"use one of {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {advice}")
        return table


class Login(Section):
    username: str | None = None
    password: SecretStr | None = None
    password_file: File | None = None

    @model_validator(mode="after")
    def _read_password(self) -> Self:
        if self.password_file:
            if self.password:
                raise ValueError("give password or password_file, not both")
            self.password = SecretStr(read_text(self.password_file, 10**6).rstrip("\r\n"))
        if self.password and not self.username:
            raise ValueError("a password needs a username; add one")
        return self


class Mqtt(Login):
    url: SecretStr | None = None
    """With none, a broker is started on loopback at `embedded_port`."""
    embedded_port: int = Field(1883, ge=1, le=65535)
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None

    @property
    def address(self) -> tuple[str, int, bool]:
        """Host, port, and whether to use TLS."""
        url = urlsplit(self.url.get_secret_value() if self.url else f"mqtt://127.0.0.1:{self.embedded_port}")
        try:
            if url.scheme in ("mqtt", "mqtts") and url.hostname and url.path in ("", "/"):
                return url.hostname, url.port or (8883 if url.scheme == "mqtts" else 1883), url.scheme == "mqtts"
        except ValueError:
            pass
        raise ValueError("write the url as mqtt://host:port or mqtts://host:port")

    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_file)
        if self.cert_file:
            context.load_cert_chain(self.cert_file, self.key_file, password="")
        return context

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        secure = self.address[2]
        if self.url and (url := urlsplit(self.url.get_secret_value())).username:
            self.username = unquote(url.username)
            self.password = SecretStr(unquote(url.password)) if url.password else self.password
        if not self.url and self.username:
            raise ValueError("a username needs the url of your broker; add it")
        if not secure and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError(
                "certificates are set but the url is not mqtts://, so nothing would be encrypted; change it"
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
    name: Name
    source: str = Field(repr=False)
    tasks: list[Task] = Field(min_length=1)
    mount: Literal["fixed", "moving"] = "fixed"
    rate: Annotated[float, Field(gt=0, le=60)] | None = None
    resolution: tuple[Annotated[int, Field(ge=64, le=8192)], Annotated[int, Field(ge=64, le=8192)]] | None = None
    rotation: Literal[0, 90, 180, 270] = 0
    loop: bool = False
    focus_m: Annotated[float, Field(gt=0)] | None = None
    max_shutter_ms: Annotated[float, Field(ge=0.1, le=1000)] | None = None
    zones: list[Zone] = []
    ignore: list[Polygon] = []
    geometry: Geometry | None = None
    categories: list[str] = []
    skus: list[str] = []
    expected_date: DateText | None = None

    @property
    def kind(self) -> Literal["picamera", "device", "stream", "folder", "video"]:
        if PICAMERA.fullmatch(self.source):
            return "picamera"
        if self.source.lower().startswith(("rtsp://", "rtsps://")):
            return "stream"
        return "device" if self.source.startswith("/dev/") else "folder" if Path(self.source).is_dir() else "video"

    @property
    def address(self) -> str:
        """`source` with the login in it. Never to be shown."""
        if not self.username:
            return self.source
        password = self.password.get_secret_value() if self.password else ""
        return self.source.replace("://", f"://{quote(self.username, '')}:{quote(password, '')}@", 1)

    def rate_of(self, task: Task) -> float:
        return self.rate or (4 if self.mount == "moving" and task == "hazard" else DEFAULT_RATES[task])

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        if self.kind in ("folder", "video"):
            if ":/" in self.source or ("@" in self.source and not _beside_config(Path(self.source), info).exists()):
                raise ValueError("source must be picamera, /dev/videoN, rtsp://..., a video file or a folder")
            if not (info.context or {}).get("elsewhere"):  # a config for another machine names its files
                self.source = str(_existing(_beside_config(Path(self.source), info)))
        self.tasks = list(dict.fromkeys(self.tasks))
        for keys, fits, where in (
            (("focus_m", "max_shutter_ms"), self.kind == "picamera", "a Pi camera"),
            (("username",), self.kind == "stream", "an RTSP source"),
            (("loop",), self.kind in ("folder", "video"), "a video file or a folder"),
            (("zones",), self.mount == "fixed", 'mount = "fixed"'),
            (("geometry",), self.mount == "moving", 'mount = "moving"'),
            (("categories", "skus"), "shelf" in self.tasks, "the shelf task"),
            (("expected_date",), "expiry" in self.tasks, "the expiry task"),
        ):
            if not fits and (key := next((key for key in keys if getattr(self, key)), None)):
                raise ValueError(f"{key} is only for {where}; remove it")
        return self


class Alerts(Section):
    hazard_score: Share | None = None
    hazard_after_s: Seconds = 4
    clean_after_s: Seconds = 10
    gap_after_s: Seconds = 60
    offer_after_s: Seconds = 600
    blind_after_s: Seconds = 60
    moved_after_s: Seconds = 30
    expiring_days: int = Field(3, ge=0, le=3650)
    snapshots: bool = True


class Dashboard(Login):
    host: IPvAnyAddress = IPv4Address("127.0.0.1")
    port: int = Field(8080, ge=0, le=65535)
    cert_file: File | None = None
    key_file: File | None = None
    picture_days: float = Field(30, ge=0, le=3650)
    history_days: float = Field(1100, gt=0, le=36500)

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if (self.username or not self.host.is_loopback) and not (self.password and self.password.get_secret_value()):
            raise ValueError(
                "beyond loopback, or with a username, the dashboard needs a password; set username and password_file"
            )
        return self


class Site(Section):
    """The part of a config that the dashboard and the fleet's tools read. With no `store` they see every store."""

    store: Name | None = None
    state_dir: Place = Field(Path("state"), validate_default=True)
    mqtt: Mqtt = Mqtt()
    dashboard: Dashboard = Dashboard()


class Config(Site):
    store: Name
    device: Name
    trusted_keys: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]{43}=$")]] = []
    bundle_trial_s: Seconds = 60
    home_assistant: bool = False
    catalog: File | None = None
    models: File | None = None
    threads: Annotated[int, Field(ge=1, le=64)] | None = None
    accelerator: Literal["auto", "cpu"] = "auto"
    date_order: DateOrder | None = None
    closed_hours: tuple[time, time] | None = None
    outbox_mb: float = Field(16, gt=0, le=1000)
    alerts: Alerts = Alerts()
    camera: list[Camera] = Field(min_length=1, max_length=32)

    def is_closed(self, local: time) -> bool:
        if not self.closed_hours:
            return False
        start, end = self.closed_hours
        return start <= local < end if start <= end else local >= start or local < end

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [camera.name for camera in self.camera]
        for camera in self.camera:
            if names.count(camera.name) > 1:
                raise ValueError(f"two cameras are named {camera.name!r}; rename one")
            if "shelf" in camera.tasks and not self.catalog:
                raise ValueError("the shelf task needs `catalog`; make one with `aisled catalog build` and name it")
        if any(hour.tzinfo for hour in self.closed_hours or ()):
            raise ValueError("closed_hours are in the device's own time zone; remove the offset")
        return self


def explain(error: ValidationError) -> str:
    """Each fault with its place, and never the value, which may be a password."""
    faults = []
    for fault in error.errors()[:10]:
        where = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])[1:]
        what = "missing; add it" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        faults.append(f"{where[:100]}: {what}" if where else what)
    return " | ".join(faults)


S = TypeVar("S", bound=Site)


def _load(path: Path, kind: type[S]) -> S:
    try:
        table = tomllib.loads(read_text(path, 10**6))
        table = {
            key: value for key, value in table.items() if key in kind.model_fields or key not in Config.model_fields
        }
        return kind.model_validate(table, context={"folder": path.absolute().parent})
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AisledError(f"{path} is not valid TOML: {error}; mend that line") from None
    except ValidationError as error:
        raise AisledError(f"{path}: {explain(error)}") from None


def load_config(path: str | os.PathLike[str]) -> Config:
    """Relative paths in the file are relative to its folder."""
    return _load(Path(path), Config)


def load_site(path: Path) -> Site:
    """From a device's config, or from a file with only these keys."""
    return _load(path, Site)
