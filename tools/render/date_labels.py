"""Photos of clearly printed labels. Pillow sets the type, so they share no drawing code with the training strips."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont

from edge_app.core.arrays import Image
from edge_app.render.paint import colour, pick

FONT_FOLDER = Path("/usr/share/fonts/truetype")
FONTS = (
    "dejavu/DejaVuSans.ttf", "dejavu/DejaVuSans-Bold.ttf", "dejavu/DejaVuSansMono.ttf",
    "dejavu/DejaVuSansMono-Bold.ttf", "dejavu/DejaVuSerif.ttf",
    "liberation2/LiberationSans-Regular.ttf", "liberation2/LiberationSans-Bold.ttf",
    "liberation2/LiberationMono-Regular.ttf", "liberation2/LiberationSerif-Bold.ttf",
)  # fmt: skip
EASTERN_FONT = "wqy/wqy-microhei.ttc"
SIZE_WH = (640, 400)
COLUMN = "\t"
"""Parts a line into columns."""


def label_photo(rng: Generator, lines: Sequence[str], clock: str = "") -> Image:
    """A pack with these lines on its label, slightly turned. `clock` is a camera's overlay in one corner."""
    width, height = SIZE_WH
    picture = Picture.new("RGB", SIZE_WH, colour(rng, value=(60, 220)))
    draw = ImageDraw.Draw(picture)
    draw.text((width / 2, 60), "Seeded Crackers", "white", ImageFont.truetype(FONT_FOLDER / FONTS[4], 34), "mm")
    if lines:
        _print_label(rng, draw, [line.split(COLUMN) for line in lines])
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-4, 4), 1)
    image = cv2.warpAffine(np.asarray(picture), turn, SIZE_WH, borderMode=cv2.BORDER_REPLICATE)
    picture = Picture.fromarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 0.9)))
    font = ImageFont.truetype(FONT_FOLDER / pick(rng, FONTS), int(rng.integers(14, 22)))
    x, y, anchor = pick(
        rng, [(12, 12, "lt"), (width - 12, 24, "rt"), (12, height - 30, "lb"), (width - 9, height - 9, "rb")]
    )
    ImageDraw.Draw(picture).text((x, y), clock, "white", font, anchor, stroke_width=1, stroke_fill="black")
    packed = cv2.imencode(".jpg", np.asarray(picture), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 93))])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))


def _print_label(rng: Generator, draw: ImageDraw.ImageDraw, rows: list[list[str]]) -> None:
    eastern = max("".join(cell for row in rows for cell in row)) > "\u3000"
    path, size = FONT_FOLDER / (EASTERN_FONT if eastern else pick(rng, FONTS)), int(rng.integers(22, 37))
    font, gap = ImageFont.truetype(path, size), rng.uniform(1.2, 2.5)
    columns = [max(font.getlength(cell) for cell in column) / size for column in zip(*rows, strict=True)]
    length = sum(columns) + gap * (len(columns) - 1)
    size = min(size, int(0.85 * SIZE_WH[0] / length))
    font, pitch = ImageFont.truetype(path, size), size * rng.uniform(1.15, 1.6)
    left, top = (SIZE_WH[0] - length * size) / 2, 235 - pitch * len(rows) / 2
    draw.rectangle(
        (left - 18, top - 14, SIZE_WH[0] - left + 18, top + pitch * len(rows) + 12), colour(rng, (0, 40), (205, 255))
    )
    centred = rng.random() < 0.3
    for number, row in enumerate(rows):
        x = left
        for cell, column in zip(row, columns, strict=True):
            indent = (column * size - font.getlength(cell)) / 2 if centred else 0
            draw.text((x + indent, top + number * pitch), cell, (25, 25, 30), font)
            x += (column + gap) * size
