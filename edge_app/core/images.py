"""Reading, resizing and encoding pictures."""

import io
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from edge_app.core.arrays import Image
from edge_app.core.errors import AisledError

if TYPE_CHECKING:
    import PIL.Image

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".mpo", ".png", ".bmp", ".webp", ".tif", ".tiff"),
    *(".heic", ".heif", ".hif", ".avif", ".gif", ".jp2", ".ppm", ".pgm", ".pnm"),
}
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "AVIF", "HEIF", "GIF", "JPEG2000", "PPM")
UNREAD_SUFFIXES = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".jxl", ".psd"}
"""Pictures that are listed only to be refused by name. A raw photo would open as its thumbnail."""
MAX_PIXELS = 64_000_000
"""Above a 50-megapixel phone's photos, and about 200 MB once decoded."""
COMPACT_QUALITY = 70
"""Where bytes are short, more pixels at this JPEG quality show more than fewer at a higher one."""
UNNOTICED_EDGE_PX = 500
"""In a picture this large, a row or column lost at the edge moves no finding."""
warnings.filterwarnings("ignore", "Image size .* exceeds limit", module="PIL")  # ours is the lower limit


def natural_order(path: Path) -> tuple[list[list[str | int]], Path]:
    """A sort key that puts `frame8` before `frame10`."""
    names = (re.split("([0-9]+)", name.casefold()) for name in path.parts)
    return [[int(run) if index % 2 else run for index, run in enumerate(runs)] for runs in names], path


def list_files(folder: Path, pattern: str = "*") -> list[Path]:
    """In natural order, without hidden files such as the `._` twins that macOS leaves."""
    paths = (path for path in folder.glob(pattern) if not path.name.startswith(".") and not path.is_dir())
    return sorted(paths, key=natural_order)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES | UNREAD_SUFFIXES


def list_images(folder: Path, pattern: str = "*") -> list[Path]:
    return [path for path in list_files(folder, pattern) if is_picture(path)]


def read_image(source: str | Path | bytes, keep_alpha: bool = False, most_pixels: int = MAX_PIXELS) -> Image:
    """Decode to 8-bit BGR, upright by the EXIF tag. Transparency is laid on white unless `keep_alpha` is set."""
    import pi_heif  # only here, since a daemon on live cameras has no use for their memory
    import PIL.Image
    import PIL.ImageOps

    pi_heif.register_heif_opener()
    source = Path(source) if isinstance(source, str) else source
    name = source if isinstance(source, Path) else "the image"
    if isinstance(source, Path) and source.suffix.lower() in UNREAD_SUFFIXES:
        raise AisledError(f"{name} is in a format that aisled does not read; save it as JPEG")
    try:
        with PIL.Image.open(source if isinstance(source, Path) else io.BytesIO(source), formats=FORMATS) as picture:
            if picture.width * picture.height > most_pixels:
                raise PIL.Image.DecompressionBombError
            if (picture.format, picture.mode) == ("JPEG", "RGB"):
                return _photo(source.read_bytes() if isinstance(source, Path) else source)
            PIL.ImageOps.exif_transpose(picture, in_place=True)
            return _pixels(picture, keep_alpha)
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise AisledError(f"{name} has over {most_pixels // 10**6} megapixels; scale it down") from None
    except FileNotFoundError:
        raise AisledError(f"{name} does not exist; check the path") from None
    except PIL.UnidentifiedImageError:
        raise AisledError(f"{name} is not a {', '.join(FORMATS)} picture; save it as one") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise AisledError(f"{name} cannot be read ({str(error).strip()}); copy or save it again") from None


def _photo(jpeg: bytes) -> Image:
    """Pillow decodes as fast, but takes as long again to hand the pixels over."""
    if (image := cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)) is None:
        raise ValueError("it is truncated or damaged")
    return image


def _pixels(picture: "PIL.Image.Image", keep_alpha: bool) -> Image:
    if picture.mode.startswith("I"):  # Pillow clips 16-bit grey to 255 where it should scale
        return to_bgr(np.asarray(picture).astype(np.uint16))
    if picture.has_transparency_data:
        bgra = cv2.cvtColor(np.asarray(picture.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
        return bgra if keep_alpha else to_bgr(bgra)
    return cv2.cvtColor(np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB")), cv2.COLOR_RGB2BGR)


def to_bgr(image: Image) -> Image:
    """Bring a grey, BGR or BGRA array of 8 or 16 bits to 8-bit BGR."""
    shape = getattr(image, "shape", ())
    if len(shape) not in (2, 3) or shape[2:] not in ((), (1,), (3,), (4,)) or not image.size:
        raise AisledError(f"an image must be an array of height x width with 1, 3 or 4 channels, not of shape {shape}")
    if image.dtype == np.uint16:
        image = (image >> 8).astype(np.uint8)
    elif image.dtype != np.uint8:
        raise AisledError(f"an image must be uint8 or uint16, not {image.dtype}; scale it to 0..255 and convert it")
    if shape[2:] == (4,):
        return 255 - cv2.multiply(255 - image[..., :3], cv2.merge([image[..., 3]] * 3), scale=1 / 255)
    return image if shape[2:] == (3,) else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


def to_grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def resize(image: Image, size_wh: tuple[int, int]) -> Image:
    """Resize without aliasing: exact halvings, which OpenCV does quickly, then one bilinear step."""
    while True:
        height, width = image.shape[:2]
        too_wide, too_tall = width >= 2 * size_wh[0], height >= 2 * size_wh[1]
        if not (too_wide or too_tall):
            return cv2.resize(image, size_wh)
        if not too_wide and height % 2 == 0:
            image = cv2.addWeighted(image[::2], 0.5, image[1::2], 0.5, 0)
        elif too_wide and too_tall and min(height, width) > UNNOTICED_EDGE_PX:
            image = halved(image)
        else:  # an axis that needs no halving goes straight to its size
            image = cv2.resize(image, (width // 2 if too_wide else size_wh[0], height // 2 if too_tall else size_wh[1]))


def halved(image: Image) -> Image:
    """An odd last row or column is dropped, since OpenCV is twice as quick without."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height))


def shrink(image: Image, longest: int) -> Image:
    height, width = image.shape[:2]
    scale = longest / max(height, width)
    return image if scale >= 1 else resize(image, (max(round(width * scale), 1), max(round(height * scale), 1)))


def encode_within(image: Image, most_bytes: int) -> bytes:
    """A JPEG, made smaller until it fits."""
    while len(jpeg := encode(image, quality=COMPACT_QUALITY)) > most_bytes and max(image.shape[:2]) > 1:
        image = shrink(image, int(max(image.shape[:2]) * min((most_bytes / len(jpeg)) ** 0.5, 0.9)) or 1)
    return jpeg


def encode(image: Image, suffix: str = ".jpg", quality: int = 85) -> bytes:
    return cv2.imencode(suffix, image, [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else [])[1].tobytes()
