"""One event for each dated pack, and alerts for packs that are past or near their date, or carry the wrong one."""

import calendar
import math
from dataclasses import dataclass, field
from datetime import date

from edge_app.cameras.view_check import View
from edge_app.core.alerts import MOST_OPEN, AlertBook
from edge_app.core.appearance import Idling
from edge_app.core.arrays import Box
from edge_app.core.boxes import crop
from edge_app.core.config import Alerts, Camera
from edge_app.core.frames import Frame
from edge_app.core.payloads import Details
from edge_app.features.expiry.findings import PrintedDate
from edge_app.features.shelf.events import shelf_details
from edge_app.features.shelf.packs import Packs

SURE = 0.95
"""A read below this score waits for a second frame to agree."""
OUT_OF_VIEW_S = {"fixed": 30, "moving": 3}
LINE_GAP_FRAMES = 2
"""On a production line the next pack follows at once, so a pack is gone after this many frames."""
UNREAD_FRAMES = 8
MOST_TRACKS = 200


@dataclass
class Track:
    box: Box
    picture: Frame | None
    """Its last frame, kept on a production line to show a pack that has left unread."""
    votes: dict[str, int] = field(default_factory=dict)
    details: Details | None = None
    """Set once the pack is reported."""
    date: str | None = None
    cause: str | None = None
    frames: int = 0
    missed: int = 0


def last_day(text: str) -> date:
    """A month alone lasts to its end."""
    year, month, *day = map(int, text.split("-"))
    return date(year, month, day[0] if day else calendar.monthrange(year, month)[1])


class ExpiryTracker:
    def __init__(self, camera: Camera, settings: Alerts, book: AlertBook, task: Idling[PrintedDate], packs: Packs):
        self._camera, self._soon_days, self._book, self._task, self._packs = (
            camera,
            settings.expiring_days,
            book,
            task,
            packs,
        )
        self._tracks: list[Track] = []
        self._undated: Track | None = None
        """A pack known only by its barcode, which is how a missing date is noticed."""

    @property
    def expected(self) -> str | None:
        """A command's word holds over the config's."""
        ordered = self._book.state.tables["expected dates"].get(self._camera.name)
        return self._camera.expected_date if ordered is None else ordered.decode() or None

    def update(self, frame: Frame, view: View) -> None:
        dates, free = self._dates(frame), list(self._tracks)
        for track in free:
            track.missed += 1
        expiries = sorted((one for one in dates if one.kind == "expiry"), key=lambda one: not one.date)
        for printed in expiries:
            track = self._track_for(printed, free, frame)
            track.box, track.frames, track.missed = printed.box, track.frames + 1, 0
            track.picture = frame if self.expected else None
            if printed.date and not track.date:
                track.votes[printed.date] = track.votes.get(printed.date, 0) + 1
                lead = 2 * track.votes[printed.date] - sum(track.votes.values())
                if lead >= 2 or (lead == 1 and printed.score >= SURE):
                    self._report(track, frame, printed, dates, len(expiries))
            if track.date or track.frames == UNREAD_FRAMES:
                self._judge(track, frame)
        patience = (
            LINE_GAP_FRAMES
            if self.expected
            else max(OUT_OF_VIEW_S[self._camera.mount] * self._camera.rate_of("expiry"), 2)
        )
        for track in self._tracks:
            if track.missed >= patience and not track.date and track.frames > 1 and track.picture:
                self._judge(track, track.picture)
        self._tracks = [track for track in self._tracks if track.missed < patience][-MOST_TRACKS:]
        if self.expected:
            self._watch_undated(frame, bool(expiries))

    def _dates(self, frame: Frame) -> list[PrintedDate]:
        """A date in a GS1 code stands in for the print on the same pack."""
        dates = self._task(frame)
        if not (coded := [code for code in self._packs.barcodes(frame) if code.expiry]):
            return dates
        printed = [one for one in dates if one.kind == "expiry"]
        for one in printed:
            under = self._packs.under(frame, one.box)
            if self._packs.barcode_beside(frame, one.box, under[0] if under else None, len(printed)) in coded:
                dates.remove(one)
        return dates + [PrintedDate(code.box, f"GS1 {code.expiry}", code.expiry, "expiry", 1.0) for code in coded]

    def _track_for(self, printed: PrintedDate, free: list[Track], frame: Frame) -> Track:
        def apart(track: Track) -> float:
            distance = math.dist(track.box[:2], printed.box[:2]) / max(frame.size_wh)
            if printed.date and printed.date in (track.date, *track.votes):
                return distance / 5  # the same date may have travelled far
            return math.inf if printed.date and track.date and (printed.score >= SURE or track.missed > 1) else distance

        if (nearest := min(free, key=apart, default=None)) and apart(nearest) < 0.12:
            free[:] = [track for track in free if track is not nearest]
            return nearest
        self._tracks.append(Track(printed.box, None))
        return self._tracks[-1]

    def _report(self, track: Track, frame: Frame, printed: PrintedDate, dates: list[PrintedDate], packs: int) -> None:
        under = self._packs.under(frame, printed.box)
        pack = under[0] if under else None
        code = next((code for code in self._packs.barcodes(frame) if code.box == printed.box), None)
        code = code or self._packs.barcode_beside(frame, printed.box, pack, packs)
        made = [one for one in dates if one.kind == "production" and packs == 1]
        products = shelf_details([pack]).products if pack else None
        track.date, track.details = (
            printed.date,
            Details(dates=[printed, *made], barcodes=code and [code], products=products),
        )
        self._book.report("expiry", self._camera.name, frame, track.details)

    def _cause(self, track: Track, frame: Frame) -> str | None:
        if expected := self.expected:
            return None if track.date == expected else "differs" if track.date else "unreadable"
        if not track.date or not self._book.clock_synced():
            return None
        left = (last_day(track.date) - frame.time.astimezone().date()).days
        return "expired" if left < 0 else "expiring" if left <= self._soon_days else None

    def _judge(self, track: Track, frame: Frame) -> None:
        """Packs of one product and date share an alert, which staff close."""
        if (cause := self._cause(track, frame)) in (None, track.cause):
            return
        track.cause, details = cause, track.details or Details()
        product = next((code.gtin for code in details.barcodes or []), None) or next(
            (one.sku for one in details.products or []), None
        )
        key = {"product": product, "date": track.date, "expected": self.expected}
        with self._book.state.lock:
            alerts = self._book.resume("expiry", self._camera.name)
            if same := next((alert for alert, memory in alerts.items() if memory == key), None):
                if self.expected or self._book.get(same).cause != cause:
                    self._book.update(same, frame, cause=cause)
            elif len(alerts) < MOST_OPEN:
                details = details.model_copy(update={"cause": cause, "expected": self.expected})
                self._book.open("expiry", self._camera.name, frame, details, crop(frame.image, track.box, 1), key)

    def _watch_undated(self, frame: Frame, dated: bool) -> None:
        if (codes := self._packs.barcodes(frame)) and not self._undated:
            self._undated = Track(codes[0].box, frame, details=Details(barcodes=codes[:1]))
        if track := self._undated:
            track.missed, track.frames = 0 if codes else track.missed + 1, track.frames + dated
            if track.missed >= LINE_GAP_FRAMES:
                self._undated = None
                if not track.frames and track.picture:
                    self._judge(track, track.picture)
