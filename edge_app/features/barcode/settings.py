"""The barcode feature's config keys."""

from typing import Annotated

from pydantic import AfterValidator

from edge_app.core.settings import In, Settings
from edge_app.features.barcode.in_store import checked_layout


class BarcodeSettings(Settings):
    """How the store's own codes are laid out."""

    in_store_codes: Annotated[tuple[Annotated[str, AfterValidator(checked_layout)], ...], In.TOP] = ()
    """Layouts that are tried before the usual ones."""
