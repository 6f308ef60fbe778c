"""Hazard alerts from a fixed camera: one for each thing that lies still, until its place is seen clean."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from edge_app.core.appearance import difference, patch_of
from edge_app.core.arrays import Array, Box
from edge_app.core.boxes import as_box, as_xyxy, coverage, iou
from edge_app.core.frames import Frame
from edge_app.core.scene import Scene
from edge_app.features.hazard.events import HazardDetails, Mark
from edge_app.features.hazard.findings import Hazard
from edge_app.features.hazard.task import FloorMap
from edge_app.features.hazard.tracker import (
    FLOOR_SCORE,
    KEEP_SHARE,
    FloorTracker,
    Setup,
    Track,
    in_shares,
    mark_at,
    patch_around,
    polygon_mask,
    watched_cells,
)
from edge_app.features.hazard.usual_floor import SAME, UsualFloor

STILL = 0.13
"""Two patches that differ by less than this show nothing moving."""
NEAR = 0.04
"""Findings closer than this share of the frame are one hazard."""
INSIDE_DISMISSED = 0.8
"""A finding is a dismissed mark only if this share of it lies there; a larger one is something new."""
FORGET_S = 8
"""A suspected hazard is dropped after this long out of sight, which is longer than a shopper takes to pass."""
USUAL_FLOOR_DOUBT = 0.75
"""Where the floor looks as it did while clean, the score must lie this much of the way from the threshold to 1."""
REVISE_S = 15
"""An alert is updated at most this often, so that a spreading spill does not flood the page."""
RESHAPED_IOU, GROWN_IOU = 0.5, 0.7
"""An alert is updated when the finding overlaps its place by less than the first, and so enlarges it by the second."""
MIDDLE_MARGIN = -0.15
"""Whether a place is in view is judged on its middle, since its edge may touch a shelf."""
IN_VIEW_SHARE = 0.85
"""The share of that middle that must show floor."""
UNCHANGED_CLEAN_WEIGHT = 0.1
"""Clean time counts this little where nothing has changed: it is likelier that the model has lost the hazard."""
ZONE_GRID = (96, 96)
"""Zones are compared with a hazard to about a hundredth of the frame."""


@dataclass(eq=False)
class FixedTrack(Track):
    """A track that adds up the time for which its place lies still, soiled or clean."""

    seen_s: float = 0
    clean_s: float = 0
    last_patch: Array | None = None
    revised_at: float = -math.inf

    def move_to(self, mark: Mark) -> None:
        self.mark, self.last_patch = mark, None


class FixedFloorTracker(FloorTracker[FixedTrack]):
    """In a moved view, zones and remembered places mean nothing, and the whole frame is watched."""

    def __init__(self, setup: Setup):
        super().__init__(setup)
        self._usual: UsualFloor | None = None
        self._trusted = True

    def new_track(self, mark: Mark) -> FixedTrack:
        return FixedTrack(mark)

    def update(self, scene: Scene) -> None:
        frame, floor = scene.frame, scene.once(self.task.map)
        seconds = self.advance_clock(frame)
        if scene.view == "doubtful":
            return
        usual = self._follow_view(scene)
        watched = watched_cells(scene.areas, floor.floor.shape) if self._trusted else None
        sighted: dict[FixedTrack, list[Hazard]] = defaultdict(list)
        for hazard in floor.hazards(self.min_score * KEEP_SHARE, watched):
            box = in_shares(hazard.box, frame.size_wh)
            if not self._is_dismissed(frame, box) and (owner := self._track_for(frame, box, hazard.score)):
                sighted[owner].append(hazard)
        for track in list(self.tracks):
            patch = patch_around(frame.small, track.mark.box)
            still = track.last_patch is None or difference(patch, track.last_patch) < STILL
            track.last_patch, still_s = patch, seconds if still else 0
            if track in sighted:
                self._seen(track, scene, _joined(sighted[track], self.min_score), patch, still_s)
            elif not track.stale:
                self._unseen(track, frame, floor, patch, still_s)
        usual.learn(frame.small, floor, seconds)

    def _follow_view(self, scene: Scene) -> UsualFloor:
        trusted, small = scene.view == "trusted", scene.frame.small
        if self._trusted and not trusted:
            for track in self.tracks:
                self.go_stale(track)
        if not self._usual or self._usual.image.shape != small.shape or trusted != self._trusted:
            self._usual = UsualFloor(small)
        self._trusted = trusted
        return self._usual

    def _looks_usual(self, track: Track, patch: Array) -> bool:
        return bool(self._usual and self._usual.matches(patch, track.mark.box))

    def _is_dismissed(self, frame: Frame, box: Box) -> bool:
        inside = _share_near(box, self.dismissed) > INSIDE_DISMISSED
        here = (mark for mark, holds in zip(self.dismissed, inside, strict=True) if holds)
        return any(difference(patch_around(frame.small, mark.box), mark.patch) < STILL for mark in here)

    def _track_for(self, frame: Frame, box: Box, score: float) -> FixedTrack | None:
        # Tracks with an alert come first, so that a spill that grows towards another place stays one alert.
        tracks = sorted(self.tracks, key=lambda track: not track.alert)
        touching = _share_near(box, [track.mark for track in tracks]) > 0
        for track, touches in zip(tracks, touching, strict=True):
            if touches and (self._trusted or not track.stale):
                return track
        return self.start_track(mark_at(frame, box)) if score >= self.min_score else None

    def _seen(self, track: FixedTrack, scene: Scene, hazard: Hazard, patch: Array, still_s: float) -> None:
        track.last_seen, needed = scene.frame.clock, self.min_score
        if self._looks_usual(track, patch):
            needed += (1 - self.min_score) * USUAL_FLOOR_DOUBT
        sure_s = still_s if hazard.score >= needed else 0
        track.clean_s = 0 if sure_s else max(track.clean_s - still_s, 0)
        if track.alert:
            self._follow_spread(track, scene, hazard, sure_s)
            return
        mark = mark_at(scene.frame, in_shares(hazard.box, scene.frame.size_wh))
        # Against the first patch, not the last: a shopper who stands and shifts never adds up.
        if difference(patch, track.mark.patch) < STILL:
            track.seen_s += sure_s
        elif still_s:
            track.move_to(mark)
            track.seen_s = 0
        if sure_s and track.seen_s >= self.settings.hazard_after_s:
            track.move_to(mark)
            track.seen_s, track.revised_at = 0, scene.frame.clock
            self.open_alert(track, scene.frame, self._details(scene, hazard))

    def _follow_spread(self, track: FixedTrack, scene: Scene, hazard: Hazard, sure_s: float) -> None:
        frame = scene.frame
        found = in_shares(hazard.box, frame.size_wh)
        if not track.stale and _iou(found, track.mark.box) >= RESHAPED_IOU:
            track.seen_s = 0
            return
        track.seen_s += sure_s
        if not sure_s or track.seen_s < self.settings.hazard_after_s or frame.clock - track.revised_at < REVISE_S:
            return
        # The watched place only grows: a part that a trolley hides has not been cleaned.
        old = found if track.stale else track.mark.box
        grown = min(found[0], old[0]), min(found[1], old[1]), max(found[2], old[2]), max(found[3], old[3])
        if track.stale or _iou(grown, old) < GROWN_IOU:
            track.move_to(mark_at(frame, grown))
            track.revised_at = frame.clock
            self.revise_alert(track, frame, self._details(scene, hazard))

    def _unseen(self, track: FixedTrack, frame: Frame, floor: FloorMap, patch: Array, still_s: float) -> None:
        if not track.alert:
            track.seen_s = max(track.seen_s - still_s, 0)
            if frame.clock - (track.last_seen or 0) > FORGET_S and frame.clock >= track.quiet_until:
                self.tracks.remove(track)
            return
        box = as_box(np.multiply(track.mark.box, frame.size_wh * 2))
        floor_share = np.mean(floor.within(floor.floor, box, MIDDLE_MARGIN) > FLOOR_SCORE)
        in_view = floor_share > IN_VIEW_SHARE or self._looks_usual(track, patch)
        if in_view and floor.within(floor.hazard, box).max() < self.min_score * KEEP_SHARE:
            changed = difference(patch, track.mark.patch) >= SAME
            track.clean_s += still_s if changed else still_s * UNCHANGED_CLEAN_WEIGHT
            if still_s and track.clean_s >= self.settings.clean_after_s:
                self.close_alert(track, "cleaned", frame)

    def _details(self, scene: Scene, hazard: Hazard) -> HazardDetails:
        """Names the zone that holds most of the hazard."""
        box = in_shares(hazard.box, scene.frame.size_wh)
        overlaps = {
            zone.name: float(patch_of(polygon_mask([zone.polygon], ZONE_GRID).astype(np.float32), box).mean())
            for zone in (scene.areas.zones if self._trusted else [])
        }
        return HazardDetails(hazards=[hazard], zone=max(overlaps, key=overlaps.__getitem__, default=None))


def _joined(parts: list[Hazard], min_score: float) -> Hazard:
    """One hazard from findings that lie together, surest first. Faint ones do not enlarge a sure one."""
    best = parts[0]
    xyxy = as_xyxy(part.box for part in parts if part.score >= min(min_score, best.score))
    return Hazard(as_box([*xyxy[:, :2].min(0), *xyxy[:, 2:].max(0)]), best.kind, best.score)


def _share_near(box: Box, marks: list[Mark]) -> Array:
    """For each mark, the share of a box that lies on or near it."""
    surroundings = as_xyxy(mark.box for mark in marks) + np.float32(NEAR) * np.array([-1, -1, 1, 1])
    shares: Array = coverage(as_xyxy([box]), surroundings)[0]
    return shares


def _iou(one: Box, other: Box) -> float:
    return float(iou(as_xyxy([one]), as_xyxy([other]))[0, 0])
