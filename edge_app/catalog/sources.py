"""What a catalogue is built from: a product list, or a folder of pictures."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from edge_app.catalog.store import Item, claimants
from edge_app.core import cells
from edge_app.core.columns import CATEGORY, GTIN, IMAGE, NAME, PRICE, SKU
from edge_app.core.errors import AisledError
from edge_app.core.images import list_images
from edge_app.core.spreadsheets import NO_HINTS, Hints, Row, read_table

COLUMNS = (SKU, NAME, CATEGORY, GTIN, PRICE, IMAGE)
LISTS_IN_A_FOLDER = ("catalog.csv", "catalog.xlsx")
URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
BETWEEN_URLS = re.compile(r"[,;|\s]{1,9}(?=https?://)", re.IGNORECASE)
MOST_SKUS_SHOWN = 10
"""A chain's price list has thousands of products that one store does not sell."""


class Url(str):
    """The address of a picture."""


@dataclass(frozen=True, slots=True)
class Source:
    """A product and one picture of it, before that is cut out and embedded."""

    item: Item
    image: Path | Url | bytes | None
    """None for a product that has no picture yet."""
    origin: str = ""
    """Where the user wrote it, for messages."""


def checked_item(sku: str, name: str | None = None, category: str | None = None, gtin: str | None = None) -> Item:
    """From details that were typed, or sent in a command."""
    if not sku.strip():
        raise AisledError("the sku is empty; fill it in")
    return Item(cells.code_of(sku.strip(), "sku"), name or None, category or None, cells.gtins_of(gtin or ""))


def read_sources(path: Path, hints: Hints = NO_HINTS, tell: Callable[[str], object] = lambda _: None) -> list[Source]:
    """`tell` is given a line for each thing that the user should know, such as a column that was not used."""
    if path.is_dir():
        names = _names_in(path)
        path = next((min(names[name]) for name in LISTS_IN_A_FOLDER if name in names), path)
    sources = list(_from_folder(path)) if path.is_dir() else _from_table(path, hints, tell)
    if not sources:
        raise AisledError(
            f"{path} lists no products; give a table of sku and image, or a folder of pictures named by SKU"
        )
    for line in shared_gtins(source.item for source in sources):
        tell(line)
    return sources


def shared_gtins(items: Iterable[Item], of_sku: str | None = None) -> Iterator[str]:
    """A line for each GTIN that several products list, or only for those of one product."""
    for gtin, owners in claimants(items).items():
        if len(owners) > 1 and (of_sku is None or of_sku in owners):
            yield f"The GTIN {gtin.removeprefix('0')} is listed for {' and '.join(owners)}, so it names none of them"


def counted(skus: Sequence[str]) -> str:
    """For a message: how many there are, and the first few."""
    return f"{len(skus)}, such as {', '.join(skus[:MOST_SKUS_SHOWN])}"


def _from_folder(folder: Path) -> Iterator[Source]:
    """`SKU.jpg`, or `SKU/any.jpg` for a product with several references."""
    yield from (Source(Item(path.stem), path) for path in list_images(folder))
    nested = (path for path in list_images(folder, "*/*") if not path.parent.name.startswith("."))
    yield from (Source(Item(path.parent.name), path) for path in nested)


def _from_table(path: Path, hints: Hints, tell: Callable[[str], object]) -> list[Source]:
    sheet = read_table(path, COLUMNS, hints)
    for note in sheet.notes():
        tell(note)
    first_given: dict[tuple[str, str], tuple[object, str]] = {}
    """For each SKU and column, the first value and its place. Later rows of that SKU must agree with it."""
    names_in = cache(_names_in)

    def sources_of(row: Row) -> list[Source]:
        item = Item(row.code("sku"), str(row["name"]) or None, str(row["category"]) or None, row.gtins(), row.price())
        for column in ("name", "category", "price"):
            if value := getattr(item, column):
                earlier, place = first_given.setdefault((item.sku, column), (value, row.place))
                if earlier != value:
                    raise AisledError(f"{item.sku} has '{value}' here but '{earlier}' on {place}; keep one")
        written = [one for cell in row.all("image") if not cells.is_blank(cell) for one in BETWEEN_URLS.split(cell)]
        images = [Url(one) if URL.match(one) else _picture(path.parent, one, names_in) for one in written]
        origin = f"{path} {row.place}: "
        return [Source(item, image, origin) for image in images] or [Source(item, None, origin)]

    return [source for sources in sheet.parse(sources_of) for source in sources]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _names_in(folder: Path) -> dict[str, list[Path]]:
    names: dict[str, list[Path]] = {}
    if os.access(folder, os.R_OK) and folder.is_dir():
        for entry in folder.iterdir():
            names.setdefault(_folded(entry.name), []).append(entry)
    return names


def _picture(folder: Path, written: str, names_in: Callable[[Path], dict[str, list[Path]]]) -> Path:
    """A list made on Windows or macOS may differ from the file's name in letter case, or in how accents are stored."""
    found = folder
    for part in Path(written.replace("\\", "/")).parts:
        alike = [] if os.access(found / part, os.F_OK) else names_in(found).get(_folded(part), [])
        found = alike[0] if len(alike) == 1 else found / part
    return found
