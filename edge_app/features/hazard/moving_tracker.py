"""Hazard alerts from a robot: confirmed within a few frames, and tied to a place where there is a pose."""

import math
from dataclasses import dataclass

import numpy as np

from edge_app.cameras.ground import Ground
from edge_app.core.appearance import NOISE_LEVELS, PATCH_SIDE
from edge_app.core.arrays import Box
from edge_app.core.boxes import as_box, as_xyxy, centres, sizes_wh
from edge_app.core.config import Geometry
from edge_app.core.frames import Frame
from edge_app.core.scene import Scene
from edge_app.features.hazard.events import HazardDetails, Mark
from edge_app.features.hazard.findings import Hazard
from edge_app.features.hazard.task import FloorMap
from edge_app.features.hazard.tracker import (
    CLEAN_SCORE,
    FLOOR_SCORE,
    KEEP_SHARE,
    FloorTracker,
    Setup,
    Track,
    in_shares,
    mark_at,
    watched_cells,
)

CONFIRM_FRAMES = 3
"""It takes this many to open an alert, or to close one. A glint lasts for fewer as the robot moves."""
FOLLOW_S, FOLLOW_REACH = 2, 0.2
"""A finding this soon after the last, and within this share of the frame of it, is the same hazard."""
STALE_S = 10
"""A hazard has left the view when it has not been seen for this long."""
EXPIRE_S = 12 * 3600
"""An alert with no position cannot be checked again, so it ends with the trading day."""
SAME_PLACE_M = 1.2
"""Two estimates this close are one hazard, before their range is allowed for."""
ERROR_A_METRE, GUESSED_ERROR_A_METRE = 0.15, 0.6
"""An estimate's error grows with its range, and more so when the camera's mounting is a guess."""
BETTER_RANGE_SHARE = 0.6
"""A sighting from within this share of the earlier range places the hazard better, and updates its alert."""
RANGE_SLACK_M = 0.3
"""A place shows as clean only from about as near as it showed the hazard."""
SAME_VIEW_M, SAME_VIEW_RAD = 0.6, 0.4
"""A robot this near to an earlier pose sees the same floor."""
SAME_FRAMING_M, SAME_FRAMING_RAD = 0.2, 0.1
"""One this near sees it in the same part of the picture."""
CHECKED_BOX = (-0.06, -0.04, 0.06, 0.04)
"""In shares of the frame around a hazard's place: this much must show floor."""
CHECKED_MARGIN = 1.5
"""No hint of a hazard may show within this many times that box, since the place is an estimate."""
SAME_COLOUR = 0.2
"""Two marks are alike if their contrast with the floor differs by less in every channel."""


@dataclass(eq=False)
class MovingTrack(Track):
    """A track that counts the frames that show its hazard, or its place clean."""

    sightings: int = 0
    clean_frames: int = 0
    last_box: Box | None = None


class MovingFloorTracker(FloorTracker[MovingTrack]):
    """Knows a hazard again by its place on the map, or with no pose by its place in the last frames."""

    def __init__(self, setup: Setup):
        super().__init__(setup)
        self._follow_s = max(FOLLOW_S, setup.longest_step_s)

    def new_track(self, mark: Mark) -> MovingTrack:
        return MovingTrack(mark)

    def update(self, scene: Scene) -> None:
        frame, floor = scene.frame, scene.once(self.task.map)
        self.advance_clock(frame)
        ground = Ground(self.camera.geometry or Geometry(), frame.pose, frame.size_wh) if frame.pose else None
        sighted = set()
        for hazard in floor.hazards(self.min_score * KEEP_SHARE, watched_cells(scene.areas, floor.floor.shape)):
            mark = _placed(mark_at(frame, in_shares(hazard.box, frame.size_wh)), ground)
            if any(self._same_place(old, mark) and _same_colour(old, mark) for old in self.dismissed):
                continue
            track = next((track for track in self.tracks if self._is_same(track, mark, frame)), None)
            if not track and hazard.score >= self.min_score:
                track = self.start_track(mark)
            if track and track not in sighted:
                sighted.add(track)
                self._seen(track, frame, hazard, mark)
        for track in [track for track in self.tracks if track not in sighted]:
            self._unseen(track, frame, floor, ground)

    def _same_place(self, one: Mark, other: Mark) -> bool:
        if not (one.position and other.position and one.map_frame == other.map_frame):
            return False
        error_a_metre = ERROR_A_METRE if self.camera.geometry else GUESSED_ERROR_A_METRE
        error_m = max(_range_m(one), _range_m(other)) * error_a_metre
        return math.dist(one.position, other.position) < SAME_PLACE_M + error_m

    def _is_same(self, track: MovingTrack, mark: Mark, frame: Frame) -> bool:
        if track.last_box and frame.clock - (track.last_seen or 0) <= self._follow_s:
            xyxy = as_xyxy([track.last_box, mark.box])
            apart = abs(np.subtract(*centres(xyxy)))
            if (apart < sizes_wh(xyxy).mean(0) / 2 + FOLLOW_REACH).all():
                return True
        return self._same_place(track.mark, mark)

    def _seen(self, track: MovingTrack, frame: Frame, hazard: Hazard, mark: Mark) -> None:
        track.last_seen, track.last_box, track.clean_frames = frame.clock, mark.box, 0
        if hazard.score < self.min_score:
            return
        track.sightings += 1
        details = HazardDetails(hazards=[hazard], position=mark.position)
        if not track.alert and track.sightings >= CONFIRM_FRAMES:
            track.mark = mark
            self.open_alert(track, frame, details)
        elif track.alert and (track.stale or _range_m(mark) < BETTER_RANGE_SHARE * _range_m(track.mark)):
            track.mark = mark
            self.revise_alert(track, frame, details)

    def _unseen(self, track: MovingTrack, frame: Frame, floor: FloorMap, ground: Ground | None) -> None:
        if track.last_seen is None:
            track.last_seen = frame.clock
        lost_s = frame.clock - track.last_seen
        if not track.alert:
            if track.sightings:
                track.sightings -= 1
            elif frame.clock >= track.quiet_until:
                self.tracks.remove(track)
        elif not track.mark.position:
            if lost_s > STALE_S:
                self.go_stale(track)
            if lost_s > EXPIRE_S:
                self.close_alert(track, "stale")
        elif ground and lost_s > STALE_S and self._looks_clean(track.mark, floor, ground):
            track.clean_frames += 1
            if track.clean_frames >= CONFIRM_FRAMES:
                self.close_alert(track, "cleaned", frame)

    def _looks_clean(self, mark: Mark, floor: FloorMap, ground: Ground) -> bool:
        assert mark.position
        if mark.map_frame != ground.pose.frame:
            return False
        point = ground.in_picture(mark.position)
        if not point and _near_viewpoint(mark, ground, SAME_FRAMING_M, SAME_FRAMING_RAD):  # seen at the picture's edge
            point = tuple(centres(as_xyxy([mark.box]))[0])
        # With a guessed mounting, only the view that showed the hazard can show that it is gone.
        near_enough = self.camera.geometry and ground.distance(mark.position) <= _range_m(mark) + RANGE_SLACK_M
        if not point or not (near_enough or _near_viewpoint(mark, ground, SAME_VIEW_M, SAME_VIEW_RAD)):
            return False
        box = as_box(np.add(point * 2, CHECKED_BOX) * (floor.size_wh * 2))
        all_floor = floor.within(floor.floor, box).min() > FLOOR_SCORE
        return bool(all_floor and floor.within(floor.hazard, box, CHECKED_MARGIN).max() < CLEAN_SCORE)


def _placed(mark: Mark, ground: Ground | None) -> Mark:
    if not ground:
        return mark
    pose = ground.pose
    place = {"position": ground.position(mark.box), "map_frame": pose.frame, "viewpoint": (pose.x, pose.y, pose.yaw)}
    return mark.model_copy(update=place)


def _near_viewpoint(mark: Mark, ground: Ground, metres: float, radians: float) -> bool:
    assert mark.viewpoint
    x, y, yaw = mark.viewpoint
    turned = abs(math.remainder(ground.pose.yaw - yaw, math.tau))
    return ground.distance((x, y)) < metres and turned < radians


def _range_m(mark: Mark) -> float:
    return math.dist(mark.position, mark.viewpoint[:2]) if mark.position and mark.viewpoint else math.inf


def _same_colour(one: Mark, other: Mark) -> bool:
    """Two passes never frame a mark alike, so only the colour of its middle against its surroundings is compared."""
    patches = np.reshape([one.patch, other.patch], (2, PATCH_SIDE, PATCH_SIDE, 3)) + NOISE_LEVELS
    middle = slice(PATCH_SIDE // 3, -PATCH_SIDE // 3)
    contrast = patches[:, middle, middle].mean((1, 2)) / patches[:, [0, -1]].mean((1, 2))
    return bool(abs(contrast[0] - contrast[1]).max() < SAME_COLOUR)
