"""Home Assistant's device discovery: one retained message that describes every entity."""

import hashlib
import json

from edge_app.core.config import Config
from edge_app.features import feature_named


def discovery_topic(store: str, device: str) -> str:
    """Discovery ids allow fewer characters than our names do."""
    digest = hashlib.sha256(f"{store}/{device}".encode()).hexdigest()[:16]
    return f"homeassistant/device/aisled_{digest}/config"


def discovery(config: Config, version: str) -> tuple[str, bytes]:
    topic, prefix = discovery_topic(config.store, config.device), f"aisled/{config.store}/{config.device}"
    identifier = topic.split("/")[2]

    def problem(name: str, condition: str) -> dict[str, str]:
        template = f"{{{{ 'ON' if {condition} else 'OFF' }}}}"
        return {"platform": "binary_sensor", "name": name, "device_class": "problem", "value_template": template}

    entities = {
        "alerts": {"platform": "sensor", "name": "Open alerts", "value_template": "{{ value_json.open_alerts }}"},
        "device": problem("Device fault", "value_json.problems"),
    }
    for camera in config.camera:
        key, own = camera.name.encode().hex(), f"value_json.cameras['{camera.name}']"
        entities[f"blind_{key}"] = problem(f"{camera.name} cannot see", f"{own}.state != 'ok'")
        for kind in (kind for task in camera.tasks for kind in feature_named(task).alert_kinds if kind.health_key):
            entities[f"{kind.name}_{key}"] = problem(f"{camera.name} {kind.title.lower()}", f"{own}.{kind.health_key}")
    return f"/{topic}", json.dumps({
        "device": {"identifiers": [identifier], "name": f"{config.store} {config.device}", "sw_version": version},
        "origin": {"name": "aisled", "sw_version": version},
        "availability_topic": f"{prefix}/status",
        "state_topic": f"{prefix}/health",
        "components": {key: entity | {"unique_id": f"{identifier}_{key}"} for key, entity in entities.items()},
    }).encode()  # fmt: skip
