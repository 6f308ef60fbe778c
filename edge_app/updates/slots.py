"""The bundles on a device. Each has a folder of its own; one small file, replaced whole, says which is active."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from edge_app.catalog.store import open_catalog
from edge_app.core.config import Config
from edge_app.core.errors import AisledError
from edge_app.core.files import replace_file, sync
from edge_app.features import feature_named
from edge_app.inference import expert
from edge_app.inference.manifest import Manifest
from edge_app.updates import known_answers
from edge_app.updates.archive import CATALOG, read_contents, unpack


class Pointer(BaseModel):
    """Which bundle is active. Version 0 is the models that came with the install."""

    format: Literal[1] = 1
    active: int = 0
    previous: int | None = None
    highest: int = 0
    on_trial: bool = False
    unfinished_starts: int = 0
    withdrawn: str | None = None
    """Why version `highest` is no longer active."""


class Slots:
    """The installed bundles. The daemon and the `bundle` commands take turns at them through a file lock."""

    def __init__(self, config: Config):
        self._config, self.folder = config, config.state_dir / "bundles"
        self._file = self.folder / "active.json"

    def read(self) -> Pointer:
        with suppress(OSError, ValidationError):
            return Pointer.model_validate_json(self._file.read_bytes())
        newest = max(self.versions(), default=0)  # with the pointer damaged, older bundles are still refused
        return Pointer(highest=newest, withdrawn="the record of the active bundle is missing" if newest else None)

    def versions(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("[0-9]*") if path.name.isdigit())

    def configured(self, version: int) -> Config:
        """The config with a bundle's models and catalogue in place of its own."""
        if not version:
            return self._config
        home = self.folder / str(version)
        return self._config.model_copy(
            update={"models": home, "catalog": home / CATALOG if (home / CATALOG).exists() else self._config.catalog}
        )

    @contextmanager
    def _changing(self) -> Iterator[Pointer]:
        if os.geteuid() == 0 and self.folder.parent.exists() and self.folder.parent.stat().st_uid:
            user = self.folder.parent.owner()
            raise AisledError(f"files made by root would lock the daemon out; run this with `sudo -u {user}`")
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            pointer = self.read()
            if not self._file.exists():
                replace_file(self._file, pointer.model_dump_json().encode())
            yield pointer
            replace_file(self._file, pointer.model_dump_json().encode())
            for version in set(self.versions()) - {pointer.active, pointer.previous}:
                shutil.rmtree(self.folder / str(version))

    def install(self, path: Path) -> int:
        if not (trusted := self._config.trusted_keys):
            raise AisledError(
                "this device trusts no signing key; add the line from `aisled bundle key` to trusted_keys"
            )
        with self._changing() as pointer:
            if (version := read_contents(path, trusted).version) <= pointer.highest:
                raise AisledError(
                    f"bundle {version} is not newer than {pointer.highest}, which was installed; pack a higher version"
                )
            incoming, home = self.folder / "incoming", self.folder / str(version)
            for leftover in (incoming, home):
                shutil.rmtree(leftover, ignore_errors=True)
            incoming.mkdir()
            try:
                if (contents := unpack(path, trusted, incoming)).version != version:
                    raise AisledError(f"{path} changed while it was read; try again")
                self._check_fit(incoming, contents.embedder, self.configured(pointer.active).catalog)
                _keep_expert(self.folder / str(pointer.active), incoming)
                known_answers.check_answers(incoming, self._config.accelerator == "auto")
                sync(incoming)
                incoming.rename(home)
                sync(self.folder)
            finally:
                shutil.rmtree(incoming, ignore_errors=True)
            # A bundle that never finished its trial is not one to fall back on.
            pointer.previous = pointer.previous if pointer.on_trial else pointer.active
            pointer.active = pointer.highest = version
            pointer.on_trial, pointer.unfinished_starts, pointer.withdrawn = True, 0, None
        return version

    def _check_fit(self, incoming: Path, embedder: str, in_use: Path | None) -> None:
        models = Manifest.load(incoming).models
        tasks = {task for camera in self._config.camera for task in camera.tasks}
        needed = {model for task in tasks for model in feature_named(task).models}
        for name in needed - models.keys():
            raise AisledError(
                f"the bundle has no {name} model, which this device needs; pack it from a complete folder"
            )
        if embedder != known_answers.embedder_name(incoming):
            raise AisledError(
                "the bundle was packed by an aisled that embeds differently; pack it with this device's version"
            )
        if in_use and not (incoming / CATALOG).exists():
            with open_catalog(in_use) as catalog:
                if catalog.stale(embedder):
                    raise AisledError("the bundle has a new embedder but no catalogue; pack it with --catalog")
            if in_use != self._config.catalog:
                sync(Path(shutil.copyfile(in_use, incoming / CATALOG)))

    def roll_back(self, why: str, only_from: int | None = None) -> int:
        with self._changing() as pointer:
            if only_from in (None, pointer.active):
                if not pointer.active:
                    raise AisledError("no bundle is active, so there is nothing to roll back")
                pointer.active, pointer.previous = pointer.previous or 0, None
                pointer.on_trial, pointer.withdrawn = False, why
        return pointer.active

    def note(self, version: int, **changes: int | bool) -> None:
        with self._changing() as pointer:
            if pointer.active == version:
                for name, value in changes.items():
                    setattr(pointer, name, value)


def _keep_expert(active: Path, incoming: Path) -> None:
    """The expert is sent once: a later bundle that lacks it shares the active one's file."""
    carried, kept = active / expert.FILE_NAME, incoming / expert.FILE_NAME
    if carried.exists() and not kept.exists():
        kept.hardlink_to(carried)
