"""Hazard alerts from a fixed camera: one for each thing that lies still, until its place is seen clean."""

import cv2
import numpy as np

from edge_app.cameras.view_check import View
from edge_app.core.alerts import AlertBook
from edge_app.core.appearance import difference, look_of
from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import as_box, as_xyxy, coverage, iou
from edge_app.core.config import Alerts, Camera
from edge_app.core.frames import Frame
from edge_app.features.hazard.findings import Hazard
from edge_app.features.hazard.task import FloorMap
from edge_app.features.hazard.tracker import CLEAN_SCORE, KEEP_SHARE, FloorTracker, Mark, Spot, polygon_mask, shares

STILL, SAME = 0.13, 0.07
"""Two looks that differ by less than the first show nothing moving; by less than the second, the very same thing."""
NEAR = 0.04
"""Findings closer than this share of the frame are one hazard."""
FORGET_S = 8
REVISE_S = 15
USUAL_AFTER_S, USUAL_MEMORY_S = 20, 300


class UsualFloor:
    """What the floor looks like where the model sees it clean. A place with any hint of a hazard is never learnt."""

    def __init__(self, small: Image):
        self.image, self.learnt_s = small.astype(np.float32), np.zeros(small.shape[:2], np.float32)

    def learn(self, small: Image, floor: FloorMap, seconds: float) -> None:
        doubtful = cv2.dilate((floor.hazard > CLEAN_SCORE).astype(np.uint8), np.ones((3, 3), np.uint8))
        clean = cv2.resize((floor.floor > 0.5) * (1 - doubtful), small.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        cv2.accumulateWeighted(small, self.image, 0.5, clean * (self.learnt_s < 3))
        cv2.accumulateWeighted(small, self.image, seconds / USUAL_MEMORY_S, clean)
        self.learnt_s += clean * np.float32(seconds)

    def matches(self, look: Array, box: list[float]) -> bool:
        known = np.mean(look_of(self.learnt_s, box) >= USUAL_AFTER_S) > 0.9
        return bool(known and difference(look, look_of(self.image, box, 0.2)) < SAME)


class FixedFloorTracker(FloorTracker):
    def __init__(self, camera: Camera, settings: Alerts, book: AlertBook, min_score: float):
        super().__init__(camera, settings, book, min_score)
        self._usual: UsualFloor | None = None
        self._trusted = True

    def update(self, frame: Frame, floor: FloorMap, view: View) -> None:
        """In a moved view, zones and remembered places mean nothing, and the whole frame is watched."""
        seconds, view_trusted = self.elapsed(frame), view == "trusted"
        if view == "doubtful":
            return
        if self._trusted and not view_trusted:
            for spot in self.spots:
                self.go_stale(spot)
        if not self._usual or self._usual.image.shape != frame.small.shape or view_trusted != self._trusted:
            self._usual = UsualFloor(frame.small)
        self._trusted = view_trusted

        sighted: dict[int, list[Hazard]] = {}
        for hazard in floor.hazards(
            self.min_score * KEEP_SHARE, self.watched(floor.floor.shape) if view_trusted else None
        ):
            if not self._is_dismissed(frame, hazard) and (owner := self._spot_for(frame, hazard)):
                sighted.setdefault(id(owner), []).append(hazard)
        for spot in list(self.spots):
            look = look_of(frame.small, spot.mark.box, 0.2)
            still = bool(difference(look, spot.recent.get("look", look)) < STILL)
            spot.recent["look"] = look
            if parts := sighted.get(id(spot)):
                self._seen(spot, frame, parts, look, seconds * still)
            elif not spot.stale:
                self._unseen(spot, frame, floor, look, seconds * still)
        self._usual.learn(frame.small, floor, seconds)

    def _is_dismissed(self, frame: Frame, hazard: Hazard) -> bool:
        marks = list(self.dismissed.values())
        inside = coverage(as_xyxy([shares(hazard.box, frame.size_wh)]), _grown(marks))[0] > 0.8
        return any(
            difference(look_of(frame.small, mark.box, 0.2), np.array(mark.look)) < STILL
            for mark, here in zip(marks, inside, strict=True)
            if here
        )

    def _spot_for(self, frame: Frame, hazard: Hazard) -> Spot | None:
        # Spots with an alert come first, so that a spill that grows towards another place stays one alert.
        spots = sorted(self.spots, key=lambda spot: not spot.alert)
        touching = coverage(as_xyxy([shares(hazard.box, frame.size_wh)]), _grown([spot.mark for spot in spots]))[0] > 0
        for spot, touches in zip(spots, touching, strict=True):
            if touches and (self._trusted or not spot.stale):
                return spot
        if hazard.score < self.min_score:
            return None
        self.spots.append(Spot(self.mark(frame, hazard)))
        return self.spots[-1]

    def _seen(self, spot: Spot, frame: Frame, parts: list[Hazard], look: Array, still_s: float) -> None:
        assert self._usual
        xyxy = as_xyxy(part.box for part in parts if part.score >= min(self.min_score, parts[0].score))
        hazard = Hazard(as_box([*xyxy[:, :2].min(0), *xyxy[:, 2:].max(0)]), parts[0].kind, parts[0].score)
        spot.last_seen, mark = frame.clock, self.mark(frame, hazard)
        # A floor that looks as it did all the while it was judged clean needs a far surer finding.
        needed = (3 + self.min_score) / 4 if self._usual.matches(look, spot.mark.box) else self.min_score
        sure_s = still_s * (hazard.score >= needed)
        spot.clean_s = 0 if sure_s else max(spot.clean_s - still_s, 0)
        if not spot.alert:
            # Against the first look, not the last: a shopper who stands and shifts never adds up.
            if difference(look, np.array(spot.mark.look)) < STILL:
                spot.seen_s += sure_s
            elif still_s:
                spot.mark, spot.seen_s, spot.recent = mark, 0, {}
            if sure_s and spot.seen_s >= self.settings.hazard_after_s:
                spot.mark, spot.seen_s, spot.recent = mark, 0, {"revised": frame.clock}
                self.open(spot, frame, hazard, zone=self._zone(mark))
            return
        reshaped = spot.stale or iou(as_xyxy([mark.box]), as_xyxy([spot.mark.box]))[0, 0] < 0.5
        spot.seen_s = spot.seen_s + sure_s if reshaped else 0
        if sure_s and spot.seen_s >= self.settings.hazard_after_s and reshaped:
            if frame.clock - spot.recent.get("revised", -np.inf) >= REVISE_S:
                # The watched place only grows: a part that a trolley hides has not been cleaned.
                old = mark.box if spot.stale else spot.mark.box
                box = [*np.minimum(mark.box, old)[:2].tolist(), *np.maximum(mark.box, old)[2:].tolist()]
                if spot.stale or iou(as_xyxy([box]), as_xyxy([old]))[0, 0] < 0.7:
                    spot.mark, spot.recent = (
                        Mark(box, look_of(frame.small, box, 0.2).tolist()),
                        {"revised": frame.clock},
                    )
                    self.revise(spot, frame, hazard, zone=self._zone(mark))

    def _unseen(self, spot: Spot, frame: Frame, floor: FloorMap, look: Array, still_s: float) -> None:
        assert self._usual
        if not spot.alert:
            spot.seen_s = max(spot.seen_s - still_s, 0)
            if frame.clock - (spot.last_seen or 0) > FORGET_S and frame.clock >= spot.quiet_until:
                self.spots.remove(spot)
            return
        box = as_box(np.multiply(spot.mark.box, frame.size_wh * 2))
        cells = floor.within(floor.floor, box, -0.15)
        in_view = np.mean(cells > 0.5) > 0.85 or self._usual.matches(look, spot.mark.box)
        if in_view and floor.within(floor.hazard, box).max() < self.min_score * KEEP_SHARE:
            # When nothing seems to have changed, it is likelier that the model has lost sight of the hazard.
            spot.clean_s += still_s * (1 if difference(look, np.array(spot.mark.look)) >= SAME else 0.1)
            if still_s and spot.clean_s >= self.settings.clean_after_s:
                self.book.close(spot.alert, "cleaned", frame)
                self.spots.remove(spot)

    def _zone(self, mark: Mark) -> str | None:
        overlaps = {
            zone.name: float(look_of(polygon_mask([zone.polygon], (96, 96)) * np.float32(1), mark.box).mean())
            for zone in (self.camera.zones if self._trusted else [])
        }
        return max(overlaps, key=overlaps.__getitem__, default=None)


def _grown(marks: list[Mark]) -> Array:
    return as_xyxy(mark.box for mark in marks) + np.float32(NEAR) * np.array([-1, -1, 1, 1])
