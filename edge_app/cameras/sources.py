"""Each kind of source as a stream of shots. A shot is only decoded to pixels if somebody wants it."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import Path

import cv2

from edge_app.core.arrays import Image
from edge_app.core.config import PICAMERA, Camera
from edge_app.core.errors import AisledError
from edge_app.core.images import MAX_PIXELS, list_images, read_image, shrink

log = logging.getLogger(__name__)
Shots = Generator[tuple[float | None, Callable[[], Image]], None, None]
"""Each with its time in the file, or None from a live source."""
TIMEOUT_S = 5
ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def open_source(camera: Camera) -> Shots:
    """Raises `AisledError` when the source fails; only a file or folder ends."""
    match camera.kind:
        case "picamera":
            return _picamera(camera)
        case "folder":
            return _folder(Path(camera.source), max(map(camera.rate_of, camera.tasks)))
        case "video":
            return video_shots(Path(camera.source))
        case _:
            return _live(camera)


def upright(image: Image, camera: Camera) -> Image:
    """Apply the camera's resolution and rotation."""
    if camera.resolution:
        scale = min(camera.resolution[0] / image.shape[1], camera.resolution[1] / image.shape[0])
        image = shrink(image, round(max(image.shape) * scale))
    return cv2.rotate(image, ROTATIONS[camera.rotation]) if camera.rotation else image


def _grabs(capture: cv2.VideoCapture, name: str) -> Generator[Callable[[], Image], None, None]:
    def pixels() -> Image:
        if (image := capture.retrieve()[1]) is None:
            raise AisledError(f"{name} gave a frame that cannot be decoded; check its format")
        return image

    try:
        if not capture.isOpened():
            raise AisledError(f"{name} cannot be opened; check that it is there, whole, and open to this user")
        if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise AisledError(f"{name} has frames of over {MAX_PIXELS // 10**6} megapixels; scale them down")
        while capture.grab():
            yield pixels
    finally:
        capture.release()


def video_shots(path: Path) -> Shots:
    # One decoding thread: FFmpeg's default keeps a frame for each core.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    step = 1 / max(capture.get(cv2.CAP_PROP_FPS), 0.01)
    moment: float | None = None
    with closing(_grabs(capture, f"the video {path}")) as grabs:
        for pixels in grabs:
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            moment = 0 if moment is None else stamp if stamp > moment else moment + step
            yield moment, pixels
    if moment is None:
        raise AisledError(f"the video {path} has no frame that can be decoded; save it as H.264")


def _folder(folder: Path, rate: float) -> Shots:
    readable = 0
    for path in list_images(folder):
        try:
            image = read_image(path)
        except AisledError as error:
            log.warning("%s", error)
            continue
        yield readable / rate, partial(lambda pixels: pixels, image)
        readable += 1
    if not readable:
        raise AisledError(f"{folder} holds no readable picture; put some there")


def _live(camera: Camera) -> Shots:
    if camera.kind == "device":
        capture = cv2.VideoCapture(camera.source, cv2.CAP_V4L2)
        # Uncompressed, a USB 2 camera manages only a few large frames a second.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        for setting, value in zip(
            (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT), camera.resolution or (1280, 720), strict=True
        ):
            capture.set(setting, value)
    else:
        wait = TIMEOUT_S * 1000
        settings = [
            cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
            wait * 2,
            cv2.CAP_PROP_READ_TIMEOUT_MSEC,
            wait,
            cv2.CAP_PROP_N_THREADS,
            1,
        ]
        capture = cv2.VideoCapture(camera.address, cv2.CAP_FFMPEG, settings)
    # A stream's address may hold a password, so messages leave it out.
    name = camera.source if camera.kind == "device" else "the stream"
    with closing(_grabs(capture, name)) as grabs:
        yield from ((None, pixels) for pixels in grabs)
    raise AisledError(f"{name} stopped giving frames; check its cable and power")


def _picamera(camera: Camera) -> Shots:
    try:
        module = import_module("picamera2")
    except ImportError:
        raise AisledError(
            "picamera2 is missing; install python3-picamera2 with apt, and make the venv with --system-site-packages"
        ) from None
    number = PICAMERA.fullmatch(camera.source)
    try:
        with closing(module.Picamera2(int((number and number[1]) or 0))) as device:
            controls: dict[str, object] = {}
            if "AfMode" in device.camera_controls:  # 0 is manual and 2 continuous; the lens position is in dioptres
                controls = {"AfMode": 0, "LensPosition": 1 / camera.focus_m} if camera.focus_m else {"AfMode": 2}
            elif camera.focus_m:
                raise AisledError("this Pi camera has a fixed lens; remove focus_m")
            main = {"size": camera.resolution or (1280, 720), "format": "RGB888"}  # which gives B, G, R arrays
            device.configure(device.create_video_configuration(main=main, controls=controls, buffer_count=3))
            device.start()
            limit_us, held = round((camera.max_shutter_ms or 0) * 1000), False
            while True:
                try:
                    (image,), metadata = device.capture_arrays(["main"], wait=TIMEOUT_S)
                except TimeoutError:
                    device.cancel_all_and_flush()
                    raise AisledError("the Pi camera stopped giving frames; check its ribbon cable") from None
                # libcamera has no upper bound for the shutter. So it is held at the limit, with the gain
                # automatic, until that gain is 1 and only a shorter shutter can avoid over-exposure.
                if limit_us and held != (
                    hold := metadata["AnalogueGain"] > 1.15 if held else metadata["ExposureTime"] > limit_us
                ):
                    device.set_controls({"ExposureTime": limit_us if (held := hold) else 0})
                yield None, partial(lambda pixels: pixels, image)
    except (RuntimeError, IndexError, OSError) as error:
        raise AisledError(f"the Pi camera failed ({error}); check it with `rpicam-hello --list-cameras`") from None
