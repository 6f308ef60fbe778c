"""Which pack and which barcode a date belongs to, where the camera has those tasks too."""

from dataclasses import dataclass

import numpy as np

from edge_app.core.arrays import Box
from edge_app.core.boxes import as_xyxy, centres, coverage
from edge_app.core.scene import Scene
from edge_app.features.barcode.findings import Barcode
from edge_app.features.barcode.task import BarcodeTask
from edge_app.features.expiry.findings import PrintedDate
from edge_app.features.expiry.task import ExpiryTask
from edge_app.features.shelf.findings import Product
from edge_app.features.shelf.packs import ON_THE_PACK, packs_in
from edge_app.features.shelf.task import ShelfTask

LONE_PACK_REACH = 0.6
"""With no box for the pack, a frame's only barcode belongs to its only date within this share of the frame."""


@dataclass(frozen=True)
class DatedPacks:
    """Reads a scene's dates together with its packs and codes."""

    expiry: ExpiryTask
    barcode: BarcodeTask | None
    shelf: ShelfTask | None

    def codes(self, scene: Scene) -> list[Barcode]:
        return scene.findings(self.barcode) if self.barcode else []

    def dates(self, scene: Scene) -> list[PrintedDate]:
        """A date in a GS1 code stands in for the print on the same pack."""
        dates = scene.findings(self.expiry)
        if not (dated_codes := [code for code in self.codes(scene) if code.expiry]):
            return dates
        expiries = [printed for printed in dates if printed.kind == "expiry"]
        for printed in expiries:
            if self.code_of(scene, printed.box, len(expiries)) in dated_codes:
                dates.remove(printed)
        return dates + [
            PrintedDate(code.box, f"GS1 {code.expiry}", code.expiry, "expiry", 1.0, readings=(code.expiry,))
            for code in dated_codes
            if code.expiry
        ]

    def pack_of(self, scene: Scene, date_box: Box) -> Product | None:
        under = packs_in(scene, self.shelf).under(date_box) if self.shelf else None
        return under[0] if under else None

    def code_of(self, scene: Scene, date_box: Box, dates_in_view: int) -> Barcode | None:
        """The code that holds the date, or else the only one on the same pack."""
        if not (codes := self.codes(scene)):
            return None
        if own := next((code for code in codes if code.box == date_box), None):
            return own
        xyxy = as_xyxy(code.box for code in codes)
        if pack := self.pack_of(scene, date_box):
            belongs = coverage(xyxy, as_xyxy([pack.box]))[:, 0] > ON_THE_PACK
        else:
            distances = np.hypot(*(centres(xyxy) - centres(as_xyxy([date_box]))).T)
            belongs = (distances < LONE_PACK_REACH * max(scene.frame.size_wh)) & (len(codes) == dates_in_view == 1)
        return codes[int(belongs.argmax())] if belongs.sum() == 1 else None
