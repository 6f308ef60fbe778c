"""A shelf on a fixed camera: packs keep their identity, and only what changed and came to rest is read again."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_app.cameras.view_check import View
from edge_app.catalog.embed import Descriptions
from edge_app.core.alerts import AlertBook
from edge_app.core.appearance import changed_pixels, share_within
from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import as_box, as_xyxy, coverage, match, sizes_wh
from edge_app.core.config import Alerts, Camera
from edge_app.core.frames import Frame
from edge_app.core.payloads import Event
from edge_app.features.shelf.events import shelf_details
from edge_app.features.shelf.findings import Product
from edge_app.features.shelf.gaps import Gaps
from edge_app.features.shelf.locate import Layout
from edge_app.features.shelf.offers import Offers
from edge_app.features.shelf.task import ShelfTask

CHANGED, MOVING = 0.12, 0.08
"""The share of a box's pixels that must differ from the shelf as it was last read, or from the frame before."""
BLOCKED = 0.3
"""The share of the shelving around a box that, when it differs too, means that something stands in front."""
NEW_VIEW = 0.6
RECHECK_S = 20
PARKED_S = 900
"""What stands unmoved in front of the shelf for this long is taken as part of the scene."""
EMPTY = 0.25


@dataclass
class Slot:
    product: Product
    vector: Array
    local: Array
    since: float
    offered: bool = False


class FixedShelfTracker:
    def __init__(self, camera: Camera, settings: Alerts, book: AlertBook, task: ShelfTask, offers: Offers):
        self._name, self._settings, self._book, self._task, self._offers = camera.name, settings, book, task, offers
        self._longest_step = max(2 / camera.rate_of("shelf"), 1)
        self.gaps = Gaps(camera.name, book, settings.gap_after_s)
        self._slots: list[Slot] = []
        self._known: Image | None = None
        """The shelf as last read, with nothing in front of it."""
        self._previous = self._inspected = np.zeros((0, 0, 3), np.uint8)
        self._size_wh = (0, 0)
        self._clock = self._inspected_at = self._moved_at = 0.0
        self._published: tuple[Array, list[str | None]] | None = None
        self._view: View = "trusted"

    @property
    def _trusted(self) -> bool:
        return self._view == "trusted"

    def _shares(self, xyxy: Array) -> Array:
        return xyxy / np.array(self._size_wh * 2, np.float32)

    @property
    def _xyxy(self) -> Array:
        return as_xyxy(slot.product.box for slot in self._slots)

    def rename(self) -> None:
        """Follow a change of the catalogue, with no new look at the shelf."""
        self._name_among(self._slots, [])

    def _name_among(self, slots: list[Slot], others: list[Slot]) -> None:
        """The rest of the shelf has a say in a pack's name, but keeps its own."""
        if slots:
            every = slots + others
            seen = Descriptions(np.array([slot.vector for slot in every]), np.array([slot.local for slot in every]))
            xyxy, scores = as_xyxy(slot.product.box for slot in every), np.array([slot.product.score for slot in every])
            for slot, product in zip(slots, self._task.name(xyxy, scores, seen), strict=False):
                slot.product = product

    def update(self, frame: Frame, view: View) -> None:
        seconds, self._clock = min(frame.clock - self._clock, self._longest_step), frame.clock
        if view == "trusted" and not self._trusted:
            self._known = None
            if self._view == "moved":
                self.gaps.forget(frame)
        self._view = view
        if self._known is None or frame.size_wh != self._size_wh:
            self._size_wh, seconds = frame.size_wh, 0
            self._read_all(frame, self._task.locate(frame.image))
        assert self._known is not None
        changed = changed_pixels(frame.small, self._known)
        if np.count_nonzero(changed) > 12:
            self._follow(frame, changed)
            changed = changed_pixels(frame.small, self._known)
        self._previous = frame.small
        if self._trusted:
            self.gaps.age(frame, seconds, share_within(changed, self.gaps.xyxy) < 2 * CHANGED, len(self._slots))
        self._offer(frame, changed)
        self._publish(frame)

    def _read(self, frame: Frame, xyxy: Array, scores: Array) -> list[Slot]:
        seen = self._task.describe(frame.image, xyxy)
        products = [Product(as_box(box), float(score)) for box, score in zip(xyxy, scores, strict=True)]
        return [Slot(*parts, frame.clock) for parts in zip(products, seen.vectors, seen.local, strict=True)]

    def _read_all(self, frame: Frame, layout: Layout) -> None:
        self._slots = self._read(frame, layout.xyxy, layout.scores)
        self.rename()
        self._known, self._previous, self._inspected = frame.small.copy(), frame.small, frame.small
        if not self._trusted:
            return
        stock = self._shares(layout.xyxy)
        self.gaps.restocked(stock, frame)
        # Packs that went while the daemon was not running, then space that was never seen stocked.
        last = None if self._published else self._book.outbox.retained.get(f"shelves/{self._name}")
        if last and (before := Event.model_validate_json(last)).size:
            for product in before.products or []:
                box = np.divide(product.box, before.size * 2)
                if layout.emptiness(box * (frame.size_wh * 2)) > 2 * EMPTY and coverage(box[None], stock).sum() < 0.3:
                    self.gaps.vacated(box.tolist(), product.sku, product.name, frame.clock)
        for box in self._shares(layout.gaps(self._task.detector.thresholds["gap"])):
            if not (coverage(self.gaps.xyxy, box[None]) > 0.5).any() and not (coverage(stock, box[None]) > 0.6).any():
                self.gaps.vacated(box.tolist(), None, None, -np.inf, facings=0)

    def _follow(self, frame: Frame, changed: Array) -> None:
        moving, slots = changed_pixels(frame.small, self._previous), self._shares(self._xyxy)
        if moving.mean() > 0.002:
            self._moved_at = frame.clock
        differing = share_within(changed, slots) > CHANGED
        new_view = differing.mean() > NEW_VIEW if len(slots) else changed.mean() > NEW_VIEW / 2
        at_rest = changed * (1 - cv2.dilate(moving, np.ones((9, 9), np.uint8)))
        fresh = cv2.erode(at_rest * changed_pixels(frame.small, self._inspected), np.ones((2, 2), np.uint8))
        overdue = frame.clock - self._inspected_at > RECHECK_S and (new_view or np.count_nonzero(at_rest) > 12)
        if not (overdue or np.count_nonzero(fresh) > 4 or (new_view and moving.mean() > 0.2)):
            return
        self._inspected = np.where(
            cv2.dilate(moving, np.ones((9, 9), np.uint8))[..., None], self._inspected, frame.small
        )
        self._inspected_at, layout = frame.clock, self._task.locate(frame.image)
        packs_there = np.count_nonzero(share_within(changed, self._shares(layout.xyxy)) > CHANGED)
        if new_view and packs_there >= max(NEW_VIEW * differing.sum(), 3):  # no shopper looks like that many packs
            self._start_again(frame, layout)
        else:
            self._reread(frame, layout, changed, moving, differing)

    def _start_again(self, frame: Frame, layout: Layout) -> None:
        old, old_xyxy = self._slots, self._xyxy
        self._read_all(frame, layout)
        pairs = match(self._xyxy, old_xyxy, 0.5)
        same = {new: was for new, was in pairs.items() if self._slots[new].vector @ old[was].vector > 0.5}
        for new, was in same.items():  # only the light has changed
            self._slots[new] = old[was]
        if not self._trusted:
            return
        if len(same) < len(old) / 2:
            self.gaps.replanned(frame)
            return
        for slot in [slot for was, slot in enumerate(old) if was not in pairs.values()]:
            if not self._gone(slot, layout):
                self._slots.append(slot)

    def _reread(self, frame: Frame, layout: Layout, changed: Array, moving: Array, differing: Array) -> None:
        assert self._known is not None
        found, slots = self._shares(layout.xyxy), self._shares(self._xyxy)
        shelving = 1 - _cover(changed.shape, np.vstack([found, slots, self.gaps.xyxy]))
        parked = frame.clock - self._moved_at > PARKED_S

        def in_plain_view(xyxy: Array) -> Array:
            below = np.column_stack(
                [xyxy[:, 0], xyxy[:, 3], xyxy[:, 2], xyxy[:, 3] + np.maximum(sizes_wh(xyxy)[:, 1] * 0.3, 0.03)]
            )
            hidden = share_within(changed * shelving, below) > BLOCKED * share_within(shelving, below) + 0.02
            return (share_within(moving, xyxy) < MOVING) & (parked | ~hidden)

        arrived = in_plain_view(found) & (share_within(changed, found) > CHANGED)
        due = np.flatnonzero(differing & in_plain_view(slots))
        # A pack that the detector has only now noticed, where nothing changed, is left out: it would come and go.
        news = self._read(frame, layout.xyxy[arrived], layout.scores[arrived]) if arrived.any() else []
        new_xyxy = layout.xyxy[arrived]
        replaced = np.maximum(coverage(self._xyxy, new_xyxy), coverage(new_xyxy, self._xyxy).T).max(1, initial=0) > 0.5
        self._name_among(news, [slot for slot, gone in zip(self._slots, replaced, strict=True) if not gone])
        for new, was in match(new_xyxy, self._xyxy, 0.5).items():
            old, product = self._slots[was], news[new].product
            if not product.sku and old.product.sku in [candidate.sku for candidate in product.candidates[:1]]:
                news[new].product = replace(product, sku=old.product.sku, name=old.product.name)
        gone = [index for index in due if not replaced[index] and self._gone(self._slots[index], layout)]
        self._slots = [
            slot for index, slot in enumerate(self._slots) if not replaced[index] and index not in gone
        ] + news
        if self._trusted:
            self.gaps.restocked(found[arrived], frame)
        settled = _cover(changed.shape, np.vstack([found[arrived], slots[gone], slots[replaced]]), grow=2)
        self._known[(settled | parked) > 0] = frame.small[(settled | parked) > 0]

    def _gone(self, slot: Slot, layout: Layout) -> bool:
        """Whether the detector sees bare shelf in a pack's place. If so, the place starts to count as a gap."""
        box = as_xyxy([slot.product.box])
        if layout.emptiness(box[0]) < EMPTY:
            # One pack off a stack, or a hole narrower than the map's cells, shows only as a missing pack.
            others = layout.xyxy
            beside = coverage(others, box + sizes_wh(box)[0, [0, 1, 0, 1]] * (-1, -0.2, 1, 1))[:, 0] > 0.5
            return bool(beside.sum() >= 2 and coverage(box, others).sum() < 0.3)
        if self._trusted:
            self.gaps.vacated(self._shares(box)[0].tolist(), slot.product.sku, slot.product.name, self._clock)
        return True

    def _offer(self, frame: Frame, changed: Array) -> None:
        for slot in self._slots:
            if not (slot.product.sku or slot.offered) and frame.clock - slot.since >= self._settings.offer_after_s:
                if share_within(changed, self._shares(as_xyxy([slot.product.box])))[0] < CHANGED / 2:
                    slot.offered = True
                    self._offers.propose(self._name, frame, slot.product, slot.vector)

    def _publish(self, frame: Frame) -> None:
        """A pack that is only nudged, or replaced by the one behind it, is no change."""
        products = [slot.product for slot in self._slots]
        skus = [product.sku for product in products]
        if self._published and _same_shelf(self._xyxy, skus, *self._published):
            return
        self._published = self._xyxy, skus
        self._book.report("shelf", self._name, frame, shelf_details(products), whole_shelf=True)


def _cover(shape: tuple[int, ...], share_xyxy: Array, grow: int = 1) -> Array:
    mask = np.zeros(shape, np.uint8)
    for x0, y0, x1, y1 in (
        (np.rint(share_xyxy * (shape[::-1] * 2)) + np.array([-1, -1, 1, 1]) * grow).clip(0).astype(int)
    ):
        mask[y0:y1, x0:x1] = 1
    return mask


def _same_shelf(xyxy: Array, skus: list[str | None], old_xyxy: Array, old_skus: list[str | None]) -> bool:
    if len(skus) != len(old_skus):
        return False
    if skus == old_skus and np.array_equal(xyxy, old_xyxy):
        return True
    return sum(skus[new] == old_skus[old] for new, old in match(xyxy, old_xyxy, 0.3).items()) == len(skus)
