"""A reverse proxy that speaks TLS, and serves a console under a path of its own, as a site's web server does."""

import asyncio
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

import aiohttp
from aiohttp import web

_OWN_HEADERS = ("connection", "content-length", "transfer-encoding")


def _certified(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def _passed_on(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _OWN_HEADERS]


@contextmanager
def tls_proxy(upstream, folder):
    """Gives the address under which `upstream` is then found."""

    async def forward(request):
        address = upstream + request.raw_path.removeprefix("/robot/")
        sent = {"headers": _passed_on(request.headers), "data": await request.read() or None}
        async with aiohttp.request(request.method, address, **sent) as reply:
            response = web.StreamResponse(status=reply.status, headers=_passed_on(reply.headers))
            with suppress(ConnectionError):
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await response.write(chunk)
        return response

    async def listen():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=_certified(folder)).start()
        return runner.addresses[0][1]

    app = web.Application()
    app.router.add_route("*", "/robot/{rest:.*}", forward)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"https://localhost:{asyncio.run_coroutine_threadsafe(listen(), loop).result(60)}/robot/"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result(60)
        loop.call_soon_threadsafe(loop.stop)
