"""The bundle file: a ZIP of models and perhaps a catalogue, with a signed table of contents."""

import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from edge_app.catalog.build import refresh
from edge_app.catalog.embed import Embedder
from edge_app.catalog.store import open_catalog
from edge_app.core.errors import AisledError
from edge_app.core.files import sha256_of, sync
from edge_app.core.images import encode
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import MANIFEST
from edge_app.updates import keys, known_answers
from edge_app.updates.slots import CATALOG

CONTENTS, SIGNATURE = "bundle.json", "bundle.sig"
MAX_BYTES, MAX_CONTENTS_BYTES, MAX_DIRECTORY_BYTES = 1_000_000_000, 100_000, 50_000


class Member(BaseModel):
    size: int = Field(ge=0)
    sha256: str


class Contents(BaseModel):
    format: Literal[1] = 1
    version: int = Field(ge=1, lt=2**53)
    embedder: str
    files: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,99}$")], Member]


def pack(output: Path, version: int, key: Path, models: Path | None, catalog: Path | None) -> Contents:
    from edge_app.render.sample_store import SampleStore

    signer, bundle = keys.load_key(key), Bundle(models, cpu_because="packing runs on the desktop")
    embedder = Embedder(bundle.model("embedder"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        bundle.manifest.save(folder)
        for file in (file for entry in bundle.manifest.models.values() for file in (entry.cpu, entry.edgetpu) if file):
            (folder / file.file).write_bytes(file.read(bundle.folder))
        if catalog:
            with open_catalog(catalog):
                shutil.copyfile(catalog, folder / CATALOG)
            with open_catalog(folder / CATALOG) as copy:
                refresh(copy, embedder)
        (folder / known_answers.PICTURE).write_bytes(encode(SampleStore().shelf()[:360, :480], ".png"))
        (folder / known_answers.ANSWERS).write_text(json.dumps(known_answers.answers_of(folder, bundle.cpu_because)))
        files = {
            path.name: Member(size=path.stat().st_size, sha256=sha256_of(path)) for path in sorted(folder.iterdir())
        }
        _check_size(output, sum(member.size for member in files.values()))
        contents = Contents(version=version, embedder=embedder.name, files=files)
        with zipfile.ZipFile(partial := output.with_name(f"{output.name}.part"), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(CONTENTS, text := contents.model_dump_json(indent=2).encode())
            archive.writestr(SIGNATURE, signer.sign(text).signature)
            for name in files:
                archive.write(folder / name, name)
    partial.replace(output)
    return contents


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise AisledError(f"{path} is over {MAX_BYTES // 10**6} MB, the limit for a bundle; pack a smaller catalogue")


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    _check_size(path, size := path.stat().st_size)
    try:
        with path.open("rb") as file:
            # ZipFile reads the whole directory at once, so its size is checked first, in the record that ends the file.
            file.seek(max(size - 42, 0))
            end = file.read()
            if (
                end[-22:-18] != b"PK\5\6"
                or end[:4] == b"PK\6\7"
                or int.from_bytes(end[-10:-6], "little") > MAX_DIRECTORY_BYTES
            ):
                raise zipfile.BadZipFile("it does not end as a bundle does")
            with zipfile.ZipFile(file) as archive:
                if any(
                    info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in archive.infolist()
                ):
                    raise zipfile.BadZipFile("it uses another compression")
                yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise AisledError(f"{path} is truncated, damaged or no bundle ({error}); copy it again") from None


def _contents(archive: zipfile.ZipFile, path: Path, trusted: list[str] | None) -> Contents:
    with archive.open(CONTENTS) as file:
        text = file.read(MAX_CONTENTS_BYTES)
    if trusted is not None:
        if SIGNATURE not in archive.namelist():
            raise AisledError(f"{path} is not signed; pack it with `aisled bundle pack --key`")
        with archive.open(SIGNATURE) as file:
            if not keys.is_signed(text, file.read(64), trusted):
                raise AisledError(f"{path} is altered, or signed with a key that is not in trusted_keys; check both")
    try:
        contents = Contents.model_validate_json(text)
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("format",):
            raise AisledError(f"{path} has a newer format than this aisled reads; upgrade aisled") from None
        raise AisledError(f"{path} lists a file name or value that is not allowed; pack it again") from None
    _check_size(path, sum(member.size for member in contents.files.values()))
    if (
        sorted({SIGNATURE, *archive.namelist()}) != sorted([CONTENTS, SIGNATURE, *contents.files])
        or MANIFEST not in contents.files
    ):
        raise AisledError(f"{path} holds other files than it lists; pack it again")
    return contents


def read_contents(path: Path, trusted: list[str] | None = None) -> Contents:
    """With no `trusted` keys, the signature is not looked at."""
    with _opened(path) as archive:
        return _contents(archive, path, trusted)


def unpack(path: Path, trusted: list[str], folder: Path) -> Contents:
    """Nothing is written before the signature holds, and no more than was signed for."""
    with _opened(path) as archive:
        contents = _contents(archive, path, trusted)
        for name, member in contents.files.items():
            if archive.getinfo(name).file_size == member.size:
                with archive.open(name) as source, (folder / name).open("xb") as target:
                    shutil.copyfileobj(source, target)
            if not (folder / name).exists() or sha256_of(folder / name) != member.sha256:
                raise AisledError(f"{name} in {path} is altered; copy or pack the bundle again")
            sync(folder / name)
    return contents
