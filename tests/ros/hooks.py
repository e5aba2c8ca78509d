"""A web server that stands where an owner's webhook would."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def hook_server():
    """Its `posts` are the messages so far, each with its `authorization`. It replies with its `statuses`, then 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append(message | {"authorization": self.headers["Authorization"]})
            server.may_reply.wait(60)
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = []
        server.statuses = []
        server.may_reply = threading.Event()
        server.may_reply.set()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.may_reply.set()
        server.shutdown()
