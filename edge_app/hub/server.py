"""The dashboard: an MQTT subscriber on one side, and one web page on the other."""

import asyncio
import json
import sqlite3
import ssl
import threading
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import paho.mqtt.client as paho
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from edge_app.core.clock import Clock
from edge_app.core.config import Site
from edge_app.core.errors import AisledError
from edge_app.core.payloads import Reply
from edge_app.features.messages import ALERT_KINDS, REQUESTS
from edge_app.hub.board import MAX_BYTES, Board
from edge_app.hub.guard import add_headers, guard
from edge_app.hub.history import History
from edge_app.hub.metrics import BoardMetrics
from edge_app.hub.time_keeper import TimeKeeper
from edge_app.mqtt.client import KEEPALIVE_S, new_client

STATIC = Path(__file__).with_name("static")
PUSH_S = 0.1
"""Changes go to the pages in batches this far apart, which a person takes for at once."""
HEARTBEAT_S = 3
"""With no change a page still hears this often, so that it can tell a lost connection."""
RESEND_S = 10
"""After connecting, the broker gets this long to send its retained topics again."""
REPLY_S = 20
"""How long a device may take over a command; adding a reference on a Pi takes several seconds."""
EXPIRE_EVERY_S = 3600
"""Retention is set in days, so old records need looking for only now and then."""
RECONNECT_S = (1, 4)
"""The wait before connecting to the broker again doubles from the one to the other."""
SHUTDOWN_S = 0.2
"""Event streams never end by themselves, so a stop hardly waits for them."""
MOST_PAGES, MOST_BEHIND = 200, 300
"""Open pages, and batches that one may lag by before it is dropped: half a minute's."""
MOST_HISTORY_ROWS = 200
"""What the page lists; the CSV has all."""


class Server:
    """Everything here belongs to one asyncio loop, to which the MQTT client posts its messages."""

    def __init__(self, site: Site):
        self._site, self._loop = site, asyncio.get_running_loop()
        time_keeper = TimeKeeper(Clock(), lambda topic, payload: self._client.publish(topic, payload))
        self._board = Board(History(site.state_dir), site.dashboard.picture_days > 0, self._replied, time_keeper.heard)
        self._pages: set[asyncio.Queue[bytes]] = set()
        self._asked: dict[tuple[str, str], asyncio.Future[Reply]] = {}
        self._registry = CollectorRegistry()
        self._registry.register(BoardMetrics(self._board))
        self._linked(False)
        # Under a lasting name, the broker keeps the events that come while the dashboard is down.
        if not (name := site.state_dir / "dashboard.id").exists():
            name.write_text(f"aisled-{uuid.uuid4().hex[:12]}")
        self._client = new_client(site.mqtt, name.read_text(), persistent=True)

    def _linked(self, connected: bool, cause: str | None = None) -> None:
        self._board.put("link", "broker", {"connected": connected, "cause": cause, "store": self._site.store})
        if connected:
            self._board.reconnected()
        self._settle_at = time.monotonic() + RESEND_S if connected else float("inf")

    def _listen(self) -> None:
        client, call, prefix = self._client, self._loop.call_soon_threadsafe, f"aisled/{self._site.store or '+'}/+/"

        def connected(reason: paho.ReasonCode) -> None:
            call(self._linked, not reason.is_failure, str(reason) if reason.is_failure else None)
            # Retained state comes again at each connect; at QoS 0 a broker's queue limit cannot cut it short.
            retained = [
                (prefix + topic, 0) for topic in ("status", "health", "alerts/#", "shelves/+", "offers/#", "replies/+")
            ]
            client.subscribe([(prefix + "events/+/+", 1), *retained])

        def lost(*_: object) -> None:
            call(lambda: self._linked(False, self._board.tables["link"]["broker"]["cause"]))

        def heard(_client: paho.Client, _data: object, message: paho.MQTTMessage) -> None:
            call(self._board.receive, message.topic, bytes(message.payload), bool(message.retain))

        client.on_connect = lambda _client, _data, _flags, reason, _properties: connected(reason)
        client.on_disconnect, client.on_message, client.suppress_exceptions = lost, heard, True
        client.reconnect_delay_set(*RECONNECT_S)
        client.connect_async(*self._site.mqtt.address[:2], KEEPALIVE_S)
        client.loop_start()

    async def _push(self) -> None:
        pushed, expired, settings = 0.0, -float("inf"), self._site.dashboard
        while True:
            now = time.monotonic()
            if now > self._settle_at:
                self._board.drop_unconfirmed()
            if self._board.changed or now - pushed > HEARTBEAT_S:
                message, pushed = self._board.message(everything=False), now
                for page in list(self._pages):
                    if page.qsize() > MOST_BEHIND:  # it will connect again, and get everything afresh
                        self._pages.discard(page)
                    page.put_nowait(message)
            try:
                if now - expired > EXPIRE_EVERY_S:
                    expired = now
                    self._board.history.expire(settings.history_days, settings.picture_days)
                self._board.history.commit()
            except sqlite3.Error:
                self._board.counts["unrecorded"] += 1
            await asyncio.sleep(PUSH_S)

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        if len(self._pages) >= MOST_PAGES:
            raise web.HTTPServiceUnavailable(text=f"{MOST_PAGES} pages are open already")
        response, page = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), asyncio.Queue[bytes]()
        page.put_nowait(b"retry: 1000\n" + self._board.message(everything=True))
        self._pages.add(page)
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                while page in self._pages:
                    await response.write(await page.get())
        finally:
            self._pages.discard(page)
        return response

    async def _command(self, request: web.Request) -> web.Response:
        name, device = request.match_info["name"], request.query.get("device", "")

        def refused(error: str, status: int) -> web.Response:
            return web.json_response({"ok": False, "error": error}, status=status)

        try:
            fields = {**await request.json(), "id": uuid.uuid4().hex}
        except (ValueError, TypeError, RecursionError):
            return refused("the body must be a JSON object", 400)
        if name not in REQUESTS or device not in self._board.tables["devices"]:
            return refused("no such command or device", 404)
        if name == "frame" and not self._site.dashboard.picture_days:
            return refused("pictures are switched off for this dashboard", 403)
        if not (self._client.is_connected() and self._board.tables["devices"][device]["online"]):
            return refused("the device cannot be reached; try again when it is back", 503)
        answer = self._asked[device, fields["id"]] = self._loop.create_future()
        self._client.publish(f"aisled/{device}/commands/{name}", json.dumps(fields))
        try:
            return web.json_response(body=(await asyncio.wait_for(answer, REPLY_S)).encode())
        except TimeoutError:
            return refused("the device did not answer; try again", 504)
        finally:
            del self._asked[device, fields["id"]]

    def _replied(self, device: str, reply: Reply) -> None:
        if (answer := self._asked.get((device, str(reply.id)))) and not answer.done():
            answer.set_result(reply)

    async def _picture(self, request: web.Request) -> web.Response:
        key = request.query.get("key", "")
        if not (jpeg := self._board.pictures.get(key) or self._board.history.picture(key)):
            raise web.HTTPNotFound
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def _history(self, request: web.Request) -> web.Response:
        if not (text := request.query.get("days", "36500")).isdecimal() or len(text) > 5:
            raise web.HTTPBadRequest(text="days must be a whole number")
        history, days = self._board.history, int(text)
        if request.path.endswith(".csv"):
            headers = {"Content-Disposition": 'attachment; filename="alerts.csv"'}
            return web.Response(body=history.as_csv(days).encode("utf-8-sig"), content_type="text/csv", headers=headers)
        hazards = [(row["opened"], row["closed"], row["reason"]) for row in history.since(days, kind="hazard")]
        return web.json_response({"alerts": history.since(days, MOST_HISTORY_ROWS), "hazards": hazards})

    async def _metrics(self, _: web.Request) -> web.Response:
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _kinds(self, _: web.Request) -> web.Response:
        return web.json_response({name: kind.as_shown() for name, kind in ALERT_KINDS.items()})

    async def _page(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Yields the page's address."""
        settings, tls = self._site.dashboard, None
        app = web.Application(middlewares=[guard(settings)], client_max_size=MAX_BYTES)
        app.on_response_prepare.append(add_headers)
        app.add_routes(
            [
                web.get("/", self._page),
                web.static("/static", STATIC),
                web.get("/kinds", self._kinds),
                web.get("/stream", self._stream),
                web.get("/picture", self._picture),
                web.get("/history", self._history),
                web.get("/history.csv", self._history),
                web.get("/metrics", self._metrics),
                web.post("/commands/{name}", self._command),
            ]
        )
        runner, pushing = (
            web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_S),
            asyncio.create_task(self._push()),
        )
        await runner.setup()
        try:
            try:
                if settings.cert_file:
                    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                    tls.load_cert_chain(settings.cert_file, settings.key_file, password="")
                await web.TCPSite(runner, str(settings.host), settings.port, ssl_context=tls).start()
            except OSError as error:
                raise AisledError(
                    f"the dashboard cannot listen ({error}); choose another --port, or check [dashboard]"
                ) from None
            self._listen()
            host = f"[{settings.host}]" if settings.host.version == 6 else settings.host
            yield f"{'https' if tls else 'http'}://{host}:{runner.addresses[0][1]}/"
        finally:
            self._client.disconnect()
            await asyncio.to_thread(self._client.loop_stop)
            self._client.on_connect = self._client.on_disconnect = self._client.on_message = None
            pushing.cancel()
            await runner.cleanup()
            self._board.history.close()


@contextmanager
def run_dashboard(site: Site) -> Iterator[str]:
    """Serve from a background thread until the block ends. Yields the page's address."""
    address, finished = Future[str](), threading.Event()

    async def serve() -> None:
        try:
            async with Server(site).serving() as url:
                address.set_result(url)
                await asyncio.to_thread(finished.wait)
        except Exception as error:
            address.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=[serve()], name="dashboard")
    thread.start()
    try:
        yield address.result()
    finally:
        finished.set()
        thread.join()
