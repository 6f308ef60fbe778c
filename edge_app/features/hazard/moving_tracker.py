"""Hazard alerts from a robot: confirmed within a few frames, and tied to a place where there is a pose."""

import math
from dataclasses import dataclass

import numpy as np

from edge_app.cameras.ground import Ground
from edge_app.cameras.views import view_of
from edge_app.core.appearance import NOISE_LEVELS, PATCH_SIDE
from edge_app.core.arrays import Array, Box
from edge_app.core.boxes import as_xyxy, centres, sizes_wh
from edge_app.core.config import Geometry
from edge_app.core.frames import Frame
from edge_app.core.payloads import CloseReason
from edge_app.core.scene import Scene
from edge_app.features.hazard.cleaned import gain_since, looks_like_its_floor, sees_as_well
from edge_app.features.hazard.events import HazardDetails, Mark, packed_view
from edge_app.features.hazard.floor_map import FloorMap, Sighting
from edge_app.features.hazard.task import doubt_about
from edge_app.features.hazard.tracker import CLEAN_LOGIT, KEEP_LOGITS, FloorTracker, Setup, Track, mark_at, patch_around
from edge_app.features.hazard.windows import as_shares, touch, window_around

TILES_ACROSS = 2.5
"""Coarser than a fixed camera's, since every frame is searched, and a robot comes nearer to what it finds."""
ASK_AGAIN_S = 2
"""What the expert has cleared is shown to it again after this long in view, by when the robot sees it better."""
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
SAME_SHAPE = 0.8
"""With no pose, a dismissed mark is known again by its colour, and by this correlation of its patch."""


@dataclass(eq=False)
class MovingTrack(Track):
    """A track that counts the frames that show its hazard, or its place clean."""

    sightings: int = 0
    clean_frames: int = 0
    last_box: Box | None = None
    last_seen: float | None = None
    asked_at: float = -math.inf
    dismissed: bool = False
    """Staff have called it a false alarm. It is followed for as long as it stays in view, and opens nothing."""


class MovingFloorTracker(FloorTracker[MovingTrack]):
    """Knows a hazard again by its place on the map, or with no pose by its place in the last frames."""

    def __init__(self, setup: Setup):
        super().__init__(setup)
        self._follow_s = max(FOLLOW_S, setup.longest_step_s)

    def new_track(self, mark: Mark) -> MovingTrack:
        return MovingTrack(mark, last_box=None if mark.position else mark.box)

    def closed_by_staff(self, track: MovingTrack, reason: CloseReason) -> None:
        track.sightings, track.stale = 0, False
        if reason == "resolved":
            track.quiet_until = math.inf
        elif track.mark.position:
            self.tracks.remove(track)
        else:
            track.dismissed = True

    def update(self, scene: Scene) -> None:
        frame, whole = scene.frame, self.task.map(scene.frame.medium)
        self.advance_clock(frame)
        ground = Ground(self.camera.geometry or Geometry(), frame.pose, frame.size_wh) if frame.pose else None
        sighted = set()
        for sighting in self._sightings(frame, whole, self.watched(frame, scene.areas)):
            mark = _placed(mark_at(frame, sighting.box), ground)
            track = next((track for track in self.tracks if self._is_same(track, mark, frame)), None)
            if any(self._is_dismissed(old, mark) for old in self.dismissed) and not (track and track.dismissed):
                continue
            if not track and sighting.logit >= self.task.worth_a_look:
                track = self.start_track(mark)
            if track and track not in sighted:
                sighted.add(track)
                self._seen(track, frame, sighting, mark)
        for track in list(self.tracks):
            if track.second_look:
                self._await_verdict(track, frame.clock)
            elif track not in sighted:
                self._unseen(track, scene, whole, ground)

    def _sightings(self, frame: Frame, whole: FloorMap, watched: Array) -> list[Sighting]:
        found = whole.sightings(self.task.worth_a_look - KEEP_LOGITS, watched)
        small = self.task.small_things(frame.image, whole, TILES_ACROSS, watched)
        return found + [one for one in small if not any(touch(one.box, other.box) for other in found)]

    def _is_dismissed(self, old: Mark, mark: Mark) -> bool:
        if old.position and mark.position:
            return self._same_place(old, mark) and _same_colour(old, mark)
        return _look_alike(old, mark)

    def _same_place(self, one: Mark, other: Mark) -> bool:
        if not (one.position and other.position and one.map_frame == other.map_frame):
            return False
        error_a_metre = ERROR_A_METRE if self.camera.geometry else GUESSED_ERROR_A_METRE
        error_m = max(_range_m(one), _range_m(other)) * error_a_metre
        return math.dist(one.position, other.position) < SAME_PLACE_M + error_m

    def _is_same(self, track: MovingTrack, mark: Mark, frame: Frame) -> bool:
        # A track that was resumed after a restart was last seen just before it, unless it had gone stale.
        just_seen = not track.stale if track.last_seen is None else frame.clock - track.last_seen <= self._follow_s
        if track.last_box and just_seen:
            xyxy = as_xyxy([track.last_box, mark.box])
            apart = abs(np.subtract(*centres(xyxy)))
            if (apart < sizes_wh(xyxy).mean(0) / 2 + FOLLOW_REACH).all():
                return not track.dismissed or _same_colour(track.mark, mark)
        if frame.clock < track.quiet_until and not (track.mark.position and mark.position):
            return _same_colour(track.mark, mark)
        return self._same_place(track.mark, mark)

    def _seen(self, track: MovingTrack, frame: Frame, sighting: Sighting, mark: Mark) -> None:
        track.last_seen, track.last_box, track.clean_frames = frame.clock, mark.box, 0
        if track.dismissed:
            track.mark = mark  # its looks change as the robot comes nearer
            return
        if sighting.logit < self.task.worth_a_look or frame.clock < track.quiet_until or track.second_look:
            return
        track.sightings += 1
        if not track.alert and track.sightings >= CONFIRM_FRAMES and frame.clock - track.asked_at >= ASK_AGAIN_S:
            close = self.task.map(frame.image, window_around(mark.box, frame.size_wh))
            track.mark, track.asked_at = _with_view(mark, frame), frame.clock
            track.second_look = self.ask_expert(frame, close)
        elif track.alert and sighting.logit >= self.task.threshold:
            if track.stale or _range_m(mark) < BETTER_RANGE_SHARE * _range_m(track.mark):
                track.mark = _with_view(mark, frame)
                self.revise_alert(track, frame, _details(sighting, mark, frame))

    def _await_verdict(self, track: MovingTrack, clock: float) -> None:
        """The alert is about the frame that the expert saw, though the robot may have passed by now."""
        assert track.second_look
        if verdict := track.second_look.verdict(clock):
            frame, track.second_look = track.second_look.frame, None
            if sighting := verdict.sighting_at(track.mark.box, self.task.threshold, doubt_about(verdict.window)):
                self.open_alert(track, frame, _details(sighting, track.mark, frame))

    def _unseen(self, track: MovingTrack, scene: Scene, whole: FloorMap, ground: Ground | None) -> None:
        frame = scene.frame
        if track.last_seen is None:
            track.last_seen = frame.clock
        lost_s = frame.clock - track.last_seen
        if not track.alert:
            if track.sightings:
                track.sightings = min(track.sightings, CONFIRM_FRAMES) - 1
            elif frame.clock >= track.quiet_until and lost_s > self._follow_s:
                self.tracks.remove(track)
        elif not track.mark.position:
            if lost_s > STALE_S:
                self.go_stale(track)
            if lost_s > EXPIRE_S:
                self.close_alert(track, "stale")
        elif ground and lost_s > STALE_S and self._looks_clean(track.mark, scene, whole, ground):
            track.clean_frames += 1
            if track.clean_frames >= CONFIRM_FRAMES:
                self.close_alert(track, "cleaned", frame)

    def _looks_clean(self, mark: Mark, scene: Scene, whole: FloorMap, ground: Ground) -> bool:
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
        frame, then = scene.frame, mark.view_image
        box, now = as_shares(np.add(point * 2, CHECKED_BOX)), view_of(frame)
        if then is None:  # an earlier version kept no view with it
            seen_well = scene.light is None
        else:
            size = sizes_wh(as_xyxy([mark.box]))[0]
            patch = patch_around(frame.medium, as_shares([*(point - size / 2), *(point + size / 2)]))
            seen_well = sees_as_well(then, now, mark.box) and looks_like_its_floor(
                patch, mark.patch, gain_since(then, now)
            )
        if not (seen_well and whole.within(whole.floor, box).all()):
            return False
        close = self.task.map(frame.image, window_around(box, frame.size_wh))
        return all(one.within(one.hazard, box, CHECKED_MARGIN).max() < CLEAN_LOGIT for one in (whole, close))


def _details(sighting: Sighting, mark: Mark, frame: Frame) -> HazardDetails:
    return HazardDetails(hazards=[sighting.as_hazard(frame.size_wh)], position=mark.position)


def _with_view(mark: Mark, frame: Frame) -> Mark:
    return mark.model_copy(update={"view": packed_view(view_of(frame))})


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


def _look_alike(one: Mark, other: Mark) -> bool:
    patterns = np.reshape([one.patch, other.patch], (2, -1, 3))
    first, second = (patterns - patterns.mean(1, keepdims=True)).reshape(2, -1)
    correlation = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6)
    return bool(correlation >= SAME_SHAPE) and _same_colour(one, other)
