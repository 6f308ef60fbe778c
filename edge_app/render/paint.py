"""Brushes that every renderer shares."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image

T = TypeVar("T")
Colour = tuple[int, int, int]
LETTERS = "ABCDEFGHIKLMNOPRSTUVWaaeeiioouulmnrstkbdg"


def pick(rng: Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def colour(rng: Generator, saturation: tuple[int, int] = (0, 255), value: tuple[int, int] = (30, 255)) -> Colour:
    hsv = np.array([[[rng.integers(180), rng.integers(*saturation), rng.integers(*value)]]], np.uint8)
    blue, green, red = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0].tolist()
    return blue, green, red


def filled(size_wh: tuple[int, int], bgr: Sequence[float]) -> Image:
    return cv2.merge([np.full(size_wh[::-1], np.clip(value, 0, 255), np.uint8) for value in bgr])


def noise(rng: Generator, size_wh: tuple[int, int], cells_wh: tuple[int, int]) -> Array:
    """Smooth noise of about unit deviation that varies `cells_wh` times across the picture."""
    return cv2.resize(rng.standard_normal(cells_wh[::-1], np.float32), size_wh, interpolation=cv2.INTER_CUBIC)


def shade(image: Image, gain: Array) -> Image:
    """Multiply the colours by a map of any size, stretched over the image. Alpha is left alone."""
    gain = cv2.resize(np.clip(gain * 100, 0, 255).astype(np.uint8), image.shape[1::-1])
    return cv2.multiply(image, cv2.merge([gain] * 3 + [np.full_like(gain, 100)] * (image.shape[2] - 3)), scale=0.01)


def blend(under: Image, over: Image, alpha: Array) -> Image:
    """`alpha` is a byte a pixel."""
    mask = cv2.merge([alpha] * 3)
    return cv2.add(cv2.multiply(over, mask, scale=1 / 255), cv2.multiply(under, 255 - mask, scale=1 / 255))


def paste(canvas: Image, cutout: Image, x: int, y: int) -> None:
    """Lay a BGRA cut-out with its top left at x, y. It may hang over the edge."""
    x0, y0 = max(x, 0), max(y, 0)
    x1, y1 = min(x + cutout.shape[1], canvas.shape[1]), min(y + cutout.shape[0], canvas.shape[0])
    if x1 > x0 and y1 > y0:
        part = cutout[y0 - y : y1 - y, x0 - x : x1 - x]
        over = cv2.cvtColor(part, cv2.COLOR_BGRA2BGR)
        canvas[y0:y1, x0:x1] = blend(canvas[y0:y1, x0:x1], over, cv2.extractChannel(part, 3))


def opaque(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)


def trim(cutout: Image) -> Image:
    x, y, width, height = cv2.boundingRect((cutout[..., 3] > 127).astype(np.uint8))
    return cutout[y : y + height, x : x + width] if width else cutout


def turn(cutout: Image, degrees: float) -> Image:
    height, width = cutout.shape[:2]
    side = int(np.hypot(width, height)) + 2
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    return trim(cv2.warpAffine(cutout, matrix, (side, side)))


def word(rng: Generator, length: int) -> str:
    return "".join(pick(rng, LETTERS) for _ in range(length))


def write(image: Image, text: str, xywh: Sequence[float], ink: Colour, font: int = 0, weight: int = 2) -> None:
    """Stretch a line of text over a rectangle."""
    (width, height), below = cv2.getTextSize(text, font, 1, weight)
    mask = np.zeros((height + below + 2, width + 2), np.uint8)
    cv2.putText(mask, text, (1, height), font, 1, (255,), weight, cv2.LINE_AA)
    size = max(int(xywh[2]), 1), max(int(xywh[3]), 1)
    letters = cv2.merge([filled(size, ink), cv2.resize(mask, size, interpolation=cv2.INTER_AREA)])
    paste(image, letters, int(xywh[0]), int(xywh[1]))


def recolour(image: Image, rng: Generator, spread: float | None = None) -> Image:
    """Turn the hues: as another flavour of one brand would have them, or by about `spread` radians."""
    angle = rng.normal(0, spread) if spread else rng.uniform(0.5, 2 * np.pi - 0.5)
    matrix = np.eye(image.shape[2])
    matrix[:3, :3] = cv2.Rodrigues(np.full(3, angle / np.sqrt(3)))[0]
    return cv2.transform(image, matrix)


def expose(image: Image, rng: Generator, gain: tuple[float, float] = (0.7, 1.35), cast: float = 0.05) -> Image:
    """Exposure, white balance, saturation, haze and tone curve."""
    saturation = rng.uniform(0.7, 1.25)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    mix *= (log_uniform(rng, *gain) * np.exp(rng.normal(0, cast, 3)))[:, None]
    image = cv2.transform(image, np.column_stack([mix, np.full(3, rng.uniform(-12, 18))]))
    return cv2.LUT(image, (np.linspace(0, 1, 256) ** log_uniform(rng, 0.75, 1.35) * 255).astype(np.uint8))


def soften(image: Image, rng: Generator, least_scale: float = 0.4) -> Image:
    """Lost resolution, and sometimes camera shake or a phone's sharpening."""
    height, width = image.shape[:2]
    if rng.random() < 0.45:
        scale = rng.uniform(least_scale, 1)
        image = cv2.resize(cv2.resize(image, None, fx=scale, fy=scale), (width, height))
    chance = rng.random()
    if chance < 0.15:
        return cv2.blur(image, pick(rng, [(3, 1), (5, 1), (1, 3), (3, 3)]))
    return cv2.addWeighted(image, 1.8, cv2.blur(image, (3, 3)), -0.8, 0) if chance < 0.35 else image


def photograph(image: Image, rng: Generator, least_scale: float = 0.4) -> Image:
    """What uneven light, a lens, a sensor and JPEG do to a scene."""
    metered = float(np.clip((120 / (image[::8, ::8].mean() + 1)) ** 0.5, 0.75, 1.3))
    image = expose(shade(image, 1 + noise(rng, (12, 12), (3, 3)) * 0.1), rng, (0.68 * metered, 1.35 * metered))
    image = soften(image, rng, least_scale)
    if rng.random() < 0.4:
        grain = rng.integers(0, rng.integers(4, 24), image.shape, np.uint8)
        image = cv2.addWeighted(image, 1, grain, 1, -float(grain[0].mean()))
    if rng.random() < 0.7:
        packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])[1]
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return image
