"""The page on a laptop and on a phone, and the webhook, with a robot's real nodes on a kinematic base."""

import base64
import resource
import shutil
import threading
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import onnx
import psutil
import pytest
from action_msgs.srv import CancelGoal
from askwise_msgs import msg
from askwise_msgs.srv import SetZone
from geometry_msgs.msg import Point
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from playwright.sync_api import expect
from sensor_msgs.msg import BatteryState
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from askwise_nodes.plumbing import qos
from ros.hooks import hook_server
from ros.pages import LAPTOP, PHONE, answer, asked, button, confirm, open_tab, photograph, press, press_at, send
from ros.robot import FORWARD, LEFT, PATIENT, Robot
from stations import console_url, listening

pytest_plugins = ["ros.browsers"]
# It is too tall for its camera to see the way ahead at all of its heights, so it asks unless that is declared clear.
DRIVER = PATIENT | {"max_obstacle_height": 1.5, "blocked_timeout": 0.3, "max_speed": 0.6, "estop_required": True}
HALL = msg.Zone(
    id="hall",
    kind=msg.Zone.CLEAR,
    corners=[Point(x=x, y=y) for x, y in ((-2.0, -2.0), (4.0, -2.0), (4.0, 2.0), (-2.0, 2.0))],
)


class Home:
    """Left alone, the robot drives 1 m ahead, and then turns on the spot until it asks."""

    def __init__(self, graph, policy, journal, hook):
        self.graph, self.journal, self.hook = graph, journal, hook
        self.estop = graph.node.create_publisher(Bool, "estop", qos.STATE)
        self.estop.publish(Bool(data=False))
        navigator = policy | {"journal": journal, "memory": True, "retries": 0, "pacing": 1, "help_timeout": 0}
        self.robot = Robot(graph, navigator, driver=DRIVER, perceiver={"forward_step": 1}, sim_time=True)
        self.base = self.robot.base
        self.base.sim_time = 1000.0
        self.port = 0
        self.start_console_and_recorder()
        self.robot.ready()

    def start_console_and_recorder(self):
        graph, shared = self.graph, {"journal": self.journal, "use_sim_time": True}
        webhook = f"http://owner:pass%20word@127.0.0.1:{self.hook.server_port}/"
        self.recorder = graph.start("recorder", **shared)
        self.console = graph.start("console", port=self.port, webhook=webhook, webhook_after=0, **shared)
        self.url = console_url(graph)
        self.port = urlsplit(self.url).port
        listening(graph, "recorder", "episode_events")

    def put_back(self):
        self.graph.call(CancelGoal, "navigate/_action/cancel_goal")
        self.graph.until(lambda: not self.base.moving)
        self.base.reset()
        self.graph.idle(0.5)
        assert self.graph.call(Trigger, "forget_obstacles").success
        self.hook.posts.clear()

    def declare_the_hall_clear(self):
        assert self.graph.call(SetZone, "set_zone", zone=HALL).accepted

    def called(self, event):
        return self.graph.until(lambda: next((post for post in self.hook.posts if post["event"] == event), None))


def never_stopping(policy, folder):
    """The same policy, but a left turn is followed by another."""
    bundle = shutil.copytree(policy["bundle"], folder / "bundle")
    model = onnx.load(bundle / "step.onnx")
    table = onnx.numpy_helper.to_array(model.graph.initializer[0]).copy()
    table[LEFT] = table[FORWARD]
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, bundle / "step.onnx")
    return policy | {"bundle": bundle}


@pytest.fixture(scope="module")
def running_home(shared_graph, robot_policy, tmp_path_factory):
    """The base must go on publishing while the test waits for a page, so the graph spins on a thread of its own."""
    executor, done = shared_graph._executor, threading.Event()

    def spin():
        while not done.is_set():
            executor.spin_once(timeout_sec=0.05)

    shared_graph._executor = SimpleNamespace(spin_once=lambda timeout_sec: time.sleep(timeout_sec))
    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        with hook_server() as hook:
            folder = tmp_path_factory.mktemp("home")
            yield Home(shared_graph, never_stopping(robot_policy, folder), folder / "journal", hook)
    finally:
        done.set()
        thread.join()
        shared_graph._executor = executor


@pytest.fixture
def home(running_home):
    running_home.put_back()
    return running_home


@pytest.fixture
def pages(home, visit):
    opened = [visit(home.url, size, "localStorage.setItem('askwise-welcomed', true)") for size in (LAPTOP, PHONE)]
    both_show(opened, ".robot .badge", "Ready")
    return opened


def both_show(pages, selector, text, picture=""):
    for page in pages:
        expect(page.locator(selector)).to_contain_text(text)
        if picture:
            photograph(page, picture)


def test_a_robot_that_cannot_start_says_why_and_its_card_has_the_remedies(home, pages):
    laptop, phone = pages
    for row in ("Emergency stop: released", "Odometry: working", "Depth camera: working", "GB free"):
        both_show(pages, ".health", row)
    battery = home.graph.node.create_publisher(BatteryState, "battery_state", qos.STATE)
    home.graph.until(battery.get_subscription_count)
    home.graph.idle(0.3)
    battery.publish(BatteryState(percentage=0.08))
    home.estop.publish(Bool(data=True))
    both_show(pages, ".health", "Battery: low, at 8%")
    both_show(pages, "#alarms", "The robot is held by its emergency stop.")
    both_show(pages, "#send-note", "cannot start a trip: the emergency stop is pressed", "stop-pressed")
    for page in pages:
        expect(page.locator("#send .primary")).to_be_disabled()
    refused = phone.request.post(f"{home.url}api/send", data={"robot": home.graph.namespace, "instruction": "Go."})
    assert refused.status == 409 and "emergency stop is pressed" in refused.json()["error"]
    assert home.called("stop")["authorization"] == f"Basic {base64.b64encode(b'owner:pass word').decode()}"
    assert "8%" in home.called("battery")["reason"]
    home.estop.publish(Bool(data=False))
    battery.publish(BatteryState(percentage=0.9))

    home.base.silent = {"depth"}
    both_show(pages, "#send-note", "cannot start a trip: depth camera")
    assert "depth camera" in home.called("sensor")["reason"]
    home.base.silent = set()

    for page in pages:
        deactivate = Transition(id=Transition.TRANSITION_DEACTIVATE)
        assert home.graph.call(ChangeState, "navigator/change_state", transition=deactivate).success
        expect(page.locator("#alarms")).to_contain_text("is inactive")
        press(button(page, "Activate"))
        confirm(page)
        expect(page.locator(".robot .badge")).to_have_text("Ready")
    press(button(phone, "Forget obstacles"))
    confirm(phone)
    expect(phone.locator("#notice")).to_contain_text("has forgotten all obstacles")
    assert not home.base.driven and not laptop.request.get(f"{home.url}api/trips").json()["trips"]


def test_a_zone_is_drawn_and_removed_and_a_patch_is_answered(home, pages):
    maps = home.graph.listen(msg.Surroundings, "surroundings", qos.STATE)

    def zones(*kinds):
        home.graph.until(lambda: maps and tuple(zone.kind for zone in maps[-1].zones) == kinds)
        return maps[-1].zones

    for page in pages:
        open_tab(page, "Zones")
        view = page.locator("#zones")
        expect(view).to_contain_text("these zones drift with its odometry")
        expect(view.locator("figcaption")).to_contain_text("not seen")
        expect(view.locator(".body")).to_be_visible()
        # The robot is at the origin, x is to the right and y up, and the ruler gives the scale.
        x, y, metre = view.locator(".map").evaluate("""map => {
            const { e, f } = map.querySelector(".body").getScreenCTM();
            const metres = parseFloat(map.querySelector(".scale").textContent);
            return [e, f, (map.querySelector(".ruler").getBBox().width * map.getScreenCTM().a) / metres];
        }""")
        corners = [(1.0, 0.2), (1.8, 0.2), (1.4, 0.9)]
        for ahead, left in corners:
            press_at(page, x + ahead * metre, y - left * metre)
        press(button(view, "Keep out of this zone"))
        (zone,) = zones(msg.Zone.KEEP_OUT)
        assert [(one.x, one.y) for one in zone.corners] == [pytest.approx(one, abs=0.15) for one in corners]
        expect(view.locator(".zone.keep-out")).to_be_visible()
        photograph(page, "zones")
        assert home.graph.call(Trigger, "forget_obstacles").success
        expect(view.locator(".zone.unconfirmed")).to_be_visible()
        assert "Confirm or remove" in home.called("zones")["reason"]
        photograph(page, "zones-unconfirmed")
        press(button(view, "Confirm"))
        assert zones(msg.Zone.KEEP_OUT)[0].id == zone.id
        expect(button(view, "Confirm")).to_have_count(0)
        press(button(view, "Remove"))
        confirm(page)
        zones()
        open_tab(page, "Now")

    laptop, phone = pages
    send(laptop, "Go ahead.")
    both_show(pages, ".request.ready .why", "cannot see the marked patch", "patch")
    for page in pages:
        for part in page.locator(".request :is(.map .patch, .candidate.large, .candidate.stop, .go)").all():
            expect(part).to_be_in_viewport()
    assert home.base.x < 0.6
    answer(button(asked(phone), "Keep out"))
    (kept_out,) = zones(msg.Zone.KEEP_OUT)
    both_show(pages, ".request.ready .why", "It is stuck")
    assert home.graph.call(SetZone, "set_zone", zone=kept_out, remove=True).accepted
    home.put_back()
    both_show(pages, ".robot .badge", "Ready")
    send(laptop, "Go ahead.")
    answer(button(asked(laptop), "It is clear"))
    zones(msg.Zone.CLEAR)
    home.graph.until(lambda: home.base.x > 0.6)


def test_the_true_cause_is_given_once_and_whatever_waits_calls_someone(home, pages):
    laptop, phone = pages
    home.declare_the_hall_clear()
    home.base.walls["depth"] = 0.7
    send(phone, "Go ahead.")
    both_show(pages, ".request.ready .why", "It is stuck: the way is blocked.", "stuck")
    expect(laptop.locator(".robot")).to_be_in_viewport(ratio=0.99)
    assert all(page.locator(".screen").inner_text().count("stuck") == 1 for page in pages)
    assert home.called("waiting")["instruction"] == "Go ahead."
    press(laptop.locator(".take-over"))
    confirm(laptop)
    both_show(pages, ".trip h3", "The robot is paused")
    assert "waits for someone to resume it" in home.called("paused")["text"]
    expect(phone).to_have_title("(1) Needs you · Askwise console")

    home.put_back()
    home.declare_the_hall_clear()
    both_show(pages, ".robot .badge", "Ready")  # until then, Send asks whether to replace the trip
    send(laptop, "Go ahead.")
    both_show(pages, "#stage h3", "The robot is on its way", "under-way")
    both_show(pages, ".request.ready .why", "It is getting nowhere: its last steps reached no new place.")
    answer(phone.locator(".candidate.stop"))
    both_show(pages, "#endings", "Did it arrive?", "ended")
    assert "asks whether it arrived" in home.called("ended")["text"]


def test_without_a_map_frame_the_page_says_why_nothing_is_kept(home, pages):
    assert not home.graph.set("navigator", target_success=0.9)
    why = "publishes the 'map' frame on tf, so the robot keeps no place or map past a restart"
    both_show(pages, ".health", why)
    for page in pages:
        open_tab(page, "Places")
    both_show(pages, "#places .alarm", why, "no-map-frame")
    assert not home.graph.set("navigator", target_success=0.0)


def test_a_full_disk_a_power_cut_and_a_clock_that_steps_back_are_all_told(home, pages, askwise):
    laptop, _ = pages
    home.declare_the_hall_clear()
    recorder = psutil.Process(home.recorder.pid)
    room = recorder.rlimit(resource.RLIMIT_FSIZE)
    recorder.rlimit(resource.RLIMIT_FSIZE, (1, room[1]))
    send(laptop, "Take the tray to the <b>hall</b>.")
    both_show(pages, "#alarms", "cannot keep its records")
    assert "cannot be written" in home.called("disk")["reason"]
    recorder.rlimit(resource.RLIMIT_FSIZE, room)
    for page in pages:
        expect(page.locator("#alarms")).not_to_contain_text("cannot keep its records")

    home.put_back()
    home.declare_the_hall_clear()
    send(laptop, "Take the tray to the <b>hall</b>.")
    home.graph.until(lambda: home.base.x > 0.1)
    for process in (*home.robot.processes.values(), home.recorder):
        process.kill()
    home.graph.idle(0.3)
    home.base.commands.clear()  # the wheels have lost their power too
    both_show(pages, "#alarms", "The robot lost contact during a trip.", "lost")
    run_id = home.called("lost")["run_id"]
    home.console.kill()
    both_show(pages, "#connection", "Reconnecting")

    stood = home.base.x
    for node in ("driver", "perceiver", "navigator"):
        home.robot.start(node)
    home.start_console_and_recorder()
    both_show(pages, "#alarms", "restarted during a trip, which was lost. It stands still.")
    both_show(pages, "#alarms", "Take the tray to the <b>hall</b>.")
    both_show(pages, ".robot .badge", "Ready", "trip-lost")
    assert home.called("trip_lost")["run_id"] == run_id
    assert not home.base.driven and home.base.x == stood
    last = askwise("trips", home.journal, "--json").json()["trips"][-1]
    assert (last["run_id"], last["outcome"], last["arrived"]) == (run_id, "lost", False)

    home.base.sim_time -= 600
    both_show(pages, "#alarms", "had its clock set back by 600 s")
    assert home.called("clock")

    home.robot.processes["driver"].terminate()
    both_show(pages, "#send-note", "cannot start a trip: the driver has stopped running")
    assert home.called("driver")
