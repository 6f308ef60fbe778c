"""What all findings have in common. Each feature defines its own, whose field names are those of the JSON output."""

from typing import Protocol

from edge_app.core.arrays import Box

UNKNOWN = "unknown"
"""The caption of something that was located but not read."""


class Finding(Protocol):
    """One thing that a task found in a frame."""

    @property
    def box(self) -> Box: ...

    @property
    def score(self) -> float: ...

    def caption(self) -> tuple[str | None, ...]:
        """What it is, then any details."""
