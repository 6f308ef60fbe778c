"""What zxing-cpp reads: the short retail codes, and the GS1 codes that carry a batch and a date."""

from collections.abc import Iterator

import cv2
import numpy as np
import zxingcpp

from edge_app.core.arrays import Image
from edge_app.core.boxes import crop
from edge_app.core.gtin import normal_gtin
from edge_app.core.images import shrink
from edge_app.features.barcode import gs1
from edge_app.inference.regions import Region

Format = zxingcpp.BarcodeFormat
SHORT = {"EAN8": (Format.EAN8, 67), "UPCE": (Format.UPCE, 51)}
"""With the width in modules."""
GS1 = zxingcpp.BarcodeFormats([Format.DataMatrix, Format.QRCode, Format.DataBar, Format.Code128])


def read_short(image: Image, region: Region, kind: str) -> str | None:
    """Only for a region that the network took for this kind: half of an EAN-13 can pass for a UPC-E."""
    form, modules = SHORT[kind]
    for view in _treatments(
        cv2.cvtColor(region.part(-1.4, 1.4, -0.9, 0.9).cut(image, (modules * 6, 48)), cv2.COLOR_BGR2GRAY)
    ):
        if found := {
            code.text for code in zxingcpp.read_barcodes(view, zxingcpp.BarcodeFormats(form), False, False, False)
        }:
            return normal_gtin(found.pop()) if len(found) == 1 else None
    return None


def _treatments(strip: Image) -> Iterator[Image]:
    """The strip as it is, then averaged along its bars, sharpened, and with its ink thinned or thickened."""
    yield strip
    smooth = cv2.blur(strip, (1, 9))
    for sigma, amount in ((3, 1), (2, 3), (4, 3)):
        sharp = cv2.addWeighted(smooth, 1 + amount, cv2.GaussianBlur(smooth, (0, 1), sigma), -amount, 0)
        yield sharp
        yield cv2.dilate(sharp, np.ones((1, 2), np.uint8))
        yield cv2.erode(sharp, np.ones((1, 2), np.uint8))


def read_gs1(image: Image, region: Region) -> tuple[gs1.Contents, str] | None:
    """The contents and the symbology. A code that holds no GS1 GTIN, such as a Code 128 of 13 digits, gives None."""

    def views() -> Iterator[Image]:
        length = int(np.clip(np.hypot(*region.along) * 5, 200, 1400))
        yield region.part(-1.4, 1.4, -1.4, 1.4).cut(
            image, (length, max(int(length * min(np.hypot(*region.down) / np.hypot(*region.along), 1.5)), 16))
        )
        yield np.ascontiguousarray(shrink(crop(image, region.box, 0.4), 1400))

    for view in views():
        for code in zxingcpp.read_barcodes(view, GS1, False, text_mode=zxingcpp.TextMode.Plain):
            corners = code.position.top_left, code.position.bottom_right
            middle = np.mean([(corner.x, corner.y) for corner in corners], axis=0) / view.shape[1::-1]
            if abs(middle - 0.5).max() < 0.35:
                contents = (
                    gs1.from_elements(code.text)
                    if code.content_type == zxingcpp.ContentType.GS1
                    else gs1.from_link(code.text)
                )
                name = code.symbology.name
                return (contents, "GS1-128" if name == "Code128" else name) if contents else None
    return None
