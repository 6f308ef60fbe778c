"""A Unix socket at which a robot's program hands over frames and sends commands.

A request is a line of JSON. That of a frame is followed by as many bytes as it states. Each request gets one line of
JSON in reply, and the next is not read until then, so a sender that is too fast is held up and nothing queues.
"""

import errno
import json
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from edge_app.cameras.raw import RawLayout
from edge_app.core.errors import AisledError
from edge_app.core.requests import PushedFrame, Reply
from edge_app.core.sections import explain
from edge_app.daemon.intake import push_frame
from edge_app.daemon.pipeline import Pipeline

MOST_LINE_BYTES = 4096
MOST_FRAME_BYTES = 40_000_000
"""An uncompressed 12-megapixel frame."""
MOST_CONNECTIONS = 8
"""One for each camera of a robot, and one for its commands. Each may hold a frame in memory."""
OWNER_AND_GROUP = 0o660
STOP_POLL_S = 0.2
RunCommand = Callable[..., Reply]


class FrameHeader(PushedFrame):
    """The line before a frame's bytes."""

    length: int = Field(gt=0, le=MOST_FRAME_BYTES)
    raw: RawLayout | None = None
    """Without this the bytes are a JPEG, a PNG or another picture file."""


class _Connection(socketserver.StreamRequestHandler):
    server: "RobotSocket"

    def handle(self) -> None:
        with suppress(OSError):
            if not self.server.places.acquire(blocking=False):
                self._reply(Reply(ok=False, error=f"{MOST_CONNECTIONS} programs are connected already; close one"))
                return
            try:
                while line := self.rfile.readline(MOST_LINE_BYTES):
                    self._reply(self._answer(_parsed(line)))
            except AisledError as error:  # where the next request starts is no longer known, so the connection ends
                self._reply(Reply(ok=False, error=str(error)))
            finally:
                self.server.places.release()

    def _reply(self, reply: Reply) -> None:
        self.wfile.write(reply.encode() + b"\n")

    def _answer(self, request: FrameHeader | dict[str, Any]) -> Reply:
        try:
            if isinstance(request, dict):
                return self.server.run_command(str(request.pop("command")), **request)
            if len(data := self.rfile.read(request.length)) < request.length:
                raise ConnectionError
            picture = request.raw.pixels(data) if request.raw else data
            return Reply(ok=True, used=push_frame(self.server.pipeline, request, picture))
        except AisledError as error:
            return Reply(ok=False, error=str(error))


def _parsed(line: bytes) -> FrameHeader | dict[str, Any]:
    try:
        fields = json.loads(line)
        return fields if isinstance(fields, dict) and "command" in fields else FrameHeader.model_validate(fields)
    except ValidationError as error:
        raise AisledError(explain(error)) from None
    except (ValueError, RecursionError):
        raise AisledError(f"a request starts with a line of JSON of under {MOST_LINE_BYTES} bytes") from None


def _answers(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(str(path)) != errno.ECONNREFUSED


class RobotSocket(socketserver.ThreadingUnixStreamServer):
    """Listens from its making until `close`. Only the daemon's user and group may connect."""

    daemon_threads = True

    def __init__(self, path: Path, pipeline: Pipeline, run_command: RunCommand):
        self._path, self.pipeline, self.run_command = path, pipeline, run_command
        self.places = threading.Semaphore(MOST_CONNECTIONS)
        super().__init__(str(path), _Connection, bind_and_activate=False)
        try:
            if path.is_socket() and not _answers(path):  # left by a daemon that was killed
                path.unlink()
            self.server_bind()
            path.chmod(OWNER_AND_GROUP)
            self.server_activate()
        except OSError as error:
            self.server_close()
            raise AisledError(f"robot_socket cannot be made at {path} ({error}); choose another path") from None
        threading.Thread(target=self.serve_forever, args=(STOP_POLL_S,), name="robot socket", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self._path.unlink(missing_ok=True)
