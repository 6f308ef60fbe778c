"""Findings drawn on their picture."""

from collections.abc import Sequence

import cv2

from edge_app.core.arrays import Image
from edge_app.core.findings import UNKNOWN, Finding
from edge_app.features.hazard.findings import Hazard

RED, GREEN, AMBER = (40, 40, 230), (60, 170, 40), (0, 170, 240)


def draw(image: Image, findings: Sequence[Finding]) -> Image:
    canvas, unit = image.copy(), max(max(image.shape) / 900, 1)
    for finding in findings:
        text = finding.caption()[0] or ""
        colour = RED if isinstance(finding, Hazard) else AMBER if text == UNKNOWN else GREEN
        x0, y0, x1, y1 = map(round, finding.box)
        cv2.rectangle(canvas, (x0, y0), (x1, y1), colour, round(2 * unit))
        if text != UNKNOWN:
            (wide, tall), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45 * unit, 1)
            cv2.rectangle(canvas, (x0, y0), (x0 + wide + 4, y0 + tall + below + 2), colour, -1)
            cv2.putText(
                canvas,
                text,
                (x0 + 2, y0 + tall + 1),
                cv2.FONT_HERSHEY_SIMPLEX,
                0.45 * unit,
                (255, 255, 255),
                1,
                cv2.LINE_AA,
            )
    return canvas
