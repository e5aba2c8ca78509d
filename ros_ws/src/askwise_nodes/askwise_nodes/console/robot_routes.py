"""The routes that command robots, and show what they see."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from aiohttp import web

from askwise.io.files import Record
from askwise_nodes.console import commands, replies
from askwise_nodes.console.board import Board
from askwise_nodes.console.robot_state import hold
from askwise_nodes.console.scene import Scene

if TYPE_CHECKING:
    from askwise_nodes.console.link import Link

# Each is posted to /api/NAME, and its fields are the arguments of the link's method of that name.
_COMMANDS: dict[str, type[Record]] = {
    "answer": commands.Answer,
    "cancel": commands.TripCommand,
    "choose_place": commands.ChoosePlace,
    "correct": commands.Correct,
    "edit_place": commands.EditPlace,
    "instruct": commands.Instruct,
    "patch": commands.Patch,
    "pause": commands.Intervene,
    "resume": commands.Intervene,
    "service": commands.Service,
    "zone": commands.Zone,
}
_MAPS_HELD = 16


class RobotRoutes:
    def __init__(self, board: Board, link: "Link", goals: Sequence[commands.Goal]) -> None:
        self._board = board
        self._link = link
        self._goals = goals
        self._maps: dict[str, bytes] = {}  # the pictures of live maps, by their digest

    def routes(self) -> list[web.RouteDef]:
        return [
            *(web.post(f"/api/{name}", partial(self._command, name)) for name in _COMMANDS),
            web.post("/api/send", self._send),
            web.post("/api/point", self._point),
            web.get("/api/goals", self._list_goals),
            web.get("/api/map", self._live_map),
            web.get("/api/places", self._places),
            web.get("/places/{digest}", self._place_picture),
            web.get(r"/pictures/{request}/{index:\d{1,6}}", self._live_picture),
            web.get("/scenes/{observation}/{kind:floor|panorama}", self._scene_picture),
        ]

    async def _command(self, name: str, request: web.Request) -> web.Response:
        command = await replies.read(request, _COMMANDS[name])
        return await replies.relay(getattr(self._link, name)(**command.model_dump()))

    async def _point(self, request: web.Request) -> web.Response:
        return await replies.relay(self._link.point(await replies.read(request, commands.Point)))

    async def _send(self, request: web.Request) -> web.Response:
        goal = await replies.read(request, commands.Send)
        if refusal := self._board.refusal(goal.robot):  # before a trip is given up for one that cannot start
            return replies.refusal(409, refusal)
        if goal.replaces:
            await replies.awaited(self._link.cancel(goal.robot, goal.replaces))
            deadline = time.monotonic() + replies.PATIENCE
            while self._board.running(goal.robot) == goal.replaces and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
            await asyncio.sleep(0.1)  # a heartbeat can fall between the trip's end and its goal's
        return await replies.relay(self._link.send(**goal.model_dump(exclude={"replaces"})))

    async def _list_goals(self, _: web.Request) -> web.Response:
        return web.json_response([goal.model_dump() for goal in self._goals])

    async def _live_map(self, request: web.Request) -> web.Response:
        robot = request.query.get("robot", "")
        if self._board.running(robot) is None:
            return replies.refusal(409, "the robot is not in contact.")
        self._link.watch_map(robot)
        state = self._board.live_map(robot)
        if state is None:
            return web.json_response({"scene": None})
        scene = Scene(state)
        if scene.floor:
            scene.observation_id = hashlib.sha256(scene.floor.png).hexdigest()
            hold(self._maps, scene.observation_id, scene.floor.png, _MAPS_HELD)
        return web.json_response({"scene": scene.describe(None) | {"located": bool(state.header.frame_id)}})

    async def _places(self, request: web.Request) -> web.Response:
        memory = self._board.memory(request.query.get("robot", ""))
        return web.json_response(memory.describe()) if memory else replies.refusal(404, "the robot has no memory.")

    async def _place_picture(self, request: web.Request) -> web.Response:
        return replies.picture(self._board.place_picture(request.match_info["digest"]))

    async def _live_picture(self, request: web.Request) -> web.Response:
        return replies.picture(self._board.picture(request.match_info["request"], int(request.match_info["index"])))

    async def _scene_picture(self, request: web.Request) -> web.Response:
        key = request.match_info["observation"]
        data = self._maps.get(key) or self._board.scene_picture(key, request.match_info["kind"])
        response = replies.picture(data)
        if data:  # one panorama is cut into many pictures, and an observation's never changes
            response.headers["Cache-Control"] = "private, max-age=60"
        return response
