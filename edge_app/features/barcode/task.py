"""The barcode task: locate codes at any angle, straighten each, and read it."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from edge_app.catalog.store import Item
from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import as_xyxy, coverage
from edge_app.features.barcode import classic
from edge_app.features.barcode.decode import Reading, likeliest, place_positions, read_columns, softmax, spelt, turned
from edge_app.features.barcode.defocus import fit_bars
from edge_app.features.barcode.findings import Barcode
from edge_app.features.barcode.symbols import KINDS, PLACES, STRIP_REACH, levelled, symbols_of, turned_over
from edge_app.inference.model import Network
from edge_app.inference.regions import Region, locate_regions

OTHER = KINDS.index("other")
MOST_REGIONS = 64
TILE = 800
LEAST_LENGTH = 45
"""Pixels. No retail code has fewer modules than 51."""
FIRST_VIEW = (-STRIP_REACH, STRIP_REACH, -0.6, 0.6)
FRAMINGS = ((0, 1), (-0.32, 0.68), (0.32, 0.68), (-0.16, 0.84), (0.16, 0.84), (-0.2, 1.2), (0.2, 1.2))
"""Middle and half-length. The locator may take in an add-on code, or lose an end under glare."""
MORE_VIEWS = (
    (1.3, -1.3, 0.8, -0.8), (-1.2, 1.2, -0.9, 0), (1.2, -1.2, 0.9, 0), (1.4, -1.4, 0.3, -0.3),
    (-1.4, 1.4, 0.2, 1), (1.35, -1.35, -0.2, -1), (-1.3, 1.3, -0.9, 0.9), (1.25, -1.25, 0.5, -0.5),
)  # fmt: skip
"""Bands at other heights and lengths, some turned over: glare or a crease seldom spoils them all."""
BLUR_BANDS = (((-0.3, 0.3), 1.8), ((-0.6, -0.1), 2.2), ((0.1, 0.6), 1.4))
"""Each with a guess at the camera's tone curve, since blur acts on linear light."""
HOPEFUL_SCORE, HOPEFUL_SHARPNESS, HOPEFUL_FIT = 0.7, 0.35, 1e-6
"""Below these a region is print or a grille, on which the slow readings would spend ten times a code's time."""


class BarcodeTask:
    def __init__(
        self, locator: Network, reader: Network, min_score: float | None = None,
        product_of: Callable[[str], Item | None] = lambda _: None,
    ):  # fmt: skip
        self.locator, self.reader, self._product_of = locator, reader, product_of
        self.min_score = locator.thresholds["score"] if min_score is None else min_score

    def locate(self, image: Image) -> list[Region]:
        regions = locate_regions(self.locator, image, self.min_score, MOST_REGIONS, TILE)
        # Longest first: a tile may show only a part of a code, which is slow to give up on.
        regions.sort(key=lambda region: -region.score * np.hypot(*region.along))
        return [region for region in regions if 2 * np.hypot(*region.along) >= LEAST_LENGTH]

    def evidence(self, image: Image, region: Region, views: tuple[tuple[float, ...], ...]) -> tuple[Array, Array]:
        """Symbol logits, all the same way up, and the probability of each kind, for each view."""
        strips = [
            levelled(cv2.cvtColor(region.part(*view).cut(image, self.reader.size_wh), cv2.COLOR_BGR2GRAY))
            for view in views
        ]
        logits, kinds = read_columns(self.reader(strips)["columns"])
        return np.array(
            [turned(one) if view[0] > view[1] else one for one, view in zip(logits, views, strict=True)]
        ), kinds

    def read(self, image: Image, region: Region) -> Barcode | None:
        region, limits = along_the_bars(image, region), self.reader.thresholds
        (logits,), (kinds,) = self.evidence(image, region, (FIRST_VIEW,))
        if kinds[0] > 0.9 and (plain := likeliest(logits)).fit >= limits["plain_fit"]:
            return self._ean13(image, region, plain)
        if found := self._short(image, region, kinds) or (self._gs1(image, region) if kinds[OTHER] > 0.5 else None):
            return found
        if region.score >= HOPEFUL_SCORE or softmax(logits).max(1).mean() >= HOPEFUL_SHARPNESS:
            found = self._try_harder(image, region)
        return found or (None if kinds[OTHER] > 0.5 else self._gs1(image, region))

    def _try_harder(self, image: Image, region: Region) -> Barcode | None:
        framed, limits = self._reframed(image, region), self.reader.thresholds
        logits, kinds = self.evidence(image, framed, (FIRST_VIEW, *MORE_VIEWS))
        if guess := pooled(logits, kinds[:, 0]):
            if guess.posterior >= limits["posterior"] and guess.fit >= limits["fit"]:
                return self._ean13(image, framed, guess)
            if guess.fit >= HOPEFUL_FIT and (focused := self._through_blur(image, framed, guess, logits.mean(0))):
                return self._ean13(image, framed, focused)
        return self._short(image, framed, kinds.mean(0))

    def _through_blur(self, image: Image, region: Region, guess: Reading, logits: Array) -> Reading | None:
        upright, limits = symbols_of(guess.gtin), self.reader.thresholds
        start = max(upright, turned_over(upright), key=lambda symbols: logits[np.arange(PLACES), symbols].sum())
        for (top, bottom), gamma in BLUR_BANDS:
            strip = cv2.cvtColor(
                region.part(-STRIP_REACH, STRIP_REACH, top, bottom).cut(image, (384, 8)), cv2.COLOR_BGR2GRAY
            )
            places = place_positions(self.reader([levelled(strip)])["columns"][0, 0])
            fit = fit_bars((strip.mean(0) / 255) ** gamma, places, start)
            if fit and fit.misfit <= limits["blur_misfit"] and fit.margin >= limits["blur_margin"]:
                gtin = spelt(fit.symbols.tolist())
                return Reading(gtin, 1, min(fit.margin, 0.85)) if gtin else None
        return None

    def _ean13(self, image: Image, region: Region, reading: Reading) -> Barcode:
        symbology = "UPCA" if reading.gtin[0] == "0" else "EAN13"
        return self._named(Barcode(region.box_in(image), reading.gtin, symbology, round(reading.fit, 3)))

    def _short(self, image: Image, region: Region, kinds: Array) -> Barcode | None:
        kind = max(classic.SHORT, key=lambda name: kinds[KINDS.index(name)])
        if (likely := float(kinds[KINDS.index(kind)])) < 0.2 or not (gtin := classic.read_short(image, region, kind)):
            return None
        return self._named(
            Barcode(region.box_in(image), gtin.zfill(13 if kind == "UPCE" else 8), kind, round(likely, 3))
        )

    def _gs1(self, image: Image, region: Region) -> Barcode | None:
        if not (found := classic.read_gs1(image, region)):
            return None
        contents, symbology = found
        return self._named(
            Barcode(region.box_in(image), contents.gtin, symbology, 1.0, contents.batch, contents.expiry)
        )

    def _reframed(self, image: Image, region: Region) -> Region:
        """The stretch of a region that looks most like one retail code. The check digit has no say in the choice."""
        views = tuple(
            (middle - half * STRIP_REACH, middle + half * STRIP_REACH, -0.6, 0.6) for middle, half in FRAMINGS
        )
        logits, kinds = self.evidence(image, region, views)
        sharpness = softmax(logits).max(2).mean(1)
        fitness = np.maximum(kinds[:, 0] * sharpness, kinds[:, 1:3].max(1) * 0.5)
        fitness[0] *= 1.1
        middle, half = FRAMINGS[int(fitness.argmax())]
        return region.part(middle - half, middle + half)

    def _named(self, barcode: Barcode) -> Barcode:
        item = self._product_of(barcode.gtin.zfill(14))
        return replace(barcode, sku=item.sku, name=item.name) if item else barcode

    def __call__(self, image: Image) -> list[Barcode]:
        found: list[Barcode] = []
        for region in self.locate(image):
            taken = as_xyxy(barcode.box for barcode in found)
            if not (found and (coverage(as_xyxy([region.box]), taken) > 0.5).any()) and (
                barcode := self.read(image, region)
            ):
                overlaps = coverage(taken, as_xyxy([barcode.box]))[:, 0] > 0.3
                if not any(
                    other.gtin == barcode.gtin for other, overlap in zip(found, overlaps, strict=True) if overlap
                ):
                    found.append(barcode)
        return found


def pooled(logits: Array, is_ean: Array) -> Reading | None:
    """The likeliest code over all views, trusting each place in each as far as it is sure."""
    if np.sort(is_ean)[-3:].mean() < 0.6:
        return None
    probabilities = softmax(logits)
    weights = is_ean[:, None, None] * probabilities.max(2, keepdims=True) ** 2
    return likeliest((np.log(probabilities + 1e-4) * weights).sum(0) / weights.sum(0))


def along_the_bars(image: Image, region: Region) -> Region:
    """Shear a region so that its sides run with the bars, by the direction in which the picture changes least."""
    patch = cv2.cvtColor(region.part(-0.8, 0.8, -0.6, 0.6).cut(image, (128, 16)), cv2.COLOR_BGR2GRAY)
    across, down = (cv2.Scharr(patch, cv2.CV_32F, *order)[1:-1].ravel() for order in ((1, 0), (0, 1)))
    slope = -float(across @ down) / (float(across @ across) + 1)
    shear = np.clip(slope * (0.8 / 128) / (0.6 / 16), -0.25, 0.25)
    return replace(region, down=region.down + region.along * shear)
