"""Servers on threads of the test's own process."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def running(server):
    """On leaving, its open connections drop, as those of a process that ends do."""
    accepted, accept = [], server.get_request
    server.get_request = lambda: accepted.append(accept()) or accepted[-1]
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        for connection, _ in accepted:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def mock(answer):
    """`answer(path, request)` gives a body, or a status, a body and headers. `.heard` has each request and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            server.heard.append((request, self.headers))
            reply = answer(self.path, request)
            status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            with suppress(OSError):
                self.send_response_only(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.heard = f"http://127.0.0.1:{server.server_port}", []
    with running(server):
        yield server
