"""Frames from a robot's own program, whether they come by a Python call, the socket or a command."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from pydantic import ValidationError

from edge_app.cameras.poses import taken_at
from edge_app.cameras.sources import upright
from edge_app.core.arrays import Image
from edge_app.core.clock import plausible
from edge_app.core.errors import AisledError
from edge_app.core.frames import Frame
from edge_app.core.images import read_image, to_bgr
from edge_app.core.payloads import Pose
from edge_app.core.requests import PushedFrame
from edge_app.core.sections import explain
from edge_app.daemon.pipeline import Pipeline

MOST_PIXELS = 20_000_000
"""Above a 16-megapixel sensor's frames, and 60 MB once decoded."""
LEAST_SIDE = 64
"""Pixels, as for a camera's `resolution`."""


def pose_from(numbers: Iterable[float], frame: str = "map") -> Pose:
    """A longer list is refused: cut short, a position and a quaternion would give the height as the yaw."""
    try:
        x, y, yaw = numbers
    except (TypeError, ValueError):
        raise AisledError("a pose is three numbers: x, y and yaw") from None
    try:
        return Pose(x=x, y=y, yaw=yaw, frame=frame)
    except ValidationError as error:
        raise AisledError(f"pose.{explain(error)}") from None


def push_frame(pipeline: Pipeline, about: PushedFrame, picture: Image | bytes | bytearray | memoryview) -> bool:
    """Whether the frame is used, which a dark, covered or frozen one is not. `picture` may be an encoded file."""
    pushed = {name: one.camera for name, one in pipeline.watchers.items() if one.camera.kind == "pushed"}
    if about.camera not in pushed:
        names = ", ".join(pushed) or "none"
        raise AisledError(f'no camera {about.camera!r} has source = "pushed" in the config; those that have: {names}')
    if isinstance(picture, bytes | bytearray | memoryview):
        image = read_image(bytes(picture), most_pixels=MOST_PIXELS)
    else:
        image = to_bgr(picture)
    height, width = image.shape[:2]
    if height * width > MOST_PIXELS or min(height, width) < LEAST_SIDE:
        raise AisledError(
            f"the frame is {width}x{height}; send one with sides from {LEAST_SIDE} pixels, "
            f"of at most {MOST_PIXELS // 10**6} megapixels"
        )
    image = upright(image, pushed[about.camera]).copy()  # the robot's driver will write into its buffer again
    # A simulator counts its time from 1970. Timers go by arrival in any case, since a robot's clock may jump.
    taken = about.time.astimezone(UTC) if about.time and plausible(about.time) else datetime.now(UTC)
    frame = Frame(image, clock := time.monotonic(), taken, about.pose)
    if about.wait:
        return pipeline.see_and_wait(about.camera, frame, taken_at(taken, clock))
    pipeline.see(about.camera, frame, taken_at(taken, clock))
    return True
