"""The day's prices, put into a catalogue without touching its pictures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from edge_app.catalog.sources import counted
from edge_app.catalog.store import by_gtin, open_catalog
from edge_app.core.columns import GTIN, PRICE, SKU
from edge_app.core.errors import AisledError
from edge_app.core.spreadsheets import NO_HINTS, Hints, Row, read_table

COLUMNS = (SKU.optional(), GTIN, replace(PRICE, required=True))


@dataclass(frozen=True)
class PriceChanges:
    """What a price list did to a catalogue."""

    listed: int
    changed: int
    unknown: list[str]
    """The SKUs or GTINs in the list that name no product of the catalogue."""


def update_prices(
    path: Path, price_list: Path, hints: Hints = NO_HINTS, tell: Callable[[str], object] = lambda _: None
) -> PriceChanges:
    """All or nothing. A product that is not listed keeps its price, and one listed with an empty price loses it."""
    with open_catalog(path) as catalog:
        items = {item.sku: item for item, _ in catalog.items()}
    sheet = read_table(price_list, COLUMNS, hints)
    for note in sheet.notes():
        tell(note)
    if not sheet.used.keys() & {"sku", "gtin"}:
        raise AisledError(f"{price_list} has neither a sku nor a gtin column; name one with --column")
    owners = by_gtin(items.values())
    prices: dict[str, tuple[Decimal | None, str]] = {}
    unknown = []

    def take(row: Row) -> None:
        price = row.price()
        if row["sku"] or not row.gtins():
            item = items.get(row.code("sku"))
        else:
            item = next(filter(None, (owners.get(gtin.zfill(14)) for gtin in row.gtins())), None)
        if not item:
            unknown.append(row["sku"] or row["gtin"])
            return
        earlier, place = prices.setdefault(item.sku, (price, row.place))
        if earlier and price and earlier != price:
            raise AisledError(f"{item.sku} costs {price} here but {earlier} on {place}; keep one")
        if not earlier:
            prices[item.sku] = price, row.place

    sheet.parse(take)
    if not prices:
        raise AisledError(f"{price_list} lists no product of {path}; check that the SKUs are written alike in both")
    changed = {sku: price for sku, (price, _) in prices.items() if price != items[sku].price}
    if changed:
        with open_catalog(path, change=True) as catalog:
            for sku, price in changed.items():
                catalog.set_price(sku, price)
    if lost := [sku for sku, price in changed.items() if not price]:
        tell(f"Listed with no price, so theirs is removed: {counted(lost)}")
    return PriceChanges(len(prices), len(changed), unknown)
