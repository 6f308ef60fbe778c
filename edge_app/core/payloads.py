"""The JSON payloads that all features share. A top-level key with no value is left out; within a finding it is null."""

import base64
import hashlib
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints

from edge_app.core.clock import ClockSource
from edge_app.core.journal_payloads import JournalHealth
from edge_app.core.run_time import RunTime

SCHEMA = 1
MAP_REACH_M = 1e7
"""Enough for UTM coordinates; anything further out is a fault in the sender."""
LEAST_ZONE_AREA = 0.0004
"""A share of the frame: a square of 2% of each side, which is about the smallest spill that is seen."""
AREA_LINES = 200


def _checked_date(value: object) -> str:
    text = str(value)
    whole = f"{text}-01" if len(text) == len("YYYY-MM") else text
    with suppress(ValueError):
        if date.fromisoformat(whole).isoformat() == whole:
            return text
    raise ValueError("write a real date as YYYY-MM-DD or YYYY-MM")


Text = Annotated[str, StringConstraints(min_length=1, max_length=200)]
DateText = Annotated[str, BeforeValidator(_checked_date)]
Base64 = Annotated[bytes, BeforeValidator(lambda text: base64.b64decode(str(text)))]
Share = Annotated[float, Field(ge=0, le=1)]
Polygon = Annotated[list[tuple[Share, Share]], Field(min_length=3, max_length=100)]
CloseReason = Literal[
    "cleaned", "restocked", "replanned", "restored", "accepted", "resolved", "dismissed", "stale", "unwatched"
]
Light = Literal["night", "dim", "hazy"]
"""Light in which a camera sees, but not well enough to name a pack or to call a floor clean."""
CameraState = Literal["starting", "ok", "stalled", "frozen", "dark", "covered", "ended"]


class Payload(BaseModel, allow_inf_nan=False):
    """The body of one MQTT message."""

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_none=True, by_alias=True).encode()


class Pose(Payload):
    """Metres and radians in a map frame, with yaw anticlockwise from x."""

    x: float = Field(ge=-MAP_REACH_M, le=MAP_REACH_M)
    y: float = Field(ge=-MAP_REACH_M, le=MAP_REACH_M)
    yaw: float
    frame: Text = "map"
    time: datetime | None = None


class Zone(BaseModel, extra="forbid"):
    """A named part of a fixed camera's view, in shares of the frame."""

    name: Text
    polygon: Polygon

    @property
    def has_area(self) -> bool:
        """Measured along level lines, so that a polygon that crosses or retraces itself is measured rightly."""
        edges, width = list(pairwise([*self.polygon, self.polygon[0]])), 0.0
        for y in ((line + 0.5) / AREA_LINES for line in range(AREA_LINES)):
            xs = sorted(x0 + (y - y0) / (y1 - y0) * (x1 - x0) for (x0, y0), (x1, y1) in edges if (y0 < y) != (y1 < y))
            width += sum(xs[1::2]) - sum(xs[::2])
        return width / AREA_LINES >= LEAST_ZONE_AREA


def _with_area(zone: Zone) -> Zone:
    if not zone.has_area:
        raise ValueError(f"the zone {zone.name!r} has no area, so nothing in it would be watched; draw it larger")
    return zone


NewZone = Annotated[Zone, AfterValidator(_with_area)]
"""A zone as a config or a command gives it."""


class Areas(Payload):
    """What a camera watches: its zones, or all of the frame if it has none, less the ignored polygons."""

    zones: list[Zone] = Field([], max_length=50)
    ignore: list[Polygon] = Field([], max_length=50)

    def digest(self) -> str:
        """Their revision: it changes whenever they do."""
        return hashlib.sha256(self.model_dump_json(include={"zones", "ignore"}).encode()).hexdigest()[:16]


class Details(Payload):
    """The part of an event that a tracker supplies. Each feature adds its own keys."""

    stale: bool | None = None
    """The alert's place can no longer be checked."""
    cause: str | None = None


D = TypeVar("D", bound=Details)


class Event(Details, extra="allow"):
    """Something that a camera saw, or a change of one of its alerts."""

    schema_: int = Field(SCHEMA, alias="schema")
    id: str
    seq: int
    type: str
    store: str
    device: str
    camera: str
    time: datetime
    clock_synced: bool
    size: tuple[int, int] | None = None
    """Width and height of the frame that the boxes are in."""
    pose: Pose | None = None
    alert: str | None = None
    state: Literal["open", "update", "close"] | None = None
    opened: datetime | None = None
    acknowledged: bool | None = None
    taken_by: str | None = None
    """Who has taken the alert on, if their command named them."""
    by: str | None = None
    """Whose command caused this event, if it named them."""
    reopens: str | None = None
    """The alert whose close staff undid, and which this one continues."""
    formerly: str | None = None
    """The `store/device` under which this alert was open before its device was renamed or its card cloned."""
    reason: CloseReason | None = None

    def encode(self) -> bytes:
        # `sku` is null, not absent, for an unknown pack.
        absent = {name for name, value in self if value is None}
        return self.model_dump_json(exclude=absent, by_alias=True).encode()


def details_of(event: Event, kind: type[D]) -> D:
    """The keys of an event that belong to one feature, with their types."""
    return kind.model_validate(dict(event))


class CameraHealth(BaseModel, extra="allow"):
    """Whether a camera sees, and how its tasks are doing."""

    state: CameraState
    moved: bool
    rates: dict[str, float]
    errors: int
    error: str | None = None
    light: Light | None = None
    flicker: bool | None = None
    """Whether bands of lamp flicker are being taken out of its frames."""
    warning: str | None = None
    """What the light keeps the camera from doing."""


class BundleHealth(BaseModel):
    """Which bundle a device runs, and how its last update went."""

    version: int
    """0 for the models that came with the install."""
    on_trial: bool
    fetching: int | None = None
    failed: int | None = None
    error: str | None = None
    refused_offer: int | None = None
    """The `offer` of the update that `error` is about, if that was never installed."""
    retrying: bool | None = None
    """True if the bundle is not at fault, as on a full disk, and is tried again every minute."""
    lacks: str | None = None
    """The hash of a part that the broker did not have."""


class Update(Payload):
    """The bundle that a device should have. `sha256` and `size` are those of its signed contents."""

    format: int = 1
    """2 since 0.3.0. Format 1 named a bundle's whole file."""
    offer: int = 0
    """Differs with each rollout, so that a device tries again and its answer can be told from an earlier one."""
    version: int
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]
    size: int = Field(gt=0, le=10**9)


class Needs(Payload):
    """What a device's cameras want of a catalogue. A rollout puts no more on the broker than some device wants."""

    products: bool = False
    """Whether it uses a catalogue. If so, it gets every product's name, barcodes and price."""
    all_pictures: bool = False
    categories: list[str] = []
    skus: list[str] = []
    bays: list[str] = []
    """Whose planned products it wants. `*` stands for all, since a robot may pass any."""
    planned: list[str] = []
    """The SKUs of those bays in the planogram that it has now, which it keeps if a bundle brings none."""


Base64Text = Annotated[str, StringConstraints(pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$")]
Count = Annotated[int, Field(ge=0, lt=2**53)]


class SignedSettings(Payload):
    """A device's central settings."""

    version: Count
    text: str
    """JSON with the store, the device, the version, and the layers of the chain, the store and the device."""
    signature: Base64Text


class SettingsHealth(Payload):
    """Which central settings a device runs on, and how the last change went."""

    version: int
    """0 for none."""
    on_trial: bool
    takes_them: bool
    """False where a program of one's own made the config."""
    failed: int | None = None
    error: str | None = None
    values: dict[str, Any] = {}
    """The keys that are not at their default, wherever they were set. Cameras, logins and paths are left out."""


class BackupRequest(Payload):
    """A device asks which backup the hubs hold (`state`), or sends or fetches a piece of one."""

    id: Text
    ask: Literal["state", "put", "get"]
    hub: Text | None = None
    generation: Count = 0
    base: Count | None = None
    """The generation that these are the changes to. With none, they are the whole backup."""
    size: Count = 0
    offset: Count = 0
    data: Base64Text = ""


class BackupAnswer(Payload):
    """A hub's answer to a request about a backup."""

    id: Text
    hub: Text
    generation: Count = 0
    """Of the backup that it holds, or 0."""
    pictures: bool = True
    """Whether it keeps pictures."""
    size: Count = 0
    data: Base64Text = ""
    error: str | None = None


class ExpertHealth(Payload):
    """Whether the large model gives its second looks."""

    state: str
    """`on`, `off`, `missing` or `broken`."""
    reason: str | None = None
    waiting: int = 0
    """Second looks that have been asked for and not yet taken."""


class Health(Payload):
    """A device's report on itself."""

    schema_: int = Field(SCHEMA, alias="schema")
    instance: str
    time: datetime
    uptime_s: int
    run_time: RunTime | None = None
    """For a command's `expires`."""
    clock_synced: bool
    clock: ClockSource | None = None
    """Where the day comes from by which dates are judged."""
    cameras: dict[str, CameraHealth]
    accelerator: Literal["cpu", "edgetpu"]
    accelerator_reason: str | None = None
    expert: ExpertHealth | None = None
    """Null when no task of this device would use it."""
    versions: dict[str, str]
    bundle: BundleHealth
    settings: SettingsHealth | None = None
    references: int
    queue_depth: int
    dropped: dict[str, int]
    open_alerts: int
    temperature_c: float | None = None
    problems: list[str]
    journal: JournalHealth | None = None
    seq: int | None = None
    """That of its latest event."""
