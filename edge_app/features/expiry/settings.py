"""The expiry feature's config keys."""

from typing import Annotated

from pydantic import Field

from edge_app.core.payloads import DateText
from edge_app.core.settings import In, Settings
from edge_app.features.expiry.findings import DateOrder


class ExpirySettings(Settings):
    """How dates are read, and which of them raise an alert."""

    date_order: Annotated[DateOrder | None, In.TOP] = None
    expected_date: Annotated[DateText | None, In.CAMERA] = None
    expiring_days: Annotated[int, Field(ge=0, le=3650), In.ALERTS] = 3
