"""Each kind of source as a stream of shots. A shot is only decoded to pixels if somebody wants it."""

import logging
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2

from edge_app.cameras.video import TIMEOUT_S, VIDEO_SUFFIXES, Capture, Shots, stream_shots, video_shots
from edge_app.core.arrays import Image
from edge_app.core.config import PICAMERA, Camera
from edge_app.core.errors import AisledError
from edge_app.core.images import is_picture, list_files, read_image, shrink

log = logging.getLogger(__name__)
DEFAULT_SIZE_WH = (1280, 720)
"""What an attached camera is asked for, unless `resolution` is set."""
ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
MANUAL_FOCUS, CONTINUOUS_FOCUS = 0, 2
"""libcamera's values for `AfMode`."""
LEAST_GAIN = 1.15
"""An analogue gain this near to 1 cannot fall further, so only a shorter shutter avoids over-exposure."""
PICAMERA_BUFFERS = 3
"""One being filled, one being read and one spare; each more is a frame's worth of memory."""


def open_source(camera: Camera) -> Shots:
    """Raises `AisledError` when the source fails; only a file or folder ends."""
    match camera.kind:
        case "picamera":
            return _picamera(camera)
        case "folder":
            return _folder(Path(camera.source), max(map(camera.rate_of, camera.tasks)))
        case "video":
            return video_shots(Path(camera.source))
        case "stream":
            return stream_shots(camera.address, camera.name)
        case "device":
            return _usb_camera(camera)


def upright(image: Image, camera: Camera) -> Image:
    """Apply the camera's resolution and rotation."""
    if camera.resolution:
        scale = min(camera.resolution[0] / image.shape[1], camera.resolution[1] / image.shape[0])
        image = shrink(image, round(max(image.shape) * scale))
    return cv2.rotate(image, ROTATIONS[camera.rotation]) if camera.rotation else image


def _decoded(image: Image) -> Image:
    return image


def _folder(folder: Path, rate: float) -> Shots:
    readable = 0
    for path in list_files(folder):
        if path.suffix.lower() in VIDEO_SUFFIXES:
            log.warning("%s is skipped, since a folder plays only its pictures; make the video a source itself", path)
        if not is_picture(path):
            continue
        try:
            image = read_image(path)
        except AisledError as error:
            log.warning("%s", error)
            continue
        yield readable / rate, partial(_decoded, image)
        readable += 1
    if not readable:
        raise AisledError(f"{folder} holds no readable picture; put some there")


def _usb_camera(camera: Camera) -> Shots:
    opened = cv2.VideoCapture(camera.source, cv2.CAP_V4L2)
    # Uncompressed, a USB 2 camera manages only a few large frames a second.
    opened.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    width, height = camera.resolution or DEFAULT_SIZE_WH
    opened.set(cv2.CAP_PROP_FRAME_WIDTH, width)
    opened.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
    with closing(Capture(opened, camera.source)) as device:
        while device.grab():
            yield None, device.pixels
    raise AisledError(f"{camera.source} stopped giving frames; check its cable and power")


class ShutterLimit:
    """libcamera has no upper bound for the shutter. So in dim light it is held at the limit, and the gain adapts."""

    def __init__(self, device: Any, limit_ms: float):
        self._device, self._limit_us, self._held = device, round(limit_ms * 1000), False

    def adjust(self, metadata: dict[str, float]) -> None:
        dim = metadata["AnalogueGain"] > LEAST_GAIN if self._held else metadata["ExposureTime"] > self._limit_us
        if dim != self._held:
            self._held = dim
            self._device.set_controls({"ExposureTime": self._limit_us if dim else 0})  # 0 is automatic


def _focus_controls(device: Any, focus_m: float | None) -> dict[str, float]:
    if "AfMode" in device.camera_controls:  # the lens position is in dioptres
        return {"AfMode": MANUAL_FOCUS, "LensPosition": 1 / focus_m} if focus_m else {"AfMode": CONTINUOUS_FOCUS}
    if focus_m:
        raise AisledError("this Pi camera has a fixed lens; remove focus_m")
    return {}


def _picamera(camera: Camera) -> Shots:
    try:
        module = import_module("picamera2")
    except ImportError:
        raise AisledError(
            "picamera2 is missing; install python3-picamera2 with apt, and make the venv with --system-site-packages"
        ) from None
    match = PICAMERA.fullmatch(camera.source)
    number = int(match[1]) if match and match[1] else 0
    try:
        with closing(module.Picamera2(number)) as device:
            main = {"size": camera.resolution or DEFAULT_SIZE_WH, "format": "RGB888"}  # which gives B, G, R arrays
            controls = _focus_controls(device, camera.focus_m)
            device.configure(
                device.create_video_configuration(main=main, controls=controls, buffer_count=PICAMERA_BUFFERS)
            )
            device.start()
            shutter = ShutterLimit(device, camera.max_shutter_ms) if camera.max_shutter_ms else None
            while True:
                try:
                    (image,), metadata = device.capture_arrays(["main"], wait=TIMEOUT_S)
                except TimeoutError:
                    device.cancel_all_and_flush()
                    raise AisledError("the Pi camera stopped giving frames; check its ribbon cable") from None
                if shutter:
                    shutter.adjust(metadata)
                yield None, partial(_decoded, image)
    except (RuntimeError, IndexError, OSError) as error:
        raise AisledError(f"the Pi camera failed ({error}); check it with `rpicam-hello --list-cameras`") from None
