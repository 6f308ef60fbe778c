"""What the hazard trackers of fixed and of moving cameras share."""

import math
import time
from abc import abstractmethod
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from edge_app.cameras.areas import watched_mask
from edge_app.core.alerts import MOST_OPEN
from edge_app.core.appearance import patch_of
from edge_app.core.arrays import Array, Box, Image
from edge_app.core.frames import Frame
from edge_app.core.journal_payloads import PictureRole
from edge_app.core.payloads import Areas, CloseReason, Details
from edge_app.features.base import Tracker, TrackerSetup
from edge_app.features.hazard.dismissed import DISMISSED, DISMISSED_PICTURES, Dismissal
from edge_app.features.hazard.events import HAZARD, HazardDetails, Mark
from edge_app.features.hazard.evidence import picture_of_place
from edge_app.features.hazard.floor_map import FloorMap
from edge_app.features.hazard.settings import HazardSettings
from edge_app.features.hazard.snapshot import SNAPSHOT_CONTEXT, snapshot, surroundings
from edge_app.features.hazard.task import HazardTask
from edge_app.features.hazard.windows import WHOLE, window_around

KEEP_LOGITS = 0.7
"""A hazard that is known stays in sight down to this far below the threshold."""
CLEAN_LOGIT = -1.4
"""Floor with a lower hazard score than this shows no hint of one."""
RESOLVED_QUIET_S = 60
"""After staff resolve an alert, the floor they have just mopped gets this long to dry."""
PATCH_MARGIN = 0.2
"""A mark's patch takes in this share of its size on each side, so that it holds floor to compare with."""
EXPERT_PATIENCE_S = 10
"""A hazard waits no longer for a busy expert. The quick model then decides alone."""
HEAD_START_S = 0.002
"""After an alert opens, the threads that send it get Python's lock and the cores to themselves for this long."""

Setup = TrackerSetup[HazardTask, HazardSettings]


@dataclass(frozen=True)
class SecondLook:
    """A question to the expert, with the frame that it is about."""

    frame: Frame
    quick: FloorMap
    job: Future[FloorMap] | None

    def verdict(self, clock: float) -> FloorMap | None:
        """None while it is worth waiting. If the expert is absent, late or failing, the quick model's map stands."""
        if not self.job:
            return self.quick
        if self.job.done():
            return self.quick if self.job.cancelled() or self.job.exception() else self.job.result()
        if clock - self.frame.clock < EXPERT_PATIENCE_S:
            return None
        self.job.cancel()
        return self.quick


@dataclass(eq=False)
class Track:
    """One suspected or alerted hazard, followed from frame to frame."""

    mark: Mark
    alert: str | None = None
    stale: bool = False
    quiet_until: float = -math.inf
    """Until then it opens no alert, since staff have resolved one here."""
    second_look: SecondLook | None = None


TrackT = TypeVar("TrackT", bound=Track)


def patch_around(image: Image, box: Box) -> Array:
    return patch_of(image, box, PATCH_MARGIN)


def mark_at(frame: Frame, box: Box) -> Mark:
    return Mark(box=box, patch=patch_around(frame.medium, box).tolist())


class FloorTracker(Tracker, Generic[TrackT]):
    """Keeps a camera's tracks and their alerts, and the marks that staff dismissed. Boxes are in shares."""

    def __init__(self, setup: Setup):
        super().__init__(setup)
        self.task, self.settings = setup.task, setup.settings
        self._state, self._longest_step_s = setup.state, setup.longest_step_s
        self._desk = setup.expert_desk
        self._clock: float | None = None
        self._watched: tuple[Areas, Array] | None = None
        self.tracks: list[TrackT] = []
        self.resume_alerts()
        self.dismissed = self._dismissed_marks()

    def resume_alerts(self) -> None:
        """Start a track for each open alert that has none."""
        followed = {track.alert for track in self.tracks}
        for alert, mark in self.book.resume(HAZARD, self.camera.name).items():
            if alert not in followed:
                track = self.start_track(mark)
                track.alert, track.stale = alert, bool(self.book.get(alert).stale)

    @abstractmethod
    def new_track(self, mark: Mark) -> TrackT: ...

    def start_track(self, mark: Mark) -> TrackT:
        self.tracks.append(self.new_track(mark))
        return self.tracks[-1]

    def advance_clock(self, frame: Frame) -> float:
        """Returns the seconds that this frame stands for."""
        before, self._clock = self._clock, frame.clock
        for track in self.tracks:
            if track.quiet_until == math.inf:  # resolved since the last frame
                track.quiet_until = frame.clock + RESOLVED_QUIET_S
        return 0 if before is None else min(frame.clock - before, self._longest_step_s)

    def watched(self, frame: Frame, areas: Areas) -> Array:
        """A mask of the size of `frame.medium`."""
        shape = frame.medium.shape[:2]
        if not self._watched or self._watched[0] is not areas or self._watched[1].shape != shape:
            self._watched = areas, watched_mask(areas, shape)
        return self._watched[1]

    def ask_expert(self, frame: Frame, quick: FloorMap) -> SecondLook:
        job = self._desk.ask(partial(self.task.verdict, frame.image, quick)) if self.task.judge else None
        return SecondLook(frame, quick, job)

    def open_alert(self, track: Track, frame: Frame, details: HazardDetails) -> None:
        if sum(bool(other.alert) for other in self.tracks) < MOST_OPEN:
            picture = self._snapshot(frame, track.mark.box)
            track.alert = self.book.open(HAZARD, self.camera.name, frame, details, picture, track.mark)
            time.sleep(HEAD_START_S)

    def revise_alert(self, track: Track, frame: Frame, details: HazardDetails) -> None:
        assert track.alert
        track.stale, details.stale = False, None
        self.book.update(track.alert, details, frame, self._snapshot(frame, track.mark.box), track.mark)

    def _snapshot(self, frame: Frame, box: Box) -> Image:
        window = window_around(surroundings(box), frame.size_wh, SNAPSHOT_CONTEXT)
        return snapshot(frame.image, box, self.task.map(frame.image, window), self.book.blur_people)

    def keep_picture(self, alert: str, role: PictureRole, frame: Frame, box: Box) -> None:
        if self.book.snapshots:
            self.book.keep_picture(
                alert, role, picture_of_place(self.task, frame, box, self.book.blur_people), frame.time
            )

    def close_alert(self, track: TrackT, reason: CloseReason, frame: Frame | None = None) -> None:
        assert track.alert
        if frame:  # a robot sees the place from elsewhere, so its whole frame is kept
            self.keep_picture(track.alert, "after", frame, track.mark.box if self.camera.mount == "fixed" else WHOLE)
        self.book.close(track.alert, reason, frame)
        self.tracks.remove(track)

    def go_stale(self, track: Track) -> None:
        """The place cannot be checked as things are."""
        if track.alert and not track.stale:
            track.stale = True
            self.book.update(track.alert, Details(stale=True))

    def close_for_staff(self, alert: str, reason: CloseReason) -> None:
        """The track goes on without its alert, so that what is still in view does not open another at once."""
        if not (track := next((track for track in self.tracks if track.alert == alert), None)):
            self.book.close(alert, reason)  # its memory was damaged, so it has no track
            return
        with self._state.lock:  # the dismissal and the close reach the disk together
            if reason == "dismissed":
                mark = track.mark.model_copy(update={"view": None, "floor": None})
                DISMISSED.open(self._state).put(alert, Dismissal(camera=self.camera.name, mark=mark))
                DISMISSED_PICTURES.open(self._state).put(alert, self.book.snapshot(alert) or b"")
                self.dismissed = self._dismissed_marks()
            self.book.close(alert, reason)
        track.alert = None
        self.closed_by_staff(track, reason)

    def reopen_for_staff(self, closed: str, reopened: str) -> bool:
        DISMISSED.open(self._state).delete(closed)
        DISMISSED_PICTURES.open(self._state).delete(closed)
        self._state.flush()
        self.dismissed = self._dismissed_marks()
        return False

    @abstractmethod
    def closed_by_staff(self, track: TrackT, reason: CloseReason) -> None: ...

    def _dismissed_marks(self) -> list[Mark]:
        return [row.mark for _, row in DISMISSED.open(self._state).items() if row.camera == self.camera.name]
