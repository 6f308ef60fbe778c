"""A feature's config keys, declared once and each marked with the table that it stands in."""

from enum import Enum
from typing import Any, Self, get_type_hints

from pydantic import BaseModel

from edge_app.core.config import Camera, Config


class In(Enum):
    """The table of the config that a key stands in, as in `Annotated[Seconds, In.ALERTS]`."""

    TOP = "the top level"
    ALERTS = "[alerts]"
    CAMERA = "[[camera]]"


class Settings(BaseModel, frozen=True):
    """The keys of one feature, as they hold for one camera. Every key has a default."""

    @classmethod
    def keys_in(cls, table: In) -> dict[str, Any]:
        """The type and default of each key of one table, as `pydantic.create_model` takes them."""
        types = get_type_hints(cls, include_extras=True)
        return {key: (types[key], field.default) for key, field in cls.model_fields.items() if table in field.metadata}

    @classmethod
    def of(cls, config: Config, camera: Camera) -> Self:
        tables = {In.TOP: config, In.ALERTS: config.alerts, In.CAMERA: camera}
        values = {key: getattr(table, key) for place, table in tables.items() for key in cls.keys_in(place)}
        return cls(**values)
