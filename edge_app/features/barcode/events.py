"""What a `barcode` event carries."""

from edge_app.core.payloads import Details
from edge_app.features.barcode.findings import Barcode
from edge_app.features.shelf.events import ShelfProduct


class BarcodeDetails(Details):
    """The keys of a `barcode` event."""

    barcodes: list[Barcode] | None = None
    products: list[ShelfProduct] | None = None
    """The pack that the code lies on."""
    pack_agrees: bool | None = None
    """Whether the code and the recognised pack under it name the same product."""
