"""Hazard alerts from a fixed camera: one for each thing that lies still, until its place is seen clean."""

import math
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from edge_app.cameras.areas import zone_at
from edge_app.cameras.views import view_of
from edge_app.core.appearance import difference
from edge_app.core.arrays import Array, Box
from edge_app.core.frames import Frame
from edge_app.core.payloads import Areas, CloseReason, Details
from edge_app.core.scene import Scene
from edge_app.features.hazard.cleaned import floor_before, looks_clean, same_view, still_shows, unevenness
from edge_app.features.hazard.events import HazardDetails, Mark, packed_view
from edge_app.features.hazard.evidence import RecentFrames
from edge_app.features.hazard.floor_map import FloorMap, Sighting
from edge_app.features.hazard.floor_picture import FloorPicture
from edge_app.features.hazard.search import MOSTLY_FLOOR, FloorSearch
from edge_app.features.hazard.task import doubt_about
from edge_app.features.hazard.tracker import (
    CLEAN_LOGIT,
    KEEP_LOGITS,
    FloorTracker,
    SecondLook,
    Setup,
    Track,
    mark_at,
    patch_around,
)
from edge_app.features.hazard.windows import area, as_shares, bounds, grown, share_inside, touch, window_around

STILL, SAME = 0.13, 0.04
"""Two patches that differ by less than the first show nothing moving; by less than the second, the very same thing."""
SMALLEST_HAZARD_PX = 3
"""A thin trickle fills only this many pixels of its patch."""
NEAR = 0.04
"""Hazards closer than this share of the frame are one alert."""
BESIDE = 0.012
"""A share of the frame. Two boxes around one thing differ by this much, and so does a place after a slight knock."""
MOSTLY = 0.7
"""A sighting with this share of it inside a known thing's box is that thing."""
MUCH_SMALLER = 0.25
"""A new thing with less than this share of a known mark's area lies on that mark, and is judged for itself."""
MARK_SHOWS = 0.3
"""A dismissed mark is itself while this share of it looks as it did. A shopper may hide the rest."""
OLD_MARK_LOGITS = 1.0
"""What has lain there as long as the camera knows is more often part of the floor, and must score this much more."""
ALONE_LOGITS = 0.8
"""It must score this much more again with no expert, since the quick model takes a parked trolley for debris."""
NEW_DOUBT_SHARE = 0.3
"""Few things are new and at rest, so a close look at one needs only this share of the usual doubt."""
NEW_RISE_LOGITS = 1.5
"""A place is new only if its score has risen by this much over that of the floor's picture."""
SWING_LOGITS = 1.0
"""A suspect is dropped early when its median score is this far short."""
ZOOMS = (1, 1.4)
"""A suspect is looked at through windows of these sizes in turn, since a false alarm seldom holds in both."""
SETTLING_LOOKS = 3
"""A tile may show a thing in its very first frame. It has this many looks in which to come to rest as new."""
MOST_SUSPECTS_A_FRAME = 4
"""They bound the work in a crowd. New ones go first."""
HIDDEN_S, FORGET_S = 1, 15
"""After a suspect has been hidden for the first time, its place may get another. After the second it is forgotten."""
UNHIDDEN = 0.85
"""A new suspect is in view while this share of it shows, whoever passes beside it."""
CLEARED_S, CLEARED_NEW_S, CLEARED_BY_EXPERT_S = 60, 5, 300
"""How long what was found harmless is left alone while it looks the same. What is new may still be spreading."""
EXPERT_SWEEP_S = 120
"""The expert sees the whole frame this often, for what the quick model misses altogether."""
REVISE_S, REVISE_GROWTH = 15, 1.4
"""An alert is updated at most this often, and only when its box has grown by this factor."""
CLEARER = 0.6
"""A patch whose rim has this share of a mark's unevenness shows the hazard more clearly."""
EDGE_OF_BOX = 0.15
"""This share of a hazard's box on each side need not be floor, since a spill runs up to a shelf."""
UNCHECKED_S = 120
"""An alert turns stale when its view has been gone for this long in good light."""
WHOLE_FRAME = Areas()


@dataclass(eq=False)
class FixedTrack(Track):
    """A suspect gathers scores while it lies still. An alert gathers the seconds for which its place is clean."""

    is_new: bool = False
    """Whether the camera saw its place without it."""
    compared: bool = False
    """Whether its score has been compared with that of the floor that lay there."""
    vouched: bool = False
    """Whether the expert found it, so that the quick model cannot drop it."""
    logits: list[float] = field(default_factory=list)
    first_logit: float = 0
    """Of the sighting that started it."""
    first_seen: float = math.inf
    still_s: float = 0
    hidden_s: float = 0
    cleared_until: float | None = None
    clean_s: float = 0
    unchecked_s: float = 0
    revised_at: float = -math.inf
    last_patch: Array | None = None

    @property
    def cleared_s(self) -> float:
        return CLEARED_NEW_S if self.is_new else CLEARED_S


class FixedFloorTracker(FloorTracker[FixedTrack]):
    """In a moved view, zones mean nothing and the whole frame is watched."""

    def __init__(self, setup: Setup):
        super().__init__(setup)
        self._search: FloorSearch | None = None
        self._conditions: object = None
        self._expert_sweep: SecondLook | None = None
        self._expert_swept_at = -math.inf
        self._areas = WHOLE_FRAME
        self._recent = RecentFrames()

    def new_track(self, mark: Mark) -> FixedTrack:
        return FixedTrack(mark)

    def close_for_staff(self, alert: str, reason: CloseReason) -> None:
        """The record gets the floor as it was when staff closed the alert, whether or not it was clean."""
        track = next((track for track in self.tracks if track.alert == alert and not track.stale), None)
        if track and self._recent.newest:
            self.keep_picture(alert, "after", self._recent.newest, track.mark.box)
        super().close_for_staff(alert, reason)

    def closed_by_staff(self, track: FixedTrack, reason: CloseReason) -> None:
        self.tracks.remove(track)
        if reason == "resolved" and not track.stale:
            self.start_track(track.mark).quiet_until = math.inf

    def reopen_for_staff(self, closed: str, reopened: str) -> bool:
        """A fresh start would lose the picture of the floor, by which a new spill is told from an old mark."""
        super().reopen_for_staff(closed, reopened)
        self.resume_alerts()
        return True

    def update(self, scene: Scene) -> None:
        frame, step_s = scene.frame, self.advance_clock(scene.frame)
        if scene.view == "doubtful":
            return
        search = self._search_for(scene)
        self._recent.see(frame)
        self._areas = scene.areas if scene.view == "trusted" else WHOLE_FRAME
        watched = self.watched(frame, self._areas)
        held = [track.mark.box for track in self.tracks if track.is_new and track.cleared_until is None]
        search.picture.see(frame.medium, held)
        # Those that may open an alert now are weighed before the search, which takes several looks.
        known = list(self.tracks)
        suspects = self._in_order(known, frame, step_s, search)
        ripe = [track for track in suspects[:MOST_SUSPECTS_A_FRAME] if self._is_ripe(track, step_s)]
        for track in ripe:
            self._weigh(track, frame, step_s, search, watched)
        alerted = [track.mark.box for track in self.tracks if track.alert]
        for sighting in search.sightings(frame, watched, alerted):
            self._take_up(sighting, frame, search)
        for sighting in self._found_by_expert(frame, search, watched):
            self._take_up(sighting, frame, search, vouched=True)
        suspects += self._in_order([track for track in self.tracks if track not in known], frame, step_s, search)
        others = sorted((track for track in suspects if track not in ripe), key=_urgency)
        for track in others[: MOST_SUSPECTS_A_FRAME - len(ripe)]:
            self._weigh(track, frame, step_s, search, watched)
        for track in [track for track in self.tracks if track.alert]:
            self._check(track, scene, step_s)

    def _in_order(self, tracks: list[FixedTrack], frame: Frame, step_s: float, search: FloorSearch) -> list[FixedTrack]:
        """The suspects among the tracks that can be weighed in this frame, the most urgent first."""
        still = [track for track in tracks if not track.alert and self._lies_still(track, frame, step_s, search)]
        return sorted(still, key=_urgency)

    def _is_ripe(self, track: FixedTrack, more_s: float = 0) -> bool:
        """Whether it has lain still for long enough to be judged, or will have after that time."""
        return track.still_s + more_s >= self.settings.hazard_after_s

    def _search_for(self, scene: Scene) -> FloorSearch:
        """The picture of the floor starts afresh when the view or the frame's size changes."""
        conditions = scene.view, scene.frame.size_wh
        if not self._search or conditions != self._conditions:
            self._search, self._conditions = FloorSearch(self.task, scene.frame), conditions
            self._recent = RecentFrames()
            for track in self.tracks:
                if scene.view == "moved" and not self._in_its_view(track.mark, scene.frame):
                    self.go_stale(track)
        return self._search

    def _in_its_view(self, mark: Mark, frame: Frame) -> bool:
        then = mark.view_image
        return then is not None and bool(same_view(then, view_of(frame), mark.box))

    def _found_by_expert(self, frame: Frame, search: FloorSearch, watched: Array) -> list[Sighting]:
        if self.task.judge and not self._expert_sweep and frame.clock - self._expert_swept_at >= EXPERT_SWEEP_S:
            self._expert_swept_at, self._expert_sweep = frame.clock, self.ask_expert(frame, search.whole)
        if not (self._expert_sweep and (verdict := self._expert_sweep.verdict(frame.clock))):
            return []
        self._expert_sweep = None
        return verdict.sightings(self.task.threshold + OLD_MARK_LOGITS, watched)

    def _take_up(self, sighting: Sighting, frame: Frame, search: FloorSearch, vouched: bool = False) -> None:
        is_new = search.picture.is_new(sighting.box)
        if any(self._accounts_for(track, sighting.box, is_new) for track in self.tracks):
            return
        if not self._is_dismissed(sighting.box, frame, is_new):
            track = self.start_track(mark_at(frame, sighting.box))
            track.is_new, track.vouched, track.first_logit = is_new, vouched, sighting.logit
            track.first_seen = frame.clock

    def _accounts_for(self, track: FixedTrack, box: Box, is_new: bool) -> bool:
        known = track.mark.box
        if track.quiet_until > -math.inf:
            return touch(box, grown(known, NEAR))
        if track.stale or share_inside(box, grown(known, BESIDE)) < MOSTLY:
            return False
        if track.alert:
            return True
        hidden = track.hidden_s > (HIDDEN_S if track.cleared_until is None else 0)
        lies_on_it = is_new and area(box) < MUCH_SMALLER * area(known)
        return not (hidden or lies_on_it)

    def _is_dismissed(self, box: Box, frame: Frame, is_new: bool) -> bool:
        return any(
            still_shows(patch_around(frame.medium, mark.box), mark.patch, MARK_SHOWS)
            for mark in self.dismissed
            if share_inside(box, grown(mark.box, NEAR)) >= MOSTLY and touch(box, mark.box)
            if not (is_new and area(box) < MUCH_SMALLER * area(mark.box))
        )

    def _lies_still(self, track: FixedTrack, frame: Frame, step_s: float, search: FloorSearch) -> bool:
        """Whether a suspect is to be weighed in this frame. Those whose time is up are dropped here."""
        if track.quiet_until > -math.inf:
            if frame.clock >= track.quiet_until:
                self.tracks.remove(track)
            return False
        cleared, mark = track.cleared_until is not None, track.mark
        if not cleared or track.hidden_s or search.picture.has_changed(mark.box):
            patch = patch_around(frame.medium, mark.box)
            # Against the first patch, not the last: a shopper who stands and shifts never adds up.
            in_view = difference(patch, mark.patch) < STILL or (
                track.is_new and still_shows(patch, mark.patch, UNHIDDEN)
            )
            track.hidden_s = 0 if in_view else track.hidden_s + step_s
        if track.hidden_s > FORGET_S or frame.clock >= (track.cleared_until or math.inf):
            self.tracks.remove(track)
            return False
        return not (cleared or track.hidden_s)

    def _doubt(self, track: FixedTrack, floor_map: FloorMap) -> float:
        doubt = doubt_about(floor_map.window)
        return NEW_DOUBT_SHARE * doubt if track.is_new else OLD_MARK_LOGITS + doubt

    def _weigh(self, track: FixedTrack, frame: Frame, step_s: float, search: FloorSearch, watched: Array) -> None:
        box = track.mark.box
        if not track.second_look:
            if not track.is_new and len(track.logits) < SETTLING_LOOKS and search.picture.is_new(box):
                track.is_new, track.compared, track.logits = True, False, []
            zoom = ZOOMS[len(track.logits) % len(ZOOMS)]
            close = self.task.map(frame.image, window_around(box, frame.size_wh, zoom=zoom))
            track.logits.append(float(close.within(close.hazard, box).max()) - self._doubt(track, close))
            track.still_s += step_s
            ripe = self._is_ripe(track)
            # A frame or two ahead of the verdict, so that the alert does not wait for this look.
            if track.is_new and not track.compared and self._is_ripe(track, 2 * step_s):
                track.compared = True
                if self._scored_as_high_before(box, close, search.picture):
                    lesser_doubt, track.is_new = self._doubt(track, close), False
                    track.logits = [one + lesser_doubt - self._doubt(track, close) for one in track.logits]
            least = self.task.worth_a_look_if_new if track.is_new else self.task.worth_a_look
            if median(track.logits) < least - (0 if ripe else SWING_LOGITS) and not track.vouched:
                track.cleared_until = frame.clock + track.cleared_s
            elif ripe:
                track.second_look = self.ask_expert(frame, close)
        if not (track.second_look and (verdict := track.second_look.verdict(frame.clock))):
            return
        quick, track.second_look = track.second_look.quick, None
        by_expert = verdict is not quick
        sighting = None
        if by_expert:
            sighting = verdict.sighting_at(box, self.task.threshold, self._doubt(track, verdict), watched)
            outlined = quick.sighting_at(box, self.task.threshold, watched=watched)  # in finer cells
            sighting = sighting and replace(sighting, box=(outlined or sighting).box)
        elif (usual_logit := median(track.logits)) >= self.task.threshold + (0 if track.is_new else ALONE_LOGITS):
            # The last look gives only the box.
            last = verdict.sighting_at(box, min(track.logits[-1], 0) - SWING_LOGITS, watched=watched)
            sighting = last and replace(last, logit=usual_logit)
        if sighting and not self._is_dismissed(sighting.box, frame, track.is_new):
            self._confirm(track, sighting, frame, search)
        else:
            track.cleared_until = frame.clock + (CLEARED_BY_EXPERT_S if by_expert else track.cleared_s)

    def _scored_as_high_before(self, box: Box, now: FloorMap, picture: FloorPicture) -> bool:
        """If so, what has changed there is not what the model is troubled by, such as a shopper beside a trolley."""
        before = self.task.map(picture.image(), now.window)
        before_logit, now_logit = (float(one.within(one.hazard, box).max()) for one in (before, now))
        return before_logit > max(now_logit, self.task.threshold) - NEW_RISE_LOGITS

    def _confirm(self, suspect: FixedTrack, sighting: Sighting, frame: Frame, search: FloorSearch) -> None:
        """Open an alert, unless the hazard is part of one that is open."""
        near = (track for track in self.tracks if track.alert and touch(sighting.box, grown(track.mark.box, NEAR)))
        track = next((track for track in near if not track.stale or self._in_its_view(track.mark, frame)), suspect)
        # The watched place only grows: a part that a trolley hides has not been cleaned.
        box = bounds([sighting.box, track.mark.box]) if track.alert else sighting.box
        if track.alert:
            wait_s = track.revised_at + REVISE_S - frame.clock
            if wait_s > 0 or area(box) < REVISE_GROWTH * area(track.mark.box):
                suspect.cleared_until = frame.clock + (wait_s if wait_s > 0 else CLEARED_S)
                self._revive(track)
                return
        picture = search.picture if suspect.is_new else None
        track.mark, track.revised_at, track.clean_s = _full_mark(frame, box, picture), frame.clock, 0
        track.is_new = track.mark.floor is not None
        hazard = Sighting(box, sighting.kind, sighting.logit).as_hazard(frame.size_wh)
        details = HazardDetails(hazards=[hazard], zone=zone_at(self._areas, box))
        if track.alert:
            self.tracks.remove(suspect)
            self.revise_alert(track, frame, details)
        else:
            self.open_alert(track, frame, details)
            track.cleared_until = None if track.alert else frame.clock + CLEARED_S
            if track.alert and (before := self._recent.last_clear(self.task, box, track.first_seen)):
                self.keep_picture(track.alert, "before", before, box)

    def _revive(self, track: FixedTrack) -> None:
        """Its view has come back, and shows its hazard."""
        if track.alert and track.stale:
            track.stale, track.unchecked_s = False, 0
            self.book.update(track.alert, Details(stale=None))

    def _check(self, track: FixedTrack, scene: Scene, step_s: float) -> None:
        """Count the time for which an alert's place is seen clean. A frame that cannot tell counts for nothing."""
        frame, mark = scene.frame, track.mark
        patch, before = patch_around(frame.medium, mark.box), track.last_patch
        track.last_patch = patch
        if difference(patch, mark.patch, SMALLEST_HAZARD_PX) < SAME and mark.view:
            track.clean_s = 0
            if track.stale and self._in_its_view(mark, frame):
                self._revive(track)
            return
        box, gain = mark.box, None
        if (then := mark.view_image) is not None:
            if not (view := same_view(then, view_of(frame), box)):
                track.unchecked_s += 0 if scene.light else step_s
                if track.unchecked_s > UNCHECKED_S:
                    self.go_stale(track)
                return
            box, gain, track.unchecked_s = as_shares(box + np.tile(view.shift, 2)), view.gain, 0
        elif track.stale or scene.light or scene.view != "trusted":  # an earlier version kept no view with it
            return
        close = self.task.map(frame.image, window_around(box, frame.size_wh))
        best_logit = close.within(close.hazard, grown(box, BESIDE)).max()
        if best_logit >= self.task.threshold - KEEP_LOGITS:
            if still_shows(patch, mark.patch, MOSTLY):  # else it may be a passing shoe
                track.clean_s = 0
            # A mark that was taken with a shopper in it is taken again once the shopper has gone.
            steady = before is not None and difference(patch, before) < STILL
            if steady and mark.floor is None and unevenness(patch) < CLEARER * unevenness(mark.patch):
                track.mark = _full_mark(frame, box, None)
            return
        is_floor = np.mean(close.within(close.floor, box, -EDGE_OF_BOX)) >= MOSTLY_FLOOR and best_logit < CLEAN_LOGIT
        if looks_clean(patch_around(frame.medium, box), mark.patch, mark.floor, gain, bool(is_floor)):
            track.clean_s += step_s
            if track.clean_s >= self.settings.clean_after_s:
                self.close_alert(track, "cleaned", frame)


def _urgency(track: FixedTrack) -> tuple[bool, float]:
    return not track.is_new, -track.first_logit


def _full_mark(frame: Frame, box: Box, picture: FloorPicture | None) -> Mark:
    """With the view, and with the floor that lay there if the picture holds it."""
    patch = patch_around(frame.medium, box)
    floor = floor_before(patch_around(picture.image(), box), patch) if picture else None
    return Mark(box=box, patch=patch.tolist(), floor=floor, view=packed_view(view_of(frame)))
