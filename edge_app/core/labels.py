"""The labelled-folder layout that `evaluate` scores and `tools` train on. Each feature adds its own keys to a row."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from edge_app.core.errors import AisledError


class LabelPart(BaseModel, allow_inf_nan=False):
    """A row of `labels.jsonl` or an object within one. Keys that it does not know belong to other tasks."""


class PhotoLabel(LabelPart):
    """What every row says: which photo it is about, and its split."""

    image: Path
    split: str = "train"


L = TypeVar("L", bound=PhotoLabel)


def read_label_rows(row_type: type[L], folder: Path, file: Path | None = None) -> list[L]:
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
            label = row_type.model_validate_json(line)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "the line"
            raise AisledError(f"{file} line {number}: {where}: {fault['msg']}; mend that line") from None
        label.image = folder / str(label.image).replace("\\", "/")
        labels.append(label)
    return labels
