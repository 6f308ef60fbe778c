"""One event for each dated pack, and alerts for packs that are past or near their date, or carry the wrong one."""

import calendar
import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import date

from edge_app.core.alerts import MOST_OPEN
from edge_app.core.arrays import Box
from edge_app.core.boxes import crop
from edge_app.core.frames import Frame
from edge_app.core.payloads import Details
from edge_app.core.scene import Scene
from edge_app.features.barcode.task import BarcodeTask
from edge_app.features.base import Tracker, TrackerSetup
from edge_app.features.expiry.commands import EXPECTED_DATES
from edge_app.features.expiry.dated_packs import DatedPacks
from edge_app.features.expiry.events import EXPIRY, Batch, ExpiryDetails
from edge_app.features.expiry.findings import PrintedDate
from edge_app.features.expiry.settings import ExpirySettings
from edge_app.features.expiry.task import ExpiryTask
from edge_app.features.shelf.events import ShelfProduct
from edge_app.features.shelf.task import ShelfTask

SURE = 0.95
"""A read below this score waits for a second frame to agree."""
OUT_OF_VIEW_S = {"fixed": 30, "moving": 3}
"""A pack has left after this long unseen. Before a fixed camera, a shopper may hide it for a while."""
LINE_GAP_FRAMES = 2
"""On a production line the next pack follows at once, so a pack is gone after this many frames."""
UNREAD_FRAMES = 8
"""On a production line, a pack that stays in view unread is judged after this many frames."""
SAME_PACK_REACH = 0.12
"""A share of the frame: how far a date may move between two frames and be on the same pack."""
SAME_DATE_REACH_FACTOR = 5
"""One that reads the same may have travelled this many times as far."""
MOST_TRACKS = 200
"""More dated packs than a frame can show legibly."""
SNAPSHOT_MARGIN = 1
"""An alert's picture takes in the date's own size on each side, and so its cue and lot."""


@dataclass(eq=False)
class Track:
    """One pack's date, followed from frame to frame."""

    box: Box
    last_frame: Frame | None = None
    """Kept on a production line, to show a pack that has left unread."""
    votes: Counter[str] = field(default_factory=Counter)
    date: str | None = None
    """Set once the pack is reported."""
    details: ExpiryDetails = field(default_factory=ExpiryDetails)
    cause: str | None = None
    frames: int = 0
    missed_frames: int = 0

    def vote(self, day: str, score: float) -> bool:
        """Whether this reading settles the date: it leads all others by two frames, or by one if it is sure."""
        self.votes[day] += 1
        lead = self.votes[day] - (self.votes.total() - self.votes[day])
        return lead >= (1 if score >= SURE else 2)

    def distance_to(self, printed: PrintedDate, size_wh: tuple[int, int]) -> float:
        """In shares of the frame; infinite for a date that is surely another pack's."""
        distance = math.dist(self.box[:2], printed.box[:2]) / max(size_wh)
        if printed.date and printed.date in self.votes:
            return distance / SAME_DATE_REACH_FACTOR
        if printed.date and self.date and (printed.score >= SURE or self.missed_frames > 1):
            return math.inf
        return distance


def last_day(text: str) -> date:
    """A month alone lasts to its end."""
    year, month, *day = map(int, text.split("-"))
    return date(year, month, day[0] if day else calendar.monthrange(year, month)[1])


class ExpiryTracker(Tracker):
    """Judges each pack against today's date or, on a production line, against the expected one."""

    def __init__(self, setup: TrackerSetup[ExpiryTask, ExpirySettings]):
        super().__init__(setup)
        self._settings, self._ordered_dates = setup.settings, EXPECTED_DATES.open(setup.state)
        self._packs = DatedPacks(setup.task, setup.other_task(BarcodeTask), setup.other_task(ShelfTask))
        self._patience_frames = setup.frames_in(OUT_OF_VIEW_S[self.camera.mount])
        self._clock = setup.clock
        self._tracks: list[Track] = []
        self._undated: Track | None = None
        """A pack known only by its barcode, which is how a missing date is noticed."""

    @property
    def _expected(self) -> str | None:
        ordered = self._ordered_dates.get(self.camera.name)
        return self._settings.expected_date if ordered is None else ordered or None

    def update(self, scene: Scene) -> None:
        frame, dates, unclaimed = scene.frame, self._packs.dates(scene), list(self._tracks)
        for track in self._tracks:
            track.missed_frames += 1
        expiries = [printed for printed in dates if printed.kind == "expiry"]
        for printed in sorted(expiries, key=lambda printed: not printed.date):  # those that were read choose first
            track = self._claim_track(printed, unclaimed, frame)
            track.box, track.missed_frames = printed.box, 0
            track.frames += 1
            track.last_frame = frame if self._expected else None
            if printed.date and not track.date and track.vote(printed.date, printed.score):
                self._report(track, scene, printed, dates, len(expiries))
            if track.date or track.frames == UNREAD_FRAMES:
                self._judge(track, frame)
        self._drop_departed()
        if self._expected:
            self._watch_undated(scene, dated=bool(expiries))

    def _claim_track(self, printed: PrintedDate, unclaimed: list[Track], frame: Frame) -> Track:
        nearest = min(unclaimed, key=lambda track: track.distance_to(printed, frame.size_wh), default=None)
        if nearest and nearest.distance_to(printed, frame.size_wh) < SAME_PACK_REACH:
            unclaimed.remove(nearest)
            return nearest
        self._tracks.append(Track(printed.box))
        return self._tracks[-1]

    def _drop_departed(self) -> None:
        patience = LINE_GAP_FRAMES if self._expected else self._patience_frames
        for track in self._tracks:
            left_unread = track.missed_frames >= patience and not track.date and track.frames > 1
            if left_unread and track.last_frame:
                self._judge(track, track.last_frame)
        self._tracks = [track for track in self._tracks if track.missed_frames < patience][-MOST_TRACKS:]

    def _report(self, track: Track, scene: Scene, printed: PrintedDate, dates: list[PrintedDate], packs: int) -> None:
        pack, code = self._packs.pack_of(scene, printed.box), self._packs.code_of(scene, printed.box, packs)
        made = [one for one in dates if one.kind == "production"] if packs == 1 else []
        track.date = printed.date
        track.details = ExpiryDetails(
            dates=[printed, *made],
            barcodes=[code] if code else None,
            products=[ShelfProduct.of(pack)] if pack else None,
        )
        self.book.report("expiry", self.camera.name, scene.frame, track.details)

    def _cause(self, track: Track, frame: Frame) -> str | None:
        if expected := self._expected:
            if not track.date:
                return "unreadable"
            return None if track.date == expected else "differs"
        if not track.date or not (today := self._clock.local_day(frame.time)):
            return None
        days_left = (last_day(track.date) - today).days
        if days_left < 0:
            return "expired"
        return "expiring" if days_left <= self._settings.expiring_days else None

    def _judge(self, track: Track, frame: Frame) -> None:
        """Packs of one product and date share an alert, which staff close."""
        if (cause := self._cause(track, frame)) in (None, track.cause):
            return
        track.cause, details = cause, track.details
        gtins, skus = [code.gtin for code in details.barcodes or []], [one.sku for one in details.products or []]
        batch = Batch(product=next(iter([*gtins, *skus]), None), date=track.date, expected=self._expected)
        alerts = self.book.resume(EXPIRY, self.camera.name)
        if same := next((alert for alert, its_batch in alerts.items() if its_batch == batch), None):
            if self._expected or self.book.get(same).cause != cause:
                self.book.update(same, Details(cause=cause), frame)
        elif len(alerts) < MOST_OPEN:
            details = details.model_copy(update={"cause": cause, "expected": self._expected})
            self.book.open(
                EXPIRY, self.camera.name, frame, details, crop(frame.image, track.box, SNAPSHOT_MARGIN), batch
            )

    def _watch_undated(self, scene: Scene, dated: bool) -> None:
        codes = self._packs.codes(scene)
        if codes and not self._undated:
            self._undated = Track(codes[0].box, scene.frame, details=ExpiryDetails(barcodes=codes[:1]))
        if not (track := self._undated):
            return
        track.missed_frames = 0 if codes else track.missed_frames + 1
        track.frames += dated
        if track.missed_frames >= LINE_GAP_FRAMES:
            self._undated = None
            if not track.frames and track.last_frame:
                self._judge(track, track.last_frame)
