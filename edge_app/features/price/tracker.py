"""Follows a camera's labels, links each to its product, and compares it with the price list."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from edge_app.cameras.areas import watched_mask
from edge_app.cameras.motion import Landmarks, landmarks_in, motion_between
from edge_app.core.alerts import MOST_OPEN
from edge_app.core.appearance import changed_pixels, share_within
from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import as_box, as_xyxy, crop, match
from edge_app.core.frames import Frame
from edge_app.core.payloads import CloseReason
from edge_app.core.scene import Scene
from edge_app.features.base import Tracker, TrackerSetup
from edge_app.features.price.alerts import LabelAlerts
from edge_app.features.price.events import PRICE, CheckedLabel, PriceDetails
from edge_app.features.price.findings import PriceLabel
from edge_app.features.price.link import Links
from edge_app.features.price.price_list import PriceList
from edge_app.features.price.settings import PriceSettings
from edge_app.features.price.task import PriceTask
from edge_app.features.price.tracks import AGREEING_LOOKS, LabelTrack
from edge_app.features.price.verdicts import may_be_half_hidden, verdict
from edge_app.features.shelf.packs import packs_in
from edge_app.features.shelf.task import ShelfTask

SAME_LABEL_IOU = 0.35
OUT_OF_VIEW_S = {"fixed": 600, "moving": 3}
"""A label is forgotten after this long unseen. Before a fixed camera, a parked trolley may hide it for a while."""
MOST_TRACKS = 400
STILL_FOR_S, PACKS_EVERY_S = 60, 30
"""A fixed camera reads a still bay's labels this often, and names the packs this often while no label is suspect."""
STIRRED_SHARE = 0.15
"""A label is not steady when this share of it has changed since the frame before."""
HALF_HIDDEN_WAIT, NO_LABEL_WAIT = 30, 6
"""Factors on `price_after_s`: for a price that may be the right one with an end covered, and for a missing label,
which staff may be in the middle of changing."""
OBSCURED_WAIT, OBSCURED_SHARE = 90, 0.2
"""The factor for a label that was right, when this share of a strip beside or under it has changed too. A new label
leaves its rail as it was. The bars of a parked trolley do not, and can turn one digit into another."""
BESIDE_AND_UNDER = np.array([(-0.2, 0, -0.03, 1), (1.03, 0, 1.2, 1), (0, 1.08, 1, 1.4)])
"""Those strips, in a label's widths and heights."""
SNAPSHOT_MARGIN = 0.2
LABELS_IN_AN_EVENT = 100
"""So that a message stays far below 100 kB."""
UNCHECKED_AFTER_FRAMES = 12


@dataclass
class BareRail:
    """A product that has been seen with no label."""

    since: float
    last_seen: float
    looks: int = 0


class PriceTracker(Tracker):
    """Reports each label when it is first read and when it changes, and raises alerts for wrong and missing ones."""

    def __init__(self, setup: TrackerSetup[PriceTask, PriceSettings]):
        super().__init__(setup)
        self._task, self._shelf, self._planogram = setup.task, setup.other_task(ShelfTask), setup.planogram
        self._fixed = self.camera.mount == "fixed"
        self._wait_s = setup.settings.price_after_s if self._fixed else 0
        self._patience_frames = setup.frames_in(OUT_OF_VIEW_S[self.camera.mount])
        self._alerts = LabelAlerts(self.camera, self.book, setup.state)
        self._prices = PriceList(self._task.item_of, self._planogram.current(), self.camera.bay)
        self._tracks: list[LabelTrack] = []
        self._bare: dict[str, BareRail] = {}
        self._previous: Image | None = None
        self._landmarks: Landmarks | None = None
        self._read_at = self._named_at = -np.inf
        self._stirred = True
        """Whether the bay was changing when its labels were last read."""
        self._in_doubt = False
        """Whether another look could open or close an alert."""
        self._unchecked_frames = 0
        """For how many frames labels have been seen, with never a price to compare one with."""
        self._ever_checked = False

    def problems(self) -> list[str]:
        name, problems = self.camera.name, []
        if len(self._alerts) >= MOST_OPEN:
            problems.append(f"{MOST_OPEN} price alerts are open for {name}, so further labels get none; close some")
        if not self._ever_checked and self._unchecked_frames >= UNCHECKED_AFTER_FRAMES:
            remedy = "give the catalogue or planogram prices" + ("" if self._shelf else ", and add the shelf task")
            problems.append(f"no label that {name} sees has a product with a price, so none is checked; {remedy}")
        return problems

    def close_for_staff(self, alert: str, reason: CloseReason) -> None:
        """If staff say that it is done and it is not, it takes new looks to open it again."""
        super().close_for_staff(alert, reason)
        if sku := self._alerts.closed_by_staff(alert, dismissed=reason == "dismissed"):
            self._bare.pop(sku, None)
            for track in self._tracks:
                if self._sku_of(track) == sku:
                    track.start_afresh()
            self._stirred = True

    def reopen_for_staff(self, closed: str, reopened: str) -> bool:
        self._alerts.reopened_by_staff(closed)
        return True

    def update(self, scene: Scene) -> None:
        if scene.view != "trusted" or scene.light:
            return
        if (planogram := self._planogram.current()) is not self._prices.planogram:
            self._prices = PriceList(self._task.item_of, planogram, self.camera.bay)
        frame, stirred = scene.frame, self._stirred_pixels(scene.frame)
        due = self._stirred or stirred.any() or self._in_doubt or frame.clock - self._read_at >= STILL_FOR_S
        if due or not self._fixed:
            self._stirred, self._read_at = bool(stirred.any()) or self._read_at == -np.inf, frame.clock
            seen = self._follow(scene, stirred)
            self._link(scene, seen)
        self._judge(frame, [track for track in self._tracks if not track.missed_frames])

    def _stirred_pixels(self, frame: Frame) -> Array:
        """Where a fixed camera's picture differs from the one before."""
        before, self._previous = self._previous, frame.small
        if not self._fixed or before is None or before.shape != frame.small.shape:
            return np.zeros(frame.small.shape[:2], np.uint8)
        return changed_pixels(frame.small, before)

    def _follow(self, scene: Scene, stirred: Array) -> list[LabelTrack]:
        """The tracks of the labels in this frame."""
        frame, labels = scene.frame, self._watched(scene, scene.once(self._task))
        if not self._fixed:
            self._carry_tracks(scene)
        xyxy = as_xyxy(label.box for label in labels)
        pairs = match(xyxy, as_xyxy(track.box for track in self._tracks), SAME_LABEL_IOU)
        stirred_shares = share_within(stirred, xyxy / np.tile(frame.size_wh, 2))
        for track in self._tracks:
            track.missed_frames += 1
        seen = []
        for index, label in enumerate(labels):
            if index not in pairs:
                self._tracks.append(LabelTrack(label, label.box, self._fixed))
            seen.append(self._tracks[pairs.get(index, -1)])
            seen[-1].follow(label, frame.clock, steady=stirred_shares[index] < STIRRED_SHARE)
        self._tracks = [track for track in self._tracks if track.missed_frames < self._patience_frames][-MOST_TRACKS:]
        return seen

    @staticmethod
    def _watched(scene: Scene, labels: list[PriceLabel]) -> list[PriceLabel]:
        shares = as_xyxy(label.box for label in labels) / np.tile(scene.frame.size_wh, 2)
        watched = share_within(watched_mask(scene.areas, scene.frame.small.shape[:2]), shares) > 127
        return [label for label, inside in zip(labels, watched, strict=True) if inside]

    def _carry_tracks(self, scene: Scene) -> None:
        """Move each track as the shelf has moved. If that is not known, like labels could be confused, so all go."""
        before, self._landmarks = self._landmarks, scene.once(landmarks_in)
        if not (self._tracks and (motion := motion_between(before, self._landmarks))):
            self._tracks = []
            return
        for track, box in zip(self._tracks, motion.boxes(as_xyxy(track.box for track in self._tracks)), strict=True):
            track.box = as_box(box)

    def _link(self, scene: Scene, seen: list[LabelTrack]) -> None:
        frame = scene.frame
        recent = frame.clock - self._named_at < PACKS_EVERY_S
        new = any(len(track.claims) < AGREEING_LOOKS and not track.coded for track in seen)
        if not (seen and self._shelf and self._shelf.can_name) or (
            self._fixed and recent and not new and not self._in_doubt
        ):
            return
        self._named_at, packs = frame.clock, packs_in(scene, self._shelf)
        products = self._shelf.name(packs.looks(np.arange(len(packs.layout.xyxy))))
        links = Links([track.box for track in seen], products, self._task.labels_sit)
        for track, claim in zip(seen, links.claims(), strict=True):
            track.claims.append(claim)
        labelled = {self._sku_of(track) for track in self._tracks if not track.missed_frames or not self._fixed}
        forget_before = frame.clock - OUT_OF_VIEW_S[self.camera.mount]
        self._bare = {
            sku: bare for sku, bare in self._bare.items() if sku not in labelled and bare.last_seen > forget_before
        }
        for run, rail in links.without_label(frame.image):
            # One pack by itself may have been put down by a shopper.
            if run.sku not in labelled and (len(run.packs) > 1 or self._prices.is_planned_here(run.sku)):
                self._note_bare(frame, run.sku, run.box, rail)

    def _note_bare(self, frame: Frame, sku: str, packs: Box, rail: Box) -> None:
        bare = self._bare.setdefault(sku, BareRail(frame.clock, frame.clock))
        bare.looks, bare.last_seen = bare.looks + 1, frame.clock
        if bare.looks >= AGREEING_LOOKS and frame.clock - bare.since >= NO_LABEL_WAIT * self._wait_s:
            expected = _text(self._prices.price(sku))
            label = CheckedLabel(
                box=as_box(rail), score=0, sku=sku, name=self._prices.name(sku), expected=expected, state="missing"
            )
            both = packs[0], min(packs[1], rail[1]), packs[2], max(packs[3], rail[3])
            self._alerts.raise_for(label, frame, self._prices.place(sku), crop(frame.image, both))

    def _sku_of(self, track: LabelTrack) -> str | None:
        if track.coded and track.coded.gtin:
            return track.coded.sku or self._prices.sku_with(track.coded.gtin)
        return track.claim.sku if track.claim else None

    def _checked(self, track: LabelTrack) -> CheckedLabel:
        sku, price, claim = self._sku_of(track), track.price, track.claim
        expected = self._prices.price(sku) if sku else None
        state = track.verdict(expected) if expected else "unsure"
        if state == "wrong" and price and claim:
            rivals = filter(None, map(self._prices.price, claim.rivals))
            if not claim.alone or any(verdict(price, rival) == "right" for rival in rivals):
                state = "unsure"
        whole_units = int(price.amount) if price and price.cents_in_doubt else None
        return CheckedLabel(
            box=track.label.box, score=track.label.score, price=price.text if price and not whole_units else None,
            quantity=price.quantity if price else 1, cents_in_doubt=bool(whole_units), whole_units=whole_units,
            gtin=track.coded.gtin if track.coded else None, sku=sku, name=self._prices.name(sku) if sku else None,
            expected=_text(expected), state=state,
        )  # fmt: skip

    def _judge(self, frame: Frame, seen: list[LabelTrack]) -> None:
        checked = {track: self._checked(track) for track in seen if track.sightings >= AGREEING_LOOKS}
        self._ever_checked |= any(label.expected for label in checked.values())
        self._unchecked_frames += bool(checked)
        self._report(frame, checked)
        self._in_doubt = any(len(track.looks) == 1 for track in seen)
        for track, label in checked.items():
            if self._fixed and label.state == "right" and track.counted_at == frame.clock:
                track.when_right = frame.small
            if not (label.state == "wrong" and label.sku and label.shown and label.expected):
                track.wrong_since = None
                continue
            track.wrong_since = frame.clock if track.wrong_since is None else track.wrong_since
            half_hidden = may_be_half_hidden(label.shown, Decimal(label.expected))
            factor = OBSCURED_WAIT if _is_obscured(track, frame) else HALF_HIDDEN_WAIT if half_hidden else 1
            if self._read_at < track.wrong_since + self._wait_s * factor:
                self._in_doubt = True
            elif track.counted_at == frame.clock:
                picture = crop(frame.image, label.box, SNAPSHOT_MARGIN)
                self._alerts.raise_for(label, frame, self._prices.place(label.sku), picture)
        self._alerts.settle(list(checked.values()), frame)

    def _report(self, frame: Frame, checked: dict[LabelTrack, CheckedLabel]) -> None:
        news = []
        for track, label in checked.items():
            gist = label.shown, label.gtin, label.sku, label.expected, label.state
            if (label.shown or label.gtin) and gist != track.reported:
                track.reported = gist
                news.append(label.as_reported())
        for start in range(0, len(news), LABELS_IN_AN_EVENT):
            details = PriceDetails(labels=news[start : start + LABELS_IN_AN_EVENT])
            self.book.report(PRICE.name, self.camera.name, frame, details)


def _is_obscured(track: LabelTrack, frame: Frame) -> bool:
    if track.when_right is None or track.when_right.shape != frame.small.shape:
        return False
    x0, y0, x1, y1 = track.box
    strips = (BESIDE_AND_UNDER * np.tile([x1 - x0, y1 - y0], 2) + np.tile([x0, y0], 2)) / np.tile(frame.size_wh, 2)
    return bool(share_within(changed_pixels(frame.small, track.when_right), strips).max() > OBSCURED_SHARE)


def _text(price: Decimal | None) -> str | None:
    return None if price is None else f"{price:f}"
