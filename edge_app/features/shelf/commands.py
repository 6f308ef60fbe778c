"""The commands that change a device's catalogue."""

import base64
from typing import Annotated

from pydantic import BeforeValidator

from edge_app.catalog.library import Library
from edge_app.catalog.sources import Source, checked_item
from edge_app.core.errors import AisledError
from edge_app.core.payloads import Request, Text
from edge_app.features.base import Command, CommandContext
from edge_app.features.shelf.offers import Offers


class SkuRequest(Request):
    """A command about one product."""

    sku: Text


class ProductRequest(SkuRequest):
    """A product's details. With `replace`, its other references are dropped."""

    name: Text | None = None
    category: Text | None = None
    gtin: Text | None = None
    replace: bool = False


class ReferenceRequest(ProductRequest):
    """A product with a picture in base64."""

    image: Annotated[bytes, BeforeValidator(lambda text: base64.b64decode(str(text)))]


class OfferRequest(Request):
    """A command about one waiting offer."""

    offer: Text


class AcceptOfferRequest(ProductRequest, OfferRequest):
    """The product that an offered pack is."""


def _library(context: CommandContext) -> Library:
    if not context.library:
        raise AisledError("this device uses no catalogue")
    return context.library


def _offers(context: CommandContext) -> Offers:
    return Offers(context.state, context.outbox, _library(context).embedder.name)


def _add(context: CommandContext, request: ProductRequest, image: bytes) -> None:
    item = checked_item(request.sku, request.name, request.category, request.gtin)
    _library(context).add(Source(item, image), request.replace)


def _add_reference(context: CommandContext, request: ReferenceRequest) -> None:
    _add(context, request, request.image)


def _remove_product(context: CommandContext, request: SkuRequest) -> None:
    _library(context).remove(request.sku)


def _accept_offer(context: CommandContext, request: AcceptOfferRequest) -> None:
    offers = _offers(context)
    _add(context, request, offers.picture(request.offer))
    offers.withdraw(request.offer)


def _reject_offer(context: CommandContext, request: OfferRequest) -> None:
    _offers(context).withdraw(request.offer)


COMMANDS = (
    Command("add_reference", ReferenceRequest, _add_reference),
    Command("remove_product", SkuRequest, _remove_product),
    Command("accept_offer", AcceptOfferRequest, _accept_offer),
    Command("reject_offer", OfferRequest, _reject_offer),
)
