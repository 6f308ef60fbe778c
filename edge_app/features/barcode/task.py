"""The barcode task: locate codes at any angle, straighten each, and read it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from edge_app.catalog.store import Item
from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import as_xyxy, coverage
from edge_app.core.images import to_grey
from edge_app.features.barcode import classic
from edge_app.features.barcode.decode import Reading, plain_reading, sharpness
from edge_app.features.barcode.decoded import Decoded, with_parts_joined
from edge_app.features.barcode.findings import Barcode
from edge_app.features.barcode.gs1 import Contents
from edge_app.features.barcode.in_store import USUAL_LAYOUTS, scale_label
from edge_app.features.barcode.retail import FIRST_VIEW, RetailReader, along_the_bars
from edge_app.features.barcode.symbols import KINDS
from edge_app.inference.model import Network
from edge_app.inference.regions import Region, Search, locate_regions

EAN13, OTHER, NO_BARS = KINDS.index("EAN13"), KINDS.index("other"), KINDS.index("none")
MOST_REGIONS = 64
TILE_PX = 800
"""A larger frame is also looked at in tiles of about this side, so that small codes are found."""
THUMBNAIL_PX = 256
"""In a picture no larger than this, any code that can be read is large enough for the small locator to find."""
CLOSE_UP_SHARE, HINT_SHARE = 0.22, 0.4
"""A frame is a close-up if a code of the first share of its length can be read. Even a DataMatrix on the same pack
then gets the second share of the least score in the whole frame, so only the tiles around such hints are looked at."""
SQUARISH = 1.5
"""A region less than this many times as long as it is high may be a matrix code."""
LEAST_SIDE_PX = 36
"""A small DataMatrix has 16 modules, and needs over two pixels for each."""
LEAST_BARS_PX = 45
"""No linear code has fewer modules than 51."""
SURE_KIND, LIKELY_KIND, POSSIBLE_KIND = 0.9, 0.5, 0.2
"""Probabilities of a kind of code: to accept an EAN-13 at first look, to try that kind first, and to try it at all."""
HOPEFUL_SCORE, HOPEFUL_SHARPNESS = 0.7, 0.35
"""Below these a region is print or a grille, on which the slow readings would spend ten times a code's time."""
MIDDLE_BAND = 0.35
"""The share of a short code's height that is tried last. Bars that curve around a jar are straight enough there."""
ALREADY_READ = 0.5
"""A region is passed over when this share of its box lies on a code that has been read."""
SHADE_STRIP_WH, SHADE_REACH = (64, 4), 1.35
"""The small strip on which the quiet zones are compared with the bars, and its length in the region's coordinates."""
SHADE_MARGIN = 0.05
"""An EAN-13 that was read is in its right shade if its negative looks this much less sharp to the reader."""
NEGATIVE_REACH = 2.2
"""The part of the frame that is turned into a negative, in the region's half-sizes: as far as a view reaches."""


class BarcodeTask:
    """Finds the codes in a frame and names their products."""

    def __init__(
        self, locator: Network, reader: Network, min_score: float | None = None,
        product_of: Callable[[str], Item | None] = lambda _: None, in_store_codes: Sequence[str] = (),
        small_locator: Network | None = None,
    ):  # fmt: skip
        """`small_locator` has a smaller input, and is tried first on a thumbnail."""
        self._small_locator = small_locator
        self.locator, self.reader, self.retail = locator, reader, RetailReader(reader)
        self.min_score = locator.thresholds["score"] if min_score is None else min_score
        self._product_of, self._layouts = product_of, (*in_store_codes, *USUAL_LAYOUTS)

    def __call__(self, image: Image) -> list[Barcode]:
        image = to_grey(image)  # colour tells nothing about a code, and triples the cost of every view
        small_locator = self._small_locator if max(image.shape) <= THUMBNAIL_PX else None
        found = (small_locator and self._codes(image, small_locator)) or self._codes(image, self.locator)
        return [self._named(image, code) for code in with_parts_joined(found)]

    def _codes(self, image: Image, locator: Network) -> list[Decoded]:
        search = Search(locator, image, self.min_score * HINT_SHARE, MOST_REGIONS, TILE_PX)
        large = [region for region in search.whole if region.length >= CLOSE_UP_SHARE * max(image.shape)]
        found = self._read_all(image, large, [])
        hints = [region for region in search.whole if region not in large and not _already_read(region, found)]
        regions = search.with_tiles(only_around=hints if found else None)
        return self._read_all(image, [region for region in regions if region not in large], found)

    def locate(self, image: Image) -> list[Region]:
        return _worth_reading(locate_regions(self.locator, image, self.min_score, MOST_REGIONS, TILE_PX))

    def _read_all(self, image: Image, regions: list[Region], earlier: list[Decoded]) -> list[Decoded]:
        """The earlier codes, and the others that the regions hold."""
        found = list(earlier)
        for region in _worth_reading(regions):
            if region.score < self.min_score or _already_read(region, found):
                continue
            for code in self.read(image, region):
                if not any(code.repeats(one) for one in found):
                    found.append(code)
        return found

    def read(self, image: Image, region: Region) -> list[Decoded]:
        """The code in a region of a grey picture, and any GS1 code that the same views showed. Quick ways go first."""
        if region.length < LEAST_BARS_PX:
            return classic.read_matrix(image, region)
        sheared = along_the_bars(image, region)
        (logits,), (kinds,) = self.retail.evidence(image, sheared, (FIRST_VIEW,))
        if plain := self._at_first_look(sheared, logits, kinds):
            return [plain]
        ways = [partial(self._bars, image, sheared, logits, kinds), partial(classic.read_matrix, image, region)]
        if kinds[NO_BARS] > LIKELY_KIND and region.length < SQUARISH * region.height:
            ways.reverse()
        found = ways[0]() or ways[1]()
        # Taken in the wrong shade, one EAN-13 in some hundreds reads as another code, though never a sure one.
        if (found and found[0].score >= self.reader.thresholds["plain_fit"]) or not _light_on_dark(image, sheared):
            return found
        is_ean13 = found and found[0].symbology in ("EAN13", "UPCA")
        in_negative = self._in_negative(image, sheared, float(sharpness(logits)) - SHADE_MARGIN if is_ean13 else 0)
        return max(found, in_negative, key=lambda codes: codes[0].score if codes else 0)

    def _at_first_look(self, region: Region, logits: Array, kinds: Array) -> Decoded | None:
        plain = plain_reading(logits) if kinds[EAN13] > SURE_KIND else None
        if plain and plain.fit >= self.reader.thresholds["plain_fit"]:
            return _ean13(region, plain)
        return None

    def _bars(self, image: Image, region: Region, logits: Array, kinds: Array) -> list[Decoded]:
        likeliest_short = max(classic.SHORT, key=lambda name: kinds[KINDS.index(name)])
        if kinds[KINDS.index(likeliest_short)] >= POSSIBLE_KIND and (
            short := _short(image, region, kinds, likeliest_short)
        ):
            return short
        other_first = kinds[OTHER] > LIKELY_KIND
        if other_first and (found := classic.read_linear(image, region)):
            return found
        sharp = sharpness(logits)
        if region.score >= HOPEFUL_SCORE or sharp >= HOPEFUL_SHARPNESS:
            framed = self.retail.reframed(image, region, kinds[EAN13] * sharp)
            reading, mean_kinds = self.retail.from_many_views(image, framed)
            if reading:
                return [_ean13(framed, reading)]
            # Where the reader makes out no symbols, its word that they are an EAN-13's counts for nothing.
            for kind in classic.SHORT if min(mean_kinds[EAN13], sharp) < LIKELY_KIND else ():
                if short := _short(image, framed, mean_kinds, kind) or _short(image, region, kinds, kind, MIDDLE_BAND):
                    return short
        if other_first or (region.score < HOPEFUL_SCORE and not classic.glimpses_linear(image, region)):
            return []
        return classic.read_linear(image, region)

    def _in_negative(self, image: Image, region: Region, least_sharpness: float) -> list[Decoded]:
        reach = region.part(-NEGATIVE_REACH, NEGATIVE_REACH, -NEGATIVE_REACH, NEGATIVE_REACH)
        x0, y0, x1, y1 = map(int, reach.box_in(image))
        if not (around := image[y0 : y1 + 1, x0 : x1 + 1]).size:
            return []
        negative, corner = cv2.bitwise_not(around), np.array([x0, y0])
        within = replace(region, centre=region.centre - corner)
        (logits,), (kinds,) = self.retail.evidence(negative, within, (FIRST_VIEW,))
        if sharpness(logits) < least_sharpness:
            return []
        plain = self._at_first_look(within, logits, kinds)
        found = [plain] if plain else self._bars(negative, within, logits, kinds)
        return [replace(code, region=replace(code.region, centre=code.region.centre + corner)) for code in found]

    def _named(self, image: Image, code: Decoded) -> Barcode:
        contents, gtin = code.contents, code.contents.gtin or ""
        barcode = Barcode(
            code.region.box_in(image), gtin, code.symbology, round(code.score, 3), contents.batch, contents.expiry,
            weight_kg=contents.weight_kg, price=contents.price,
        )  # fmt: skip
        item = self._product_of(gtin.zfill(14))
        if not item and code.symbology in ("EAN13", "UPCA") and (label := scale_label(gtin, self._layouts)):
            item = self._product_of(label.listed_as.zfill(14))
            barcode = replace(barcode, amount=label.amount, weight_kg=label.weight_kg, price=label.price)
        return replace(barcode, sku=item.sku, name=item.name) if item else barcode


def _worth_reading(regions: list[Region]) -> list[Region]:
    """Longest first: a tile may show only a part of a code, which is slow to give up on."""
    legible = [region for region in regions if region.length >= LEAST_SIDE_PX]
    return sorted(legible, key=lambda region: -region.score * region.length)


def _already_read(region: Region, found: list[Decoded]) -> bool:
    if not found:
        return False
    return bool(coverage(as_xyxy([region.box]), as_xyxy(one.region.box for one in found)).max() > ALREADY_READ)


def _ean13(region: Region, reading: Reading) -> Decoded:
    return Decoded(region, "UPCA" if reading.gtin[0] == "0" else "EAN13", reading.fit, Contents(reading.gtin))


def _short(image: Image, region: Region, kinds: Array, kind: str, band: float = 1) -> list[Decoded]:
    if not (gtin := classic.read_short(image, region.part(top=-band, bottom=band), kind)):
        return []
    score = max(float(kinds[KINDS.index(kind)]), LIKELY_KIND)
    return [Decoded(region, kind, score, Contents(gtin.zfill(13 if kind == "UPCE" else 8)))]


def _light_on_dark(image: Image, region: Region) -> bool:
    """Whether the quiet zones may be darker than the bars' mean, which for dark bars on paper they are not."""
    view = region.part(-SHADE_REACH, SHADE_REACH, *FIRST_VIEW[2:])
    profile = view.cut(image, SHADE_STRIP_WH).mean(0)
    end = round(len(profile) * (1 - 1 / SHADE_REACH) / 2)
    # The locator may stop short of a code's ends, so each side's darkest stretch stands for its quiet zone.
    sides = [np.convolve(side, np.ones(3) / 3, "valid").min() for side in (profile[:end], profile[-end:])]
    return bool(np.mean(sides) < profile[end:-end].mean())
