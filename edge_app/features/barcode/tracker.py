"""One event for a barcode while it stays in view."""

from dataclasses import dataclass

from edge_app.core.scene import Scene
from edge_app.features.barcode.events import BarcodeDetails
from edge_app.features.barcode.findings import Barcode
from edge_app.features.barcode.settings import BarcodeSettings
from edge_app.features.barcode.task import BarcodeTask
from edge_app.features.base import Tracker, TrackerSetup
from edge_app.features.shelf.events import ShelfProduct
from edge_app.features.shelf.offers import Offers
from edge_app.features.shelf.packs import packs_in
from edge_app.features.shelf.task import ShelfTask

SURE = 0.9
"""A read below this score waits for a second frame, or for its pack, to agree."""
OUT_OF_VIEW_S = {"fixed": 10, "moving": 3}
"""A code has left after this long unseen. Before a fixed camera, a hand may hide it for a while."""


@dataclass
class Sighting:
    """One code while it is in view."""

    frames: int = 0
    missed_frames: int = 0
    reported: bool = False


class BarcodeTracker(Tracker):
    """Reports each code once, with the pack that it lies on if the camera has the shelf task too."""

    def __init__(self, setup: TrackerSetup[BarcodeTask, BarcodeSettings]):
        super().__init__(setup)
        self._task, self._shelf = setup.task, setup.other_task(ShelfTask)
        self._offers = (
            Offers(setup.state, setup.outbox, self._shelf.embedder.name, self.book.snapshots) if self._shelf else None
        )
        self._patience_frames = setup.frames_in(OUT_OF_VIEW_S[self.camera.mount])
        self._in_view: dict[tuple[str | None, ...], Sighting] = {}

    def update(self, scene: Scene) -> None:
        for sighting in self._in_view.values():
            sighting.missed_frames += 1
        distinct = {(code.gtin, code.batch, code.expiry): code for code in scene.findings(self._task)}
        for key, code in distinct.items():
            sighting = self._in_view.setdefault(key, Sighting())
            sighting.frames += 1
            sighting.missed_frames = 0
            if not sighting.reported:
                sighting.reported = self._report(scene, code, sure=code.score >= SURE or sighting.frames > 1)
        self._in_view = {key: one for key, one in self._in_view.items() if one.missed_frames <= self._patience_frames}

    def _report(self, scene: Scene, code: Barcode, sure: bool) -> bool:
        """False if the read must wait for another frame."""
        details = BarcodeDetails(barcodes=[code])
        if self._shelf and (under := packs_in(scene, self._shelf).under(code.box)):
            pack, vector = under
            details.products = [ShelfProduct.of(pack)]
            if pack.sku and code.sku:
                details.pack_agrees = pack.sku == code.sku
            unknown_or_different = not pack.sku or details.pack_agrees is False
            if sure and unknown_or_different and self._offers:
                # A scale label's code is this one pack's, and must not become its product's GTIN.
                gtin = code.gtin if code.amount is None else None
                self._offers.propose(self.camera.name, scene.frame, pack, vector, gtin, code.sku)
        if not (sure or details.pack_agrees):
            return False
        self.book.report("barcode", self.camera.name, scene.frame, details)
        return True
