"""Operators on a laptop and on a phone, with one simulated robot's real nodes. It asks at every step."""

import math
from itertools import combinations
from types import SimpleNamespace

import pytest
from action_msgs.srv import CancelGoal
from askwise_msgs import msg
from playwright.sync_api import expect

from askwise.rollouts.from_journal import read_field_episodes
from askwise_nodes.demo.console import observation_probe
from askwise_nodes.plumbing import qos
from askwise_policies import Pose
from ros.pages import (
    LAPTOP,
    MOVES,
    PHONE,
    abort,
    answer,
    asked,
    button,
    confirm,
    enter,
    go,
    middle,
    open_tab,
    photograph,
    press,
    press_at,
    send,
    settings,
    sign_in,
    state,
)
from ros.tls_proxy import tls_proxy
from stations import console_url, listening, robot

pytest_plugins = ["ros.browsers"]
MARKUP = "Turn left <img src=x onerror='document.title=1'> and <b>stop</b>."
TOKEN = "a token of some length"
Event = msg.EpisodeEvent


@pytest.fixture(scope="module")
def nodes(shared_graph, demo_calibration, tmp_path_factory):
    graph, journal = shared_graph, tmp_path_factory.mktemp("site") / "journal"
    start = robot(graph, demo_calibration, pictures=True, tau=0, help_timeout=900)
    graph.start("recorder", journal=journal)
    graph.start("concept_reasoner")
    graph.start("console", port=0, journal=journal, token=TOKEN)
    listening(graph, "recorder", "observation")
    graph.until(observation_probe(graph.node), 120)
    events = graph.listen(Event, "episode_events", qos.RECORD)
    return SimpleNamespace(graph=graph, start=start, journal=journal, url=console_url(graph), events=events)


class SentTrip:
    """One that has just been sent, and what the navigator says has happened in it."""

    def __init__(self, nodes, episode, instruction):
        self._nodes = nodes
        earlier = {event.run.run_id for event in nodes.events}
        self._result = nodes.start(episode, instruction)
        self.run_id = nodes.graph.until(lambda: {event.run.run_id for event in nodes.events} - earlier).pop()

    def events(self, *kinds):
        self._nodes.graph.idle(0.1)
        return [event for event in self._nodes.events if event.run.run_id == self.run_id and event.kind in kinds]

    def result(self):
        return self._nodes.graph.result(self._result).result

    def recorded(self, wanted):
        runs = (run for run in read_field_episodes(self._nodes.journal) if run.info.run_id == self.run_id)
        return next(filter(wanted, runs), None)


@pytest.fixture
def trip(nodes, test_houses):
    """Starts one, and cancels whatever is under way when the test ends."""
    yield lambda instruction=None: SentTrip(nodes, test_houses.episodes[0], instruction)
    graph = nodes.graph
    graph.call(CancelGoal, "navigate/_action/cancel_goal")
    graph.idle(0.1)
    graph.until(lambda: not nodes.events or nodes.events[-1].kind == Event.ENDED)


@pytest.fixture
def operator(nodes, visit):
    def arrive(size, name="Ann", script="", **options):
        named = f"localStorage.setItem('askwise-name', '{name}');"
        return sign_in(visit(nodes.url, size, named + script, **options), TOKEN)

    return arrive


def other(size):
    return PHONE if size == LAPTOP else LAPTOP


def overlap(one, another):
    across = one["x"] < another["x"] + another["width"] and another["x"] < one["x"] + one["width"]
    return across and one["y"] < another["y"] + another["height"] and another["y"] < one["y"] + one["height"]


def test_a_question_fills_one_screen_and_furniture_can_be_pointed_at(trip, operator, size):
    trip()
    page = operator(size)
    card = asked(page, pictured=True)
    photograph(page, "question")
    for part in card.locator(".instruction, .map, .candidate.large, .candidate.stop, .go, .abort").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, size[0]]
    (request,) = state(page)["requests"]
    chances = {str(one["index"]): one["probability"] for one in request["candidates"]}
    marked = card.locator(".candidate.marked").evaluate_all("all => all.map((one) => one.dataset.index)")
    assert marked and len(marked) < len(chances) and all(chances[index] >= 0.1 for index in marked)
    arrows = card.locator(".cut .leads").evaluate_all("all => all.map((one) => one.getAttribute('transform'))")
    assert len(set(arrows)) == card.locator(".candidate.large").count() == 3
    names = [one.bounding_box() for one in card.locator(".map :is(.thing, .room):visible").all()]
    assert names and not any(overlap(*pair) for pair in combinations(names, 2))

    x, y, yaw = request["scene"]["pose"]
    view, horizon = card.locator(".panorama svg"), request["scene"]["panorama"]["horizon"]
    box = view.bounding_box()
    things = [one["at"] for one in request["scene"]["landmarks"] if not one["room"]][:3]
    assert len(things) == 3
    for at in things:
        thing = Pose(*at).relative_to(Pose(x, y, 0, yaw))
        column = (0.5 - math.atan2(thing.y, thing.x) / math.tau) * box["width"]
        row = horizon * box["height"] + box["width"] / math.tau * 0.7 / math.hypot(thing.x, thing.y)
        with page.expect_response("**/api/point") as previewed:
            press(view, position={"x": column, "y": min(row, box["height"] * 0.7)})
        expect(card.locator(".go:not([aria-disabled])")).to_be_visible()
        end = previewed.value.json().get("way", [(x, y)])[-1]
        nearest = min(math.dist(place["at"], at) for place in request["scene"]["places"] if place["in_sight"])
        assert math.dist(end, at) < nearest + 0.5
    photograph(page, "pointing")


def test_no_slip_of_a_finger_or_a_key_moves_pauses_or_aborts(trip, operator, size):
    under_way = trip()
    page = operator(size)
    card = asked(page, pictured=True)

    def nothing_has_happened():
        page.wait_for_timeout(600)
        assert not under_way.events(Event.ANSWERED, Event.POINTED, Event.PAUSED, Event.ENDED)

    for typed in ("next exit\n", "xylophone\n"):
        page.keyboard.type(typed, delay=30)
        page.keyboard.press("Escape")
    x, y = middle(card.locator(".map .place.in-sight").last)
    press_at(page, x + 10, y)
    for target in (MOVES, ".take-over", ".abort"):
        x, y = middle(card.locator(target).first)
        press_at(page, x, y)
        press_at(page, x, y)
        nothing_has_happened()
        if target == ".abort":
            expect(page.locator("#confirm")).to_contain_text("Abort this trip?")
            photograph(page, "confirming")
        page.keyboard.press("Escape")

    # Enter does what the bar says, whichever button had the focus before.
    for count, focused in enumerate((".abort", MOVES), 1):
        card = asked(page, pictured=True)
        card.locator(focused).last.focus()
        page.keyboard.press("p")
        with page.expect_response(lambda reply: reply.url.endswith("api/point")):
            page.keyboard.press("ArrowLeft")
        expect(card.locator(".answer")).to_contain_text("It would go")
        expect(card.locator(".go")).to_have_text("Go there ↵")
        with page.expect_response(lambda reply: reply.url.endswith("api/point")):
            enter(page)
        expect(page.locator(".request.ready .answer:not(.set)")).to_be_visible()
        assert len(under_way.events(Event.POINTED)) == count
    assert not under_way.events(Event.ANSWERED, Event.PAUSED, Event.ENDED)


def test_a_new_instruction_is_followed_and_not_judged_by_the_old_goal(nodes, trip, operator, size):
    under_way = trip()
    page = operator(size)
    press(asked(page).locator(".take-over"))
    confirm(page)
    page.get_by_label("A new instruction, from").fill(MARKUP)
    photograph(page, "paused")
    press(page.locator(".resume"))
    confirm(page)
    card = asked(page, pictured=True)
    expect(card.locator(".instruction")).to_have_text(MARKUP)
    assert page.request.get(page.url + card.locator(".floor").get_attribute("href")).body().startswith(b"\x89PNG")
    page.keyboard.press("p")
    go(page, stop=True)
    assert under_way.result().outcome.code == msg.Outcome.STOPPED

    ending = page.locator("#endings .ending")
    expect(ending).to_contain_text("It was taken over, so it counts as failed")
    press(ending.locator(".yes"))
    expect(ending).to_contain_text("Recorded, from Ann")
    run = nodes.graph.until(lambda: under_way.recorded(lambda run: run.verdict))
    names = {one.what: one.responder[:3] for one in run.interventions}
    assert run.taken_over and names == dict.fromkeys(("paused", "instructed", "resumed", "pointed"), "Ann")

    # An instruction that is sent during a trip replaces it, and an aborted trip asks for no verdict.
    assert not page.locator(".truth, .route, .goal").count() and not state(page)["endings"][0]["truth"]
    replaced = trip()
    asked(page)
    send(page, "Find somewhere to sit.")
    expect(page.locator("#confirm")).to_contain_text("is on a trip")
    confirm(page)
    expect(page.locator(".request.ready .instruction")).to_have_text("Find somewhere to sit.")
    assert replaced.result().outcome.code == msg.Outcome.CANCELLED
    abort(page)
    expect(ending).to_contain_text("It counts as a failed trip.")
    assert not ending.locator(".yes").count()
    photograph(page, "aborted")


def test_two_operators_correct_answer_and_judge_at_once(nodes, trip, operator, size):
    under_way = trip()
    ann, bo = operator(size), operator(other(size), "Bo")

    def held(page, route):
        """The page's next such request waits on its way, until it is let go."""
        waiting = []
        page.route(f"**/api/{route}", lambda request: waiting.append(request), times=1)
        return waiting

    for page in (ann, bo):
        press(asked(page).get_by_text("why it asks"))
    waiting = held(ann, "correct")
    with ann.expect_request("**/api/correct"):
        press(button(ann.get_by_role("group", name="off_route"), "Yes"))
    bo.get_by_label("Correct doubt").press_sequentially("0.5\n")
    expect(bo.locator(".concept.corrected")).to_have_count(1)
    waiting[0].continue_()
    for page in (ann, bo):
        expect(page.locator(".concept.corrected")).to_have_count(2)
    photograph(ann, "concepts")

    waiting = held(ann, "answer")
    with ann.expect_request("**/api/answer"):
        answer(ann.locator(MOVES).first)
    (request,) = state(bo)["requests"]
    stop = next(one["index"] for one in request["candidates"] if one["stop"])
    won = {"robot": request["robot"], "request_id": request["id"], "action": stop, "operator": "Bo\x1b[2J\n[FATAL] x"}
    assert bo.request.post(f"{nodes.url}api/answer", data=won).ok
    waiting[0].continue_()
    expect(ann.locator("#notice")).to_contain_text("The request was already answered by Bo")
    log = nodes.graph.log("navigator")
    assert "answered by Bo" in log and "\x1b[2J" not in log and "\n[FATAL]" not in log

    expect(ann.locator("#endings .question")).to_be_visible()
    assert not ann.locator(".truth, .route, .goal").count()
    press(ann.locator("#endings .yes"))
    expect(ann.locator(".truth")).to_contain_text("The simulator's truth: it did not arrive")
    expect(ann.locator("#endings .goal")).to_be_visible()
    # Bo's page hears of the dispute before it gets the reply to its own verdict, which must not wipe the notice.
    waiting = held(bo, "verdict")
    with bo.expect_request("**/api/verdict"):
        press(bo.locator("#endings .no"))
    reply = waiting[0].fetch()
    for page in (ann, bo):
        expect(page.locator("#notice")).to_contain_text("Ann said Yes, and then Bo said No")
    waiting[0].fulfill(response=reply)
    expect(bo.locator("#endings .no")).to_be_enabled()
    expect(bo.locator("#notice")).to_contain_text("Ann said Yes, and then Bo said No")
    photograph(ann, "disputed")

    # The trip is now an earlier one. Its card stays, and a slip on it can be put right.
    trip()
    earlier = ann.locator("#earlier .ending", has_text="Verdicts differ").last
    for word, arrived in (("Yes", True), ("No", False)):
        press(button(earlier, word).first)
        nodes.graph.until(lambda: under_way.recorded(lambda run: run.verdict.arrived is arrived))  # noqa: B023


def test_history_tells_of_each_trip_and_forgets_an_erased_one(nodes, trip, operator, size, askwise):
    secret = f"Fetch the pills from drawer {size[0]}."
    first = trip(secret)
    page = operator(size)
    answer(asked(page, 0, pictured=True).locator(MOVES).first)
    answer(asked(page, 1, pictured=True).locator(".candidate.stop"))
    first.result()
    trip("Never mind.")
    expect(page.locator(".request.ready .instruction")).to_have_text("Never mind.")
    abort(page)

    open_tab(page, "History")
    row = page.locator(".past", has_text=secret)
    expect(row.locator("summary")).to_contain_text("2 steps · 2 asks")
    expect(row.locator(".badge")).to_have_text("Not judged")
    expect(page.locator(".past").first).to_contain_text("It was aborted")
    expect(page.locator(".figures b").first).to_have_text(str(len(read_field_episodes(nodes.journal))))
    photograph(page, "history")
    press(row.locator("summary"))
    expect(row.locator(".story li").first).to_contain_text("chosen by Ann")
    expect(row.locator(".panorama image, .map .floor, .map .trail").first).to_be_attached()
    for word, result in ((".no", "Failed"), (".yes", "Arrived")):
        press(row.locator(word))
        expect(row.locator(".badge")).to_have_text(result)
    photograph(page, "history-trip")
    page.get_by_label("Outcome").select_option("arrived")
    expect(page.locator(".past:not(:has(.badge.arrived))")).to_have_count(0)
    (listed,) = [
        one for one in askwise("trips", nodes.journal, "--json").json()["trips"] if one["instruction"] == secret
    ]
    assert (listed["outcome"], listed["asks"], listed["arrived"]) == ("stopped", 2, True)

    files = [path for path in nodes.journal.rglob("*") if path.suffix in (".jsonl", ".json", ".jpg", ".png", ".sqlite")]
    assert any(path.suffix == ".jpg" for path in files) and not any(path.stat().st_mode & 0o077 for path in files)
    assert askwise("erase", nodes.journal, "--trip", first.run_id, "--yes").code == 0
    expect(row).to_have_count(0)
    assert not [path for path in files if path.exists() and secret.encode() in path.read_bytes()]
    assert secret not in str(state(page))


def test_through_a_tls_proxy_one_signs_in_answers_and_signs_out_of_every_tab(nodes, trip, visit, size, tmp_path):
    trip()
    with tls_proxy(nodes.url, tmp_path) as url:
        page = visit(url, size, ignore_https_errors=True)
        expect(page.get_by_label("needs its token")).to_be_visible()
        photograph(page, "locked")
        sign_in(page, f"{TOKEN} ")
        (cookie,) = page.context.cookies()
        assert cookie["secure"] and cookie["httpOnly"]
        card = asked(page, 0, pictured=True)
        card.locator(".panorama image").evaluate("image => image.decode()")
        answer(card.locator(MOVES).first)
        second = page.context.new_page()
        second.goto(url)
        asked(second, 1)

        press(button(settings(page), "Sign out"))
        for tab in (page, second):
            expect(tab.get_by_label("needs its token")).to_be_visible()
            assert not tab.locator(".request").count()
        old = {"Cookie": f"{cookie['name']}={cookie['value']}"}
        assert page.request.get(f"{url}api/state", headers=old).status == 401


# It notes what can be heard. As a phone's browser does, it keeps each new page silent until that is touched.
EARS = """
window.tones = [];
let touched = false;
addEventListener("click", (event) => (touched ||= event.isTrusted), true);
const resume = AudioContext.prototype.resume;
window.AudioContext = class extends AudioContext {
    get state() { return touched ? super.state : "suspended" }
    resume() { return touched ? resume.call(this).then(() => this.onstatechange()) : Promise.resolve() }
};
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (at) { tones.push(this.context.state); start.call(this, at) };
"""


def test_sound_outlasts_a_reload_and_a_refused_notification_is_owned_up_to(trip, operator, size):
    page = operator(size, script=EARS)
    press(settings(page).get_by_label("Sound"))
    press(page.get_by_label("Notify me"))  # nobody has given this browser the permission
    expect(page.locator("#notice")).to_contain_text("allows no notifications")
    expect(page.get_by_label("Notify me")).not_to_be_checked()
    photograph(page, "settings")

    page.reload()
    expect(page.locator("#unmute")).to_contain_text("Click here to let it sound")
    press(page.locator("#unmute"))
    expect(page.locator("#unmute")).to_be_hidden()

    # Chrome on Android grants the permission, and then refuses to show one.
    page.evaluate("""() => {
        tones.length = 0;
        Document.prototype.hasFocus = () => false;
        window.Notification = class {
            static requestPermission = async () => "granted";
            constructor() { throw new TypeError("Illegal constructor") }
        };
    }""")
    press(settings(page).get_by_label("Notify me"))
    trip()
    asked(page)
    assert page.evaluate("tones") == ["running"] * 2
    expect(page.locator("#notice")).to_contain_text("On a phone, use the webhook")
    expect(page.get_by_label("Notify me")).not_to_be_checked()
