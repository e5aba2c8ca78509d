"""The servers' names here do not exist. Only the mock proxy on loopback is ever contacted."""

import base64
import os
import socketserver

import pytest

from askwise import InputError
from askwise_policies import load_policy
from askwise_policies.remote.connection import proxy_for
from servers import mock, running


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_https_goes_through_a_tunnel_that_is_not_shown_the_token(monkeypatch):
    heard = []

    class Refusing(socketserver.StreamRequestHandler):
        def handle(self):
            heard.extend(iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    with running(socketserver.TCPServer(("127.0.0.1", 0), Refusing)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:hu%40sh@127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("ASKWISE_POLICY_TOKEN", "the-token")
        with pytest.raises(InputError, match=r"403.*through the proxy at 127\.0\.0\.1") as refusal:
            load_policy("https://policy.invalid")
    said = b"".join(heard)
    assert said.startswith(b"CONNECT policy.invalid:443") and base64.b64encode(b"me:hu@sh") in said
    assert b"the-token" not in said and "me:hu" not in str(refusal.value)


def test_http_is_answered_through_its_proxy(monkeypatch):
    replies = {"http://policy.invalid/policy": {"model": "m", "instance": "1", "protocol": 1, "forks": True}}
    with mock(lambda path, _: replies[path]) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removeprefix("http://"))
        assert load_policy("http://policy.invalid").fingerprint == "m"


def test_loopback_and_no_proxy_are_reached_directly(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "lab.invalid")
    direct = ("https://localhost:1", "https://[::1]", "https://gpu.lab.invalid:8470", "http://policy.invalid")
    assert not any(map(proxy_for, direct)) and proxy_for("https://policy.invalid")
