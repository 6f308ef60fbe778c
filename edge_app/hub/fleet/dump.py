"""The hub's whole database as one SQLite file, and back. Either kind of database gives and takes the same file."""

import fcntl
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, delete, func, select
from sqlalchemy.exc import SQLAlchemyError

from edge_app.core.config import Site
from edge_app.core.errors import AisledError
from edge_app.core.files import sync
from edge_app.hub.record import tables
from edge_app.hub.record.database import FILE, Database, fault_of

BATCH = 200
"""Rows. With a picture in each, they are a few megabytes."""


@contextmanager
def in_use(site: Site, alone: bool = False) -> Iterator[None]:
    """A hub runs within this, and a restore does so alone."""
    site.state_dir.mkdir(0o700, parents=True, exist_ok=True)
    with (site.state_dir / "dashboard.lock").open("ab") as lock:
        try:
            fcntl.flock(lock, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            fault = "the hub is running; stop it first" if alone else "a restore is running; start the hub after it"
            raise AisledError(fault) from None
        yield


@contextmanager
def hub_database(site: Site) -> Iterator[Database]:
    """For a command beside the hub."""
    try:
        with closing(Database(site.dashboard.database_url, site.state_dir)) as database:
            yield database
    except SQLAlchemyError as error:
        raise AisledError(f"the database failed ({fault_of(error)}), and nothing has changed; try again") from None


def _copy(source: Connection, target: Connection) -> int:
    """Replaces all that the target holds. Returns the number of rows."""
    if source.dialect.name == "postgresql":  # all tables as of one moment, as a transaction gives in SQLite
        source.execution_options(isolation_level="REPEATABLE READ")
    count = 0
    for table in reversed(tables.metadata.sorted_tables):
        target.execute(delete(table))
    for table in tables.metadata.sorted_tables:
        if table is tables.sessions:  # whoever has logged out since must not be logged in again
            continue
        for rows in source.execute(select(table).execution_options(yield_per=BATCH)).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])
            count += len(rows)
        if target.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))
    return count


def _transfer(source: Database, target: Database) -> int:
    return source.read_now(lambda reading: target.write_now(lambda writing: _copy(reading, writing)))


def back_up(site: Site, path: Path) -> int:
    """Also while the hub runs. An earlier file is replaced only by a whole one."""
    record = site.state_dir / FILE
    if not site.dashboard.database_url and not record.exists():
        raise AisledError(f"{record} does not exist; give the hub's config with --config")
    if path.resolve() == record.resolve():
        raise AisledError(f"{path} is the hub's own database; choose another name")
    if path.is_dir() or not path.parent.is_dir():
        raise AisledError(f"{path} cannot be written; name a file in a folder that exists")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch, hub_database(site) as source:
        with closing(Database(None, Path(scratch))) as target:
            count = _transfer(source, target)
        (copy := Path(scratch, FILE)).chmod(0o600)
        sync(copy)
        copy.replace(path)
        sync(path.parent)
    return count


def _holds_a_record(connection: Connection) -> bool:
    others = (table for table in tables.metadata.sorted_tables if table is not tables.counters)
    return any(connection.execute(select(table).limit(1)).first() for table in others)


def restore(site: Site, path: Path, replace: bool) -> int:
    """In one transaction. A backup of an older version is brought up to date on the way."""
    with in_use(site, alone=True), tempfile.TemporaryDirectory(dir=site.state_dir) as scratch:
        _check(Path(shutil.copyfile(path, Path(scratch, FILE))), path)
        with closing(Database(None, Path(scratch))) as source, hub_database(site) as target:
            if not replace and target.read_now(_holds_a_record):
                raise AisledError("the hub has a record, which this would erase; back it up, and add --replace")
            return _transfer(source, target)


def _check(copy: Path, path: Path) -> None:
    try:
        with closing(sqlite3.connect(copy)) as db:
            db.execute("SELECT key, opened FROM alerts LIMIT 1")
            fault = db.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.Error as error:
        fault = str(error)
    if fault != "ok":
        raise AisledError(f"{path} is damaged, or no backup of a hub ({fault}); nothing has changed")
