"""A code as its readers give it, and how the codes of one frame are put together."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from edge_app.core.boxes import as_xyxy, coverage
from edge_app.features.barcode.gs1 import Contents
from edge_app.inference.regions import Region

SPLIT_OVER_TWO = ("GS1-128", "ITF14")
"""The symbologies whose date and batch may stand in a GS1-128 code beside them."""
ONE_SYMBOL = 0.2
"""Two reads of one code are one symbol if this share of either's box lies on the other's."""
ONE_LABEL_GAP = 0.45
"""The most paper between two codes of one label, as a share of the longer one's length."""
PARALLEL = 0.97
"""The least cosine of the angle between two codes of one label."""
CLEARLY_NEARER = 2
"""With two GTINs in reach, a code with none belongs to the nearer only if the other is this many times as far."""


@dataclass(frozen=True)
class Decoded:
    """One symbol that was read, before the catalogue has named it."""

    region: Region
    symbology: str
    score: float
    contents: Contents

    def repeats(self, other: "Decoded") -> bool:
        """Whether both are one symbol, as when each row of a stacked code was located by itself."""
        if self.contents != other.contents:
            return False
        xyxy = as_xyxy([self.region.box, other.region.box])
        shared = coverage(xyxy, xyxy)
        return bool(max(shared[0, 1], shared[1, 0]) > ONE_SYMBOL) or self.region.meets(other.region)


def with_parts_joined(codes: list[Decoded]) -> list[Decoded]:
    """The codes that have a GTIN, each with the fields of any GTIN-less code on the same label."""
    whole = [code for code in codes if code.contents.gtin]
    parts: dict[int, list[Contents]] = {}
    for part in codes:
        if not part.contents.gtin and part.symbology == "GS1-128":
            gaps = sorted(
                (_gap(code.region, part.region), index)
                for index, code in enumerate(whole)
                if code.symbology in SPLIT_OVER_TWO
            )
            if gaps and gaps[0][0] < ONE_LABEL_GAP and (len(gaps) == 1 or gaps[1][0] > CLEARLY_NEARER * gaps[0][0]):
                parts.setdefault(gaps[0][1], []).append(part.contents)
    return [_joined(code, parts[index]) if index in parts else code for index, code in enumerate(whole)]


def _gap(one: Region, other: Region) -> float:
    """The paper between two parallel codes, as a share of the longer one's length."""
    lengths = np.hypot(*one.along), np.hypot(*other.along)
    if abs(one.along @ other.along) < PARALLEL * lengths[0] * lengths[1]:
        return np.inf
    own_size, other_size = (np.hypot(*np.transpose([code.along, code.down])) for code in (one, other))
    apart = abs(one.place(other.centre)) * own_size - own_size - other_size
    return float(max(apart.max(), 1) / (2 * max(lengths)))


def _joined(code: Decoded, parts: list[Contents]) -> Decoded:
    """Parts that disagree with the code or each other are of different labels, and then none is taken."""
    fields = asdict(code.contents)
    for part in parts:
        for name, value in asdict(part).items():
            if value is not None and fields[name] not in (None, value):
                return code
            fields[name] = fields[name] if value is None else value
    return replace(code, contents=Contents(**fields))
