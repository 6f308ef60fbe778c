"""One event for a barcode while it stays in view."""

from dataclasses import dataclass

from edge_app.cameras.view_check import View
from edge_app.core.alerts import AlertBook
from edge_app.core.config import Camera
from edge_app.core.frames import Frame
from edge_app.core.payloads import Details
from edge_app.features.barcode.findings import Barcode
from edge_app.features.shelf.events import shelf_details
from edge_app.features.shelf.offers import Offers
from edge_app.features.shelf.packs import Packs

SURE = 0.9
"""A read below this score waits for a second frame, or for its pack, to agree."""
OUT_OF_VIEW_S = {"fixed": 10, "moving": 3}


@dataclass
class Sighting:
    frames: int = 0
    missed: int = 0
    reported: bool = False


class BarcodeTracker:
    def __init__(self, camera: Camera, book: AlertBook, packs: Packs, offers: Offers | None):
        self._name, self._book, self._packs, self._offers = camera.name, book, packs, offers
        # In frames, so that time when nothing was analysed does not count as absence.
        self._patience = max(OUT_OF_VIEW_S[camera.mount] * camera.rate_of("barcode"), 2)
        self._in_view: dict[tuple[str | None, ...], Sighting] = {}

    def update(self, frame: Frame, view: View) -> None:
        for sighting in self._in_view.values():
            sighting.missed += 1
        for key, code in {(code.gtin, code.batch, code.expiry): code for code in self._packs.barcodes(frame)}.items():
            sighting = self._in_view.setdefault(key, Sighting())
            sighting.frames, sighting.missed = sighting.frames + 1, 0
            if not sighting.reported:
                sighting.reported = self._report(frame, code, sure=code.score >= SURE or sighting.frames > 1)
        self._in_view = {key: one for key, one in self._in_view.items() if one.missed <= self._patience}

    def _report(self, frame: Frame, code: Barcode, sure: bool) -> bool:
        details = Details(barcodes=[code])
        if under := self._packs.under(frame, code.box):
            pack, vector = under
            details.products = shelf_details([pack]).products
            if pack.sku and code.sku:
                details.pack_agrees = pack.sku == code.sku
            if sure and self._offers and not details.pack_agrees and (code.sku or not pack.sku):
                self._offers.propose(self._name, frame, pack, vector, code)
        if accepted := sure or bool(details.pack_agrees):
            self._book.report("barcode", self._name, frame, details)
        return accepted
