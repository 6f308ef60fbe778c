"""A shelf on a fixed camera: packs keep their identity, and only what changed and came to rest is read again."""

from dataclasses import dataclass, replace

import numpy as np

from edge_app.core.appearance import share_within
from edge_app.core.arrays import Array
from edge_app.core.boxes import as_xyxy, coverage, match, sizes_wh
from edge_app.core.frames import Frame
from edge_app.core.payloads import details_of
from edge_app.core.scene import Scene, View
from edge_app.features.base import Tracker, TrackerSetup
from edge_app.features.shelf.changes import CHANGED, NEW_VIEW_PACKS, Change, ChangeDetector
from edge_app.features.shelf.events import LATEST_TOPIC, ShelfDetails, shelf_details
from edge_app.features.shelf.findings import Product
from edge_app.features.shelf.gaps import Gaps
from edge_app.features.shelf.locate import Layout
from edge_app.features.shelf.looks import Look
from edge_app.features.shelf.offers import Offers
from edge_app.features.shelf.packs import Packs, packs_in
from edge_app.features.shelf.second_looks import SecondLooks
from edge_app.features.shelf.settings import ShelfSettings
from edge_app.features.shelf.task import ShelfTask, take_answer

HOLE_HIDDEN = 2 * CHANGED
"""A hole is out of view when this share of it differs from the shelf as last read."""
CLEAR_FOR_OFFER = CHANGED / 2
"""A pack is offered only from a frame in which less of it differs, so that no hand is in the picture."""
EMPTY = 0.25
"""The detector's mean emptiness from which a place that was seen to change is bare shelf."""
SURELY_EMPTY = 2 * EMPTY
"""The same for a place that changed while the daemon was not running."""
LITTLE_STOCK = 0.3
"""A place is vacant while packs cover less than this share of it."""
SAME_PLACE = 0.5
"""Two boxes that overlap by more than this are one place."""
NUDGED_IOU = 0.3
"""A pack that still overlaps its published box by this much has only been nudged."""
SAME_PACK = 0.5
"""The cosine from which two crops of one place show the same pack in another light."""
UNCHANGED_PACK = 0.85
"""The cosine from which a pack that was disturbed is still the one that the expert has seen."""
ANSWERS_APART_S = 10
"""While the expert works through a bay, what it has found so far is published this often."""
LEAST_NEW_PACKS = 3
"""No shopper looks like this many packs."""
NEIGHBOURHOOD = (-1, -0.2, 1, 1)
"""Where a pack's neighbours stand, in its own widths and heights beyond each edge: beside it and below."""
LEAST_NEIGHBOURS = 2
"""If the detector sees this many there, it can see the place too."""


@dataclass
class Facing:
    """A pack that stands on the shelf, as it was last read."""

    look: Look
    product: Product
    since: float
    earlier: Product | None = None
    """What stood in its place before."""
    offered: bool = False


class FixedShelfTracker(Tracker):
    """Keeps what stands on the shelf, publishes it when it changes, and tells `Gaps` what has come and gone."""

    def __init__(self, setup: TrackerSetup[ShelfTask, ShelfSettings]):
        super().__init__(setup)
        self._task, self._settings, self._longest_step_s = setup.task, setup.settings, setup.longest_step_s
        self._topic = f"{LATEST_TOPIC}/{self.camera.name}"
        self._offers = Offers(setup.state, setup.outbox, setup.task.embedder.name, self.book.snapshots)
        self._gaps = Gaps(self.camera.name, self.book, setup.settings.gap_after_s)
        self._changes = ChangeDetector()
        self._facings: list[Facing] = []
        self._second_looks = SecondLooks(setup.task, setup.expert_desk, self._answered)
        self._answers_due: float | None = None
        """When the expert's answers so far are to be used, if it has not finished by then."""
        self._catalog_version = setup.task.library.version
        self._frame: Frame | None = None
        """The last one that was read."""
        self._size_wh = (0, 0)
        self._clock = 0.0
        self._published: tuple[Array, list[str | None]] | None = None
        self._has_read = False
        """Whether the shelf has been read in a trusted view since the start."""
        self._view: View = "trusted"

    @property
    def _trusted(self) -> bool:
        return self._view == "trusted"

    @property
    def _xyxy(self) -> Array:
        return _boxes_of(self._facings)

    def _shares(self, xyxy: Array) -> Array:
        return xyxy / np.array(self._size_wh * 2, np.float32)

    def problems(self) -> list[str]:
        return self._second_looks.problems()

    def catalog_changed(self) -> None:
        """Name the packs again, with no new look at the shelf."""
        self._catalog_version = self._task.library.version
        for facing in self._facings:
            facing.earlier = None
        self._name_among(self._facings, [])
        self._ask_the_expert()

    def _ask_the_expert(self) -> None:
        looks = [facing.look for facing in self._facings]
        self._second_looks.keep_only(looks)
        self._second_looks.ask_about(looks, [facing.product for facing in self._facings])

    def _answered(self) -> None:
        if self._catalog_version != self._task.library.version:
            self.catalog_changed()
        elif self._answers_due is None:
            self._answers_due = self._clock + ANSWERS_APART_S
        self._use_answers()
        if self._frame:
            self._publish(self._frame)

    def _use_answers(self) -> None:
        """All at once if that is soon, since each change of a name is an event."""
        if self._answers_due is None:
            return
        if self._clock >= self._answers_due or not self._second_looks.waits_for(one.look for one in self._facings):
            self._answers_due = None
            studied = [facing for facing in self._facings if facing.look.expert]
            self._name_among(studied, [facing for facing in self._facings if not facing.look.expert])

    def update(self, scene: Scene) -> None:
        self._second_looks.help_the_catalogue()
        if scene.light:  # in grey or dim light every pack looks like another, so the shelf stays as it was last read
            return
        frame = self._frame = scene.frame
        seconds, self._clock = min(frame.clock - self._clock, self._longest_step_s), frame.clock
        view_regained = scene.view == "trusted" and not self._trusted
        if view_regained and self._view == "moved":
            self._gaps.forget(frame)
        self._view = scene.view
        if view_regained or frame.size_wh != self._size_wh:
            packs = packs_in(scene, self._task)
            self._size_wh, seconds = frame.size_wh, 0
            self._read_all(frame, packs)
            self._ask_the_expert()
        changed = self._changes.changed(frame)
        if change := self._changes.worth_inspecting(frame, changed, self._shares(self._xyxy)):
            self._inspect(frame, packs_in(scene, self._task), change)
            self._ask_the_expert()
            changed = self._changes.changed(frame)
        if self._trusted:
            in_view = share_within(changed, self._gaps.xyxy) < HOLE_HIDDEN
            self._gaps.age(frame, seconds, in_view, self._shares(self._xyxy), changed)
        self._use_answers()
        self._offer(frame, changed)
        self._publish(frame)

    def _read(self, packs: Packs, indices: Array) -> list[Facing]:
        """The facings have no names yet."""
        return [Facing(look, Product(look.box, look.score), self._clock) for look in packs.looks(indices)]

    def _name_among(self, facings: list[Facing], others: list[Facing]) -> None:
        """The rest of the shelf has a say in a pack's name, but keeps its own."""
        if not facings:
            return
        for facing, product in zip(facings, self._task.name([one.look for one in facings + others]), strict=False):
            facing.product = _with_earlier_name(product, facing.earlier)

    def _read_all(self, frame: Frame, packs: Packs) -> None:
        layout = packs.layout
        self._facings = self._read(packs, np.arange(len(layout.xyxy)))
        self._name_among(self._facings, [])
        self._changes.start_from(frame.small)
        if not self._trusted:
            return
        stock = self._shares(layout.xyxy)
        self._gaps.restocked(stock, frame)
        if not (self._has_read or self._published):
            self._has_read = True
            self._note_what_went_while_stopped(layout, stock)
        for box in self._shares(layout.gaps(self._task.detector.thresholds["gap"])):
            self._gaps.found_empty(box, stock)

    def _note_what_went_while_stopped(self, layout: Layout, stock: Array) -> None:
        if not ((before := self.book.latest(self._topic)) and before.size):
            return
        for product in details_of(before, ShelfDetails).products or []:
            box = np.divide(product.box, before.size * 2)
            bare = layout.emptiness(box * (self._size_wh * 2)) > SURELY_EMPTY
            if bare and coverage(box[None], stock).sum() < LITTLE_STOCK:
                self._gaps.vacated(box.tolist(), product.sku, product.name, self._clock)

    def _inspect(self, frame: Frame, packs: Packs, change: Change) -> None:
        packs_before = change.differs(self._shares(self._xyxy)).sum()
        packs_now = change.differs(self._shares(packs.layout.xyxy)).sum()
        if change.new_view and packs_now >= max(NEW_VIEW_PACKS * packs_before, LEAST_NEW_PACKS):
            self._start_again(frame, packs)
        else:
            self._read_changes(frame, packs, change)

    def _start_again(self, frame: Frame, packs: Packs) -> None:
        """Most of the picture differs, and still shows packs: the light has changed, or the bay was re-planned."""
        old = self._facings
        self._read_all(frame, packs)
        pairs = match(self._xyxy, _boxes_of(old), SAME_PLACE)
        same = {new: was for new, was in pairs.items() if _cosine(self._facings[new], old[was]) > SAME_PACK}
        for new, was in same.items():
            self._facings[new] = old[was]
        if not self._trusted:
            return
        if len(same) < len(old) / 2:
            self._gaps.replanned(frame)
            return
        unmatched = [facing for was, facing in enumerate(old) if was not in pairs.values()]
        self._facings += [facing for facing in unmatched if not self._has_gone(facing, packs.layout)]

    def _read_changes(self, frame: Frame, packs: Packs, change: Change) -> None:
        layout, old, old_xyxy = packs.layout, self._facings, self._xyxy
        found, known = self._shares(layout.xyxy), self._shares(old_xyxy)
        every_place = np.vstack([found, known, self._gaps.xyxy])
        # A pack that the detector has only now noticed, where nothing changed, is left out: it would come and go.
        arrived = change.differs(found) & change.in_plain_view(found, every_place)
        disturbed = change.differs(known) & change.in_plain_view(known, every_place)

        new, new_xyxy = self._read(packs, np.flatnonzero(arrived)), layout.xyxy[arrived]
        overlap = np.maximum(coverage(old_xyxy, new_xyxy), coverage(new_xyxy, old_xyxy).T)
        replaced = overlap.max(1, initial=0) > SAME_PLACE
        for index, was in match(new_xyxy, old_xyxy, SAME_PLACE).items():
            new[index].earlier = old[was].product
            if (answer := old[was].look.expert) and _cosine(new[index], old[was]) >= UNCHANGED_PACK:
                take_answer([new[index].look], answer)
        self._name_among(new, [old[index] for index in np.flatnonzero(~replaced)])

        removed = replaced.copy()
        for index in np.flatnonzero(disturbed & ~replaced).tolist():
            removed[index] = self._has_gone(old[index], layout)
        self._facings = [old[index] for index in np.flatnonzero(~removed)] + new
        if self._trusted:
            self._gaps.restocked(found[arrived], frame)
        self._changes.settle(frame, change, np.vstack([found[arrived], known[removed]]))

    def _has_gone(self, facing: Facing, layout: Layout) -> bool:
        """Whether a pack is no longer there. If the detector sees bare shelf, the place starts to count as a hole."""
        product, box = facing.product, _boxes_of([facing])
        if layout.emptiness(box[0]) >= EMPTY:
            if self._trusted:
                self._gaps.vacated(self._shares(box)[0].tolist(), product.sku, product.name, self._clock)
            return True
        # One pack off a stack, or a hole narrower than the map's cells, shows only as a missing pack.
        around = box + np.tile(sizes_wh(box), 2) * NEIGHBOURHOOD
        neighbours = np.count_nonzero(coverage(layout.xyxy, around) > SAME_PLACE)
        return bool(neighbours >= LEAST_NEIGHBOURS and coverage(box, layout.xyxy).sum() < LITTLE_STOCK)

    def _offer(self, frame: Frame, changed: Array) -> None:
        for facing in self._facings if self._task.can_name else []:
            if facing.product.sku or facing.offered or frame.clock - facing.since < self._settings.offer_after_s:
                continue
            in_plain_view = share_within(changed, self._shares(_boxes_of([facing])))[0] < CLEAR_FOR_OFFER
            if in_plain_view and not self._second_looks.waits_for([facing.look]):
                facing.offered = True
                self._offers.propose(self.camera.name, frame, facing.product, facing.look.vector)

    def _publish(self, frame: Frame) -> None:
        """A pack that is only nudged, or replaced by the one behind it, is no change."""
        products = [facing.product for facing in self._facings]
        xyxy, skus = self._xyxy, [product.sku for product in products]
        if not self._task.can_name or (self._published and _same_shelf(xyxy, skus, *self._published)):
            return
        self._published = xyxy, skus
        self.book.report("shelf", self.camera.name, frame, shelf_details(products), retain_at=self._topic)


def _boxes_of(facings: list[Facing]) -> Array:
    return as_xyxy(facing.product.box for facing in facings)


def _cosine(one: Facing, other: Facing) -> float:
    return float(one.look.vector @ other.look.vector)


def _with_earlier_name(product: Product, earlier: Product | None) -> Product:
    """A pack in doubt keeps the name of the one that stood there, if that is also its own best candidate."""
    if earlier and not product.sku and product.candidates and product.candidates[0].sku == earlier.sku:
        return replace(product, sku=earlier.sku, name=earlier.name)
    return product


def _same_shelf(xyxy: Array, skus: list[str | None], old_xyxy: Array, old_skus: list[str | None]) -> bool:
    if len(skus) != len(old_skus):
        return False
    if skus == old_skus and np.array_equal(xyxy, old_xyxy):
        return True
    return sum(skus[new] == old_skus[old] for new, old in match(xyxy, old_xyxy, NUDGED_IOU).items()) == len(skus)
