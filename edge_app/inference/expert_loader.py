"""The expert for whoever wants it, or the reason that there is none. Nothing stops for want of it."""

from functools import cached_property
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from edge_app.core.errors import AisledError
from edge_app.inference.expert import Expert, find_expert

ExpertState = Literal["on", "off", "missing", "broken"]
NOT_FETCHED = "the expert is not fetched, so accuracy is lower; get it with `aisled models fetch`"
TURNED_OFF = "the expert is turned off, so accuracy is lower"
_IN_USE = WeakValueDictionary[tuple[Path, int], Expert]()
"""By file and threads. A reload holds two sets of models for a moment, and must not hold two experts."""


class ExpertLoader:
    """Loads the expert on first use. `models` is a folder of models, such as a bundle's, that may carry it."""

    def __init__(self, wanted: bool = True, threads: int = 1, models: Path | None = None):
        self._wanted, self._threads, self._models = wanted, threads, models

    @cached_property
    def _outcome(self) -> tuple[Expert | None, ExpertState, str | None]:
        if not self._wanted:
            return None, "off", TURNED_OFF
        path = find_expert(self._models)
        if not path:
            return None, "missing", NOT_FETCHED
        try:
            expert = _IN_USE.get((path, self._threads)) or Expert(path, self._threads)
        except AisledError as error:
            return None, "broken", f"accuracy is lower, since {error}"
        _IN_USE[path, self._threads] = expert
        return expert, "on", None

    @property
    def expert(self) -> Expert | None:
        return self._outcome[0]

    @property
    def state(self) -> ExpertState:
        return self._outcome[1]

    @property
    def why_not(self) -> str | None:
        """For the user: what is lost and, unless they chose it, how to mend it."""
        return self._outcome[2]
