"""Findings and zones drawn on their picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_app.core.arrays import Image
from edge_app.core.findings import UNKNOWN, Finding
from edge_app.core.payloads import Areas

Colour = tuple[int, int, int]
RED, GREEN, AMBER, WHITE = (40, 40, 230), (60, 170, 40), (0, 170, 240), (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
PLAIN_SIDE = 900
"""Pixels. In a larger picture, lines and text grow with it, so that they can be read when it is shown whole."""
BOX_LINE, ZONE_LINE, TEXT_PADDING = 2, 3, 2
"""Pixels."""
CAPTION_SCALE, ZONE_NAME_SCALE = 0.45, 0.8
"""In OpenCV's font units. A caption must fit on a pack."""


def draw_findings(image: Image, findings: Sequence[Finding], colour: Colour) -> Image:
    """A copy with each finding boxed and captioned. What was located but not read is amber, with no caption."""
    canvas, zoom = image.copy(), max(max(image.shape) / PLAIN_SIDE, 1)
    for finding in findings:
        text = finding.caption()[0] or ""
        x0, y0, x1, y1 = map(round, finding.box)
        cv2.rectangle(canvas, (x0, y0), (x1, y1), AMBER if text == UNKNOWN else colour, round(BOX_LINE * zoom))
        if text != UNKNOWN:
            (wide, tall), below = cv2.getTextSize(text, FONT, CAPTION_SCALE * zoom, 1)
            corner = x0 + wide + 2 * TEXT_PADDING, y0 + tall + below + TEXT_PADDING
            cv2.rectangle(canvas, (x0, y0), corner, colour, cv2.FILLED)
            baseline = x0 + TEXT_PADDING, y0 + tall + TEXT_PADDING // 2
            cv2.putText(canvas, text, baseline, FONT, CAPTION_SCALE * zoom, WHITE, 1, cv2.LINE_AA)
    return canvas


def draw_areas(image: Image, areas: Areas) -> Image:
    """A copy with zones outlined in green and ignored polygons in red."""
    canvas = image.copy()
    outlines = [(zone.name, zone.polygon, GREEN) for zone in areas.zones]
    outlines += [("ignored", polygon, RED) for polygon in areas.ignore]
    for name, polygon, colour in outlines:
        corners = np.rint(np.multiply(polygon, image.shape[1::-1])).astype(np.int32)
        cv2.polylines(canvas, [corners], True, colour, ZONE_LINE)
        cv2.putText(canvas, name, corners.mean(0).astype(int).tolist(), FONT, ZONE_NAME_SCALE, colour, BOX_LINE)
    return canvas
