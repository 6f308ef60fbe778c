"""The `expiry` event and alert: what they carry, and what is stored with an alert."""

from collections.abc import Iterable

from pydantic import BaseModel

from edge_app.core.alert_kinds import DONE, FALSE_ALARM, TAKE_ON, AlertKind
from edge_app.core.payloads import Details, Event, details_of
from edge_app.features.barcode.findings import Barcode
from edge_app.features.expiry.findings import PrintedDate
from edge_app.features.shelf.events import ShelfProduct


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
    expected: str | None


def _subject(event: Event) -> Iterable[str | None]:
    details = details_of(event, ExpiryDetails)
    names: list[str | None] = [code.name or code.gtin for code in details.barcodes or []]
    names += [product.name or product.sku for product in details.products or []]
    dates = [printed.date for printed in details.dates or []]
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
