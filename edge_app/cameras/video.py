"""Video files and RTSP streams, through OpenCV's FFmpeg."""

import logging
import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from edge_app.cameras.containers import HOLE, damage
from edge_app.core.arrays import Image
from edge_app.core.errors import AisledError
from edge_app.core.images import MAX_PIXELS

log = logging.getLogger(__name__)
Shots = Generator[tuple[float | None, Callable[[], Image]], None, None]
"""Each is its time in the file, or None from a live source, and a call that gives its pixels."""

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".avi", ".divx", ".mkv", ".webm", ".wmv", ".asf", ".flv"),
    *(".mpg", ".mpeg", ".m2v", ".vob", ".mod", ".ts", ".mts", ".m2ts", ".m2t", ".ogv", ".mxf", ".dv", ".y4m", ".ivf"),
    *(".h264", ".264", ".avc", ".h265", ".265", ".hevc", ".obu", ".mjpeg", ".mjpg", ".dav"),
}
TIMEOUT_S = 5
"""A live source that gives no frame for this long has stopped."""
BAD_PACKETS = 250
"""A file has ended when this many packets in a row give no frame: ten seconds' worth."""
MOST_LAG_S = 2
"""A stream that stays this far behind, for as long again, is opened anew, which drops what has queued up."""
CLOCK_DRIFT = 0.01
"""The share by which a camera's clock may run slow without that counting as lag."""
BUSY_SHARE = 0.25
"""A lagging stream whose decoding takes this share of a core is too large for the device, not just held up."""
RESIZES_FRAMES = int(cv2.__version__.split(".")[0]) >= 5
"""OpenCV 5 scales every frame to the size of the first. OpenCV 4 paints a smaller frame over part of the last."""
_OPTIONS, _OPTIONS_LOCK = "OPENCV_FFMPEG_CAPTURE_OPTIONS", threading.Lock()


class DamagedVideo(AisledError):
    """Raised after the frames that could be read."""


class Capture:
    """An open camera, file or stream. `grab` decodes the next frame, and `pixels` converts it only if it is wanted."""

    def __init__(self, capture: cv2.VideoCapture, name: str):
        self._capture, self.name = capture, name
        self.grab, self.get, self.close = capture.grab, capture.get, capture.release
        self._last_sample: Image | None = None
        if not capture.isOpened():
            raise AisledError(f"{name} cannot be opened; check that it is there, whole, and open to this user")
        if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            capture.release()
            raise AisledError(f"{name} has frames of over {MAX_PIXELS // 10**6} megapixels; scale them down")

    @property
    def stamp_s(self) -> float:
        return self.get(cv2.CAP_PROP_POS_MSEC) / 1000

    def pixels(self) -> Image:
        if (image := self._capture.retrieve()[1]) is None:
            raise AisledError(f"{self.name} gave a frame that cannot be decoded; check its format")
        return image

    def whole_pixels(self) -> Image:
        """The same, but never a frame that a drop in resolution has garbled."""
        image = self.pixels()
        if not RESIZES_FRAMES:
            sample = image[::8, ::8].copy()
            if self._last_sample is not None and painted_over(self._last_sample, sample):
                raise AisledError(f"{self.name} changed its resolution, which takes OpenCV 5 to follow")
            self._last_sample = sample
        return image


def painted_over(before: Image, now: Image) -> bool:
    """Whether the top of a frame is all new, while its foot, which is no plain bar, is the last frame's to the bit."""
    rows = max(len(now) // 10, 1)
    top_change = cv2.absdiff(before[:rows], now[:rows])
    stale_foot = np.array_equal(before[-rows:], now[-rows:]) and now[-rows:].std(axis=(0, 1)).max() > 1
    return bool(stale_foot and np.mean(top_change > 0) > 0.8 and top_change.mean() > 6)


def video_shots(path: Path) -> Shots:
    """Frames come upright and with square pixels, as a player shows them."""
    # One decoding thread: FFmpeg's default keeps a frame for each core.
    with _OPTIONS_LOCK:
        opened = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    opened.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    moment: float | None = None
    failures, lost_frames = 0, False
    with closing(Capture(opened, f"the video {path}")) as video:
        step_s = 1 / max(video.get(cv2.CAP_PROP_FPS), 0.01)
        codec = int(video.get(cv2.CAP_PROP_FOURCC)).to_bytes(4, "little", signed=True)
        while failures < BAD_PACKETS:
            if not video.grab():
                failures += 1
                continue
            # A recording may start between key frames, so failures before its first frame are no damage.
            lost_frames |= failures > 0 and moment is not None
            failures = 0
            if moment is None:
                moment = 0
            elif video.stamp_s > moment:
                moment = video.stamp_s
            else:  # a bare stream has no times of its own
                moment += step_s
            yield moment, lambda: _with_square_pixels(video)
    if moment is None and codec.upper() == b"AV01":
        raise AisledError(f"the video {path} is AV1, which this OpenCV lacks; install OpenCV 5, or save it as H.264")
    if moment is None:
        raise AisledError(f"the video {path} has no frame that can be decoded; save it as H.264")
    if cause := damage(path) or (HOLE if lost_frames else None):
        raise DamagedVideo(f"the video {path} is damaged ({cause}); copy it again")


def _with_square_pixels(video: Capture) -> Image:
    image = video.whole_pixels()
    wide, tall = video.get(cv2.CAP_PROP_SAR_NUM), video.get(cv2.CAP_PROP_SAR_DEN)
    if wide <= 0 or tall <= 0 or wide == tall or not 1 / 4 <= wide / tall <= 4:
        return image
    if video.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90:
        return cv2.resize(image, None, fx=1, fy=wide / tall)
    return cv2.resize(image, None, fx=wide / tall, fy=1)


class Lag:
    """How far a stream's frames have fallen behind the clock, beyond the shortest delay that they have had."""

    def __init__(self) -> None:
        self._least_delay_s = float("inf")
        self._late_since = float("inf")
        self._last = 0.0

    def too_far(self, stamp_s: float, clock: float) -> bool:
        delay_s = clock - stamp_s
        self._least_delay_s = min(self._least_delay_s + (clock - self._last) * CLOCK_DRIFT, delay_s)
        self._last = clock
        # Some cameras give no times, and the burst after a hiccup in the network catches up by itself.
        late = stamp_s > 0 and delay_s - self._least_delay_s > MOST_LAG_S
        self._late_since = min(self._late_since, clock) if late else float("inf")
        return clock - self._late_since > MOST_LAG_S


def stream_shots(address: str, camera_name: str) -> Shots:
    """Never far behind: a stream that the device cannot decode in time is cut down to its key frames."""
    key_frames_only = False
    while True:
        # A stream's address may hold a password, so messages leave it out.
        with closing(Capture(_open_stream(address, key_frames_only), "the stream")) as stream:
            lag, opened, cpu_s = Lag(), time.monotonic(), time.thread_time()
            while True:
                if not stream.grab():
                    raise AisledError("the stream stopped giving frames; check its cable and power")
                if lag.too_far(stream.stamp_s, time.monotonic()):
                    break
                yield None, lambda: _with_square_pixels(stream)
        if not key_frames_only and time.thread_time() - cpu_s > BUSY_SHARE * (time.monotonic() - opened):
            key_frames_only = True
            log.warning(
                "camera %s: the stream is too large to decode in time, so only its key frames are used; "
                "lower its frame rate or use its sub-stream",
                camera_name,
            )


def _open_stream(address: str, key_frames_only: bool) -> cv2.VideoCapture:
    wait_ms = TIMEOUT_S * 1000
    settings = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: 2 * wait_ms,
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: 2 * wait_ms if key_frames_only else wait_ms,
        cv2.CAP_PROP_N_THREADS: 1,
    }
    # OpenCV takes the decoder's options from the environment alone. It opens one capture at a time in any case.
    with _OPTIONS_LOCK:
        users_own = os.environ.get(_OPTIONS)
        if key_frames_only:
            os.environ[_OPTIONS] = f"{users_own or 'rtsp_flags;prefer_tcp'}|avdiscard;nonkey"
        try:
            return cv2.VideoCapture(address, cv2.CAP_FFMPEG, [number for pair in settings.items() for number in pair])
        finally:
            os.environ.pop(_OPTIONS, None)
            if users_own is not None:
                os.environ[_OPTIONS] = users_own
