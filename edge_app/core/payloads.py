"""Every JSON payload that crosses MQTT. A top-level key with no value is left out; within a finding it is null."""

import base64
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from edge_app.core.arrays import Box
from edge_app.features.barcode.findings import Barcode
from edge_app.features.expiry.findings import PrintedDate
from edge_app.features.hazard.findings import Hazard

SCHEMA = 1
Text = Annotated[str, StringConstraints(min_length=1, max_length=200)]
DateText = Annotated[str, BeforeValidator(lambda day: _checked_date(str(day)))]
Share = Annotated[float, Field(ge=0, le=1)]
Polygon = Annotated[list[tuple[Share, Share]], Field(min_length=3, max_length=100)]
EventType = Literal["hazard", "shelf", "gap", "replan", "barcode", "expiry", "blind", "moved"]
CloseReason = Literal[
    "cleaned", "restocked", "replanned", "restored", "accepted", "resolved", "dismissed", "stale", "unwatched"
]
CameraState = Literal["starting", "ok", "stalled", "frozen", "dark", "covered", "ended"]


def _checked_date(text: str) -> str:
    with suppress(ValueError):
        if date.fromisoformat(whole := text + "-01" * (len(text) == 7)).isoformat() == whole:
            return text
    raise ValueError("write a real date as YYYY-MM-DD or YYYY-MM")


class Payload(BaseModel, allow_inf_nan=False):
    def encode(self) -> bytes:
        return self.model_dump_json(exclude_none=True, by_alias=True).encode()


class Pose(Payload):
    """Metres and radians in a map frame, with yaw anticlockwise from x."""

    x: float = Field(ge=-1e7, le=1e7)
    y: float = Field(ge=-1e7, le=1e7)
    yaw: float
    frame: Text = "map"
    time: datetime | None = None


class Zone(BaseModel, extra="forbid"):
    name: Text
    polygon: Polygon


class ShelfProduct(BaseModel):
    box: Box
    score: float
    sku: str | None
    name: str | None = None


class Gap(BaseModel):
    box: Box
    sku: str | None
    name: str | None = None
    facings: int | None = None


class Details(Payload):
    """The part of an event that a tracker supplies."""

    size: tuple[int, int] | None = None
    """Width and height of the frame that the boxes are in."""
    hazards: list[Hazard] | None = None
    products: list[ShelfProduct] | None = None
    facings: dict[str, int] | None = None
    gaps: list[Gap] | None = None
    barcodes: list[Barcode] | None = None
    dates: list[PrintedDate] | None = None
    pack_agrees: bool | None = None
    """Whether a barcode and the recognised pack under it name the same product."""
    expected: str | None = None
    zone: str | None = None
    position: tuple[float, float] | None = None
    """Where a robot's hazard is estimated to lie, in the frame of `pose`."""
    stale: bool | None = None
    cause: str | None = None


class Event(Details):
    schema_: int = Field(SCHEMA, alias="schema")
    id: str
    seq: int
    type: EventType
    store: str
    device: str
    camera: str
    time: datetime
    clock_synced: bool
    pose: Pose | None = None
    alert: str | None = None
    state: Literal["open", "update", "close"] | None = None
    opened: datetime | None = None
    acknowledged: bool | None = None
    reason: CloseReason | None = None

    def encode(self) -> bytes:
        # `sku` is null, not absent, for an unknown pack.
        absent = {name for name, value in self if value is None}
        return self.model_dump_json(exclude=absent, by_alias=True).encode()


class Offer(Payload):
    offer: str
    camera: str
    time: datetime
    box: Box
    candidates: list[str]
    gtin: str | None = None
    sku: str | None = None
    """What a barcode on the pack says that it is."""


class CameraHealth(BaseModel):
    state: CameraState
    moved: bool
    hazards: int
    rates: dict[str, float]
    errors: int
    error: str | None = None


class BundleHealth(BaseModel):
    version: int
    """0 for the models that came with the install."""
    on_trial: bool
    fetching: int | None = None
    failed: int | None = None
    error: str | None = None


class Update(Payload):
    """The bundle that a device should have."""

    version: int
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]
    size: int = Field(gt=0, le=10**9)


class Health(Payload):
    schema_: int = Field(SCHEMA, alias="schema")
    instance: str
    time: datetime
    uptime_s: int
    clock_synced: bool
    cameras: dict[str, CameraHealth]
    accelerator: Literal["cpu", "edgetpu"]
    accelerator_reason: str | None = None
    versions: dict[str, str]
    bundle: BundleHealth
    references: int
    queue_depth: int
    dropped: dict[str, int]
    open_alerts: int
    temperature_c: float | None = None
    problems: list[str]


class Request(Payload, extra="forbid"):
    id: Text | int


class AlertRequest(Request):
    alert: Text


class CameraRequest(Request):
    camera: Text


class Areas(Payload):
    zones: list[Zone] = Field([], max_length=50)
    ignore: list[Polygon] = Field([], max_length=50)


class ZonesRequest(CameraRequest, Areas):
    pass


class ExpectDateRequest(CameraRequest):
    date: DateText | None


class SkuRequest(Request):
    sku: Text


class ProductRequest(SkuRequest):
    name: Text | None = None
    category: Text | None = None
    gtin: Text | None = None
    replace: bool = False


class ReferenceRequest(ProductRequest):
    image: Annotated[bytes, BeforeValidator(lambda text: base64.b64decode(str(text)))]


class OfferRequest(Request):
    offer: Text


class AcceptOfferRequest(ProductRequest, OfferRequest):
    pass


class Reply(Payload):
    id: Any = None
    ok: bool
    error: str | None = None
    image: str | None = None
    """For `frame`: a JPEG in base64."""
    areas: Areas | None = None


COMMANDS: dict[str, type[Request]] = {
    "acknowledge": AlertRequest,
    "resolve": AlertRequest,
    "dismiss": AlertRequest,
    "accept_view": CameraRequest,
    "frame": CameraRequest,
    "set_zones": ZonesRequest,
    "expect_date": ExpectDateRequest,
    "add_reference": ReferenceRequest,
    "remove_product": SkuRequest,
    "accept_offer": AcceptOfferRequest,
    "reject_offer": OfferRequest,
}
