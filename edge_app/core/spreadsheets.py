"""CSV files as spreadsheets save them."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from edge_app.core.errors import AisledError

MAX_BYTES = 50_000_000
SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 30
"""Exports put a title and notes above the header, though never a page of them."""


def read_text(path: Path, max_bytes: int) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise AisledError(f"{path} is over {max_bytes // 10**6} MB; check that it is the right file, or split it")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise AisledError(f"{path} cannot be read ({error.strerror}); check the path") from None
    except UnicodeError:
        raise AisledError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_table(path: Path, required: tuple[str, ...]) -> list[tuple[int, dict[str, str]]]:
    """Line numbers and rows keyed by lower-case column name. Titles above the header and empty rows are passed over."""
    text = unicodedata.normalize("NFC", read_text(path, MAX_BYTES)).replace("\N{NO-BREAK SPACE}", " ")
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != "\t", strict=True)
        if not (header := _find_header(reader, required)):
            continue
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise AisledError(f"{path} has two columns named {twice[0]!r}; remove one")
        rows = []
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[len(header) :]):
                    raise csv.Error(
                        f"more cells than the header has; put quotes around any cell that holds {separator!r}"
                    )
                repeats_the_header = [cell.lower() for cell in cells] == header
                if any(cells) and not repeats_the_header:
                    rows.append((reader.line_num, dict(zip(header, cells, strict=False))))
        except csv.Error as error:
            raise AisledError(f"{path} line {reader.line_num}: {error}") from None
        return rows
    raise AisledError(f"{path} has no header row with the columns {' and '.join(required)}; add one")


def _find_header(rows: Iterator[list[str]], required: tuple[str, ...]) -> list[str] | None:
    """Reads up to and including the first row that names every required column."""
    with suppress(csv.Error):  # the file has another separator
        for row in islice(rows, HEADER_WITHIN_ROWS):
            names = [cell.strip().lower() for cell in row]
            if set(required) <= set(names):
                return names
    return None
