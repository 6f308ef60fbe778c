"""The record of alerts, kept across restarts."""

import csv
import io
import re
import sqlite3
import time
from pathlib import Path
from typing import Any

from edge_app.core.errors import AisledError
from edge_app.core.payloads import Event
from edge_app.features.messages import ALERT_KINDS

FORMAT = 1
DAY_S = 86400
SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS alerts (
    key TEXT PRIMARY KEY, store TEXT, device TEXT, camera TEXT, type TEXT, what TEXT, zone TEXT,
    opened REAL, acknowledged REAL, closed REAL, reason TEXT, clock_synced INTEGER, seq INTEGER, heard REAL
);
CREATE INDEX IF NOT EXISTS by_opening ON alerts (opened);
CREATE TABLE IF NOT EXISTS pictures (key TEXT PRIMARY KEY, heard REAL, jpeg BLOB);
PRAGMA user_version = {FORMAT};
"""
COLUMNS = ("store", "device", "camera", "type", "what", "zone", "opened", "acknowledged", "closed", "reason")


def subject(event: Event) -> str:
    """What an alert is about, in a few words."""
    return ", ".join(filter(None, ALERT_KINDS[event.type].subject(event))) if event.type in ALERT_KINDS else ""


class History:
    """`history.db`: a row for each alert, and its picture. Changes take effect at `commit`."""

    def __init__(self, folder: Path):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(path := folder / "history.db")
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise AisledError(f"{path} is from a newer aisled; upgrade aisled")
            self._db.executescript(SCHEMA)
        except sqlite3.Error as error:
            raise AisledError(f"{path} cannot be opened ({error}); move it away, or choose another state_dir") from None
        self._db.row_factory = sqlite3.Row

    def record(self, key: str, event: Event) -> None:
        """Events may come twice and out of order; a close is final, and otherwise the newest holds."""
        moment = event.time.timestamp()
        self._db.execute(
            "INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "what = iif(excluded.seq > seq, excluded.what, what), zone = iif(excluded.seq > seq, excluded.zone, zone), "
            "acknowledged = coalesce(min(acknowledged, excluded.acknowledged), acknowledged, excluded.acknowledged), "
            "closed = coalesce(excluded.closed, closed), reason = coalesce(excluded.reason, reason), "
            "clock_synced = min(clock_synced, excluded.clock_synced), seq = max(seq, excluded.seq)",
            (
                key, event.store, event.device, event.camera, event.type, subject(event), getattr(event, "zone", None),
                (event.opened or event.time).timestamp(), moment if event.acknowledged else None,
                moment if event.state == "close" else None, event.reason, event.clock_synced, event.seq, time.time(),
            ),
        )  # fmt: skip

    def is_closed(self, key: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM alerts WHERE key = ? AND closed IS NOT NULL", (key,)).fetchone())

    def keep_picture(self, key: str, jpeg: bytes) -> None:
        self._db.execute(
            "INSERT INTO pictures VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET jpeg = ?3", (key, time.time(), jpeg)
        )

    def picture(self, key: str) -> bytes | None:
        row = self._db.execute("SELECT jpeg FROM pictures WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def expire(self, history_days: float, picture_days: float) -> None:
        self._db.execute("DELETE FROM alerts WHERE heard < ?", (time.time() - history_days * DAY_S,))
        self._db.execute("DELETE FROM pictures WHERE heard <= ?", (time.time() - picture_days * DAY_S,))

    def since(self, days: float, limit: int = -1, kind: str | None = None) -> list[dict[str, Any]]:
        """Newest first."""
        query = (
            "SELECT alerts.*, key IN (SELECT key FROM pictures) AS picture FROM alerts "
            "WHERE opened >= ?1 AND (?2 IS NULL OR type = ?2) ORDER BY opened DESC LIMIT ?3"
        )
        return [dict(row) for row in self._db.execute(query, (time.time() - days * DAY_S, kind, limit))]

    def as_csv(self, days: float) -> str:
        table = csv.writer(text := io.StringIO())
        table.writerow([*COLUMNS, "minutes_to_close", "clock_synced", "alert"])
        for row in self.since(days):
            minutes = round((row["closed"] - row["opened"]) / 60, 1) if row["closed"] else None
            cells = [_cell(row[column]) for column in COLUMNS]
            table.writerow([*cells, minutes, bool(row["clock_synced"]), _cell(row["key"].rsplit("/", 1)[1])])
        return text.getvalue()

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.commit()
        self._db.close()


def _cell(value: str | float | None) -> str | None:
    if isinstance(value, float):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(value))
    # A spreadsheet runs a cell that starts like a formula, also after a semicolon where that separates cells.
    return value and re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+@-])", r"\1'", value)
