"""The page in real headless Chromium, against the real server and a board that the test fills."""

from array import array
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from askwise_msgs import msg
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid
from playwright.sync_api import expect

from askwise.io.report import Report
from askwise.rollouts.from_journal import read_field_episodes
from askwise_nodes.console.access import Access
from askwise_nodes.console.audit_queue import AuditQueue
from askwise_nodes.console.board import Board
from askwise_nodes.console.commands import Goal
from askwise_nodes.console.server import ConsoleServer
from askwise_nodes.plumbing.conversions import pose_message
from askwise_nodes.plumbing.panoramas import panorama_message
from askwise_policies import Pose
from journals import all_entries, write_journal
from ros.boards import Clock, Orders, ask, beat, end
from ros.pages import asked, button, confirm, enter, go, open_tab, press, settings, sign_in

pytest_plugins = ["ros.browsers"]
SURE = [
    {"episode": f"e{n}", "scene": "s", "route": "", "steps": [{"logits": [9.0, 0, 0], "teacher": 0}] * 3}
    for n in range(3)
]


@pytest.fixture
def console(tmp_path, request):
    journal = write_journal(tmp_path / "journal", all_entries(SURE, audit=True, labelled=False, instruction="Go on."))
    board, orders, audits = Board(Clock()), Orders(), AuditQueue(journal, pytest.fail)
    goals = [Goal(instruction="Go to the bed.", episode="first"), Goal(instruction="Go to the lamp.", episode="second")]
    server = ConsoleServer(board, orders, Access("127.0.0.1", getattr(request, "param", "")), audits, goals)
    with ThreadPoolExecutor(1) as other:  # Playwright has an event loop on this thread
        port = other.submit(server.start, "127.0.0.1", 0).result()
    beat(board, "/a", "")
    yield SimpleNamespace(board=board, orders=orders, journal=journal, url=f"http://127.0.0.1:{port}/")
    server.stop()
    audits.close()


def ordered(page, orders, count):
    """Waits for that many orders, and gives the last."""
    for _ in range(1200):
        if len(orders) >= count:
            break
        page.wait_for_timeout(50)
    assert len(orders) == count, orders
    return orders[-1]


def test_no_key_moves_a_robot_out_of_view_or_during_an_audit(console, visit):
    ask(console.board, "/a", "one")
    page = visit(console.url, (390, 400))
    press(asked(page).locator(".candidate").first)
    expect(page.locator(".go:focus:not([aria-disabled])")).to_be_visible()
    page.locator(".robot").scroll_into_view_if_needed()
    expect(page.locator("#summons")).to_have_text("1 robot waiting: show")
    for key in ("Enter", " ", "1", "x", "Enter"):
        page.keyboard.press(key)

    page.set_viewport_size({"width": 1280, "height": 1600})
    open_tab(page, "Audits")
    page.get_by_role("button", name="Label the oldest").click()
    expect(page.locator("#audit .none")).to_be_enabled()
    for key in ("1", "x"):
        page.keyboard.press(key)
    expect(page.locator("#audit .candidate").first).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#confirm")).to_be_hidden()
    page.locator("#summons").click()
    asked(page)
    page.keyboard.press("2")
    enter(page)
    assert ordered(page, console.orders, 1)[:3] == ("/a", "one", 0)


def test_audits_are_guarded_shared_out_and_can_be_reopened(console, visit):
    ann, bo = visit(console.url), visit(console.url)
    for page, name in ((ann, "Ann"), (bo, "Bo")):
        open_tab(sign_in(page, name=name), "Audits")
        page.get_by_role("button", name="Label the oldest").click()
        expect(page.locator("#audit .none")).to_be_enabled()
    # The second click comes as soon as the next step is drawn.
    ann.evaluate("""() => new Promise((done) => {
        const [audit, click] = [document.getElementById("audit"), () => document.querySelector(".none").click()];
        const watcher = new MutationObserver(() => done(watcher.disconnect(), click()));
        watcher.observe(audit, { childList: true });
        click();
    })""")
    for step in ("Step 2", "Step 3"):
        expect(ann.locator("#audit [aria-current]")).to_have_text(step)
        ann.locator("#audit .candidate").nth(1).click()
        ann.keyboard.press("Enter")
    expect(bo.locator("#audit-count")).to_have_text("2 to label, 1 done")
    bo.get_by_role("button", name="Skip this audit").click()
    expect(bo.locator(".audit-row", has_text="e2")).to_contain_text("Bo has it open")
    bo.locator("#audit .candidate").first.click()
    bo.get_by_role("button", name="Save the label").click()
    expect(bo.locator("#audit [aria-current]")).to_have_text("Step 2")
    teachers = [[step.teacher for step in run.steps] for run in read_field_episodes(console.journal)]
    assert teachers == [[[], [1], [1]], [None] * 3, [[0], None, None]]

    bo.get_by_text("The list of audits").click()
    slip = bo.locator(".audit-row", has_text="None is right")
    slip.get_by_role("button", name="Reopen").click()
    expect(bo.locator("#notice")).to_contain_text("Ann")
    ann.get_by_role("button", name="Close").click()
    expect(slip).to_contain_text("done")
    slip.get_by_role("button", name="Reopen").click()
    expect(bo.locator("#audit [aria-current]")).to_have_text("Step 1 ✗")
    bo.locator("#audit .candidate").first.click()
    bo.keyboard.press("Enter")
    expect(slip).to_have_count(0)


SPIES = """
window.heard = [];
window.Notification = class { static requestPermission = async () => "granted"; close() {}
    constructor(title, { body }) { heard.push(`${title}: ${body}`) } };
Document.prototype.hasFocus = () => false;
OscillatorNode.prototype.start = () => heard.push("tone");
OscillatorNode.prototype.stop = () => {};
"""


def test_on_a_phone_a_request_calls_for_attention_and_cancelling_is_confirmed(console, visit):
    beat(console.board, "/a")
    page = visit(console.url, (390, 500), SPIES)
    settings(page).get_by_label("Sound").check()
    page.get_by_label("Notify me").check()
    button(page, "Cancel the trip").evaluate("""button => {
        button.click();
        document.getElementById("confirm-yes").click();
    }""")
    press(button(page, "No, go back"))
    page.locator(".robot").scroll_into_view_if_needed()
    page.evaluate("heard.length = 0")
    ask(console.board, "/a", "one", "Go <b>home</b>.")
    expect(page.locator(".request .instruction")).to_be_in_viewport()
    expect(page).to_have_title("(1) Help wanted · Askwise console")
    assert page.evaluate("heard") == ["tone", "tone", "The robot needs help: Go <b>home</b>."] and not console.orders
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    console.board.request("/a", msg.HelpRequest(state=msg.HelpRequest.ANSWERED), {})
    press(button(page, "Cancel the trip"))
    confirm(page)
    assert ordered(page, console.orders, 1) == ("/a", "run")


def test_a_place_on_sensed_floor_is_given_by_map_picture_and_keys(console, visit):
    """The robot stands at (1, 1) of a turned grid and faces +y. A wall is 1 m to its left."""
    board, pose = console.board, pose_message(Pose(1, 1, 0, np.pi / 2))
    cells = np.zeros((40, 60), np.int8)
    cells[:2], cells[-2:], cells[:, :2] = -1, 100, -1
    grid = OccupancyGrid(data=array("b", cells.tobytes()))
    grid.info.resolution, grid.info.width, grid.info.height = 0.1, 60, 40
    grid.info.origin = pose_message(Pose(3.8, -1, 0, np.pi / 2))
    trail = msg.StepTaken(path=[Point(x=1.0), Point(x=1.0, y=1.0)])
    ask(board, "/a", "one", pose=pose, surroundings=msg.Surroundings(floor=[grid]), reach=8.0, steps=[trail])
    view = panorama_message(np.zeros((200, 1000, 3), np.uint8), 0.25, 1.0)
    view.observation_id = "an earlier one"
    board.panorama("/a", view)
    page = visit(console.url, (1440, 1000))
    asked(page)
    assert not page.locator(".panorama").count()
    view.observation_id = "seen-one"
    board.panorama("/a", view)
    expect(page.locator(".candidate .cut")).to_have_count(2)
    asked(page)

    floor, left, right = (
        page.locator(f".map {part}").bounding_box()
        for part in (".floor", ".spoke circle >> nth=0", ".spoke circle >> nth=1")
    )
    metre, x, y = (
        (right["x"] - left["x"]) / 2,
        (left["x"] + right["x"] + left["width"]) / 2,
        left["y"] + left["height"] / 2,
    )
    assert [(x - floor["x"]) / metre, (y - floor["y"]) / metre] == pytest.approx([1.2, 4], abs=0.05)
    assert page.locator(".map .start").bounding_box()["y"] > y
    page.mouse.click(x + metre / 2, y - 3 * metre)
    (place,) = ordered(page, console.orders, 1)
    assert place.preview and place.position == pytest.approx((3, -0.5), abs=0.05)
    expect(page.locator(".answer")).to_contain_text("It would go 3.")

    box = page.locator(".panorama svg").bounding_box()
    page.mouse.click(box["x"] + 0.375 * box["width"], box["y"] + 0.75 * box["height"])
    assert ordered(page, console.orders, 2)[0].direction == pytest.approx((np.pi / 4, -0.2 * np.pi, 1), abs=0.02)

    page.keyboard.press("Escape")
    for count, key in enumerate(("p", "ArrowUp", "ArrowLeft"), 3):
        page.keyboard.press(key)
        ordered(page, console.orders, count)
        expect(page.locator(".answer")).to_contain_text("It would go")
    page.keyboard.press("s")
    enter(page)
    (place,) = ordered(page, console.orders, 6)
    assert (place.position, place.stop, place.preview) == ((1.25, 0.25), True, False)


def test_corrections_are_read_as_typed_and_the_keys_work_after_one(console, visit):
    doubt = msg.Concept(name="doubt", predicted=0.2)
    told = msg.Explanation(request_id="one", concepts=[doubt], result=0.3, result_of="P(wrong = yes)", label="no")
    console.board.explanation("/a", told)
    ask(console.board, "/a", "one")
    page = visit(console.url, (1280, 1200))
    page.get_by_text("why it asks").click()
    expect(page.locator(".verdict")).to_contain_text("the chance that the robot's first choice is wrong is 30%")
    field = page.get_by_label("Correct doubt")
    for typed, said in (("1,000", "could be 1000 or 1.000"), ("half", "is not a number")):
        field.fill(typed)
        field.press("Enter")
        expect(page.locator("#notice")).to_contain_text(said)
    field.fill("")
    field.press_sequentially("0,5\n")
    assert ordered(page, console.orders, 1) == ("/a", "one", {"doubt": 0.5})
    asked(page)
    page.keyboard.press("1")
    go(page)
    assert ordered(page, console.orders, 2)[:3] == ("/a", "one", 1)


@pytest.mark.parametrize("console", ["a token of some length"], indirect=True)
def test_instructions_stay_and_one_can_sign_out(console, visit):
    page = sign_in(visit(console.url), "a token of some length")
    text, send = page.get_by_label("Instruction", exact=True), page.get_by_role("button", name="Send")
    text.fill("  ")
    send.click()
    expect(page.locator("#notice")).to_have_text("Type an instruction, of 4,000 characters at most.")
    text.fill("Find the cat.")
    page.reload()
    expect(text).to_have_value("Find the cat.")
    send.click()
    assert ordered(page, console.orders, 1) == ("Find the cat.", "", "", "", "/a")
    expect(text).to_have_value("")
    page.reload()
    expect(page.locator("#goals option")).to_have_text(
        ["Or pick a saved one…", "Go to the bed.", "Go to the lamp.", "Find the cat."]
    )
    page.get_by_label("Saved instructions").select_option(label="Go to the lamp.")
    send.click()
    assert ordered(page, console.orders, 2)[:2] == ("Go to the lamp.", "second")
    button(settings(page), "Sign out").click()
    expect(page.get_by_label("needs its token")).to_be_visible()
    assert "cat" not in page.evaluate("JSON.stringify(localStorage)")
    assert page.request.get(f"{console.url}api/state").status == 401


def test_steering_is_plotted_its_verdicts_are_asked_for_and_the_guarantee_is_the_current_one(console, visit):
    board = console.board
    end(board, "/a", "old", instruction="The earlier one.")
    end(board, "/a", "new", at=105)
    status = msg.SteeringStatus(target_success=0.9, trips=3, missing=2, success=0.95, wanted=["before", "old", "new"])
    status.curve_trips, status.curve_success, status.curve_asks = [1, 2, 3], [1.0, 0.5, 0.95], [7.0, 4.0, 2.0]
    board.steering("/a", status)
    guarantee = msg.GuaranteeStatus(kind="none", withdrawn=True, statement="No guarantee: it is steered.")
    board.status("/a", "guarantee", guarantee)
    page = visit(console.url)
    expect(page.locator(".guarantee")).to_have_text("The guarantee is withdrawnNo guarantee: it is steered.")
    line = page.locator(".plot polyline").first.get_attribute("points").split()
    heights, target = [float(p.split(",")[1]) for p in line], page.locator("path.target").evaluate("e => e.getBBox().y")
    assert heights[0] < heights[2] < target < heights[1] and page.locator(".plot").count() == 2
    expect(page.locator(".ending h3").first).to_have_text("The robot has stopped")
    expect(page.locator(".earlier")).to_have_count(2)
    page.locator(".earlier", has_text="The earlier one.").get_by_role("button", name="Yes").click()
    assert ordered(page, console.orders, 1)[:3] == ("/a", "old", True)
    page.locator(".ending .instruction").first.click()
    page.keyboard.press("n")
    assert ordered(page, console.orders, 2)[:3] == ("/a", "new", False)
    end(board, "/a", "newest", "step_limit", at=106)
    expect(page.locator(".ending h3").first).to_have_text("The robot ran out of steps")


def test_a_report_is_readable_on_a_phone(visit, tmp_path):
    report = Report("A report")
    report.statement("The result.\n" + "An assumption that it rests on.\n" * 40)
    report.warning("A warning. " * 100)
    report.table(
        ["A long name of a rule", *(f"Column number {n}" for n in range(6)), "Result"],
        [["x" * 50, *[0.123] * 6, "certified"]],
    )
    with report.figure("Two panels.") as figure:
        for axes in figure.subplots(1, 2):
            axes.plot([0, 1], label="a line")
    report.table(["Scene", "Coverage"], [[f"scene {n}", 0.9] for n in range(60)])
    report.save(tmp_path / "r.html")
    page = visit((tmp_path / "r.html").as_uri(), (390, 800))
    expect(page.get_by_text("certified")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Read the warning below.")).to_be_in_viewport()
    expect(page.locator(".cue")).to_have_text("60 rows. Scroll within the box to see them all.")
    assert page.locator(".long").bounding_box()["height"] < 800
    # Drawn at its own size, the plot's text keeps its 10 points.
    assert page.locator("img").evaluate("img => img.width / img.naturalWidth") > 0.95
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
