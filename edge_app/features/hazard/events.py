"""The hazard alert: what its events carry, and what is stored with it."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, Field

from edge_app.core.alert_kinds import FALSE_ALARM, TAKE_ON, Action, AlertKind
from edge_app.core.appearance import PATCH_PIXELS
from edge_app.core.arrays import Box
from edge_app.core.payloads import Details, Event, details_of
from edge_app.features.hazard.findings import Hazard


class HazardDetails(Details):
    """The keys of a `hazard` event."""

    hazards: list[Hazard] | None = None
    zone: str | None = None
    position: tuple[float, float] | None = None
    """Where a robot's hazard is estimated to lie, in the frame of `pose`."""


class Mark(BaseModel, frozen=True, populate_by_name=True, serialize_by_alias=True):
    """What is remembered of one place on the floor, across restarts."""

    box: Box
    """In shares of the frame, so that it outlives a change of resolution."""
    patch: Annotated[list[int], Field(alias="look", min_length=3 * PATCH_PIXELS, max_length=3 * PATCH_PIXELS)]
    position: tuple[float, float] | None = None
    map_frame: str | None = None
    viewpoint: tuple[float, float, float] | None = None
    """The robot's x, y and yaw when it saw the place."""


def _subject(event: Event) -> Iterable[str]:
    return [hazard.kind for hazard in details_of(event, HazardDetails).hazards or []][:1]


HAZARD = AlertKind(
    "hazard",
    "Floor hazard",
    priority=0,
    actions=(TAKE_ON, Action("resolve", "Cleaned up"), FALSE_ALARM),
    memory=Mark,
    subject=_subject,
    headline="{subject} on the floor",
    health_key="hazards",
)
