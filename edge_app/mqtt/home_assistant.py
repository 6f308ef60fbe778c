"""Home Assistant's device discovery: one retained message that describes every entity."""

import hashlib
import json

from edge_app.core.config import Config


def discovery_topic(store: str, device: str) -> str:
    """Discovery ids allow fewer characters than our names do."""
    return f"homeassistant/device/aisled_{hashlib.sha256(f'{store}/{device}'.encode()).hexdigest()[:16]}/config"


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
        if "hazard" in camera.tasks:
            entities[f"hazard_{key}"] = problem(f"{camera.name} floor hazard", f"{own}.hazards")
    return f"/{topic}", json.dumps({
        "device": {"identifiers": [identifier], "name": f"{config.store} {config.device}", "sw_version": version},
        "origin": {"name": "aisled", "sw_version": version},
        "availability_topic": f"{prefix}/status",
        "state_topic": f"{prefix}/health",
        "components": {key: entity | {"unique_id": f"{identifier}_{key}"} for key, entity in entities.items()},
    }).encode()  # fmt: skip
