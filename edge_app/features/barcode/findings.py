"""What the barcode task finds."""

from dataclasses import dataclass

from edge_app.core.arrays import Box


@dataclass(frozen=True, slots=True)
class Barcode:
    """A code that was read, with its product if the catalogue has it."""

    box: Box
    gtin: str
    symbology: str
    score: float
    batch: str | None = None
    expiry: str | None = None
    """From a GS1 code, as YYYY-MM-DD or YYYY-MM."""
    sku: str | None = None
    name: str | None = None
    amount: int | None = None
    """The digits of an in-store code that hold its weight or price."""
    weight_kg: float | None = None
    price: str | None = None
    """As text with a point. Weight and price come from a GS1 code, or from an in-store code whose layout is known."""

    def caption(self) -> tuple[str | None, ...]:
        return self.gtin, self.symbology, self.name, self.batch, self.expiry
