"""The `expiry` event and alert: what they carry, and what is stored with an alert."""

from collections.abc import Iterable

from pydantic import BaseModel

from edge_app.core.alert_kinds import DONE, FALSE_ALARM, TAKE_ON, AlertKind
from edge_app.core.payloads import Details, Event, details_of
from edge_app.features.barcode.findings import Barcode
from edge_app.features.expiry.findings import PrintedDate
from edge_app.features.expiry.looks import differ
from edge_app.features.shelf.events import ShelfProduct

TOO_MANY = "too_many"
"""The cause of the alert that says that a camera has as many others open as it may."""


class ExpiryDetails(Details):
    """The keys of an `expiry` event."""

    dates: list[PrintedDate] | None = None
    barcodes: list[Barcode] | None = None
    products: list[ShelfProduct] | None = None
    expected: str | None = None


class Batch(BaseModel):
    """What the packs of one alert have in common."""

    product: str | None
    """A GTIN, or else a SKU."""
    date: str | None
    """Or its readings, joined by "or"."""
    expected: str | None
    look: list[float] | None = None
    """The colours around the date, for a pack whose product is not known."""
    overflow: bool = False
    """Marks the one alert that stands for all the packs that found no room for their own."""

    def takes_in(self, other: "Batch") -> bool:
        same = (self.product, self.date, self.expected) == (other.product, other.date, other.expected)
        return same and not self.overflow and not differ(self.look, other.look)


def _subject(event: Event) -> Iterable[str | None]:
    if event.cause == TOO_MANY:
        return ["More dates to check than can be listed"]
    details = details_of(event, ExpiryDetails)
    names: list[str | None] = [code.name or code.gtin for code in details.barcodes or []]
    names += [product.name or product.sku for product in details.products or []]
    dates = [printed.date or " or ".join(printed.readings) for printed in details.dates or []]
    if details.dates and details.dates[0].assumed:
        dates[0] += " (year assumed)"
    return [*names[:1], event.cause, *dates[:1]]


EXPIRY = AlertKind(
    "expiry",
    "Date to check",
    priority=60,
    actions=(TAKE_ON, DONE, FALSE_ALARM),
    memory=Batch,
    subject=_subject,
    headline="{subject}",
    work_list="dates",
)
