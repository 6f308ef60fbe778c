"""One frame as every feature of a camera sees it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

from edge_app.core.appearance import changed_pixels
from edge_app.core.arrays import Image
from edge_app.core.frames import Frame
from edge_app.core.payloads import Areas, Light

T = TypeVar("T")
View = Literal["trusted", "doubtful", "moved"]
"""Whether a fixed camera looks where it should. A doubtful view has shifted, though not yet for long enough to say."""
LOOK_AGAIN_S = 4
"""A lens that comes into focus changes too little to notice, so even a still scene is looked at this often."""


class EmptyFrames:
    """For one camera, the last frame in which each task found nothing."""

    def __init__(self) -> None:
        self._last = WeakKeyDictionary[Any, tuple[float, Image]]()  # weak, so that replaced models are freed

    def run(self, task: Callable[[Image], list[T]], frame: Frame) -> list[T]:
        """Run a task, unless the scene has not changed since it last found nothing."""
        if last := self._last.get(task):
            clock, small = last
            comparable = frame.clock - clock < LOOK_AGAIN_S and small.shape == frame.small.shape
            if comparable and not changed_pixels(frame.small, small).any():
                return []
        if found := task(frame.image):
            self._last.pop(task, None)
        else:
            self._last[task] = frame.clock, frame.small
        return found


@dataclass
class Scene:
    """A frame with its view and areas. Whatever is found in it is found once, on first use, for all features."""

    frame: Frame
    view: View
    areas: Areas
    empty_frames: EmptyFrames
    light: Light | None = None
    """None in good light."""
    _found: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, find: Callable[..., T], *arguments: Hashable) -> T:
        """The result of `find(image, *arguments)`. Callers share it, so none may change it."""
        key = find, arguments
        if key not in self._found:
            self._found[key] = find(self.frame.image, *arguments)
        found: T = self._found[key]
        return found

    def findings(self, task: Callable[[Image], list[T]]) -> list[T]:
        """As `once`, for a task that is spared the frames of a still scene in which it has just found nothing."""
        if task not in self._found:
            self._found[task] = self.empty_frames.run(task, self.frame)
        return list(self._found[task])
