"""The table of month names that devices carry. It comes from Babel, which at 30 MB is too large to install on them."""

import json
from pathlib import Path

from edge_app.features import expiry

TABLE = Path(expiry.__file__).with_name("months.json")
LOCALES = ("en", "en_GB", "de", "de_AT", "fr", "fr_CA", "es", "it", "nl", "pt")


def month_names() -> dict[str, list[str]]:
    """Every full and short name, by the number of its month."""
    from babel.dates import get_month_names

    tables = [
        get_month_names(width, context, locale)
        for locale in LOCALES
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
    ]
    return {str(month): sorted({table[month].rstrip(".").lower() for table in tables}) for month in range(1, 13)}


def write_table() -> None:
    rows = [f'  "{month}": {json.dumps(names, ensure_ascii=False)}' for month, names in month_names().items()]
    TABLE.write_text("{\n" + ",\n".join(rows) + "\n}\n", "utf-8")
