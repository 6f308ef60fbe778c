"""What zxing-cpp reads: the short retail codes, ITF-14, and the GS1 codes that carry a batch and a date.

One pass of it is now and then wrong about a linear code, whose check is weak. So two different views must agree.
Every picture here is grey.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import zxingcpp

from edge_app.core.arrays import Array, Image
from edge_app.core.gtin import normal_gtin
from edge_app.features.barcode import gs1
from edge_app.features.barcode.decoded import Decoded
from edge_app.inference.regions import Region

Format = zxingcpp.BarcodeFormat
SHORT = {"EAN8": (Format.EAN8, 67), "UPCE": (Format.UPCE, 51)}
"""With the width in modules."""
SHORT_VIEW, SHORT_ROWS, SHORT_MODULE_PX = (-1.4, 1.4, -0.9, 0.9), 48, 6
CONFIRMING_VIEW, EAN13_MODULES = (-1.5, 1.5, -1.1, 1.1), 95
SHARPENINGS = ((3, 1), (2, 3), (4, 3))
"""Each a radius in pixels and an amount."""

MATRIX = zxingcpp.BarcodeFormats([Format.DataMatrix, Format.QRCode])
LINEAR = zxingcpp.BarcodeFormats([Format.DataBar, Format.Code128, Format.ITF])
NAMES = {"Code128": "GS1-128", "ITF": "ITF14"}
MATRIX_VIEWS = ((1.5, 260), (2, 520))
"""How far each view reaches, in the region's longer half-side, and its side in pixels."""
LINEAR_VIEWS = ((1.35, 1.25, 1.5, 0), (1.6, 1.4, 2.1, 1.5), (1.5, 3.2, 1.8, 2.5), (2.1, 3.4, 1.7, 0.8))
"""How far each view reaches along and down, its pixels to one of the frame's along the code, and how much it is
sharpened. The last two take in the other rows of a stacked code, and the ends of a long one, when the locator saw only
a part."""
SHARPENING_PX = 1.3
"""The radius of that sharpening, in the frame's pixels: about a lens's blur."""
ANGLE_PATCH_PX = 96
"""The side of the square on which the bars' direction is measured."""
LEAST_VIEW_PX, MOST_VIEW_PX, MOST_ROWS = 300, 1800, 160
NEAR = 1.5
"""A code whose middle is within this reach of a region, in its half-sizes, is the one that was located."""
WELL_ALIGNED = 0.995
"""The cosine of the angle up to which the locator's own direction is kept."""
CLEAR_OF_EDGE = 0.015
"""A code that ends within this share of a view's edge may go on beyond it, and part of an ITF is a valid ITF."""
PAPER_BEYOND = (0.05, 0.1)
"""From and to, beyond a DataBar's ends, in shares of its length: where the shade of its paper is taken."""
LONG_ROW = 4
"""DataBar Expanded in one row is about this many times as long as the others, and its label's margin is no wider."""
HALF_HEIGHT_LEAST = 0.04
"""zxing-cpp may outline a linear code as a single line. This is its least half-height, as a share of its length."""


def read_short(image: Image, region: Region, kind: str) -> str | None:
    """An EAN-8 or UPC-E. Half of an EAN-13 can pass for a UPC-E of number system 1, which GS1 does not allow."""
    form, modules = SHORT[kind]
    strip = region.part(*SHORT_VIEW).cut(image, (modules * SHORT_MODULE_PX, SHORT_ROWS))
    votes = Counter[str]()
    for view in _treatments(strip):
        votes.update({code.text for code in _scan(view, zxingcpp.BarcodeFormats(form))})
        if len(votes) > 1:
            return None
        if votes.total() == 2:
            (text,) = votes
            return None if kind == "UPCE" and not text.zfill(13).startswith("00") else normal_gtin(text)
    return None


def confirms(image: Image, region: Region, gtin: str) -> bool:
    """Whether any line across an EAN-13 reads as `gtin`."""
    strip = region.part(*CONFIRMING_VIEW).cut(image, (EAN13_MODULES * SHORT_MODULE_PX, SHORT_ROWS))
    formats = zxingcpp.BarcodeFormats(Format.EAN13)
    return any(code.text.zfill(13) == gtin for view in _treatments(strip) for code in _scan(view, formats))


def read_matrix(image: Image, region: Region) -> list[Decoded]:
    """A DataMatrix or QR code, dark on light or light on dark. Their error correction needs no second view."""
    half_side = max(np.hypot(*region.along), np.hypot(*region.down))
    for reach, side in MATRIX_VIEWS:
        view = Region(region.centre, np.array([half_side * reach, 0]), np.array([0, half_side * reach]))
        picture = view.cut(image, (side, side))
        found = [_decoded(code, view, picture) for code in _scan(picture, MATRIX, any_way=True)]
        if found:
            return found
    return []


def read_bare_gtins(image: Image) -> list[str]:
    """From QR and DataMatrix codes that hold a GTIN and nothing else, as those on shelf labels often do."""
    codes = _scan(image, MATRIX)
    return [gtin for code in codes if (gtin := normal_gtin(code.text))]


def read_linear(image: Image, region: Region) -> list[Decoded]:
    """Every DataBar, Code 128 and ITF around a region on which two views agree, and about which none differs."""
    found = _by_two_views(image, region)
    return found or (_by_two_views(image, turned) if (turned := _across_the_bars(image, region)) else [])


def glimpses_linear(image: Image, region: Region) -> bool:
    """Whether one tall view shows any such code. It takes an eighth of the time that `read_linear` needs to give up."""
    return bool(_in_view(image, _across_the_bars(image, region) or region, *LINEAR_VIEWS[2]))


def _in_view(image: Image, region: Region, along: float, down: float, zoom: float, amount: float) -> list[Decoded]:
    view = region.part(-along, along, -down, down)
    width = int(min(max(view.length * zoom, LEAST_VIEW_PX), MOST_VIEW_PX))
    picture = view.cut(image, (width, int(min(max(view.height, SHORT_ROWS), MOST_ROWS))))
    if amount:
        picture = _sharpened(cv2.blur(picture, (1, 3)), SHARPENING_PX * width / view.length, amount)
    return [_decoded(code, view, picture) for code in _scan(picture, LINEAR) if _believable(code, picture)]


def _by_two_views(image: Image, region: Region) -> list[Decoded]:
    seen: list[Decoded] = []
    for view in LINEAR_VIEWS:
        if not seen and view is LINEAR_VIEWS[-1]:
            break  # no earlier view could agree with it
        found = _in_view(image, region, *view)
        agreed = [code for code in found if any(code.repeats(earlier) for earlier in seen)]
        seen += found
        if any(code.region.meets(region) for code in agreed):
            sure = [code for code in agreed if not any(_contradicts(other, code) for other in seen)]
            alone = len({code.contents for code in sure}) == 1
            return [_grown_to(code, region) if alone and code.region.meets(region, NEAR) else code for code in sure]
    return []


def _across_the_bars(image: Image, region: Region) -> Region | None:
    """The region turned to its commonest gradient, if that differs: the locator is unsure of a squat code's angle."""
    length, height = np.hypot(*region.along), np.hypot(*region.down)
    half_side = max(height, length / 2)
    square = Region(region.centre, np.array([half_side, 0]), np.array([0, half_side]))
    patch = square.cut(image, (ANGLE_PATCH_PX, ANGLE_PATCH_PX))
    across, down = (cv2.Scharr(patch, cv2.CV_32F, *order).ravel() for order in ((1, 0), (0, 1)))
    degrees = np.degrees(np.arctan2(down, across)).round().astype(int) % 180
    energy = np.bincount(degrees, across**2 + down**2, 180)
    angle = np.radians(np.sum([np.roll(energy, shift) for shift in range(-3, 4)], axis=0).argmax())
    direction = np.array([np.cos(angle), np.sin(angle)])
    if abs(direction @ region.along) < WELL_ALIGNED * length:
        return replace(region, along=direction * length, down=direction[::-1] * (-height, height))
    return None


def _grown_to(code: Decoded, region: Region) -> Decoded:
    """zxing-cpp outlines only the lines that it read, which may be a sliver of the code."""
    own = code.region
    corners = region.place(np.array([own.centre - own.along - own.down, own.centre + own.along + own.down]))
    (left, top), (right, bottom) = np.minimum(corners.min(0), -1), np.maximum(corners.max(0), 1)
    return replace(code, region=region.part(left, right, top, bottom))


def _contradicts(one: Decoded, other: Decoded) -> bool:
    return one.contents != other.contents and one.region.meets(other.region)


def _scan(picture: Image, formats: zxingcpp.BarcodeFormats, any_way: bool = False) -> list[zxingcpp.Barcode]:
    return zxingcpp.read_barcodes(
        picture, formats, try_rotate=any_way, try_downscale=False, try_invert=any_way,
        text_mode=zxingcpp.TextMode.Plain,
    )  # fmt: skip


def _sharpened(strip: Image, radius: float, amount: float) -> Image:
    return cv2.addWeighted(strip, 1 + amount, cv2.GaussianBlur(strip, (0, 1), radius), -amount, 0)


def _treatments(strip: Image) -> Iterator[Image]:
    """The strip as it is, then averaged along its bars, sharpened, and with its ink thinned or thickened."""
    yield strip
    smooth = cv2.blur(strip, (1, 9))
    for radius, amount in SHARPENINGS:
        sharp = _sharpened(smooth, radius, amount)
        yield sharp
        yield cv2.dilate(sharp, np.ones((1, 2), np.uint8))
        yield cv2.erode(sharp, np.ones((1, 2), np.uint8))


def _corners(code: zxingcpp.Barcode) -> Array:
    place = code.position
    return np.array(
        [(one.x, one.y) for one in (place.top_left, place.top_right, place.bottom_right, place.bottom_left)]
    )


def _believable(code: zxingcpp.Barcode, picture: Image) -> bool:
    """Rules out the two misreadings that every view would repeat."""
    (left, top), (right, bottom) = _corners(code).min(0), _corners(code).max(0)
    width = picture.shape[1]
    if code.symbology.name == "ITF":
        return bool(left / width > CLEAR_OF_EDGE and right / width < 1 - CLEAR_OF_EDGE)
    if code.symbology.name != "DataBar":
        return True
    # The negative of a DataBar, turned over, is another DataBar, and one in 79 passes its check.
    profile = picture[max(top, 0) : bottom + 1].mean(0)
    length = (right - left) / (LONG_ROW if code.format == Format.DataBarExp else 1)
    beyond = (np.linspace(*PAPER_BEYOND, 6) * length).astype(int)
    paper = max(profile[np.clip(side, 0, width - 1)].mean() for side in (left - beyond, right + beyond))
    return bool(paper > profile[max(left, 0) : right].mean())


def _decoded(code: zxingcpp.Barcode, view: Region, picture: Image) -> Decoded:
    """A code that holds nothing of GS1's, such as a Code 128 of 13 digits, has empty contents."""
    name = code.symbology.name
    if name == "ITF":
        contents = gs1.Contents(normal_gtin(code.text) if len(code.text) == 14 else None)
    elif code.content_type == zxingcpp.ContentType.GS1:
        contents = gs1.from_elements(code.text)
    else:
        contents = gs1.from_link(code.text)
    corners = _corners(code) / picture.shape[::-1] * 2 - 1
    (left, top), (right, bottom) = corners.min(0), corners.max(0)
    least = HALF_HEIGHT_LEAST * (right - left) * np.hypot(*view.along) / np.hypot(*view.down)
    middle, half_height = (top + bottom) / 2, max((bottom - top) / 2, least)
    return Decoded(
        view.part(left, right, middle - half_height, middle + half_height), NAMES.get(name, name), 1.0, contents
    )
