"""The `shelf` event and the `gap` and `replan` alerts: what they carry, and what is stored with them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from edge_app.core.alert_kinds import DONE, FALSE_ALARM, TAKE_ON, Action, AlertKind, NoMemory
from edge_app.core.arrays import Box
from edge_app.core.payloads import Details, Event, details_of
from edge_app.features.shelf.findings import Product

LATEST_TOPIC = "shelves"


class ShelfProduct(BaseModel):
    """A pack as events give it: without its candidates."""

    box: Box
    score: float
    sku: str | None
    name: str | None = None
    name_score: float | None = None
    """The chance that `sku` is right."""

    @classmethod
    def of(cls, product: Product) -> "ShelfProduct":
        name_score = product.candidates[0].score if product.sku else None
        return cls(box=product.box, score=product.score, sku=product.sku, name=product.name, name_score=name_score)


class Gap(BaseModel):
    """Empty shelf space, with the product that stood there if that is known."""

    box: Box
    sku: str | None
    name: str | None = None
    facings: int | None = None


class ShelfDetails(Details):
    """The keys of `shelf` and `gap` events."""

    products: list[ShelfProduct] | None = None
    facings: dict[str, int] | None = None
    gaps: list[Gap] | None = None


def shelf_details(products: Sequence[Product]) -> ShelfDetails:
    from_top_left = sorted(products, key=lambda product: (product.box[1], product.box[0]))
    facings = Counter(product.sku for product in products if product.sku)
    return ShelfDetails(products=list(map(ShelfProduct.of, from_top_left)), facings=dict(sorted(facings.items())))


class GapMemory(BaseModel):
    """What is remembered of a gap across restarts."""

    box: Box
    """In shares of the frame."""
    sku: str | None
    name: str | None
    facings: int


def _gap_subject(event: Event) -> Iterable[str | None]:
    return [gap.name or gap.sku for gap in details_of(event, ShelfDetails).gaps or []][:1]


REPLAN = AlertKind("replan", "Bay was re-planned", priority=40, actions=(TAKE_ON, DONE), memory=NoMemory)
GAP = AlertKind(
    "gap",
    "Empty shelf",
    priority=50,
    actions=(TAKE_ON, Action("resolve", "Refilled"), FALSE_ALARM),
    memory=GapMemory,
    subject=_gap_subject,
    headline="{subject}",
    work_list="gaps",
    fixed_cameras_only=True,
)
