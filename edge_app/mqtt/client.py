import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from edge_app.config import Mqtt

KEEPALIVE_S = 15


def new_client(settings: Mqtt, client_id: str) -> paho.Client:
    """A client with the configured login and verified TLS, ready for `connect`."""
    client = paho.Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
    if settings.username:
        client.username_pw_set(settings.username, settings.password.get_secret_value() if settings.password else None)
    if settings.address[2]:
        client.tls_set_context(settings.tls())
    return client
