"""Hazard alerts from a robot: confirmed within a few frames, and tied to a place where there is a pose."""

import math
from dataclasses import replace

import numpy as np

from edge_app.cameras.ground import Ground
from edge_app.cameras.view_check import View
from edge_app.core.boxes import as_box, as_xyxy, centres, sizes_wh
from edge_app.core.config import Geometry
from edge_app.core.frames import Frame
from edge_app.features.hazard.findings import Hazard
from edge_app.features.hazard.task import FloorMap
from edge_app.features.hazard.tracker import CLEAN_SCORE, KEEP_SHARE, FloorTracker, Mark, Spot

CONFIRM_FRAMES = 3
FOLLOW_S = 2
"""With no pose, a finding this soon after the last, and near it in the picture, is the same hazard."""
STALE_S, EXPIRE_S = 10, 12 * 3600
SAME_PLACE_M = 1.2
SAME_VIEW_M, SAME_VIEW_RAD = 0.6, 0.4
SAME_COLOUR = 0.2


class MovingFloorTracker(FloorTracker):
    def update(self, frame: Frame, floor: FloorMap, view: View) -> None:
        self.elapsed(frame)
        ground = Ground(self.camera.geometry or Geometry(), frame.pose, frame.size_wh) if frame.pose else None
        sighted = set()
        for hazard in floor.hazards(self.min_score * KEEP_SHARE, self.watched(floor.floor.shape)):
            mark = self.mark(frame, hazard)
            if ground:
                pose = ground.pose
                mark = replace(
                    mark, position=ground.position(mark.box), map_frame=pose.frame, viewpoint=[pose.x, pose.y, pose.yaw]
                )
            if any(self._same_place(old, mark) and _same_colour(old, mark) for old in self.dismissed.values()):
                continue
            spot = next((spot for spot in self.spots if self._is_same(spot, mark, frame)), None)
            if not spot and hazard.score >= self.min_score:
                self.spots.append(spot := Spot(mark))
            if spot and id(spot) not in sighted:
                sighted.add(id(spot))
                self._seen(spot, frame, hazard, mark)
        for spot in [spot for spot in self.spots if id(spot) not in sighted]:
            self._unseen(spot, frame, floor, ground)

    def _same_place(self, one: Mark, other: Mark) -> bool:
        if not (one.position and other.position and one.map_frame == other.map_frame):
            return False
        # An estimate's error grows with its range, and more so when the camera's mounting is a guess.
        reach = max(
            math.dist(mark.position, mark.viewpoint[:2]) for mark in (one, other) if mark.position and mark.viewpoint
        )
        return math.dist(one.position, other.position) < SAME_PLACE_M + reach * (0.15 if self.camera.geometry else 0.6)

    def _is_same(self, spot: Spot, mark: Mark, frame: Frame) -> bool:
        if "box" in spot.recent and frame.clock - (spot.last_seen or 0) <= max(
            FOLLOW_S, 2 / self.camera.rate_of("hazard")
        ):
            xyxy = as_xyxy([spot.recent["box"], mark.box])
            if (abs(np.subtract(*centres(xyxy))) < sizes_wh(xyxy).mean(0) / 2 + 0.2).all():
                return True
        return self._same_place(spot.mark, mark)

    def _seen(self, spot: Spot, frame: Frame, hazard: Hazard, mark: Mark) -> None:
        spot.last_seen, spot.recent = frame.clock, {"box": mark.box}
        if hazard.score < self.min_score:
            return
        spot.sightings += 1
        if not spot.alert and spot.sightings >= CONFIRM_FRAMES:
            spot.mark = mark
            self.open(spot, frame, hazard, position=mark.position and tuple(mark.position))
        elif spot.alert and (spot.stale or _range(mark) < 0.6 * _range(spot.mark)):  # nearer, so better placed
            spot.mark = mark
            self.revise(spot, frame, hazard, position=mark.position and tuple(mark.position))

    def _unseen(self, spot: Spot, frame: Frame, floor: FloorMap, ground: Ground | None) -> None:
        spot.last_seen = frame.clock if spot.last_seen is None else spot.last_seen
        lost_s = frame.clock - spot.last_seen
        if not spot.alert:
            spot.sightings -= 1
            if spot.sightings < 0 and frame.clock >= spot.quiet_until:
                self.spots.remove(spot)
            spot.sightings = max(spot.sightings, 0)
        elif not spot.mark.position:
            if lost_s > STALE_S:
                self.go_stale(spot)
            if lost_s > EXPIRE_S:
                self.book.close(spot.alert, "stale")
                self.spots.remove(spot)
        elif ground and lost_s > STALE_S and self._looks_clean(spot.mark, floor, ground):
            spot.recent["clean"] = spot.recent.get("clean", 0) + 1
            if spot.recent["clean"] >= CONFIRM_FRAMES:
                self.book.close(spot.alert, "cleaned", frame)
                self.spots.remove(spot)

    def _looks_clean(self, mark: Mark, floor: FloorMap, ground: Ground) -> bool:
        assert mark.position and mark.viewpoint
        point = ground.in_picture(mark.position) if mark.map_frame == ground.pose.frame else None
        turned = abs(math.remainder(ground.pose.yaw - mark.viewpoint[2], math.tau))
        same_view = ground.distance(mark.viewpoint[:2]) < SAME_VIEW_M and turned < SAME_VIEW_RAD
        if same_view and not point and mark.map_frame == ground.pose.frame:  # it was seen at the picture's edge
            near = ground.distance(mark.viewpoint[:2]) < SAME_VIEW_M / 3 and turned < SAME_VIEW_RAD / 4
            point = tuple(centres(as_xyxy([mark.box]))[0]) if near else None
        # With a guessed mounting, only the view that showed the hazard can show that it is gone.
        if not point or not (
            same_view or (self.camera.geometry and ground.distance(mark.position) <= _range(mark) + 0.3)
        ):
            return False
        box = as_box(np.add(point * 2, (-0.06, -0.04, 0.06, 0.04)) * (floor.size_wh * 2))
        return bool(
            floor.within(floor.floor, box).min() > 0.5 and floor.within(floor.hazard, box, 1.5).max() < CLEAN_SCORE
        )


def _range(mark: Mark) -> float:
    return math.dist(mark.position, mark.viewpoint[:2]) if mark.position and mark.viewpoint else math.inf


def _same_colour(one: Mark, other: Mark) -> bool:
    """Two passes never frame a mark alike, so only the colour of its middle against its surroundings is compared."""
    looks = np.reshape([one.look, other.look], (2, 12, 12, 3)) + 12.0
    contrast = looks[:, 4:8, 4:8].mean((1, 2)) / looks[:, [0, -1]].mean((1, 2))
    return bool(abs(contrast[0] - contrast[1]).max() < SAME_COLOUR)
