"""`aisled catalog`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_app.cli.base import (
    PATH,
    echo_table,
    expert_option,
    json_option,
    models_option,
    note,
    open_expert,
    table_options,
    threads_option,
)
from edge_app.core.errors import AisledError

if TYPE_CHECKING:
    from edge_app.catalog.embed import Embedder
    from edge_app.catalog.expert_embed import ExpertEmbedder
    from edge_app.core.spreadsheets import Hints

catalog_argument = click.argument("path", metavar="CATALOG", type=PATH)


def embedders_of(
    models: Path | None, threads: int | None, use_expert: bool
) -> tuple["Embedder", "ExpertEmbedder | None"]:
    from edge_app.catalog.embed import Embedder
    from edge_app.catalog.expert_embed import ExpertEmbedder
    from edge_app.inference.bundle import Bundle

    bundle = Bundle(models, threads or os.cpu_count())
    return Embedder(bundle.model("embedder")), ExpertEmbedder.of(open_expert(use_expert, threads, bundle.folder))


@click.group()
def catalog() -> None:
    """Build and edit the catalogue of products."""


@catalog.command()
@click.argument("source", metavar="LIST_OR_FOLDER", type=PATH)
@click.option("--output", type=PATH, required=True)
@table_options
@click.option("--recheck", is_flag=True, help="Ask the servers even about pictures that were fetched today.")
@threads_option
@models_option
@expert_option
def build(
    source: Path, output: Path, hints: "Hints", recheck: bool, threads: int | None, models: Path | None,
    use_expert: bool,
) -> None:  # fmt: skip
    """Build from a CSV or xlsx list (sku, and any of image, name, category, gtin, price) or a folder of pictures."""
    from edge_app.catalog.build import BrokenPictures, build_catalog
    from edge_app.catalog.library import Library
    from edge_app.catalog.sources import read_sources

    sources = read_sources(source, hints, note)
    embedder, expert = embedders_of(models, threads, use_expert)
    broken = None
    try:
        build_catalog(sources, output, embedder, expert, recheck, note)
    except BrokenPictures as error:
        broken = str(error)
    library = Library(embedder, output, expert=expert)
    for role in ("quick", "expert"):
        library.index(role=role)  # which leaves a large graph cached beside the file
    click.echo(f"{output}: {len(library.products)} products, {library.picture_count} references")
    if unpictured := sum(not product.pictures for product in library.products.values()):
        note(f"Products with no picture, known only by barcode: {unpictured}")
    if broken:
        raise AisledError(broken)


@catalog.command()
@catalog_argument
@click.argument("price_list", type=PATH)
@table_options
def prices(path: Path, price_list: Path, hints: "Hints") -> None:
    """Take new prices from a CSV or xlsx list of sku (or gtin) and price. A running daemon follows."""
    from edge_app.catalog.prices import update_prices
    from edge_app.catalog.sources import counted

    changes = update_prices(path, price_list, hints, note)
    if changes.unknown:
        note(f"Not in the catalogue: {counted(changes.unknown)}")
    click.echo(f"{path}: {changes.changed} of {changes.listed} prices changed")


@catalog.command()
@catalog_argument
@click.argument("sku")
@click.argument("images", nargs=-1, required=True, type=PATH)
@click.option("--name")
@click.option("--category")
@click.option("--gtin", help="Several are separated by commas.")
@click.option("--replace", is_flag=True, help="Drop the product's other references.")
@models_option
@expert_option
def add(
    path: Path, sku: str, images: tuple[Path, ...], name: str | None, category: str | None, gtin: str | None,
    replace: bool, models: Path | None, use_expert: bool,
) -> None:  # fmt: skip
    """Add references to a new or existing product. A running daemon follows."""
    from edge_app.catalog.build import add_references
    from edge_app.catalog.sources import Source, checked_item, shared_gtins
    from edge_app.catalog.store import open_catalog

    item = checked_item(sku, name, category, gtin)
    embedder, expert = embedders_of(models, None, use_expert)
    with open_catalog(path, change=True) as opened:
        add_references(opened, [Source(item, image) for image in images], embedder, expert, replace)
        for line in shared_gtins((one for one, _ in opened.items()), item.sku) if item.gtins else ():
            note(line)
    click.echo(f"{path}: added to {item.sku}")


@catalog.command()
@catalog_argument
@click.argument("skus", nargs=-1, required=True)
def remove(path: Path, skus: tuple[str, ...]) -> None:
    """Remove products. A running daemon follows."""
    from edge_app.catalog.store import open_catalog

    with open_catalog(path, change=True) as opened:
        for sku in dict.fromkeys(skus):
            if not opened.remove(sku):
                raise AisledError(f"{sku!r} is not in {path}, so nothing was removed; see `aisled catalog list`")
        opened.prune()
    click.echo(f"{path}: removed {', '.join(skus)}")


@catalog.command("list")
@catalog_argument
@json_option
def list_(path: Path, as_json: bool) -> None:
    """List the products."""
    from edge_app.catalog.store import open_catalog

    with open_catalog(path) as opened:
        items = opened.items()
    if not as_json:
        rows = [(one.sku, one.name, one.category, " ".join(one.gtins), one.price, count) for one, count in items]
        echo_table([("sku", "name", "category", "gtin", "price", "references"), *rows])
        return
    for item, count in items:
        details = {"sku": item.sku, "name": item.name, "category": item.category, "gtin": next(iter(item.gtins), None)}
        price = item.price and str(item.price)
        click.echo(json.dumps(details | {"gtins": item.gtins, "price": price, "references": count}))


@catalog.command()
@catalog_argument
@models_option
@expert_option
def check(path: Path, models: Path | None, use_expert: bool) -> None:
    """Name the pairs of products that are too alike to tell apart, and make the vectors that the file lacks."""
    from edge_app.catalog.library import Library

    embedder, expert = embedders_of(models, None, use_expert)
    if pairs := Library(embedder, path, expert=expert).look_alikes():
        rows = [(f"{similarity:.2f}", one.sku, one.name, other.sku, other.name) for one, other, similarity in pairs]
        echo_table([("similarity", "sku", "name", "sku", "name"), *rows])
    click.echo(f"{len(pairs)} pairs are too alike to tell apart")
