"""The catalogue file: an SQLite database of products, their reference cut-outs, and the vectors made from those."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Literal, NamedTuple

from edge_app.core.errors import AisledError

Role = Literal["quick", "expert"]
"""A picture has at most one description from each kind of embedder."""

APPLICATION_ID = int.from_bytes(b"ASLC")
FORMAT = 2
PICTURE_TABLES = """
CREATE TABLE main.pictures (digest TEXT PRIMARY KEY, cutout BLOB NOT NULL);
CREATE TABLE main.descriptions (
    digest TEXT, role TEXT, embedder TEXT, aspect REAL, outlined INTEGER, vector BLOB, local BLOB,
    PRIMARY KEY (digest, role)
);
"""
PRICE_TABLE = "CREATE TABLE main.prices (sku TEXT PRIMARY KEY, price TEXT NOT NULL);"
"""Apart from the products, so that a day's prices travel without the rest."""
SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT, category TEXT, gtin TEXT);
CREATE TABLE links (sku TEXT, digest TEXT, PRIMARY KEY (sku, digest));
CREATE TABLE hidden (sku TEXT PRIMARY KEY);
{PICTURE_TABLES}
{PRICE_TABLE}
COMMIT;
"""
FORMAT_1_COLUMNS = "digest, 'quick' AS role, embedder, NULL AS aspect, NULL AS outlined, vector, local"
"""Format 1 kept one description in each picture's own row, and no prices."""
READ_FORMAT_1 = f"""
CREATE TEMP VIEW descriptions AS SELECT {FORMAT_1_COLUMNS} FROM pictures;
CREATE TEMP VIEW prices AS SELECT NULL AS sku, NULL AS price WHERE 0;
"""
UPGRADE_FORMAT_1 = f"""
BEGIN IMMEDIATE;
ALTER TABLE pictures RENAME TO format_1;
{PICTURE_TABLES}
INSERT INTO pictures SELECT digest, cutout FROM format_1;
INSERT INTO descriptions SELECT {FORMAT_1_COLUMNS} FROM format_1;
DROP TABLE format_1;
{PRICE_TABLE}
PRAGMA user_version = {FORMAT};
COMMIT;
"""
ITEMS = "SELECT sku, name, category, gtin, price FROM products LEFT JOIN prices USING (sku)"
"""A product's GTINs are in one cell, with spaces between."""
REPLACE_IT = "check the name, or move the file away and run `aisled catalog build`"
"""A build writes over no such file, since it may be the user's own."""


class NoCatalog(AisledError):
    """The file is empty, damaged or of another kind, so waiting will not help."""


@dataclass(frozen=True, slots=True)
class Item:
    """A product as the store lists it."""

    sku: str
    name: str | None = None
    category: str | None = None
    gtins: tuple[str, ...] = ()
    price: Decimal | None = None
    """What its shelf label should say."""

    def updated(self, newer: "Item") -> "Item":
        """Details that `newer` lacks stay, and so do the GTINs, since old packs stay on the shelf."""
        gtins = tuple(dict.fromkeys((*self.gtins, *newer.gtins)))
        return Item(
            self.sku, newer.name or self.name, newer.category or self.category, gtins, newer.price or self.price
        )


def _item_of(sku: str, name: str | None, category: str | None, gtins: str | None, price: str | None) -> Item:
    return Item(sku, name, category, tuple((gtins or "").split()), Decimal(price) if price else None)


def claimants(items: Iterable[Item]) -> dict[str, dict[str, Item]]:
    """The products that list each GTIN, by SKU. Keys are padded to 14 digits, as `str.zfill` does."""
    owners: dict[str, dict[str, Item]] = {}
    for item in items:
        for gtin in item.gtins:
            owners.setdefault(gtin.zfill(14), {})[item.sku] = item
    return owners


def by_gtin(items: Iterable[Item]) -> dict[str, Item]:
    """A GTIN that two products claim names neither."""
    return {gtin: owners.popitem()[1] for gtin, owners in claimants(items).items() if len(owners) == 1}


class Description(NamedTuple):
    """What one embedder made of one picture. The arrays stay bytes: an object for each would double the memory."""

    digest: str
    role: Role
    embedder: str
    aspect: float | None
    """The pack's width over its height. Format 1 recorded neither this nor `outlined`."""
    outlined: bool | None
    """Whether the pack was cut from a plain backdrop, as it is in a studio picture and is not in a crop of a shelf."""
    vector: bytes
    """In half precision."""
    local: bytes
    """Cells of unit length, in signed bytes."""


class Catalog:
    """Changes take effect at `commit`."""

    def __init__(self, connection: sqlite3.Connection):
        self._db = connection

    def commit(self) -> None:
        self._db.commit()

    def items(self) -> list[tuple[Item, int]]:
        """Each product with its number of references, which may be none."""
        query = f"SELECT *, (SELECT count(*) FROM links WHERE sku = item.sku) FROM ({ITEMS}) AS item ORDER BY sku"
        return [(_item_of(*row[:-1]), row[-1]) for row in self._db.execute(query)]

    def skus(self) -> set[str]:
        return {row[0] for row in self._db.execute("SELECT sku FROM products")}

    def item(self, sku: str) -> Item | None:
        row = self._db.execute(f"{ITEMS} WHERE sku = ?", (sku,)).fetchone()
        return _item_of(*row) if row else None

    def links(self) -> list[tuple[Item, str]]:
        """Each product with the digest of each of its pictures, in the order in which they were given."""
        query = f"SELECT item.*, digest FROM ({ITEMS}) AS item JOIN links USING (sku) ORDER BY sku, links.rowid"
        return [(_item_of(*row[:-1]), row[-1]) for row in self._db.execute(query)]

    def cutout(self, digest: str) -> bytes | None:
        """A WebP picture, by the digest of the file that it was cut from."""
        row = self._db.execute("SELECT cutout FROM pictures WHERE digest = ?", (digest,)).fetchone()
        return row[0] if row else None

    def digests(self) -> set[str]:
        """Of the pictures that have a cut-out here."""
        return {row[0] for row in self._db.execute("SELECT digest FROM pictures")}

    def described(self, embedder: str) -> set[str]:
        """The digests that need no more work. What format 1 stored lacks the pack's shape, so it does not count."""
        query = "SELECT digest FROM descriptions WHERE embedder = ? AND aspect IS NOT NULL"
        return {row[0] for row in self._db.execute(query, (embedder,))}

    def description(self, digest: str, embedder: str) -> Description | None:
        query = "SELECT * FROM descriptions WHERE digest = ? AND embedder = ?"
        row = self._db.execute(query, (digest, embedder)).fetchone()
        return Description(*row) if row else None

    def descriptions(self, embedder: str) -> dict[str, Description]:
        rows = self._db.execute("SELECT * FROM descriptions WHERE embedder = ?", (embedder,))
        return {row[0]: Description(*row) for row in rows}

    def description_count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM descriptions").fetchone()[0])

    def stale(self, embedder: str) -> list[str]:
        """The digests of the pictures that this embedder has not described."""
        query = "SELECT digest FROM links EXCEPT SELECT digest FROM descriptions WHERE embedder = ?"
        return [row[0] for row in self._db.execute(query, (embedder,))]

    def check(self) -> None:
        """Raises unless every page can be read. It takes as long as reading the file."""
        if (verdict := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))
        for table in ("products", "prices", "links", "hidden", "descriptions"):
            self._db.execute(f"SELECT * FROM {table}").fetchall()

    def hidden(self) -> set[str]:
        """SKUs whose references in the catalogue beneath this one no longer count."""
        return {row[0] for row in self._db.execute("SELECT sku FROM hidden")}

    def hide(self, sku: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO hidden VALUES (?)", (sku,))

    def put_cutout(self, digest: str, cutout: bytes) -> None:
        self._db.execute("INSERT OR IGNORE INTO pictures VALUES (?, ?)", (digest, cutout))

    def put_descriptions(self, descriptions: Iterable[Description]) -> None:
        self._db.executemany("INSERT OR REPLACE INTO descriptions VALUES (?, ?, ?, ?, ?, ?, ?)", descriptions)

    def put_item(self, item: Item) -> None:
        """Exactly these details, in place of any that are stored."""
        row = (item.sku, item.name, item.category, " ".join(item.gtins) or None)
        self._db.execute("INSERT OR REPLACE INTO products VALUES (?, ?, ?, ?)", row)
        self.set_price(item.sku, item.price)

    def set_price(self, sku: str, price: Decimal | None) -> None:
        if price:
            self._db.execute("INSERT OR REPLACE INTO prices VALUES (?, ?)", (sku, str(price)))
        else:
            self._db.execute("DELETE FROM prices WHERE sku = ?", (sku,))

    def link(self, item: Item, digest: str | None) -> None:
        """List a product, with a picture as one of its references. Details that `item` lacks stay as stored."""
        stored = self.item(item.sku)
        self.put_item(stored.updated(item) if stored else item)
        if digest:
            self._db.execute("INSERT OR IGNORE INTO links VALUES (?, ?)", (item.sku, digest))

    def unlink(self, sku: str) -> None:
        """Drop a product's references, and keep its details."""
        self._db.execute("DELETE FROM links WHERE sku = ?", (sku,))

    def remove(self, sku: str) -> bool:
        self.unlink(sku)
        self.set_price(sku, None)
        return self._db.execute("DELETE FROM products WHERE sku = ?", (sku,)).rowcount > 0

    def unlink_picture(self, sku: str, digest: str) -> None:
        """A product goes with its last picture."""
        self._db.execute("DELETE FROM links WHERE sku = ? AND digest = ?", (sku, digest))
        self._db.execute("DELETE FROM products WHERE sku = ? AND sku NOT IN (SELECT sku FROM links)", (sku,))
        self.prune()

    def prune(self) -> None:
        """Drop the pictures that no product links to."""
        for table in ("pictures", "descriptions"):
            self._db.execute(f"DELETE FROM {table} WHERE digest NOT IN (SELECT digest FROM links)")

    def keep_descriptions_of(self, digests: set[str]) -> None:
        unwanted = [row for row in self._db.execute("SELECT digest FROM descriptions") if row[0] not in digests]
        self._db.executemany("DELETE FROM descriptions WHERE digest = ?", unwanted)


def _check_path(path: Path, may_be_new: bool) -> None:
    """SQLite says only that it is unable to open the file."""
    try:
        if path.is_dir():
            raise AisledError(f"{path} is a folder, and a catalogue is one file; give its name, such as leeds.catalog")
        if not (may_be_new or path.is_file()):
            raise AisledError(f"the catalogue {path} does not exist; make it with `aisled catalog build`")
    except OSError as error:
        raise AisledError(f"the catalogue {path} cannot be reached ({error.strerror}); check its folder") from None


@contextmanager
def open_catalog(path: Path, create: bool = False, change: bool = False) -> Iterator[Catalog]:
    """Commits when the block ends without an error. A format 1 file is upgraded only if it is opened to be written."""
    _check_path(path, may_be_new=create)
    try:
        with closing(sqlite3.connect(path)) as db:
            if create and not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                db.executescript(SCHEMA)
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise NoCatalog(f"{path} is not a catalogue; {REPLACE_IT}")
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise AisledError(
                    f"the catalogue {path} has format {found}, newer than this aisled reads; upgrade aisled"
                )
            if found == 1:
                db.executescript(UPGRADE_FORMAT_1 if create or change else READ_FORMAT_1)
            yield Catalog(db)
            db.commit()
    except sqlite3.OperationalError as error:
        # A missing table has the plain error's code, and text that does not decode has none.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        kind = NoCatalog if code == sqlite3.SQLITE_ERROR else AisledError
        raise kind(f"the catalogue {path} cannot be used ({error}); check its folder, rights and disk") from None
    except sqlite3.DatabaseError as error:
        raise NoCatalog(f"{path} is damaged or no catalogue ({error}); {REPLACE_IT}") from None
