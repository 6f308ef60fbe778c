"""Reading, resizing and encoding pictures."""

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from edge_app.core.arrays import Image
from edge_app.core.errors import AisledError

if TYPE_CHECKING:
    import PIL.Image

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
MAX_PIXELS = 64_000_000
UNNOTICED = 500
"""Among this many pixels, one lost at the edge moves no finding."""
warnings.filterwarnings("ignore", "Image size .* exceeds limit", module="PIL")  # ours is the lower limit


def list_images(folder: Path, pattern: str = "*") -> list[Path]:
    """Pictures in name order, without hidden files such as the `._` twins that macOS leaves."""
    paths = folder.glob(pattern)
    return sorted(path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith("."))


def read_image(source: str | Path | bytes, keep_alpha: bool = False) -> Image:
    """Decode to 8-bit BGR, upright by the EXIF tag. Transparency is laid on white unless `keep_alpha` is set."""
    import PIL.Image  # only here, since a daemon on live cameras has no use for its memory
    import PIL.ImageOps

    source = Path(source) if isinstance(source, str) else source
    name = source if isinstance(source, Path) else "the image"
    try:
        with PIL.Image.open(source if isinstance(source, Path) else io.BytesIO(source), formats=FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            if (picture.format, picture.mode) == ("JPEG", "RGB"):
                return _photo(source.read_bytes() if isinstance(source, Path) else source)
            PIL.ImageOps.exif_transpose(picture, in_place=True)
            return _pixels(picture, keep_alpha)
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise AisledError(f"{name} has over {MAX_PIXELS // 10**6} megapixels; scale it down") from None
    except FileNotFoundError:
        raise AisledError(f"{name} does not exist; check the path") from None
    except PIL.UnidentifiedImageError:
        raise AisledError(f"{name} is not a {', '.join(FORMATS)} picture; save it as one") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise AisledError(f"{name} cannot be read ({error}); copy or save it again") from None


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


def resize(image: Image, size_wh: tuple[int, int]) -> Image:
    """Resize without aliasing: exact halvings, which OpenCV does quickly, then one bilinear step."""
    while True:
        height, width = image.shape[:2]
        across, down = 1 + (width >= 2 * size_wh[0]), 1 + (height >= 2 * size_wh[1])
        if across == down == 1:
            return cv2.resize(image, size_wh)
        if across == 1 and height % 2 == 0:
            image = cv2.addWeighted(image[::2], 0.5, image[1::2], 0.5, 0)
        elif across == down and min(height, width) > UNNOTICED:
            image = halved(image)
        else:  # an axis that needs no halving goes straight to its size
            image = cv2.resize(
                image, (width // 2 if across > 1 else size_wh[0], height // 2 if down > 1 else size_wh[1])
            )


def halved(image: Image) -> Image:
    """An odd last row or column is dropped, since OpenCV is twice as quick without."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height))


def shrink(image: Image, longest: int) -> Image:
    height, width = image.shape[:2]
    scale = longest / max(height, width)
    return image if scale >= 1 else resize(image, (max(round(width * scale), 1), max(round(height * scale), 1)))


def encode(image: Image, suffix: str = ".jpg", quality: int = 85) -> bytes:
    return cv2.imencode(suffix, image, [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else [])[1].tobytes()
