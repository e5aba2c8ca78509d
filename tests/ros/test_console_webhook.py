"""What the console hands to chat services and to an owner's own program."""

import json
import queue
import socket
import time

import pytest
import requests
from askwise_msgs import msg

from askwise import InputError
from askwise_nodes.console.board import SILENCE, Board
from askwise_nodes.console.calls import Call, calls
from askwise_nodes.console.webhook import Webhook
from ros.boards import Clock, ask, beat, end
from ros.hooks import hook_server

HOSTILE = '<!channel> "go" \n@everyone'
FAILED = Call("failed", "key", "/cart", "/cart failed a trip.", True, {"instruction": HOSTILE})


@pytest.fixture
def hook():
    with hook_server() as server:
        server.url = f"http://127.0.0.1:{server.server_port}/secret"
        yield server


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_it_is_told_once_of_each_wait_and_failure_and_never_blocks(hook):
    clock, complaints = Clock(), queue.Queue()
    board = Board(clock)
    webhook = Webhook(hook.url, 11, complaints.put, clock, retries=())

    def check():
        webhook.check(calls(board.snapshot()))

    hook.may_reply.clear()
    hook.statuses.append(500)
    ask(board, "/a", "one", HOSTILE)
    check()
    clock.now = 1.0
    check()
    until(lambda: hook.posts)
    told = hook.posts[0]
    assert (told["event"], told["text"], told["instruction"]) == ("waiting", "/a has waited 11 s for help.", HOSTILE)

    # The server has not replied yet, and the console goes on.
    for run_id, outcome, at in (("old", "motion_failed", 50), ("good", "stopped", 101), ("bad", "help_timeout", 102)):
        check()
        end(board, "/a", run_id, outcome, at)
    check()
    board.verdict("/a", msg.Verdict(run_id="good", arrived=False))
    check()
    beat(board, "/a", "last")
    clock.now += SILENCE
    check()
    hook.may_reply.set()
    until(lambda: len(hook.posts) >= 4)
    later = [(one["event"], one["run_id"]) for one in hook.posts[1:]]
    assert later == [("failed", "bad"), ("failed", "good"), ("lost", "last")]
    assert complaints.get(timeout=60) == "a message to the webhook was lost: it answered with status 500"
    with pytest.raises(InputError, match="begins with http"):
        Webhook("hooks.example/a", 1, pytest.fail)


def test_a_refused_or_redirected_message_is_sent_again(hook):
    hook.statuses += [503, 302]
    complaints = []
    webhook = Webhook(hook.url, 0, complaints.append, retries=(0, 0))
    webhook.check([FAILED])
    until(lambda: len(hook.posts) == 3 and not webhook.fault)
    assert hook.posts[0] == hook.posts[2] and not complaints


def discord_takes(request, body):
    return "urllib" not in request.headers["User-Agent"].lower() and body["content"] == FAILED.text


def teams_takes(_, body):
    (card,) = body["attachments"]
    is_a_card = card["contentType"] == "application/vnd.microsoft.card.adaptive"
    return is_a_card and FAILED.text in json.dumps(card["content"]["body"])


def google_chat_takes(_, body):
    return body == {"text": FAILED.text}


def slack_takes(_, body):
    return FAILED.text in json.dumps(body) and bool({"text", "attachments", "blocks"} & set(body))


@pytest.mark.parametrize(
    ("url", "secret", "takes"),
    [
        ("https://discord.com/api/webhooks/123456/SECRET", "/123456/SECRET", discord_takes),
        (
            "https://prod-1.westus.logic.azure.com:443/workflows/abc1/triggers/manual/paths/invoke"
            "?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=SECRET",
            "sig=SECRET",
            teams_takes,
        ),
        ("https://chat.googleapis.com/v1/spaces/AAA/messages?key=KEY&token=SECRET", "token=SECRET", google_chat_takes),
        ("https://hooks.slack.com/services/T1AAAAAAA/B2BBBBBBB/SECRET", "/B2BBBBBBB/SECRET", slack_takes),
    ],
    ids=["discord", "teams", "google_chat", "slack"],
)
def test_each_chat_service_gets_the_form_that_it_demands_and_no_typed_text(monkeypatch, url, secret, takes):
    """The request is taken from the HTTP library as it would leave, so nothing is sent."""
    sent, complaints = queue.Queue(), queue.Queue()

    def refuse(_, request, **__):
        sent.put(request)
        reply = requests.Response()
        reply.status_code, reply._content, reply.request = 400, b"{}", request
        return reply

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *given, **_: pytest.fail(f"{given[0]} was looked up"))
    Webhook(url, 0, complaints.put, retries=()).check([FAILED])
    complaint = complaints.get(timeout=60)
    request = sent.get_nowait()
    assert request.url.startswith("https://") and secret in request.url
    assert takes(request, json.loads(request.body)) and "everyone" not in str(request.body)
    assert "refused it" in complaint and "SECRET" not in complaint
