"""The `shelf` event's contents."""

from collections import Counter
from collections.abc import Sequence

from edge_app.core.payloads import Details, ShelfProduct
from edge_app.features.shelf.findings import Product


def shelf_details(products: Sequence[Product]) -> Details:
    ordered = sorted(products, key=lambda product: (product.box[1], product.box[0]))
    return Details(
        products=[ShelfProduct(box=one.box, score=one.score, sku=one.sku, name=one.name) for one in ordered],
        facings=dict(sorted(Counter(one.sku for one in products if one.sku).items())),
    )
