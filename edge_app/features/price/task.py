"""The price task: find the shelf labels in a frame, and read the main price and the code of each."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from edge_app.catalog.store import Item
from edge_app.core.arrays import Box, Image
from edge_app.core.boxes import as_box, as_xyxy, coverage, crop
from edge_app.core.images import to_grey
from edge_app.features.barcode.classic import read_bare_gtins
from edge_app.features.barcode.task import BarcodeTask
from edge_app.features.price.findings import LabelsSit, PriceLabel
from edge_app.features.price.locate import CLOSE_UP_SHARE, locate_labels
from edge_app.features.price.reading import PriceReader
from edge_app.inference.model import Network
from edge_app.inference.regions import Region

MOST_LABELS = 200
"""In one frame, which bounds its time. A frame that shows more shows them too small to read."""
WITHOUT_A_PRICE = 0.7
"""The share of its score that a box keeps if nothing on it looks like a price. A very oblique label shows none."""
ONE_LABEL = 0.6
"""Two boxes are of one label when this share of either lies on the other."""
FILLS_THE_PHOTO = 0.7
"""A label with this share of the frame's width is a photo of one label."""
LEAST_CODE_PX = 150
"""No code on a narrower label has two pixels for each of its modules."""
CODE_MARGIN = 0.04


class Located(NamedTuple):
    """A label that has not been read yet."""

    box: Box
    score: float
    prices: list[Region]
    """What may be its main price, surest first."""


class PriceTask:
    """Finds shelf labels, on a whole shelf or in a photo of one."""

    def __init__(
        self, locator: Network, reader: PriceReader, barcodes: BarcodeTask, product_of: Callable[[str], Item | None],
        item_of: Callable[[str], Item | None], labels_sit: LabelsSit = "below", min_score: float | None = None,
    ):  # fmt: skip
        """`product_of` takes a GTIN of 14 digits, and `item_of` a SKU."""
        self.locator, self.reader, self.item_of, self.labels_sit = locator, reader, item_of, labels_sit
        self.min_score = locator.thresholds["score"] if min_score is None else min_score
        self._barcodes, self._product_of = barcodes, product_of

    def locate(self, image: Image) -> list[Located]:
        """Surest first."""
        xyxy, scores = locate_labels(self.locator, image, self.min_score)
        found = []
        for box, score in zip(map(as_box, xyxy[:MOST_LABELS]), scores.tolist(), strict=False):
            prices = self.reader.locate(image, box)
            share = WITHOUT_A_PRICE + (1 - WITHOUT_A_PRICE) * (prices[0].score if prices else 0)
            found.append(Located(box, round(score * share, 3), prices))
        found = sorted((one for one in found if one.score >= self.min_score), key=lambda one: -one.score)
        xyxy = as_xyxy(one.box for one in found)
        covered = coverage(xyxy, xyxy) > ONE_LABEL
        kept: list[int] = []
        for index, overlaps in enumerate(covered | covered.T):
            if not overlaps[kept].any():
                kept.append(index)
        return [found[index] for index in kept]

    def __call__(self, image: Image) -> list[PriceLabel]:
        labels = [self._read(image, one) for one in self.locate(image)]
        # From near by, any label shows something like a price. What does not is a sticker or the back of a pack.
        near = CLOSE_UP_SHARE * image.shape[1]
        return [self._with_code(image, one) for one in labels if one.likeliest or one.box[2] - one.box[0] < near]

    def _read(self, image: Image, located: Located) -> PriceLabel:
        box, score, prices = located
        if not (reading := self.reader(image, prices, close_up=box[2] - box[0] > FILLS_THE_PHOTO * image.shape[1])):
            return PriceLabel(box, score)
        price = reading.price
        return PriceLabel(
            box, score, price.text if reading.sure else None, quantity=price.quantity,
            cents_in_doubt=price.cents_in_doubt, likeliest=price.text, certainty=round(reading.chance, 3),
        )  # fmt: skip

    def _with_code(self, image: Image, label: PriceLabel) -> PriceLabel:
        """A box with two different codes has taken in a neighbour's, or a pack's, so neither is given."""
        face = crop(image, label.box, CODE_MARGIN)
        if max(face.shape[:2]) < LEAST_CODE_PX:
            return label
        if bare := set(read_bare_gtins(to_grey(face))):
            coded = {self._named(label, gtin) for gtin in bare}
        else:
            coded = {replace(label, gtin=code.gtin, sku=code.sku, name=code.name) for code in self._barcodes(face)}
        return coded.pop() if len(coded) == 1 else label

    def _named(self, label: PriceLabel, gtin: str) -> PriceLabel:
        item = self._product_of(gtin.zfill(14))
        return replace(label, gtin=gtin, sku=item.sku, name=item.name) if item else replace(label, gtin=gtin)
