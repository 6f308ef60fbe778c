"""What the hazard trackers of fixed and of moving cameras share."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from typing import Any

import cv2
import numpy as np

from edge_app.cameras.view_check import View
from edge_app.core.alerts import MOST_OPEN, AlertBook
from edge_app.core.appearance import look_of
from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import crop
from edge_app.core.config import Alerts, Camera
from edge_app.core.frames import Frame
from edge_app.core.payloads import CloseReason, Details
from edge_app.features.hazard.findings import Hazard
from edge_app.features.hazard.task import FloorMap

MOST_DISMISSED = 200
KEEP_SHARE = 0.75
"""A hazard that is known stays in sight down to this share of the score that it took to find it."""
CLEAN_SCORE = 0.2
RESOLVED_QUIET_S = 60
"""After staff resolve an alert, the floor they have just mopped gets this long to dry."""


@dataclass
class Mark:
    """What is remembered of one place on the floor, across restarts."""

    box: list[float]
    """In shares of the frame, so that it outlives a change of resolution."""
    look: list[int]
    position: list[float] | None = None
    map_frame: str | None = None
    viewpoint: list[float] | None = None
    """The robot's x, y and yaw when it saw the place."""


@dataclass
class Spot:
    mark: Mark
    alert: str | None = None
    seen_s: float = 0
    clean_s: float = 0
    sightings: int = 0
    last_seen: float | None = None
    quiet_until: float = -np.inf
    stale: bool = False
    recent: dict[str, Any] = field(default_factory=dict)


def shares(box: Box, size_wh: tuple[int, int]) -> list[float]:
    return [round(value / size, 4) for value, size in zip(box, size_wh * 2, strict=True)]


def snapshot(frame: Frame, box: Box) -> Image:
    """The hazard and the floor around it, with little above it, where shoppers would be."""
    reach = max(frame.size_wh) * 0.04
    across, down = ((box[axis + 2] - box[axis]) * 0.25 + reach for axis in (0, 1))
    return crop(frame.image, (box[0] - across, box[1] - down / 2, box[2] + across, box[3] + down))


def polygon_mask(polygons: list[list[tuple[float, float]]], shape: tuple[int, ...]) -> Array:
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [np.rint((np.multiply(polygon, shape[::-1]) - 0.5) * 16).astype(np.int32)], (1,), shift=4)
    return mask


class FloorTracker(ABC):
    def __init__(self, camera: Camera, settings: Alerts, book: AlertBook, min_score: float):
        self.camera, self.settings, self.book, self.min_score = camera, settings, book, min_score
        self.spots = [
            Spot(Mark(**memory), alert, stale=bool(book.get(alert).stale))
            for alert, memory in book.resume("hazard", camera.name).items()
        ]
        self.dismissed = {
            alert: Mark(**record["mark"])
            for alert, stored in book.state.tables["dismissed"].items()
            if (record := json.loads(stored))["camera"] == camera.name and record["mark"]
        }
        self._clock: float | None = None

    @abstractmethod
    def update(self, frame: Frame, floor: FloorMap, view: View) -> None: ...

    def elapsed(self, frame: Frame) -> float:
        """The time that this frame stands for. Frames that were skipped are evidence of nothing."""
        before, self._clock = self._clock, frame.clock
        return 0 if before is None else min(frame.clock - before, max(2 / self.camera.rate_of("hazard"), 1))

    def watched(self, shape: tuple[int, ...]) -> Array:
        zones = polygon_mask([zone.polygon for zone in self.camera.zones], shape) if self.camera.zones else 1
        return zones * (1 - polygon_mask(self.camera.ignore, shape))

    def mark(self, frame: Frame, hazard: Hazard) -> Mark:
        box = shares(hazard.box, frame.size_wh)
        return Mark(box, look_of(frame.small, box, 0.2).tolist())

    def open(self, spot: Spot, frame: Frame, hazard: Hazard, **details: Any) -> None:
        if frame.clock >= spot.quiet_until and sum(bool(other.alert) for other in self.spots) < MOST_OPEN:
            found, picture = Details(hazards=[hazard], **details), snapshot(frame, hazard.box)
            spot.alert = self.book.open("hazard", self.camera.name, frame, found, picture, asdict(spot.mark))

    def revise(self, spot: Spot, frame: Frame, hazard: Hazard, **details: Any) -> None:
        assert spot.alert
        picture, spot.stale = snapshot(frame, hazard.box), False
        self.book.update(spot.alert, frame, picture, asdict(spot.mark), hazards=[hazard], stale=None, **details)

    def go_stale(self, spot: Spot) -> None:
        """The place can no longer be checked, so only staff can close its alert."""
        if spot.alert and not spot.stale:
            spot.stale = True
            self.book.update(spot.alert, stale=True)

    def end(self, alert: str, reason: CloseReason) -> None:
        """Close an alert on the word of staff."""
        spot, state = next(spot for spot in self.spots if spot.alert == alert), self.book.state
        with state.lock:
            if reason == "dismissed":
                self.dismissed[alert] = spot.mark
                state.put(
                    "dismissed", alert, json.dumps({"camera": self.camera.name, "mark": asdict(spot.mark)}).encode()
                )
                state.put("dismissed pictures", alert, self.book.outbox.retained.get(f"alerts/{alert}/snapshot", b""))
                for table in ("dismissed", "dismissed pictures"):
                    state.keep_newest(table, MOST_DISMISSED)
                self.dismissed = {key: mark for key, mark in self.dismissed.items() if key in state.tables["dismissed"]}
            self.book.close(alert, reason)
        self.spots.remove(spot)
        if reason == "resolved" and not spot.stale and self._clock is not None:
            self.spots.append(Spot(spot.mark, last_seen=self._clock, quiet_until=self._clock + RESOLVED_QUIET_S))
