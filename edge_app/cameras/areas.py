"""A camera's zones and ignored polygons. Those drawn in the dashboard hold over the config's."""

from edge_app.core.config import Camera
from edge_app.core.payloads import Areas
from edge_app.core.table import Table

DRAWN_AREAS = Table[Areas]("areas", Areas)
"""By camera."""


def areas_in_force(camera: Camera, drawn: Areas | None) -> Areas:
    if not drawn:
        return Areas.model_construct(zones=camera.zones, ignore=camera.ignore)
    return drawn if camera.mount == "fixed" else Areas(ignore=drawn.ignore)
