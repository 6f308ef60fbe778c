"""The `price` event and alert: what they carry, and what is stored with an alert."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from edge_app.core.alert_kinds import DONE, FALSE_ALARM, TAKE_ON, AlertKind
from edge_app.core.arrays import Box
from edge_app.core.payloads import Details, Event, Pose, details_of
from edge_app.features.price.prices import Price

CAUSES = {"wrong": "wrong_price", "missing": "no_label"}
"""An alert's `cause`, by the state of its label."""


class CheckedLabel(BaseModel):
    """A shelf label, or the place of a missing one, beside the price that it should show."""

    box: Box
    score: float
    price: str | None = None
    quantity: int = 1
    cents_in_doubt: bool = False
    whole_units: int | None = None
    """Given in place of `price` when the cents are in doubt, so that no subscriber takes a guess for the price."""
    gtin: str | None = None
    sku: str | None = None
    name: str | None = None
    expected: str | None = None
    state: Literal["right", "wrong", "missing", "unsure"]

    @property
    def shown(self) -> Price | None:
        text = self.price or self.whole_units
        return Price(str(text), self.quantity, self.cents_in_doubt) if text else None

    def as_reported(self) -> "CheckedLabel":
        """Whole units that fit can close an alert about them, but they do not show that the label is right."""
        return self.model_copy(update={"state": "unsure"}) if self.cents_in_doubt and self.state == "right" else self


class PriceDetails(Details):
    """The keys of a `price` event. An alert has the place that the planogram gives its product."""

    labels: list[CheckedLabel] | None = None
    aisle: str | None = None
    bay: str | None = None
    shelf: int | None = None
    slot: int | None = None


class LabelFault(BaseModel):
    """What is remembered of a `price` alert across restarts."""

    label: CheckedLabel
    size_wh: tuple[int, int]
    pose: Pose | None = None


def _subject(event: Event) -> Iterable[str | None]:
    return [label.name or label.sku for label in details_of(event, PriceDetails).labels or []][:1]


def _note(event: Event) -> str | None:
    for label in details_of(event, PriceDetails).labels or []:
        if label.state == "missing":
            return f"No label; it should say {label.expected}" if label.expected else "No label"
        unread = " (cents not read)" if label.cents_in_doubt else ""
        return f"Label says {label.shown}{unread}, should be {label.expected}"
    return None


PRICE = AlertKind(
    "price",
    "Label to check",
    priority=70,
    actions=(TAKE_ON, DONE, FALSE_ALARM),
    memory=LabelFault,
    subject=_subject,
    headline="{subject}",
    note=_note,
    work_list="prices",
)
