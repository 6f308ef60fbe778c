"""The whole config: the tables of `core/config.py` with every feature's keys added."""

import os
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, ValidationError, ValidationInfo, create_model, model_validator

from edge_app.core.config import Alerts, Camera, Config, Site, read_config
from edge_app.core.sections import existing, explain
from edge_app.core.settings import In
from edge_app.features import FEATURE_NAMES, all_features, feature_named

MOST_CAMERAS = 32
KEY_DEPTHS: dict[tuple[int | str, ...], tuple[int, In]] = {("camera",): (3, In.CAMERA), ("alerts",): (2, In.ALERTS)}
"""The steps from the top of the config to a key of each table, as in `camera`, 0, `categories`."""


def _keys_in(table: In) -> dict[str, Any]:
    return {key: field for feature in all_features() for key, field in feature.settings.keys_in(table).items()}


class _CheckedCamera(Camera):
    """Refuses the keys of a task that the camera does not have."""

    default_rates = {feature.name: feature.rates for feature in all_features()}
    place_tasks = frozenset(feature.name for feature in all_features() if feature.watches_a_place)

    @model_validator(mode="after")
    def _keys_fit_the_tasks(self) -> Self:
        for feature in all_features():
            if feature.name not in self.tasks:
                self.refuse_keys(*feature.settings.keys_in(In.CAMERA), only_for=f"the {feature.name} task")
        return self


class _CheckedConfig(Config):
    """Refuses a task that needs a catalogue when there is none.

    A config that is loaded for running is not refused over a routine task's keys or catalogue. The task stays idle.
    """

    @model_validator(mode="after")
    def _has_a_catalog(self, info: ValidationInfo) -> Self:
        running = (info.context or {}).get("running")
        if self.catalog and not running:
            try:
                existing(self.catalog)
            except ValueError as error:
                raise ValueError(f"catalog: {error}") from None
        for camera in self.camera:
            for task in (task for task in camera.tasks if feature_named(task).catalog == "needed" and not self.catalog):
                fault = f"the {task} task needs `catalog`; make one with `aisled catalog build` and name it"
                if not running:
                    raise ValueError(fault)
                self.faults[camera.name, task] = fault
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _spare_the_other_tasks(
        cls, table: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        try:
            return validate(table)
        except ValidationError as error:
            bad_keys = [_routine_key(fault["loc"]) for fault in error.errors()]
            if not (info.context or {}).get("running") or not all(bad_keys):
                raise
            fault, rest = explain(error), deepcopy(table)
        for *place, key in filter(None, bad_keys):
            reduce(getitem, place, rest).pop(key, None)
        config = validate(rest)
        for *place, key in filter(None, bad_keys):
            cameras = [config.camera[int(place[1])]] if "camera" in place else config.camera
            for camera in cameras:
                owners = (task for task in camera.tasks if key in feature_named(task).settings.model_fields)
                config.faults.update({(camera.name, task): fault for task in owners})
        if not config.faults:  # no task has that key, so its fault would go unseen
            raise ValueError(fault)
        return config


def _routine_key(location: tuple[int | str, ...]) -> tuple[int | str, ...] | None:
    """The way to the key that a fault lies in, if that key is only a routine feature's."""
    depth, table = KEY_DEPTHS.get(location[:1], (1, In.TOP))
    way = location[:depth]
    owners = [feature for feature in all_features() if len(way) == depth and way[-1] in feature.settings.keys_in(table)]
    return way if owners and not any(feature.urgent for feature in owners) else None


_tasks = Annotated[list[Literal[FEATURE_NAMES]], Field(min_length=1)]  # type: ignore[valid-type]
FullCamera: type[Camera] = create_model("Camera", __base__=_CheckedCamera, tasks=(_tasks, ...), **_keys_in(In.CAMERA))
FullAlerts: type[Alerts] = create_model("Alerts", __base__=Alerts, **_keys_in(In.ALERTS))
_cameras = Annotated[list[FullCamera], Field(min_length=1, max_length=MOST_CAMERAS)]  # type: ignore[valid-type]
FullConfig: type[Config] = create_model(
    "Config", __base__=_CheckedConfig, alerts=(FullAlerts, FullAlerts()), camera=(_cameras, ...), **_keys_in(In.TOP)
)


def load_config(path: str | os.PathLike[str], running: bool = False) -> Config:
    """Relative paths in the file are relative to its folder.

    With `running`, a fault that concerns only the shelf, barcode, date or price tasks is left for `health` to show.
    """
    return read_config(Path(path), FullConfig, running=running)


def load_site(path: Path) -> Site:
    """From a device's config, or from a file with only a site's keys."""
    return read_config(path, Site, passed_over=FullConfig.model_fields.keys() - Site.model_fields.keys())
