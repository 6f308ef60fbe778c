"""The labelled-folder layout that `evaluate` scores and `tools` train on."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, ValidationInfo, field_validator

from edge_app.arrays import Box
from edge_app.errors import AisledError

LABEL_HEIGHT = 0.75
"""Characters fill about this share of the height of a date's labelled box."""


class Row(BaseModel, allow_inf_nan=False):
    pass


class LabelledProduct(Row):
    box: Box
    sku: str | None = None
    sku_status: Literal["labelled", "not_in_catalog", "unsure"] = "labelled"
    also_accept: list[str] = []

    def accepts(self, sku: str | None) -> bool:
        return sku is not None and (sku == self.sku or sku in self.also_accept)


class LabelledRegion(Row):
    box: Box
    kind: Literal["spill", "debris"]


class LabelledBarcode(Row):
    symbology: str | None = None
    gtin: str


class LabelledDate(Row):
    box: Box
    text: str | None = None
    date: str | None = None
    kind: Literal["expiry", "production"] | None = None


class Label(Row):
    image: Path
    split: str = "train"
    products: list[LabelledProduct] | None = None
    ignore: list[Box] = []
    """Areas that may or may not hold a pack; training passes over them."""
    gaps: list[Box] | None = None
    hazard: bool | None = None
    regions: list[LabelledRegion] = []
    barcodes: list[LabelledBarcode] | None = None
    also_visible: list[str] = []
    dates: list[LabelledDate] | None = None

    @field_validator("regions", mode="before")
    @classmethod
    def _hazards_only(cls, regions: Any, info: ValidationInfo) -> Any:
        """Some date sets use this key for their makers' own boxes."""
        return regions if info.data.get("hazard") is not None else []


def read_labels(folder: Path, file: Path | None = None) -> list[Label]:
    """The rows of `labels.jsonl`, or of `file`, with image paths resolved against `folder`."""
    file = file or folder / "labels.jsonl"
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise AisledError(f"{file} cannot be read ({error}); a labelled folder needs it, in UTF-8") from None
    labels = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            label = Label.model_validate_json(line)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "the line"
            raise AisledError(f"{file} line {number}: {where}: {fault['msg']}; mend that line") from None
        label.image = folder / str(label.image).replace("\\", "/")
        labels.append(label)
    return labels
