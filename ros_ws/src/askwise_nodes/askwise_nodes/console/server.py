"""The console's web server. It runs on a thread of its own, so that no browser can hold up ROS."""

import asyncio
import errno
import json
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from typing import TYPE_CHECKING, Any, TypeVar

from aiohttp import web

from askwise.errors import InputError
from askwise.io.files import Record
from askwise.io.json_syntax import parse_json
from askwise_nodes.console import commands
from askwise_nodes.console.access import Access
from askwise_nodes.console.audit_desk import AuditDesk
from askwise_nodes.console.board import Board

if TYPE_CHECKING:
    from askwise_nodes.console.link import Link, Reply

C = TypeVar("C", bound=Record)
T = TypeVar("T")
MAX_REQUEST = 32 * 1024
_MAX_VIEWERS = 64
_BYTES_A_SECOND = 1e6  # to one page at most, so that a large fleet's state is sent less often
_PATIENCE = 10.0  # seconds to wait for a robot's reply
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _refusal(status: int, reason: str) -> web.Response:
    return web.json_response({"error": reason}, status=status)


class ConsoleServer:
    def __init__(
        self, board: Board, link: "Link", access: Access, desk: AuditDesk | None, goals: Sequence[commands.Goal] = ()
    ) -> None:
        self.viewers = 0
        self._board, self._link, self._access, self._desk, self._goals = board, link, access, desk, goals
        self._disk = ThreadPoolExecutor(1)  # the desk's one thread
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._stopping, self._cookie = False, ""
        self._event = (
            -1,
            0.0,
            b"",
        )  # the board's version, when the event goes stale, and its text, shared by all pages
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
                web.get("/api/goals", self._list_goals),
                web.post("/api/answer", self._answer),
                web.post("/api/correct", self._correct),
                web.post("/api/send", self._send),
                web.post("/api/cancel", self._cancel),
                web.post("/api/point", self._point),
                web.post("/api/verdict", self._judge),
                web.post("/api/pause", self._pause),
                web.post("/api/resume", self._resume),
                web.post("/api/instruct", self._instruct),
                web.post("/api/take_audit", self._take_audit),
                web.post("/api/leave_audit", self._leave_audit),
                web.get("/api/audits/{run}", self._audit),
                web.post("/api/label", self._label),
                web.get(r"/pictures/{request}/{index:\d{1,6}}", self._live_picture),
                web.get("/scenes/{observation}/{kind:floor|panorama}", self._scene_picture),
                web.get("/journal/{name:.+}", self._kept_picture),
            ]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)

    def start(self, host: str, port: int) -> int:
        """Returns the port, which the system picks if 0 is given."""

        async def listen() -> int:
            await self._runner.setup()
            await web.TCPSite(self._runner, host, port).start()
            self._refresher = asyncio.create_task(self._follow_journal())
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
            self._refresher.cancel()
            await self._runner.cleanup()

        self._stopping = True
        asyncio.run_coroutine_threadsafe(close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._disk.shutdown()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        access, host = self._access, request.headers.get("Host", "")
        if not access.knows_host(host):
            return _refusal(403, "the console does not go by this host name. Add it to the parameter allowed_hosts.")
        if not access.same_origin(request.headers.get("Origin"), host):
            return _refusal(403, "requests from other sites are refused.")
        public = request.path in ("/", "/api/login", *self._static)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not public and not access.admits(token, request.cookies.get(self._cookie, "")):
            return _refusal(401, "the console needs its token.")
        if request.method == "POST" and request.content_type != "application/json":
            return _refusal(415, "send application/json.")
        try:
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            return _refusal(413, f"a request may hold {MAX_REQUEST} bytes at most.")
        except InputError as error:
            return _refusal(400, str(error))

    async def _add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.update({name: value for name, value in _HEADERS.items() if name not in response.headers})

    async def _page(self, request: web.Request) -> web.Response:
        path = "/index.html" if request.path == "/" else request.path
        return web.Response(body=self._static[path], content_type=_TYPES[path.rpartition(".")[2]], charset="utf-8")

    async def _read(self, request: web.Request, kind: type[C]) -> C:
        text = (await request.read()).decode(errors="replace")
        return commands.read_command(kind, parse_json(text, "the request"))

    async def _login(self, request: web.Request) -> web.Response:
        if not self._access.admits((await self._read(request, commands.Login)).token):
            return _refusal(401, "that is not the console's token.")
        response = web.json_response({})
        response.set_cookie(self._cookie, self._access.session, httponly=True, samesite="Strict")
        return response

    async def _logout(self, _: web.Request) -> web.Response:
        response = web.json_response({})
        response.del_cookie(self._cookie)
        return response

    def _snapshot(self) -> dict[str, Any]:
        return self._board.snapshot() | {
            "audits": self._desk.summary if self._desk else None,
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
            return _refusal(503, f"{_MAX_VIEWERS} pages are already open.")
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        self.viewers += 1
        try:
            await stream.prepare(request)
            sent = None
            while not self._stopping:
                if (event := self._latest_event()) is not sent:
                    await asyncio.wait_for(stream.write(sent := event), _PATIENCE)
                await asyncio.sleep(0.03 + len(event) / _BYTES_A_SECOND)
        except (ConnectionError, asyncio.TimeoutError):
            pass
        finally:
            self.viewers -= 1
        return stream

    async def _list_goals(self, _: web.Request) -> web.Response:
        return web.json_response([goal.model_dump() for goal in self._goals])

    async def _reply(self, pending: "Reply") -> web.Response:
        try:
            reply = await asyncio.wait_for(asyncio.wrap_future(pending), _PATIENCE)
        except asyncio.TimeoutError:
            return _refusal(504, "the robot did not reply, and may or may not have acted.")
        return _refusal(409, reply) if reply and isinstance(reply, str) else web.json_response(reply or {})

    async def _answer(self, request: web.Request) -> web.Response:
        answer = await self._read(request, commands.Answer)
        return await self._reply(self._link.answer(answer.robot, answer.request_id, answer.action, answer.operator))

    async def _correct(self, request: web.Request) -> web.Response:
        return await self._reply(self._link.correct(**(await self._read(request, commands.Correct)).model_dump()))

    async def _send(self, request: web.Request) -> web.Response:
        return await self._reply(self._link.send(**(await self._read(request, commands.Send)).model_dump()))

    async def _cancel(self, request: web.Request) -> web.Response:
        return await self._reply(self._link.cancel(**(await self._read(request, commands.Trip)).model_dump()))

    async def _point(self, request: web.Request) -> web.Response:
        return await self._reply(self._link.point(await self._read(request, commands.Point)))

    async def _judge(self, request: web.Request) -> web.Response:
        return await self._reply(self._link.judge(**(await self._read(request, commands.Judge)).model_dump()))

    async def _pause(self, request: web.Request) -> web.Response:
        return await self._reply(self._link.pause(**(await self._read(request, commands.Trip)).model_dump()))

    async def _resume(self, request: web.Request) -> web.Response:
        return await self._reply(self._link.resume(**(await self._read(request, commands.Trip)).model_dump()))

    async def _instruct(self, request: web.Request) -> web.Response:
        return await self._reply(self._link.instruct(**(await self._read(request, commands.Instruct)).model_dump()))

    async def _at_desk(self, job: Callable[[AuditDesk], T]) -> T:
        if self._desk is None:
            raise InputError("the console has no journal. Set its parameter 'journal' to the recorder's folder.")
        return await self._loop.run_in_executor(self._disk, job, self._desk)

    async def _follow_journal(self) -> None:
        while self._desk:
            with suppress(OSError):  # the folder may be away for a while
                await self._at_desk(AuditDesk.refresh)
            await asyncio.sleep(0.5)

    async def _audit(self, request: web.Request) -> web.Response:
        return web.json_response(await self._at_desk(lambda desk: desk.episode(request.match_info["run"])))

    async def _take_audit(self, request: web.Request) -> web.Response:
        wish = await self._read(request, commands.TakeAudit)
        return web.json_response(await self._at_desk(lambda desk: desk.take(wish.operator, wish.run_id, wish.skip)))

    async def _leave_audit(self, request: web.Request) -> web.Response:
        wish = await self._read(request, commands.TakeAudit)
        await self._at_desk(lambda desk: desk.release(wish.operator))
        return web.json_response({})

    async def _label(self, request: web.Request) -> web.Response:
        label = await self._read(request, commands.Label)
        await self._at_desk(lambda desk: desk.label(label.run_id, label.observation_id, label.teacher, label.operator))
        return web.json_response(await self._at_desk(lambda desk: desk.episode(label.run_id)))

    async def _live_picture(self, request: web.Request) -> web.Response:
        return _picture(self._board.picture(request.match_info["request"], int(request.match_info["index"])))

    async def _scene_picture(self, request: web.Request) -> web.Response:
        kind = request.match_info["kind"]
        data = self._board.scene_picture(request.match_info["observation"], kind)
        response = _picture(data, "image/png" if kind == "floor" else "image/jpeg")
        if data:  # one panorama is cut into many pictures, and an observation's never changes
            response.headers["Cache-Control"] = "private, max-age=60"
        return response

    async def _kept_picture(self, request: web.Request) -> web.Response:
        return _picture(await self._at_desk(lambda desk: desk.picture(request.match_info["name"])))


def _picture(data: bytes | None, kind: str = "image/jpeg") -> web.Response:
    return web.Response(body=data, content_type=kind) if data else _refusal(404, "there is no such picture.")
