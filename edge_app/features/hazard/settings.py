"""The hazard feature's config keys."""

from typing import Annotated

from edge_app.core.payloads import Share
from edge_app.core.sections import Seconds
from edge_app.core.settings import In, Settings


class HazardSettings(Settings):
    """How sure and how lasting a hazard must be to open an alert, and clean floor to close it."""

    hazard_score: Annotated[Share | None, In.ALERTS] = None
    hazard_after_s: Annotated[Seconds, In.ALERTS] = 4
    clean_after_s: Annotated[Seconds, In.ALERTS] = 10
