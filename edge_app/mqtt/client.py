"""MQTT clients with the configured login and TLS."""

import queue
import ssl
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from edge_app.core.config import Mqtt
from edge_app.core.errors import AisledError
from edge_app.core.message_size import MOST_READ_BYTES
from edge_app.core.sections import is_loopback
from edge_app.mqtt.local_login import local_login
from edge_app.mqtt.tls import NO_CHECK_TIME, NOT_YET_VALID, BrokerSocket, explain_refusal

KEEPALIVE_S = 15
"""The broker fires a dead device's will after one and a half of these."""
ANSWER_S = 15
"""How long a short job waits for the broker to accept it; a store's uplink can be slow."""
MOST_PACKET_BYTES = MOST_READ_BYTES + 2**17
"""Beyond the longest topic and payload together, so that a packet which is cut here is seen to be too large."""
READ_BYTES = 2**18
"""Of one read, for which Python sets the memory aside beforehand."""


class Client(paho.Client):
    """paho's client, with the configured login and verified TLS."""

    def __init__(self, settings: Mqtt, client_id: str, persistent: bool):
        super().__init__(CallbackAPIVersion.VERSION2, client_id, not persistent, reconnect_on_failure=persistent)
        self.failure: str | None = None
        """Why the latest attempt to reach the broker failed, which paho tells no callback."""
        host, _, secure = settings.address
        self._tls = settings.tls() if secure else None
        if self._tls:
            self._tls.sslsocket_class = BrokerSocket
            self.tls_set_context(self._tls)
        if settings.username:
            self.username_pw_set(settings.username, settings.password.get_secret_value() if settings.password else None)
        elif is_loopback(host) and not secure:
            self.on_socket_open = _log_in_locally

    def _sock_recv(self, bufsize: int) -> bytes:
        """paho would gather a packet of any size, and MQTT 3 cannot tell the broker a limit. The excess is let go."""
        del self._in_packet["packet"][MOST_PACKET_BYTES:]
        return super()._sock_recv(min(bufsize, READ_BYTES))

    def reconnect(self) -> MQTTErrorCode:
        """paho makes every connection here, the first too."""
        try:
            outcome = self._dial()
        except ssl.SSLCertVerificationError as error:
            self.failure = explain_refusal(error)
            raise ConnectionError(self.failure) from None
        except OSError as error:
            self.failure = str(error)
            raise
        self.failure = None
        return outcome

    def _dial(self) -> MQTTErrorCode:
        """A certificate from the future means that the board's clock is old. All else about it is still verified."""
        try:
            return super().reconnect()
        except ssl.SSLCertVerificationError as error:
            if error.verify_code != NOT_YET_VALID or not self._tls:
                raise
        self._tls.verify_flags |= NO_CHECK_TIME
        try:
            return super().reconnect()
        finally:
            self._tls.verify_flags &= ~NO_CHECK_TIME

    def loop_stop(self) -> MQTTErrorCode:
        """paho's own looks at its thread twice, and raises if that ends in between."""
        self._thread_terminate = True
        if thread := self._thread:
            thread.join()
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def close(self) -> None:
        """Stop for good. paho would leave the pair of sockets that wakes its thread to the garbage collector."""
        self.loop_stop()
        self._reset_sockets()


def _log_in_locally(client: paho.Client, _data: object, _socket: object) -> None:
    """Runs between the connection and its greeting, by when an embedded broker has written its new password."""
    client.username_pw_set(*(local_login(client.port) or (None, None)))


def new_client(settings: Mqtt, client_id: str = "", persistent: bool = False) -> Client:
    """A persistent one reconnects, and the broker keeps its messages."""
    return Client(settings, client_id, persistent)


@contextmanager
def connected_client(
    settings: Mqtt, on_message: Callable[[str, bytes], None] = lambda *_: None, topics: tuple[str, ...] = ()
) -> Iterator[paho.Client]:
    """For one short job. The block starts once the broker has accepted the client and its subscriptions."""
    client, answers = new_client(settings, f"aisled-{uuid.uuid4().hex[:12]}"), queue.SimpleQueue[paho.ReasonCode]()
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
    client.on_subscribe = lambda _client, _data, _mid, reasons, _properties: answers.put(reasons[0])
    client.on_message = lambda _client, _data, message: on_message(message.topic, bytes(message.payload))
    host, port, _ = settings.address
    try:
        try:
            client.connect(host, port, KEEPALIVE_S)
            client.loop_start()
            for topic in (None, *topics):
                if topic:
                    client.subscribe(topic, 1)
                if (reason := answers.get(timeout=ANSWER_S)).is_failure:
                    raise AisledError(
                        f"the broker at {host}:{port} refuses us ({reason}); check the username and password"
                    )
        except (OSError, queue.Empty) as error:
            cause = str(error) or "no answer"
            raise AisledError(
                f"no connection to the broker at {host}:{port} ({cause}); check that it runs, and [mqtt]"
            ) from None
        yield client
    finally:
        client.disconnect()
        client.close()
