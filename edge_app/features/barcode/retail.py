"""Reading EAN-13 and UPC-A with the network: one look for a clear code, and many for a spoilt one."""

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.features.barcode import classic
from edge_app.features.barcode.decode import (
    Reading,
    likeliest,
    place_positions,
    read_columns,
    sharpness,
    softmax,
    spelt,
    turned,
)
from edge_app.features.barcode.defocus import fit_bars
from edge_app.features.barcode.symbols import PLACES, STRIP_REACH, levelled, symbols_of, turned_over
from edge_app.inference.model import Network
from edge_app.inference.regions import Region

FIRST_VIEW = (-STRIP_REACH, STRIP_REACH, -0.6, 0.6)
"""A view is a region's left, right, top and bottom, in its own coordinates."""
FRAMINGS = (
    (0, 1), (-0.32, 0.68), (0.32, 0.68), (-0.16, 0.84), (0.16, 0.84), (-0.2, 1.2), (0.2, 1.2), (-0.1, 1.1), (0.1, 1.1),
)  # fmt: skip
"""Middle and half-length. The locator may take in an add-on code, or lose an end under glare."""
OWN_FRAMING_FAVOUR, SHORT_CODE_FAVOUR = 1.1, 0.5
"""Factors on a framing's fitness: the locator's own wins a tie, and a short code counts as a half-sharp EAN-13."""
MORE_VIEWS = (
    (1.3, -1.3, 0.8, -0.8), (-1.2, 1.2, -0.9, 0), (1.2, -1.2, 0.9, 0), (1.4, -1.4, 0.3, -0.3),
    (-1.4, 1.4, 0.2, 1), (1.35, -1.35, -0.2, -1), (-1.3, 1.3, -0.9, 0.9), (1.25, -1.25, 0.5, -0.5),
)  # fmt: skip
"""Bands at other heights and lengths, some turned over: glare or a crease seldom spoils them all."""
POOLED_VIEWS, POOLED_EAN = 3, 0.6
"""Views are pooled only if the three likeliest to show an EAN-13 do so with this mean probability."""
LEAST_PROBABILITY = 1e-4
"""No single view may rule a symbol out."""
BLUR_BANDS = (((-0.3, 0.3), 1.8), ((-0.6, -0.1), 2.2), ((0.1, 0.6), 1.4))
"""Each with a guess at the camera's tone curve, since blur acts on linear light."""
BLUR_STRIP_WH = (384, 8)
"""About three samples a module."""
HOPEFUL_FIT = 1e-6
"""Below this fit the network's guess is no start for modelling the blur."""
WORTH_CONFIRMING = 0.9
"""A guess with this posterior stands if zxing-cpp, which goes by the bars' edges alone, reads the same."""
MOST_BLURRED_SCORE = 0.85
"""Keeps a read through blur below the score at which the daemon believes a single frame."""
SHEAR_PATCH_WH, SHEAR_PATCH_REACH, MOST_SHEAR = (128, 16), (0.8, 0.6), 0.25
"""The patch on which the bars' lean is measured, in pixels and in the region's coordinates, and the most lean."""


class RetailReader:
    """The barcode reader network, and the ways to use it on a grey picture."""

    def __init__(self, network: Network):
        self.network = network

    def evidence(self, image: Image, region: Region, views: tuple[tuple[float, ...], ...]) -> tuple[Array, Array]:
        """Symbol logits, all the same way up, and the probability of each kind, for each view."""
        strips = [region.part(*view).cut(image, self.network.size_wh) for view in views]
        columns = self.network([levelled(strip) for strip in strips])["columns"]
        logits, kinds = read_columns(columns)
        for row, (left, right, _, _) in enumerate(views):
            if left > right:
                logits[row] = turned(logits[row])
        return logits, kinds

    def reframed(self, image: Image, region: Region, own_fitness: float) -> Region:
        """The stretch of a region that looks most like one retail code. The check digit has no say in the choice."""
        if own_fitness * OWN_FRAMING_FAVOUR >= 1:  # no other can win
            return region
        stretches = [(middle - half * STRIP_REACH, middle + half * STRIP_REACH) for middle, half in FRAMINGS]
        logits, kinds = self.evidence(image, region, tuple((*ends, *FIRST_VIEW[2:]) for ends in stretches))
        fitness = np.maximum(kinds[:, 0] * sharpness(logits), kinds[:, 1:3].max(1) * SHORT_CODE_FAVOUR)
        fitness[0] *= OWN_FRAMING_FAVOUR
        middle, half = FRAMINGS[int(fitness.argmax())]
        return region.part(middle - half, middle + half)

    def from_many_views(self, image: Image, region: Region) -> tuple[Reading | None, Array]:
        """The code, if the views together are sure of it, and the mean probability of each kind."""
        limits = self.network.thresholds
        logits, kinds = self.evidence(image, region, (FIRST_VIEW, *MORE_VIEWS))
        guess = pooled(logits, kinds[:, 0])
        if guess and (guess.posterior < limits["posterior"] or guess.fit < limits["fit"]):
            if guess.posterior >= WORTH_CONFIRMING and classic.confirms(image, region, guess.gtin):
                return guess, kinds.mean(0)
            guess = self._through_blur(image, region, guess, logits.mean(0)) if guess.fit >= HOPEFUL_FIT else None
        return guess, kinds.mean(0)

    def _through_blur(self, image: Image, region: Region, guess: Reading, logits: Array) -> Reading | None:
        upright, limits = symbols_of(guess.gtin), self.network.thresholds
        start = max(upright, turned_over(upright), key=lambda symbols: logits[np.arange(PLACES), symbols].sum())
        for (top, bottom), gamma in BLUR_BANDS:
            band = region.part(-STRIP_REACH, STRIP_REACH, top, bottom)
            strip = band.cut(image, BLUR_STRIP_WH)
            places = place_positions(self.network([levelled(strip)])["columns"][0, 0])
            fit = fit_bars((strip.mean(0) / 255) ** gamma, places, start)
            if fit and fit.misfit <= limits["blur_misfit"] and fit.margin >= limits["blur_margin"]:
                gtin = spelt(fit.symbols.tolist())
                return Reading(gtin, 1, min(fit.margin, MOST_BLURRED_SCORE)) if gtin else None
        return None


def pooled(logits: Array, is_ean: Array) -> Reading | None:
    """The likeliest code over all views, trusting each place in each as far as it is sure."""
    if np.sort(is_ean)[-POOLED_VIEWS:].mean() < POOLED_EAN:
        return None
    probabilities = softmax(logits)
    weights = is_ean[:, None, None] * probabilities.max(2, keepdims=True) ** 2
    return likeliest((np.log(probabilities + LEAST_PROBABILITY) * weights).sum(0) / weights.sum(0))


def along_the_bars(image: Image, region: Region) -> Region:
    """Shear a region so that its sides run with the bars, by the direction in which the picture changes least."""
    (width, height), (long, tall) = SHEAR_PATCH_WH, SHEAR_PATCH_REACH
    patch = region.part(-long, long, -tall, tall).cut(image, SHEAR_PATCH_WH)
    across, down = (cv2.Scharr(patch, cv2.CV_32F, *order)[1:-1].ravel() for order in ((1, 0), (0, 1)))
    slope = -float(across @ down) / (float(across @ across) + 1)
    shear = min(max(slope * (long / width) / (tall / height), -MOST_SHEAR), MOST_SHEAR)
    return Region(region.centre, region.along, region.down + region.along * shear, region.score)
