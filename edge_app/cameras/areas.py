"""A camera's zones and ignored polygons. Those drawn in the dashboard hold over the config's."""

import cv2
import numpy as np

from edge_app.core.arrays import Array, Box
from edge_app.core.boxes import crop
from edge_app.core.config import Camera
from edge_app.core.payloads import Areas, Polygon
from edge_app.core.table import Table

DRAWN_AREAS = Table[Areas]("areas", Areas)
"""By camera."""
SUBPIXEL_BITS = 4
"""Polygons are drawn to a sixteenth of a pixel, since the masks are small."""
ZONE_GRID = (200, 200)
"""Fine enough to tell which zone a small spill lies in."""


def areas_in_force(camera: Camera, drawn: Areas | None) -> Areas:
    if not drawn:
        return Areas.model_construct(zones=camera.zones, ignore=camera.ignore)
    # An earlier version stored zones with no area, which would switch watching off.
    zones = [zone for zone in drawn.zones if zone.has_area and camera.mount == "fixed"]
    return Areas(zones=zones, ignore=drawn.ignore)


def _polygon_mask(polygons: list[Polygon], shape: tuple[int, ...]) -> Array:
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:
        corners = np.multiply(polygon, shape[::-1]) - 0.5  # OpenCV counts from a pixel's middle
        cv2.fillPoly(mask, [np.rint(corners * 2**SUBPIXEL_BITS).astype(np.int32)], (255,), shift=SUBPIXEL_BITS)
    return mask


def watched_mask(areas: Areas, shape: tuple[int, ...]) -> Array:
    """255 where the camera watches, and 0 elsewhere."""
    not_ignored = ~_polygon_mask(areas.ignore, shape)
    return not_ignored & _polygon_mask([zone.polygon for zone in areas.zones], shape) if areas.zones else not_ignored


def zone_at(areas: Areas, share_box: Box) -> str | None:
    """The name of the zone that holds most of a box."""
    box = np.multiply(share_box, ZONE_GRID * 2)
    overlaps = {zone.name: crop(_polygon_mask([zone.polygon], ZONE_GRID), box).mean() for zone in areas.zones}
    return max(overlaps, key=overlaps.__getitem__, default=None)
