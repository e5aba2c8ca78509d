"""Reading a browser's request, and replying to it."""

import asyncio
from typing import TYPE_CHECKING, Any, TypeVar

from aiohttp import web

from askwise.io.files import Record
from askwise.io.json_syntax import parse_json
from askwise_nodes.console.commands import read_command

if TYPE_CHECKING:
    from askwise_nodes.console.link import Reply

C = TypeVar("C", bound=Record)
PATIENCE = 10.0  # seconds to wait for a robot's reply


async def read(request: web.Request, kind: type[C]) -> C:
    text = (await request.read()).decode(errors="replace")
    return read_command(kind, parse_json(text, "the request"))


async def awaited(pending: "Reply") -> str | dict[str, Any]:
    """The server turns a time-out into its own refusal."""
    return await asyncio.wait_for(asyncio.wrap_future(pending), PATIENCE)


async def relay(pending: "Reply") -> web.Response:
    reply = await awaited(pending)
    return refusal(409, reply) if reply and isinstance(reply, str) else web.json_response(reply or {})


def refusal(status: int, reason: str) -> web.Response:
    return web.json_response({"error": reason}, status=status)


def picture(data: bytes | None) -> web.Response:
    if not data:
        return refusal(404, "there is no such picture.")
    return web.Response(body=data, content_type="image/png" if data.startswith(b"\x89PNG") else "image/jpeg")
