"""What the other tasks say about the pack that a barcode or a date lies on."""

from dataclasses import dataclass
from weakref import ref

import numpy as np

from edge_app.core.appearance import Idling
from edge_app.core.arrays import Array, Box
from edge_app.core.boxes import as_xyxy, centres, coverage
from edge_app.core.frames import Frame
from edge_app.features.barcode.findings import Barcode
from edge_app.features.shelf.findings import Product
from edge_app.features.shelf.locate import Layout
from edge_app.features.shelf.task import ShelfTask

LONE_PACK_REACH = 0.6
"""With no box for the pack, a frame's only barcode belongs to a date within this share of the frame."""


@dataclass
class Packs:
    """One frame's packs and barcodes, each looked for once and only when asked."""

    shelf: ShelfTask | None
    barcode: Idling[Barcode] | None
    _frame: "ref[Frame] | None" = None
    _layout: Layout | None = None
    _barcodes: list[Barcode] | None = None

    def _turn_to(self, frame: Frame) -> None:
        if not self._frame or self._frame() is not frame:
            self._frame, self._layout, self._barcodes = ref(frame), None, None

    def barcodes(self, frame: Frame) -> list[Barcode]:
        self._turn_to(frame)
        if self._barcodes is None:
            self._barcodes = self.barcode(frame) if self.barcode else []
        return self._barcodes

    def under(self, frame: Frame, box: Box) -> tuple[Product, Array] | None:
        """The pack that holds a box, and its vector."""
        self._turn_to(frame)
        if not self.shelf:
            return None
        layout = self._layout = self._layout or self.shelf.locate(frame.image)
        mine = as_xyxy([box])
        # A box much like the barcode's own is its label, not its pack.
        holds = (coverage(mine, layout.xyxy)[0] > 0.8) & (coverage(layout.xyxy, mine)[:, 0] < 0.5)
        if not len(first := np.flatnonzero(holds)[:1]):
            return None
        seen = self.shelf.describe(frame.image, layout.xyxy[first])
        return self.shelf.name(layout.xyxy[first], layout.scores[first], seen)[0], seen.vectors[0]

    def barcode_beside(self, frame: Frame, box: Box, pack: Product | None, dates_in_view: int) -> Barcode | None:
        codes = self.barcodes(frame)
        xyxy = as_xyxy(code.box for code in codes)
        if pack:
            mine = coverage(xyxy, as_xyxy([pack.box]))[:, 0] > 0.8
        else:
            near = np.hypot(*(centres(xyxy) - centres(as_xyxy([box]))).T) < LONE_PACK_REACH * max(frame.size_wh)
            mine = near & (len(codes) == dates_in_view == 1)
        return codes[int(mine.argmax())] if mine.sum() == 1 else None
