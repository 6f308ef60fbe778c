"""The manifest of a folder of models."""

import hashlib
from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import BaseModel, StringConstraints, ValidationError

from edge_app.core.errors import AisledError
from edge_app.core.files import sha256_of

MANIFEST = "manifest.json"
FORMAT: Final = 2
"""From format 2 a model's input may be signed. A release that knows only format 1 would run it on a blank picture."""
_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"
"""A wheel carries the models inside the package; a checkout has them beside it."""


class ModelFile(BaseModel):
    """One file of a folder of models, and the hash that it must have."""

    file: Annotated[str, StringConstraints(pattern=r"^[\w-]+\.tflite$")]
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "ModelFile":
        return cls(file=path.name, sha256=sha256_of(path))

    def read(self, folder: Path) -> bytes:
        path = folder / self.file
        try:
            content = path.read_bytes()
        except OSError as error:
            raise AisledError(f"the model {path} cannot be read ({error.strerror}); install the models again") from None
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise AisledError(f"the model {path} is damaged (its hash is not the manifest's); install the models again")
        return content


class ModelEntry(BaseModel):
    """One model: its files, the size of its input, and the thresholds that were tuned for these weights."""

    cpu: ModelFile
    edgetpu: ModelFile | None = None
    size_wh: tuple[int, int]
    thresholds: dict[str, float]


class Manifest(BaseModel):
    """The models of one folder, by name."""

    format: Literal[1, 2] = FORMAT
    models: dict[str, ModelEntry] = {}

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise AisledError(f"{path} cannot be read ({error.strerror}); name a folder of models") from None
        except ValidationError as error:
            fault = error.errors()[0]
            raise AisledError(
                f"{path} is damaged or from a newer aisled ({'.'.join(map(str, fault['loc']))}: {fault['msg']}); "
                "install the models again"
            ) from None

    def save(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(self.model_dump_json(indent=2, exclude_none=True) + "\n")
