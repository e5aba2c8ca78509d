"""The routes that read and write the journal: history, verdicts and audits."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from aiohttp import web

from askwise.errors import InputError
from askwise_nodes.console import commands, replies
from askwise_nodes.console.audit_queue import AuditQueue
from askwise_nodes.console.board import Board
from askwise_nodes.console.history import History

if TYPE_CHECKING:
    from askwise_nodes.console.link import Link

T = TypeVar("T")
_NO_JOURNAL = "the console has no journal. Set its parameter 'journal' to the recorder's folder."


class JournalRoutes:
    """The audits and the history each have a thread, so that indexing a long history holds nothing else up."""

    def __init__(self, board: Board, link: "Link", audits: AuditQueue | None, history: History | None) -> None:
        self._board = board
        self._link = link
        self._audits = audits
        self._history = history
        self._audit_thread = ThreadPoolExecutor(1)
        self._history_thread = ThreadPoolExecutor(1)
        self._indexed = False

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/trips", self._trips),
            web.get("/api/trips/{run}", self._trip),
            web.post("/api/verdict", self._judge),
            web.post("/api/take_audit", self._take_audit),
            web.post("/api/leave_audit", self._leave_audit),
            web.get("/api/audits/{run}", self._audit),
            web.post("/api/label", self._label),
            web.get("/journal/{name:.+}", self._kept_picture),
        ]

    def summary(self) -> dict[str, Any]:
        return {"audits": self._audits.summary if self._audits else None, "history": self._history is not None}

    async def follow_audits(self) -> None:
        while self._audits:
            with suppress(OSError):  # the folder may be away for a while
                await self._with_audits(AuditQueue.refresh)
            await asyncio.sleep(0.5)

    async def follow_history(self) -> None:
        while self._history:
            with suppress(OSError):
                self._board.erase(await self._in_history(History.refresh))
            self._indexed = True
            await asyncio.sleep(2.0)

    def close(self) -> None:
        self._audit_thread.shutdown()
        self._history_thread.shutdown()

    async def _with_audits(self, job: Callable[[AuditQueue], T]) -> T:
        if self._audits is None:
            raise InputError(_NO_JOURNAL)
        return await asyncio.get_running_loop().run_in_executor(self._audit_thread, job, self._audits)

    async def _in_history(self, job: Callable[[History], T]) -> T:
        if self._history is None:
            raise InputError(_NO_JOURNAL)
        return await asyncio.get_running_loop().run_in_executor(self._history_thread, job, self._history)

    async def _trips(self, request: web.Request) -> web.Response:
        """A trip that this list shows to be erased is gone from the rest of the page too."""
        day, robot, outcome = (request.query.get(name, "") for name in ("day", "robot", "outcome"))
        listed = await self._in_history(lambda history: history.day(day, robot, outcome))
        self._board.erase(await self._in_history(History.erased))
        return web.json_response(listed)

    async def _trip(self, request: web.Request) -> web.Response:
        trip = await self._in_history(lambda history: history.trip(request.match_info["run"]))
        return web.json_response(trip) if trip else replies.refusal(404, "the journal holds no such trip.")

    async def _judge(self, request: web.Request) -> web.Response:
        """The robot hears it first, for its steering and its memory. A trip from an older journal names no robot."""
        verdict = await replies.read(request, commands.Judge)
        robots = [verdict.robot] if verdict.robot else self._board.in_contact()
        if not robots or any(self._board.running(robot) is None for robot in robots):
            raise InputError("the robot is not in contact, and must hear the verdict. Give it once the robot is back.")
        for robot in robots:
            refusal = await replies.awaited(self._link.judge(robot, verdict.run_id, verdict.arrived, verdict.operator))
            if not refusal:
                break
        if self._history and (refusal or self._indexed):
            now = self._board.robot_time(robot)
            if await self._in_history(lambda history: history.judge(verdict, now, heard=not refusal)):
                refusal = ""
        return replies.refusal(409, str(refusal)) if refusal else web.json_response({})

    async def _audit(self, request: web.Request) -> web.Response:
        return web.json_response(await self._with_audits(lambda audits: audits.episode(request.match_info["run"])))

    async def _take_audit(self, request: web.Request) -> web.Response:
        asked = await replies.read(request, commands.TakeAudit)
        return web.json_response(
            await self._with_audits(lambda audits: audits.take(asked.operator, asked.run_id, asked.skip))
        )

    async def _leave_audit(self, request: web.Request) -> web.Response:
        asked = await replies.read(request, commands.TakeAudit)
        await self._with_audits(lambda audits: audits.release(asked.operator))
        return web.json_response({})

    async def _label(self, request: web.Request) -> web.Response:
        label = await replies.read(request, commands.Label)
        await self._with_audits(
            lambda audits: audits.label(label.run_id, label.observation_id, label.teacher, label.operator)
        )
        return web.json_response(await self._with_audits(lambda audits: audits.episode(label.run_id)))

    async def _kept_picture(self, request: web.Request) -> web.Response:
        return replies.picture(await self._with_audits(lambda audits: audits.picture(request.match_info["name"])))
