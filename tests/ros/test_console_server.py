"""The console's guards, on a server of the test's own, and the board and terminal behind it."""

import http.client
import json
from array import array

import pytest
from askwise_msgs import msg
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid

from askwise import InputError
from askwise_nodes.console.access import Access
from askwise_nodes.console.audit_queue import LEASE, AuditQueue
from askwise_nodes.console.board import SILENCE, Board
from askwise_nodes.console.server import MAX_REQUEST, ConsoleServer
from askwise_nodes.console.terminal import Dialogue
from journals import run_entries, write_journal
from ros.boards import Clock, Orders, ask, beat, end
from samples import random_episodes

TOKEN = "a token of some length"
ANSWER = {"robot": "/", "request_id": "r", "action": 0, "operator": "Ann"}


@pytest.fixture
def served(tmp_path):
    write_journal(tmp_path / "journal", run_entries(random_episodes(1, awkward=False)[0], audit=True, labelled=False))
    orders, audits = Orders(), AuditQueue(tmp_path / "journal", pytest.fail)
    audits.refresh()
    server = ConsoleServer(Board(), orders, Access("127.0.0.1", TOKEN), audits)
    port = server.start("127.0.0.1", 0)

    def request(path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"} | headers
        connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    request.port, request.orders = port, orders
    yield request
    server.stop()
    audits.close()


@pytest.mark.parametrize(
    "status, body, headers",
    [
        (401, ANSWER, {"Authorization": "Bearer wröng"}),
        (403, ANSWER, {"Host": "elsewhere.example"}),
        (403, ANSWER, {"Origin": "http://elsewhere.example"}),
        (403, ANSWER, {"Origin": "null"}),
        (415, ANSWER, {"Content-Type": "text/plain"}),
        (413, ANSWER | {"operator": "x" * MAX_REQUEST}, {}),
        (400, ANSWER | {"action": 2**31}, {}),
        (400, ANSWER | {"action": True}, {}),
        (400, ANSWER | {"operator": "a\0b"}, {}),
        (400, ANSWER | {"operator": "\ud800"}, {}),
        (400, {key: value for key, value in ANSWER.items() if key != "action"}, {}),
    ],
)
def test_a_refused_request_never_reaches_a_robot(served, status, body, headers):
    response = served("/api/answer", body, **headers)
    assert response.status == status and json.loads(response.text)["error"] and not served.orders
    assert served("/api/answer", ANSWER, Origin=f"http://127.0.0.1:{served.port}").status == 200
    assert served.orders == [("/", "r", 0, "Ann")]


def test_only_the_empty_page_is_public(served):
    page = served("/", Authorization="")
    assert page.status == 200 and "default-src 'self'" in page.headers["Content-Security-Policy"]
    for path in (
        "/api/state",
        "/api/events",
        "/api/goals",
        "/api/audits/run-0-0",
        "/pictures/r/0",
        "/scenes/o/floor",
        "/api/trips",
        "/api/trips/run-0-0",
        "/api/map",
        "/journal/x",
    ):
        assert served(path, Authorization="").status == 401
    cookie = served("/api/login", {"token": TOKEN}, Authorization="").headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and TOKEN not in cookie
    assert served("/api/state", Authorization="", Cookie=cookie.partition(";")[0]).status == 200
    assert served("/journal/steps.jsonl").status == served("/journal/pictures/../steps.jsonl").status == 404


def test_labels_are_checked_and_the_labeller_is_not_shown_the_policys_view(served):
    label = {"run_id": "run-0-0", "observation_id": "seen-0", "teacher": [1], "operator": "Ann"}
    for change in ({"teacher": [99]}, {"observation_id": "other"}, {"run_id": "other"}):
        assert served("/api/label", label | change).status == 400
    saved = served("/api/label", label).text
    assert json.loads(saved)["steps"][0]["teacher"] == [1] and "probab" not in saved and "in_set" not in saved


def test_a_port_in_use_is_named(served, askwise):
    askwise("console", "--port", served.port).refused(f"port {served.port} cannot be used", "--port")
    with pytest.raises(InputError, match=f"cannot listen on 127.0.0.1, port {served.port}"):
        ConsoleServer(Board(), Orders(), Access("127.0.0.1"), None).start("127.0.0.1", served.port)


def test_off_loopback_a_token_is_demanded():
    for host, names in (("0.0.0.0", []), ("::", []), ("192.0.2.1", []), ("127.0.0.1", ["proxy.example"])):
        with pytest.raises(InputError, match="needs a token"):
            Access(host, "", names)
    with pytest.raises(InputError, match="too easy"):
        Access("0.0.0.0", "1234")
    local, open_to_all = Access("::1"), Access("0.0.0.0", TOKEN, ["Cart.example"])
    assert local.admits() and not open_to_all.admits()
    hosts = ["localhost:9", "[::1]:9", "192.0.2.1:9", "cart.example", "localhost.example", "[", ""]
    assert [*map(local.knows_host, hosts)] == [True, True, False, False, False, False, False]
    assert [*map(open_to_all.knows_host, hosts)] == [True, True, True, True, False, False, False]


def test_a_request_is_timed_on_the_robots_clock_and_needs_its_heartbeat():
    clock = Clock()
    board = Board(clock)
    ask(board, "/a", "one")
    clock.now = 1.0
    (request,) = board.snapshot()["requests"]
    assert (request["waited"], request["left"]) == (11, 29)
    assert [(c["label"], c["in_set"]) for c in request["candidates"]] == [("right", True), ("left", False)]
    clock.now = SILENCE
    assert not board.snapshot()["requests"] and board.running("/a") is None
    board.heartbeat("/a", msg.Heartbeat(boot_id="restarted"))
    assert not board.snapshot()["requests"] and board.snapshot()["robots"][0]["state"] == "idle"


@pytest.mark.parametrize(
    "chances, likely", [([0.5, 0.3, 0.2], [0, 1]), ([0.98, 0.015, 0.005], [0]), ([1 / 3, 1 / 3, 1 / 3], [])]
)
def test_only_close_rivals_of_the_policys_choice_are_marked_likely(chances, likely):
    board = Board(Clock())
    request = msg.HelpRequest(boot_id="boot", candidates=[msg.Candidate()] * 3, valid=[True] * 3, actions=[0, 1, 2])
    request.probabilities = chances
    board.request("/a", request, {})
    beat(board, "/a")
    (shown,) = board.snapshot()["requests"]
    assert [one["index"] for one in shown["candidates"] if one["likely"]] == likely


def test_the_terminal_prints_no_control_codes_and_never_answers_an_unread_request():
    clock, orders, lines = Clock(), Orders(), []
    board = Board(clock)
    dialogue = Dialogue(board, orders, "Ann", lines.append, clock)
    ask(board, "/a", "one", "Go\x1b[2J\rhome.")
    dialogue.refresh()
    assert '  "Go [2J home."' in lines
    ask(board, "/a", "two")
    dialogue.refresh()
    dialogue.hear("1")
    clock.now = 1.0
    dialogue.hear("3")
    assert not orders and lines[-2].startswith("The request changed") and lines[-1] == "Choose from 1 to 2."
    dialogue.hear("1")
    dialogue.hear("cancel /a")
    assert orders == [("/a", "two", 1, "Ann"), ("/a", "run")]


def test_an_explanation_joins_its_own_request_and_is_corrected_from_the_terminal():
    clock, orders, lines = Clock(), Orders(), []
    board = Board(clock)
    dialogue = Dialogue(board, orders, "Ann", lines.append, clock)
    concepts = [msg.Concept(name="near goal", value=0.25), msg.Concept(name="lost", value=1.0, corrected=True)]
    board.explanation("/a", msg.Explanation(request_id="one", concepts=concepts, result=0.5, result_of="risk"))
    board.explanation("/a", msg.Explanation(request_id="two", result=float("nan"), message="overflow"))
    ask(board, "/a", "one")
    dialogue.refresh()
    assert "Concept model: risk is 0.5, from near goal 0.25, lost 1 (corrected)" in lines
    for line in ("set near goal no", "set lost", "set lost perhaps", "set other 1"):
        dialogue.hear(line)
    assert orders == [("/a", "one", {"near goal": 0}), ("/a", "one", {"lost": None})]
    ask(board, "/a", "two")
    dialogue.refresh()
    assert lines[-1].endswith("no result: overflow") and json.dumps(board.snapshot(), allow_nan=False)


def test_the_steps_so_far_show_with_the_cause_from_the_request_alone():
    board = Board(Clock())
    stuck = {"cause": msg.HelpRequest.BLOCKED, "reason": "stuck: the way is blocked"}
    ask(board, "/a", "one", steps=[msg.StepTaken(label="2 m ahead")], **stuck)
    (request,) = board.snapshot()["requests"]
    assert request["so_far"] == ["2 m ahead"] and request["why"] == "It is stuck: the way is blocked."


def test_the_terminal_points_takes_over_and_gives_a_verdict():
    clock, orders, lines = Clock(), Orders(), []
    board = Board(clock)
    dialogue = Dialogue(board, orders, "Ann", lines.append, clock)
    grid = OccupancyGrid(data=array("b", [0] * 7 + [100]) * 2)
    grid.info.resolution, grid.info.width, grid.info.height = 0.4, 8, 2
    places = [
        msg.Place(id="far", position=Point(x=2.4), in_sight=True, caption="a door"),
        msg.Place(id="hidden", position=Point(y=2.0)),
        msg.Place(id="here", visited=True),
        msg.Place(id="in sight, but reached through the hidden one", position=Point(x=1.2, y=2.0), in_sight=True),
    ]
    around = msg.Surroundings(places=places, floor=[grid], edges=[2, 0, 2, 1, 1, 3])
    ask(board, "/a", "one", surroundings=around, reach=8.0)
    dialogue.refresh()
    assert lines[-2] == "   A  2.4 m ahead (a door)"
    lines.clear()
    dialogue.hear("map")
    column = lines[-2].index("^") if "^" in lines[-2] else lines[-3].index("^")
    assert "".join(line[column : column + 1] for line in lines[:-1]).strip() == "##A.....^"
    for line in (
        "point b",
        "point 1 x",
        "point 1,000 2",
        "yes",
        "point a stop",
        "point 2,5 -1",
        "pause",
        "instruct Go back.",
    ):
        dialogue.hear(line)
    assert [(one.viewpoint, one.position, one.stop) for (one,) in orders[:2]] == [
        ("far", None, True),
        (None, (2.5, -1), False),
    ]
    board.run_state("/a", msg.RunState(run_id="run", paused=True, pause_reason="by hand"))
    dialogue.refresh()
    assert "[/a] is paused: by hand. Type resume to let it go on." in lines
    dialogue.hear("resume")
    end(board, "/a", "run")
    dialogue.refresh()
    assert "[/a] Did it arrive? Type yes or no." in lines
    dialogue.hear("No")
    assert orders.names[2:] == ["pause", "instruct", "resume", "judge"]
    assert orders[3] == ("/a", "run", "Go back.", "Ann") and orders[5] == ("/a", "run", False, "Ann")


def test_an_audit_that_was_left_open_goes_to_the_next_labeller(tmp_path):
    write_journal(tmp_path, run_entries(random_episodes(1, awkward=False)[0], audit=True, labelled=False))
    audits = AuditQueue(tmp_path, pytest.fail, clock := Clock())
    audits.refresh()
    run_id = audits.take("Ann")["run_id"]
    with pytest.raises(InputError, match="Ann is labelling"):
        audits.label(run_id, "seen-0", [0], "Bo")
    clock.now = LEASE
    assert audits.take("Bo")["run_id"] == run_id


def test_the_terminal_answers_about_a_place_and_a_patch():
    clock, orders, lines = Clock(), Orders(), []
    board = Board(clock)
    dialogue = Dialogue(board, orders, "Ann", lines.append, clock)
    kitchen = msg.KnownPlace(id=7, label="kitchen", position=Point(x=3.0))
    ask(board, "/a", "one", places=[kitchen], patch=[Point(x=1.0), Point(x=2.0, y=1.0), Point(x=3.0, y=-1.0)])
    dialogue.refresh()
    assert "  place 7: kitchen, 3.0 m ahead" in lines and any("The patch is 2.0 m ahead" in line for line in lines)
    for line in ("place 8", "patch", "place 7", "place none", "patch clear", "patch blocked"):
        dialogue.hear(line)
    assert [order[2] for order in orders] == [7, 0, True, False]
    assert orders.names == ["choose_place", "choose_place", "patch", "patch"]
