"""One event for each dated pack, and alerts for packs that are past or near their date, or carry the wrong one."""

from edge_app.core.alerts import MOST_OPEN
from edge_app.core.boxes import crop
from edge_app.core.frames import Frame
from edge_app.core.payloads import Details
from edge_app.core.scene import Scene
from edge_app.features.barcode.task import BarcodeTask
from edge_app.features.base import Tracker, TrackerSetup
from edge_app.features.expiry.commands import EXPECTED_DATES
from edge_app.features.expiry.dated_packs import DatedPacks
from edge_app.features.expiry.events import EXPIRY, TOO_MANY, Batch, ExpiryDetails
from edge_app.features.expiry.findings import PrintedDate
from edge_app.features.expiry.looks import look_around
from edge_app.features.expiry.settings import ExpirySettings
from edge_app.features.expiry.task import ExpiryTask
from edge_app.features.expiry.tracks import Sighting, Track
from edge_app.features.expiry.verdicts import freshness, with_year_assumed, with_years
from edge_app.features.shelf.events import ShelfProduct
from edge_app.features.shelf.task import ShelfTask

OUT_OF_VIEW_S = {"fixed": 30, "moving": 3}
"""A pack has left after this long unseen. Before a fixed camera, a shopper may hide it for a while."""
LINE_GAP_FRAMES = 2
"""On a production line the next pack follows at once, so a pack is gone after this many frames."""
UNREAD_FRAMES = 8
"""On a production line, a pack that stays in view unread is judged after this many frames."""
SAME_PACK_REACH = 0.12
"""A share of the frame: how far a date may move between two frames and be on the same pack."""
MOST_TRACKS = 200
"""More dated packs than a frame can show legibly."""
SNAPSHOT_MARGIN = 1
"""An alert's picture takes in the date's own size on each side, and so its cue and lot."""


class ExpiryTracker(Tracker):
    """Judges each pack against today's date or, on a production line, against the expected one."""

    def __init__(self, setup: TrackerSetup[ExpiryTask, ExpirySettings]):
        super().__init__(setup)
        self._settings, self._clock = setup.settings, setup.clock
        self._ordered_dates = EXPECTED_DATES.open(setup.state)
        self._packs = DatedPacks(setup.task, setup.other_task(BarcodeTask), setup.other_task(ShelfTask))
        self._patience_frames = setup.frames_in(OUT_OF_VIEW_S[self.camera.mount])
        self._tracks: list[Track] = []
        self._undated: Track | None = None
        """A pack known only by its barcode, which is how a missing date is noticed."""

    @property
    def _expected(self) -> str | None:
        ordered = self._ordered_dates.get(self.camera.name)
        return self._settings.expected_date if ordered is None else ordered or None

    def problems(self) -> list[str]:
        if self.book.counts()[EXPIRY.name, self.camera.name] < MOST_OPEN:
            return []
        return [f"{MOST_OPEN} date alerts are open for {self.camera.name}, so further packs get none; close some"]

    def update(self, scene: Scene) -> None:
        frame, unclaimed = scene.frame, list(self._tracks)
        for track in self._tracks:
            track.missed_frames += 1
        dates = self._packs.dates(scene)
        expiries = [printed for printed in dates if printed.kind == "expiry"]
        for printed in sorted(expiries, key=lambda printed: not printed.readings):  # those that were read choose first
            seen = self._sighting(scene, printed, len(expiries))
            track = self._claim_track(seen, unclaimed, frame)
            track.follow(seen)
            track.last_frame = frame if self._expected else None
            readings = seen.printed.readings
            if readings and not track.readings and track.vote(readings, printed.score):
                self._report(track, scene, seen.printed, dates, len(expiries))
            if track.readings or track.frames == UNREAD_FRAMES:
                self._judge(track, frame)
        self._drop_departed()
        if self._expected:
            self._watch_undated(scene, dated=bool(expiries))

    def _sighting(self, scene: Scene, printed: PrintedDate, packs: int) -> Sighting:
        code, today = self._packs.code_of(scene, printed.box, packs), self._clock.local_day(scene.frame.time)
        look = look_around(scene.frame.image, printed.box)
        return Sighting(with_year_assumed(printed, today), code.gtin if code else None, look)

    def _claim_track(self, seen: Sighting, unclaimed: list[Track], frame: Frame) -> Track:
        nearest = min(unclaimed, key=lambda track: track.distance_to(seen, frame.size_wh), default=None)
        if nearest and nearest.distance_to(seen, frame.size_wh) < SAME_PACK_REACH:
            unclaimed.remove(nearest)
            return nearest
        self._tracks.append(Track(seen.printed.box))
        return self._tracks[-1]

    def _drop_departed(self) -> None:
        patience = LINE_GAP_FRAMES if self._expected else self._patience_frames
        for track in self._tracks:
            left_unread = track.missed_frames >= patience and not track.readings and track.frames > 1
            if left_unread and track.last_frame:
                self._judge(track, track.last_frame)
        self._tracks = [track for track in self._tracks if track.missed_frames < patience][-MOST_TRACKS:]

    def _report(self, track: Track, scene: Scene, printed: PrintedDate, dates: list[PrintedDate], packs: int) -> None:
        pack, code = self._packs.pack_of(scene, printed.box), self._packs.code_of(scene, printed.box, packs)
        # An event carries only these two kinds of date, since an older hub drops one with any other.
        made = [one for one in dates if one.kind == "production"] if packs == 1 else []
        track.readings = printed.readings
        track.details = ExpiryDetails(
            dates=[printed, *made],
            barcodes=[code] if code else None,
            products=[ShelfProduct.of(pack)] if pack else None,
        )
        self.book.report("expiry", self.camera.name, scene.frame, track.details)

    def _cause(self, track: Track, frame: Frame) -> str | None:
        if expected := self._expected:
            if track.readings == (expected,):
                return None
            return "differs" if track.readings and expected not in track.readings else "unreadable"
        today = self._clock.local_day(frame.time)
        if not (today and track.readings):
            return None
        return freshness(with_years(track.readings, today), today, self._settings.expiring_days)

    def _batch(self, track: Track) -> Batch:
        details = track.details
        # Each scale label has a code of its own, so there the item stands for the product.
        names = [code.gtin if code.amount is None else code.sku or code.gtin for code in details.barcodes or []]
        product = next(iter([*names, *(one.sku for one in details.products or [])]), None)
        look = None if product or self._expected else track.look
        return Batch(product=product, date=" or ".join(track.readings) or None, expected=self._expected, look=look)

    def _judge(self, track: Track, frame: Frame) -> None:
        """Packs of one product and date share an alert, which staff close."""
        if (cause := self._cause(track, frame)) in (None, track.cause):
            return
        batch, alerts = self._batch(track), self.book.resume(EXPIRY, self.camera.name)
        if same := next((alert for alert, its_batch in alerts.items() if its_batch.takes_in(batch)), None):
            if self._expected or self.book.get(same).cause != cause:
                self.book.update(same, Details(cause=cause), frame)
        elif sum(not one.overflow for one in alerts.values()) < MOST_OPEN:
            details = track.details.model_copy(update={"cause": cause, "expected": self._expected})
            picture = crop(frame.image, track.box, SNAPSHOT_MARGIN)
            self.book.open(EXPIRY, self.camera.name, frame, details, picture, batch)
        else:
            if not any(one.overflow for one in alerts.values()):
                overflow = Batch(product=None, date=None, expected=None, overflow=True)
                self.book.open(EXPIRY, self.camera.name, frame, Details(cause=TOO_MANY), memory=overflow)
            return  # while the pack stays in view, it gets its own alert as soon as there is room
        track.cause = cause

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
