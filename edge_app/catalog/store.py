"""The catalogue file: an SQLite database of products, their reference cut-outs, and the vectors made from those."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_app.core.arrays import Array
from edge_app.core.errors import AisledError

APPLICATION_ID = int.from_bytes(b"ASLC")
FORMAT = 1
SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT, category TEXT, gtin TEXT);
CREATE TABLE pictures (digest TEXT PRIMARY KEY, embedder TEXT, vector BLOB, local BLOB, cutout BLOB NOT NULL);
CREATE TABLE links (sku TEXT, digest TEXT, PRIMARY KEY (sku, digest));
CREATE TABLE hidden (sku TEXT PRIMARY KEY);
COMMIT;
"""


@dataclass(frozen=True, slots=True)
class Item:
    sku: str
    name: str | None = None
    category: str | None = None
    gtin: str | None = None


def by_gtin(items: Iterable[Item]) -> dict[str, Item]:
    """A GTIN that two products claim names neither. Keys are padded to 14 digits, as `str.zfill` does."""
    owners: dict[str, set[Item]] = {}
    for item in items:
        if item.gtin:
            owners.setdefault(item.gtin.zfill(14), set()).add(item)
    return {gtin: claimants.pop() for gtin, claimants in owners.items() if len(claimants) == 1}


@dataclass(frozen=True, slots=True)
class Reference:
    item: Item
    digest: str
    vector: bytes
    """As stored, in half precision: an array for each would double a catalogue's memory."""
    local: bytes


def vectors_of(references: Sequence[Reference]) -> Array:
    halves = np.frombuffer(b"".join(one.vector for one in references), "<f2")
    return halves.reshape(len(references), -1 if references else 0).astype(np.float32)


class Catalog:
    """Changes take effect at `commit`."""

    def __init__(self, connection: sqlite3.Connection):
        self._db = connection

    def commit(self) -> None:
        self._db.commit()

    def items(self) -> list[tuple[Item, int]]:
        """Each product with its number of references."""
        rows = self._db.execute("SELECT products.*, count(*) FROM products JOIN links USING (sku) GROUP BY sku")
        return [(Item(*row[:4]), row[4]) for row in rows]

    def references(self) -> list[Reference]:
        query = (
            "SELECT products.*, digest, vector, local FROM products JOIN links USING (sku) JOIN pictures USING (digest)"
        )
        return [Reference(Item(*row[:4]), *row[4:]) for row in self._db.execute(f"{query} ORDER BY sku, digest")]

    def picture(self, digest: str) -> tuple[str, bytes, bytes, bytes] | None:
        """The embedder, vector, local features and cut-out stored for a source image."""
        query = "SELECT embedder, vector, local, cutout FROM pictures WHERE digest = ?"
        return self._db.execute(query, (digest,)).fetchone()  # type: ignore[no-any-return]

    def stale(self, embedder: str) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT digest FROM pictures WHERE embedder != ?", (embedder,))]

    def hidden(self) -> set[str]:
        """SKUs whose references in the catalogue beneath this one no longer count."""
        return {row[0] for row in self._db.execute("SELECT sku FROM hidden")}

    def hide(self, sku: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO hidden VALUES (?)", (sku,))

    def put_picture(self, digest: str, picture: tuple[str, bytes, bytes, bytes]) -> None:
        self._db.execute("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?, ?, ?)", (digest, *picture))

    def link(self, item: Item, digest: str) -> None:
        """Make a picture a reference of a product. Details that `item` lacks keep their stored values."""
        self._db.execute(
            "INSERT INTO products VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET "
            "name = coalesce(?2, name), category = coalesce(?3, category), gtin = coalesce(?4, gtin)",
            (item.sku, item.name, item.category, item.gtin),
        )
        self._db.execute("INSERT OR IGNORE INTO links VALUES (?, ?)", (item.sku, digest))

    def unlink(self, sku: str) -> bool:
        return self._db.execute("DELETE FROM links WHERE sku = ?", (sku,)).rowcount > 0

    def prune(self) -> None:
        self._db.execute("DELETE FROM pictures WHERE digest NOT IN (SELECT digest FROM links)")
        self._db.execute("DELETE FROM products WHERE sku NOT IN (SELECT sku FROM links)")


@contextmanager
def open_catalog(path: Path, create: bool = False) -> Iterator[Catalog]:
    """Commits when the block ends without an error."""
    if not create and not path.is_file():
        raise AisledError(f"the catalogue {path} does not exist; make it with `aisled catalog build`")
    try:
        with closing(sqlite3.connect(path)) as db:
            if create and not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                db.executescript(SCHEMA)
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise AisledError(f"{path} is not a catalogue; name a file made by `aisled catalog build`")
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise AisledError(
                    f"the catalogue {path} has format {found}, newer than this aisled reads; upgrade aisled"
                )
            yield Catalog(db)
            db.commit()
    except sqlite3.OperationalError as error:
        raise AisledError(f"the catalogue {path} cannot be used ({error}); check its folder, rights and disk") from None
    except sqlite3.DatabaseError as error:
        raise AisledError(
            f"{path} is damaged or no catalogue ({error}); make one with `aisled catalog build`"
        ) from None
