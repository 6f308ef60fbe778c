"""The bundle file: a ZIP of models, and perhaps a catalogue and the expert, with a signed table of contents."""

import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, StringConstraints, ValidationError

from edge_app.catalog.build import refresh
from edge_app.catalog.embed import Embedder
from edge_app.catalog.expert_embed import ExpertEmbedder
from edge_app.catalog.store import open_catalog
from edge_app.core.errors import AisledError
from edge_app.core.files import sha256_of, sync
from edge_app.core.images import encode
from edge_app.inference import expert
from edge_app.inference.bundle import Bundle
from edge_app.inference.expert_loader import ExpertLoader
from edge_app.inference.manifest import MANIFEST
from edge_app.updates import known_answers

CONTENTS, SIGNATURE, CATALOG = "bundle.json", "bundle.sig", "products.catalog"
MAX_BYTES = 1_000_000_000
"""A device keeps two bundles and a download on one SD card."""
MAX_CONTENTS_BYTES, MAX_DIRECTORY_BYTES = 100_000, 50_000
"""Both are read before the signature can be checked. A bundle's twenty files need a twentieth of this."""
SIGNATURE_BYTES = 64
END_RECORD, END_RECORD_BYTES = b"PK\5\6", 22
ZIP64_LOCATOR, ZIP64_LOCATOR_BYTES = b"PK\6\7", 20
DIRECTORY_SIZE = slice(12, 16)
"""From the ZIP format: the record that ends a file, the one that may stand before it, and a field of the first."""
QUESTION_CORNER = np.s_[:360, :480]
"""The part of the sample shelf that the known-answer test shows: enough packs for every model to respond."""


class Member(BaseModel):
    """One file of a bundle."""

    size: int = Field(ge=0)
    sha256: str


class Contents(BaseModel):
    """`bundle.json`, which the signature covers."""

    format: Literal[1, 2] = 1
    """2 if it carries the expert. One that does not stays at 1, so that older devices still take it."""
    version: int = Field(ge=1, lt=2**53)
    embedder: str
    files: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,99}$")], Member]


def pack(
    output: Path, version: int, key: Path, models: Path | None, catalog: Path | None, with_expert: bool = False
) -> Contents:
    from edge_app.render.sample_store import SampleStore
    from edge_app.updates import keys

    signer, bundle = keys.load_key(key), Bundle(models, cpu_because="packing runs on the desktop")
    embedder = Embedder(bundle.model("embedder"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        bundle.manifest.save(folder)
        for file in (file for entry in bundle.manifest.models.values() for file in (entry.cpu, entry.edgetpu) if file):
            (folder / file.file).write_bytes(file.read(bundle.folder))
        if with_expert:
            _copy_expert(bundle.folder, folder)
        if catalog:
            with open_catalog(catalog):
                shutil.copyfile(catalog, folder / CATALOG)
            # With the expert's vectors where this desktop can make them: a Pi would take hours.
            loader = ExpertLoader(threads=bundle.threads, models=bundle.folder)
            refresh(folder / CATALOG, embedder, ExpertEmbedder.of(loader.expert))
        (folder / known_answers.PICTURE).write_bytes(encode(SampleStore().shelf()[QUESTION_CORNER], ".png"))
        (folder / known_answers.ANSWERS).write_text(json.dumps(known_answers.answers_of(folder, bundle.cpu_because)))
        files = {
            path.name: Member(size=path.stat().st_size, sha256=sha256_of(path)) for path in sorted(folder.iterdir())
        }
        _check_size(output, sum(member.size for member in files.values()))
        contents = Contents(format=2 if with_expert else 1, version=version, embedder=embedder.name, files=files)
        with zipfile.ZipFile(partial := output.with_name(f"{output.name}.part"), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(CONTENTS, text := contents.model_dump_json(indent=2).encode())
            archive.writestr(SIGNATURE, signer.sign(text).signature)
            for name in files:
                # Deflating the expert's weights takes many seconds and saves little.
                archive.write(folder / name, name, zipfile.ZIP_STORED if name == expert.FILE_NAME else None)
    partial.replace(output)
    return contents


def _copy_expert(models: Path, folder: Path) -> None:
    path = expert.find_expert(models)
    if not path or sha256_of(path) != expert.DIGEST:
        raise AisledError("there is no sound copy of the expert to pack; run `aisled models fetch` first")
    shutil.copyfile(path, folder / expert.FILE_NAME)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise AisledError(f"{path} is over {MAX_BYTES // 10**6} MB, the limit for a bundle; pack a smaller catalogue")


def _has_a_small_directory(tail: bytes) -> bool:
    """ZipFile reads the whole directory at once, so its size is checked first, in the record that ends the file."""
    record = tail[-END_RECORD_BYTES:]
    plain_zip = record.startswith(END_RECORD) and not tail.startswith(ZIP64_LOCATOR)
    return plain_zip and int.from_bytes(record[DIRECTORY_SIZE], "little") <= MAX_DIRECTORY_BYTES


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    _check_size(path, size := path.stat().st_size)
    try:
        with path.open("rb") as file:
            file.seek(max(size - END_RECORD_BYTES - ZIP64_LOCATOR_BYTES, 0))
            if not _has_a_small_directory(file.read()):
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
        from edge_app.updates import keys  # only here, since a daemon seldom needs the memory of its library

        if SIGNATURE not in archive.namelist():
            raise AisledError(f"{path} is not signed; pack it with `aisled bundle pack --key`")
        with archive.open(SIGNATURE) as file:
            if not keys.is_signed(text, file.read(SIGNATURE_BYTES), trusted):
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
    carried = contents.files.get(expert.FILE_NAME)
    if contents.format == 2 and not (carried and carried.sha256 == expert.DIGEST):
        raise AisledError(f"{path} carries another expert than this aisled uses; pack it with this device's version")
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
