"""The daemon's state: rows of bytes in memory, mirrored to SQLite so that a failing disk stops nothing.

Only `table.py` reads and writes these rows. Everything else declares a `Table`.
"""

import fcntl
import logging
import sqlite3
import threading
import time
import uuid
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from edge_app.core.errors import AisledError

log = logging.getLogger(__name__)
FILE = "state.db"
FORMAT = 1
HIGHEST_LIKELY_FORMAT = 100
"""A number above this is a garbled header, not a later version's."""
RETRY_S = 10
"""How long a failing disk is left alone before the next write is tried."""
BUSY_WAIT_S = 0.2
"""How long a write waits for another program that has the file, since an alert waits behind it."""
JOURNAL_LIMIT_BYTES = 4_000_000
"""SQLite's write-ahead log shrinks back to this, so that one burst does not hold the space for good."""
SET_ASIDE = "set aside"
"""The table that keeps rows which did not parse, for a technician to look at."""
Tables = defaultdict[str, dict[str, bytes]]


def _read_rows(db: sqlite3.Connection, path: Path, tables: Tables) -> None:
    """Whatever was read before an error is in `tables`. A cell of any type or spelling is taken as bytes."""
    found = db.execute("PRAGMA user_version").fetchone()[0]
    if FORMAT < found <= HIGHEST_LIKELY_FORMAT:
        raise AisledError(f"{path} has format {found}, newer than this aisled reads; upgrade aisled")
    if not found:
        return
    query = "SELECT CAST(name AS BLOB), CAST(key AS BLOB), CAST(value AS BLOB) FROM rows ORDER BY rowid"
    for table, key, value in db.execute(query):
        tables[(table or b"").decode(errors="replace")][(key or b"").decode(errors="replace")] = value or b""


def _is_damage(error: Exception) -> bool:
    """As opposed to a full, busy or read-only disk. A missing table or column has the plain error's code."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT)


def read_state(folder: Path) -> Tables:
    """What is on disk, also while a daemon runs."""
    path = folder.absolute() / FILE
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            _read_rows(db, path, tables := Tables(dict))
            return tables
    except sqlite3.Error as error:
        raise AisledError(f"{path} cannot be read ({error}); check state_dir and its rights") from None


class State:
    """Changes reach the disk together at `flush`. Hold `lock` across changes that must not be split."""

    def __init__(self, folder: Path):
        self.lock = threading.RLock()
        self.tables: Tables = defaultdict(dict)
        self.fault: str | None = None
        """Why changes are not reaching the disk."""
        self.damage: str | None = None
        """What was found unreadable, and where it is kept."""
        self._path = folder / FILE
        self._db: sqlite3.Connection | None = None
        self._lock_file: IO[bytes] | None = None
        self._dirty: dict[tuple[str, str], None] = {}
        self._on_disk: set[tuple[str, str]] = set()
        self._retry_at = 0.0
        try:
            self._open()
        except (sqlite3.Error, OSError) as error:
            self._failed(error)
            with suppress(AisledError):  # a read-only disk can still say which alerts are open
                self._adopt(read_state(folder))

    def _adopt(self, stored: Tables) -> None:
        for table, rows in stored.items():
            for key, value in rows.items():
                self._on_disk.add((table, key))
                if (table, key) not in self._dirty:
                    self.tables[table].setdefault(key, value)

    def _open(self) -> None:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if not self._lock_file:
            self._lock_file = self._path.with_name("lock").open("ab")
            try:
                fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._lock_file.close()
                raise AisledError(
                    f"another aisled uses {self._path.parent}; stop it, or choose another state_dir"
                ) from None
        try:
            self._connect()
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            self._set_file_aside(error)
            self._connect()

    def _connect(self) -> None:
        db = sqlite3.connect(self._path, timeout=BUSY_WAIT_S, check_same_thread=False)
        stored = Tables(dict)
        try:
            _read_rows(db, self._path, stored)
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
                f"PRAGMA journal_size_limit = {JOURNAL_LIMIT_BYTES};"
                "CREATE TABLE IF NOT EXISTS rows (name TEXT, key TEXT, value BLOB, PRIMARY KEY (name, key));"
                f"PRAGMA user_version = {FORMAT}"
            )
        except BaseException:
            db.close()
            raise
        finally:
            self._adopt(stored)  # also the rows that a damaged file gave before it failed
        self._db = db

    def _set_file_aside(self, error: Exception) -> None:
        aside = f"damaged-{uuid.uuid4().hex[:8]}"
        for path in self._path.parent.glob(f"{FILE}*"):
            path.rename(path.with_name(f"{aside}-{path.name}"))
        self.damage = f"the state file was damaged ({error}) and is kept as {aside}-{FILE}"
        log.error("%s", self.damage)
        self._on_disk.clear()
        self._dirty = {(table, key): None for table, rows in self.tables.items() for key in rows}

    def _failed(self, error: Exception) -> None:
        if not self.fault:
            log.error("the state cannot be saved (%s); alerts go on from memory", error)
        self.fault = f"the state cannot be saved ({error}); check state_dir, or free or replace the disk"
        self._retry_at = time.monotonic() + RETRY_S

    def put(self, table: str, key: str, value: bytes) -> None:
        with self.lock:
            if self.tables[table].get(key) != value:
                self.tables[table][key] = value
                self._dirty[table, key] = None

    def delete(self, table: str, key: str) -> None:
        with self.lock:
            self.tables[table].pop(key, None)
            if (table, key) in self._on_disk:
                self._dirty[table, key] = None
            else:  # it came and went between two flushes, and costs no write
                self._dirty.pop((table, key), None)

    def set_row_aside(self, table: str, key: str) -> None:
        with self.lock:
            if (name := f"{table}/{key}") not in self.tables[SET_ASIDE]:
                self.put(SET_ASIDE, name, self.tables[table].get(key) or b"")
                log.error("the row %r of the state does not parse, and is set aside", name)
            self.delete(table, key)
            self.damage = f"a row of {table!r} in {FILE} was damaged, and is kept there under {SET_ASIDE!r}"

    def flush(self) -> None:
        """Write all changes in one transaction and sync it. A failure is noted in `fault` and tried again later."""
        with self.lock:
            if not self._dirty or time.monotonic() < self._retry_at:
                return
            try:
                if not self._db:
                    self._open()
                self._write()
            except (sqlite3.Error, OSError, AisledError) as error:
                self._failed(error)
                if _is_damage(error) and self._db:  # the next try writes a new file from memory
                    self._db.close()
                    self._db = None
                    with suppress(OSError):
                        self._set_file_aside(error)

    def _write(self) -> None:
        assert self._db
        kept = {(table, key): self.tables[table][key] for table, key in self._dirty if key in self.tables[table]}
        gone = self._dirty.keys() - kept.keys()
        with self._db:
            self._db.executemany("DELETE FROM rows WHERE name = ? AND key = ?", gone)
            self._db.executemany(
                "INSERT INTO rows VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3",
                [(*row, value) for row, value in kept.items()],
            )
        self._on_disk -= gone
        self._on_disk.update(kept)
        self._dirty.clear()
        self.fault = None

    def close(self) -> None:
        with self.lock:
            self._retry_at = 0
            self.flush()
            self._retry_at = float("inf")
            for handle in (self._db, self._lock_file):
                if handle:
                    handle.close()
