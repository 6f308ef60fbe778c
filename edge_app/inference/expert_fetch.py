"""Get the expert: download the image tower's part of the publisher's checkpoint, and make the model file from it."""

import fcntl
import hashlib
import http.client
import os
import shutil
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from edge_app.core.errors import AisledError
from edge_app.core.files import sha256_of, sync
from edge_app.inference.expert import DIGEST, FILE_NAME
from edge_app.inference.expert_weights import BLUEPRINT, Checkpoint, write_model

HUB = "https://huggingface.co"
CHECKPOINT_NAME = "model.safetensors"
CHUNK_BYTES = 1 << 20
SILENCE_SECONDS = 60
"""A server that sends nothing for this long has gone. A mirror may take a while to get the file itself."""

Progress = Callable[[int, int], None]
"""Is told the bytes that have arrived, and the bytes in all."""


@dataclass(frozen=True)
class Publication:
    """One published checkpoint. It has a header, then the text tower, which is not needed, then the image tower."""

    path: str
    header: range
    tower: range
    sha256: str
    """Of the header and the image tower, joined."""
    blueprint: Path = BLUEPRINT
    model_sha256: str = DIGEST

    @property
    def needed_bytes(self) -> int:
        return len(self.header) + len(self.tower)


SIGLIP = Publication(
    path=f"google/siglip-base-patch16-224/resolve/7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed/{CHECKPOINT_NAME}",
    header=range(48_440),
    tower=range(441_135_424, 812_672_320),
    sha256="7a3f735ec6fbcd13e8692385668ca17ef1c64852245c14b629e357adb95e598a",
)


def fetch_expert(
    folder: Path, source: Path | None = None, progress: Progress = lambda *_: None, publication: Publication = SIGLIP
) -> Path:
    """Put the model file in `folder`, from the hub or from `source`. A sound one that is there already is kept."""
    target, download = folder / FILE_NAME, folder / f"{FILE_NAME}.download"
    with _only_fetch_in(folder):
        if not target.exists() or sha256_of(target) != publication.model_sha256:
            with _verified(target, publication.model_sha256, source or "the download") as model:
                if source:
                    _copy_or_convert(source, model, publication)
                else:
                    _download(download, publication, progress)
                    _convert_download(download, model, publication)
        download.unlink(missing_ok=True)
    return target


@contextmanager
def _only_fetch_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AisledError(f"the expert is already being fetched into {folder}; wait for that to end") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _verified(target: Path, sha256: str, origin: object) -> Iterator[BinaryIO]:
    """What is written takes the target's name only if it is the pinned model, and whole even after a power cut."""
    partial = target.with_suffix(".part")
    try:
        with partial.open("wb") as file:
            yield file
        if sha256_of(partial) != sha256:
            raise AisledError(f"{origin} does not give the expert that this aisled uses (its hash is wrong)")
        partial.chmod(0o644)  # root fetches it, and the service's user reads it
        sync(partial)
        partial.replace(target)
        sync(target.parent)
    finally:
        partial.unlink(missing_ok=True)


def _copy_or_convert(source: Path, model: BinaryIO, publication: Publication) -> None:
    choices = [source / FILE_NAME, source / CHECKPOINT_NAME] if source.is_dir() else [source]
    path = next((path for path in choices if path.is_file()), None)
    if not path:
        raise AisledError(f"there is no {FILE_NAME} or {CHECKPOINT_NAME} at {source}; name the folder that holds one")
    with path.open("rb") as file:
        if path.suffix == ".tflite":
            shutil.copyfileobj(file, model)
        elif _sha256_of_spans(file, [publication.header, publication.tower]) == publication.sha256:
            write_model(Checkpoint(file), model, publication.blueprint)
        else:
            raise AisledError(f"{path} is damaged or another model (its hash is wrong); get {HUB}/{publication.path}")


def _convert_download(download: Path, model: BinaryIO, publication: Publication) -> None:
    if sha256_of(download) != publication.sha256:
        download.unlink()
        raise AisledError("the download is damaged (its hash is wrong) and has been deleted; fetch it again")
    with download.open("rb") as file:
        left_out = publication.tower.start - publication.header.stop
        write_model(Checkpoint(file, left_out), model, publication.blueprint)


def _sha256_of_spans(file: BinaryIO, spans: list[range]) -> str:
    digest = hashlib.sha256()
    for span in spans:
        file.seek(span.start)
        for chunk in _chunks(file, len(span)):
            digest.update(chunk)
    return digest.hexdigest()


def _chunks(stream: BinaryIO, length: int) -> Iterator[bytes]:
    """The next `length` bytes, or as many as there are."""
    while length and (chunk := stream.read(min(length, CHUNK_BYTES))):
        length -= len(chunk)
        yield chunk


def _download(download: Path, publication: Publication, progress: Progress) -> None:
    """Append what `download` lacks. A connection that breaks is opened again for as long as each one brings more."""
    url = f"{os.environ.get('HF_ENDPOINT', HUB).rstrip('/')}/{publication.path}"
    with download.open("ab") as file:
        while (had := file.tell()) < publication.needed_bytes:
            missing = publication.header[had:] or publication.tower[had - len(publication.header) :]
            try:
                for chunk in _served(url, missing, publication.tower.stop):
                    file.write(chunk)
                    progress(file.tell(), publication.needed_bytes)
            except ConnectionError as error:
                if file.tell() == had:
                    raise AisledError(
                        f"{url} cannot be downloaded ({error}); run this again to resume, or use --from with a copy"
                    ) from None


def _served(url: str, span: range, file_bytes: int) -> Iterator[bytes]:
    """Every fault of the network comes out as a ConnectionError, so that the disk's faults stay apart."""
    try:
        request = urllib.request.Request(url, headers={"Range": f"bytes={span.start}-{span.stop - 1}"})
        with urllib.request.urlopen(request, timeout=SILENCE_SECONDS) as response:
            if response.status != http.HTTPStatus.PARTIAL_CONTENT:  # a proxy that ignores ranges sends the whole file
                if response.length != file_bytes:
                    raise ConnectionError("something else came in its place, such as a network's sign-in page")
                for _ in _chunks(response, span.start):
                    pass
            arrived = 0
            for chunk in _chunks(response, len(span)):
                arrived += len(chunk)
                yield chunk
    except (OSError, ValueError, http.client.HTTPException) as error:
        if isinstance(error, urllib.request.HTTPError):
            error.close()
        raise ConnectionError(str(error)) from None
    if arrived < len(span):
        raise ConnectionError("the server stopped early")
