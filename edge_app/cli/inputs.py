"""The pictures and videos that `aisled analyze` is given."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from edge_app.cameras.containers import has_video_header
from edge_app.cameras.video import VIDEO_SUFFIXES, video_shots
from edge_app.core.arrays import Image
from edge_app.core.errors import AisledError
from edge_app.core.images import is_picture, list_files, read_image


def is_video(path: Path) -> bool:
    """By its suffix, or else by its first bytes, since recorders make up suffixes of their own."""
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return True
    with suppress(OSError):
        return not is_picture(path) and path.is_file() and has_video_header(path)
    return False


def files_of(path: Path) -> list[Path]:
    """A folder's pictures and videos at any depth. A folder with none stands for itself, to be reported in its turn."""
    found = [one for one in list_files(path, "**/*") if is_picture(one) or is_video(one)] if path.is_dir() else []
    return found or [path]


def pictures_of(path: Path) -> Iterator[tuple[dict[str, Any], Image]]:
    """Each picture, after the keys that say where it is from."""
    if path.is_dir():
        raise AisledError(f"{path} holds no pictures or videos; check the folder")
    if not is_video(path):
        yield {"image": str(path)}, read_image(path)
        return
    shots = tqdm(video_shots(path), path.name, unit="frame", delay=2, leave=False, disable=None)
    for number, (moment, pixels) in enumerate(shots):
        yield {"image": str(path), "frame": number, "time": round(moment or 0, 3)}, pixels()
