"""The console's web server. It runs on a thread of its own, so that no browser can hold up ROS."""

import asyncio
import errno
import json
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from aiohttp import web

from askwise.errors import InputError
from askwise_nodes.console import commands
from askwise_nodes.console.access import Access
from askwise_nodes.console.audit_queue import AuditQueue
from askwise_nodes.console.board import Board
from askwise_nodes.console.calls import calls
from askwise_nodes.console.history import History
from askwise_nodes.console.journal_routes import JournalRoutes
from askwise_nodes.console.replies import PATIENCE, read, refusal
from askwise_nodes.console.robot_routes import RobotRoutes

if TYPE_CHECKING:
    from askwise_nodes.console.link import Link

MAX_REQUEST = 32 * 1024
_MAX_VIEWERS = 64
_BYTES_A_SECOND = 1e6  # to one page at most, so that a large fleet's state is sent less often
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class ConsoleServer:
    def __init__(
        self,
        board: Board,
        link: "Link",
        access: Access,
        audits: AuditQueue | None,
        goals: Sequence[commands.Goal] = (),
        history: History | None = None,
    ) -> None:
        self.viewers = 0
        self.webhook_fault = ""  # shown on the page, since nobody is being called
        self._board = board
        self._access = access
        self._journal = JournalRoutes(board, link, audits, history)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._stopping = False
        self._cookie = ""
        # The board's version, when the event goes stale, and its text. All pages share it.
        self._event = (-1, 0.0, b"")
        folder = files("askwise_nodes.console") / "static"
        self._static = {f"/{file.name}": file.read_bytes() for file in folder.iterdir()}
        app = web.Application(middlewares=[self._guard], client_max_size=MAX_REQUEST)
        app.on_response_prepare.append(self._add_headers)
        app.add_routes(
            [
                *(web.get(path, self._page) for path in ("/", *self._static)),
                web.post("/api/login", self._login),
                web.post("/api/logout", self._logout),
                web.get("/api/state", self._state),
                web.get("/api/events", self._events, allow_head=False),
                *RobotRoutes(board, link, goals).routes(),
                *self._journal.routes(),
            ]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)

    def start(self, host: str, port: int) -> int:
        """Returns the port, which the system picks if 0 is given."""

        async def listen() -> int:
            await self._runner.setup()
            await web.TCPSite(self._runner, host, port).start()
            self._followers = asyncio.gather(self._journal.follow_audits(), self._journal.follow_history())
            return int(self._runner.addresses[0][1])

        try:
            bound = self._loop.run_until_complete(listen())
        except OSError as error:
            self._loop.run_until_complete(self._runner.cleanup())
            cause = "another program is using it" if error.errno == errno.EADDRINUSE else error.strerror
            raise InputError(f"the console cannot listen on {host}, port {port}: {cause}.") from None
        self._cookie = f"askwise_{bound}"  # cookies are shared between a host's ports
        self._thread.start()
        return bound

    def stop(self) -> None:
        async def close() -> None:
            self._followers.cancel()
            await asyncio.gather(self._followers, return_exceptions=True)
            await self._runner.cleanup()

        self._stopping = True
        asyncio.run_coroutine_threadsafe(close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._journal.close()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        access, host = self._access, request.headers.get("Host", "")
        if not access.knows_host(host):
            return refusal(403, "the console does not go by this host name. Add it to the parameter allowed_hosts.")
        if not access.same_origin(request.headers.get("Origin"), host):
            return refusal(403, "requests from other sites are refused.")
        public = request.path in ("/", "/api/login", *self._static)
        if not public and not self._admits(request):
            return refusal(401, "the console needs its token.")
        if request.method == "POST" and request.content_type != "application/json":
            return refusal(415, "send application/json.")
        try:
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            return refusal(413, f"a request may hold {MAX_REQUEST} bytes at most.")
        except asyncio.TimeoutError:
            return refusal(504, "the robot did not reply, and may or may not have acted.")
        except InputError as error:
            return refusal(400, str(error))

    async def _add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.update({name: value for name, value in _HEADERS.items() if name not in response.headers})

    async def _page(self, request: web.Request) -> web.Response:
        path = "/index.html" if request.path == "/" else request.path
        return web.Response(body=self._static[path], content_type=_TYPES[path.rpartition(".")[2]], charset="utf-8")

    async def _login(self, request: web.Request) -> web.Response:
        if not self._access.admits((await read(request, commands.Login)).token):
            return refusal(401, "that is not the console's token.")
        response = web.json_response({})
        secure = request.headers.get("Origin", "").startswith("https://")  # through a TLS proxy
        cookie = self._access.sessions.begin()
        response.set_cookie(self._cookie, cookie, httponly=True, samesite="Strict", secure=secure or None)
        return response

    async def _logout(self, request: web.Request) -> web.Response:
        self._access.sessions.end(request.cookies.get(self._cookie, ""))
        response = web.json_response({})
        response.del_cookie(self._cookie)
        return response

    def _admits(self, request: web.Request) -> bool:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return self._access.admits(token, request.cookies.get(self._cookie, ""))

    def _snapshot(self) -> dict[str, Any]:
        state = self._board.snapshot()
        return {
            **state,
            **self._journal.summary(),
            "calls": [call._asdict() for call in calls(state)],
            "webhook_fault": self.webhook_fault,
            "locked": self._access.locked,
        }

    def _latest_event(self) -> bytes:
        version, stale, _ = self._event
        if version != self._board.version or time.monotonic() >= stale:
            version = self._board.version
            self._event = (version, time.monotonic() + 1.0, f"data: {json.dumps(self._snapshot())}\n\n".encode())
        return self._event[2]

    async def _state(self, _: web.Request) -> web.Response:
        return web.json_response(self._snapshot())

    async def _events(self, request: web.Request) -> web.StreamResponse:
        """The whole state each time, so that a browser that comes back has missed nothing."""
        if self.viewers >= _MAX_VIEWERS:
            return refusal(503, f"{_MAX_VIEWERS} pages are already open.")
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        self.viewers += 1
        try:
            await stream.prepare(request)
            sent = None
            while not self._stopping and self._admits(request):  # signing out ends every tab
                if (event := self._latest_event()) is not sent:
                    await asyncio.wait_for(stream.write(sent := event), PATIENCE)
                await asyncio.sleep(0.03 + len(event) / _BYTES_A_SECOND)
        except (ConnectionError, asyncio.TimeoutError):
            pass
        finally:
            self.viewers -= 1
        return stream
