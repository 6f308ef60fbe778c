"""The AsyncAPI document, generated from the payload types. `python -m edge_app.mqtt.asyncapi` prints it."""

import json
import re
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from edge_app.core import payloads

JPEG = {"contentType": "image/jpeg", "payload": {"type": "string", "format": "binary"}}
STATUS = {"contentType": "text/plain", "payload": {"type": "string", "enum": ["online", "offline"]}}
# Topic, payload, whether the device sends it, whether it is retained.
CHANNELS: list[tuple[str, type[BaseModel] | dict[str, Any], bool, bool]] = [
    ("status", STATUS, True, True),
    ("health", payloads.Health, True, True),
    ("events/{camera}/{type}", payloads.Event, True, False),
    ("alerts/{alert}", payloads.Event, True, True),
    ("alerts/{alert}/snapshot", JPEG, True, True),
    ("shelves/{camera}", payloads.Event, True, True),
    ("offers/{offer}", payloads.Offer, True, True),
    ("offers/{offer}/image", JPEG, True, True),
    ("replies/{name}", payloads.Reply, True, False),
    ("pose", payloads.Pose, False, False),
    ("update", payloads.Update, False, True),
    *((f"commands/{name}", kind, False, False) for name, kind in payloads.COMMANDS.items()),
]


def document() -> dict[str, Any]:
    kinds = [kind for _, kind, _, _ in CHANNELS if not isinstance(kind, dict)]
    schemas = models_json_schema([(kind, "validation") for kind in kinds], ref_template="#/components/schemas/{model}")[
        1
    ]
    channels, operations = {}, {}
    for topic, kind, sends, retained in CHANNELS:
        name, address = "_".join(re.findall(r"\w+", topic)), "aisled/{store}/{device}/" + topic
        message = kind if isinstance(kind, dict) else {"payload": {"$ref": f"#/components/schemas/{kind.__name__}"}}
        channels[name] = {
            "address": address,
            "parameters": {parameter: {} for parameter in re.findall(r"{(\w+)}", address)},
            "messages": {name: message},
        }
        operations[name] = {
            "action": "send" if sends else "receive",
            "channel": {"$ref": f"#/channels/{name}"},
            "bindings": {"mqtt": {"qos": 1, "retain": retained}},
        }
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "aisled",
            "version": str(payloads.SCHEMA),
            "description": "An empty retained payload clears its topic.",
        },
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"schemas": schemas["$defs"]},
    }


if __name__ == "__main__":
    print(json.dumps(document(), indent=1))
