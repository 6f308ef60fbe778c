"""What the price task finds."""

from dataclasses import dataclass
from typing import Literal

from edge_app.core.arrays import Box
from edge_app.core.findings import UNKNOWN
from edge_app.features.price.prices import Price

LabelsSit = Literal["below", "above"]
"""Where labels are, seen from their products: on the shelf's edge below, or over them as on pegs."""


@dataclass(frozen=True, slots=True)
class PriceLabel:
    """A shelf label, with its main price and its code if those could be read."""

    box: Box
    score: float
    """How sure the locator is that this is a shelf label."""
    price: str | None = None
    """As text with a point, such as `12.90` or `160`. None in doubt."""
    gtin: str | None = None
    quantity: int = 1
    """How many the price buys: 2 in "2 for 5"."""
    cents_in_doubt: bool = False
    """Only the whole units of `price` are sure: its cents are a guess or left off. They are under 1% of it."""
    likeliest: str | None = None
    certainty: float = 0
    """The likeliest price, even if it is in doubt, and its chance. Several looks at one label can pool these."""
    sku: str | None = None
    name: str | None = None
    """Of the catalogue's product with that code."""

    @property
    def reading(self) -> Price | None:
        return Price(self.likeliest, self.quantity, self.cents_in_doubt) if self.likeliest else None

    def caption(self) -> tuple[str | None, ...]:
        price = str(self.reading) if self.price else UNKNOWN
        return price, "cents in doubt" if self.price and self.cents_in_doubt else None, self.gtin, self.name
