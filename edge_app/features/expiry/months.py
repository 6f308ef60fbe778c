"""Month names as the text reader gives them: in capitals, with no accents."""

import json
from pathlib import Path

from edge_app.inference.text import as_read

NAMES: dict[str, list[str]] = json.loads(Path(__file__).with_name("months.json").read_text("utf-8"))
"""From Unicode's CLDR by way of Babel; `aisled-tools months` writes the file."""
CANADIAN = ("JA", "FE", "MR", "AL", "MA", "JN", "JL", "AU", "SE", "OC", "NO", "DE")
"""The bilingual symbols of Canada's food labelling rules, which always stand between the year and the day."""
CODER_NAMES = {"MRZ": 3, "MAERZ": 3, "JLY": 7, "FEV": 2, "AVR": 4, "AOU": 8}
"""Three-letter and unaccented forms that date coders print and CLDR lacks."""

MONTHS = {as_read(name): int(month) for month, names in NAMES.items() for name in names} | CODER_NAMES
