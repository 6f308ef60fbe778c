"""Which products a device's cameras need pictures of."""

from collections.abc import Collection, Mapping

from edge_app.catalog.library import EVERYTHING, Scope
from edge_app.catalog.store import Item
from edge_app.core.config import Camera, Config
from edge_app.core.payloads import Needs
from edge_app.core.planogram import Planogram
from edge_app.features import feature_named

ALL = Needs(products=True, all_pictures=True)
EVERY_BAY = "*"
MAX_BYTES = 90_000
"""A device whose lists are longer asks the rollout for everything, and still takes only its own."""


def needs_of(config: Config) -> Needs:
    tasks = [(camera, feature_named(task)) for camera in config.camera for task in camera.tasks]
    naming = [(camera, feature) for camera, feature in tasks if "embedder" in feature.models]
    scopes = [feature.scope(feature.settings.of(config, camera)) for camera, feature in naming]
    if EVERYTHING in scopes:
        return ALL
    return Needs(
        products=any(feature.catalog != "unused" for _, feature in tasks),
        categories=sorted({category for scope in scopes for category in scope.categories}),
        skus=sorted({sku for scope in scopes for sku in scope.skus}),
        bays=sorted({_bay_of(camera) for camera, _ in naming}),
    )


def _bay_of(camera: Camera) -> str:
    """A fixed camera that names no bay takes the planogram's bay of its own name, if there is one."""
    return camera.bay or (camera.name if camera.mount == "fixed" else EVERY_BAY)


def joined(devices: Collection[Needs]) -> Needs:
    return Needs(
        products=any(one.products for one in devices),
        all_pictures=any(one.all_pictures for one in devices),
        categories=sorted({category for one in devices for category in one.categories}),
        skus=sorted({sku for one in devices for sku in one.skus}),
        bays=sorted({bay for one in devices for bay in one.bays}),
        planned=sorted({sku for one in devices for sku in one.planned}),
    )


def announcement(needs: Needs) -> bytes:
    payload = needs.encode()
    return payload if len(payload) <= MAX_BYTES else ALL.encode()


def planned(needs: Needs, planogram: Planogram) -> set[str]:
    """The SKUs that are planned for a device's bays."""
    bays = [planogram.find(name) for name in (planogram.bays if EVERY_BAY in needs.bays else needs.bays)]
    return {sku for bay in bays if bay for sku in bay.skus}


def pictured(needs: Needs, categories: Mapping[str, str | None], planogram: Planogram | None) -> set[str]:
    """The SKUs whose pictures are needed. `categories` has the category of each SKU of a catalogue."""
    if needs.all_pictures:
        return set(categories)
    wanted = set(needs.skus).union(planned(needs, planogram) if planogram else needs.planned)
    if needs.categories:
        scope = Scope(frozenset(needs.categories))
        held = {category for category in set(categories.values()) if scope.holds(Item("", category=category))}
        wanted |= {sku for sku, category in categories.items() if category in held}
    return wanted
