"""The console in real headless Chromium, against real nodes."""

import json
import re
import socket
import subprocess
import sys
import uuid
from urllib.parse import urlsplit

import numpy as np
import psutil
from askwise_msgs import msg
from askwise_msgs.srv import AnswerHelp
from geometry_msgs.msg import Pose
from playwright.sync_api import expect

from askwise import read_rollouts
from askwise.rollouts.from_journal import read_field_episodes
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.images import image_message
from ros.pages import MOVES, abort, answer, asked, button, confirm, enter, open_tab, photograph, press, send, sign_in
from stations import console_url, listening, robot

pytest_plugins = ["ros.browsers"]
MARKUP = "Turn left <img src=x onerror='document.title=1'> and <b>stop</b>."
TOKEN = "a token of some length"


def test_people_answer_and_the_robot_goes_on(graph, visit, demo_calibration, test_houses, tmp_path):
    episode, journal = test_houses.episodes[0], tmp_path / "journal"
    start = robot(graph, demo_calibration, tau=0, audit_share=1, help_timeout=900)
    graph.start("recorder", journal=journal)
    console = graph.start("console", port=0, journal=journal, token=TOKEN)
    listening(graph, "recorder", "observation")
    url, result = console_url(graph), start(episode, MARKUP)

    desktop, phone = visit(url), visit(url, (360, 740))
    desktop.get_by_label("needs its token").fill("wrong")
    desktop.keyboard.press("Enter")
    expect(desktop.locator("#notice")).to_contain_text("not the console's token")
    sign_in(desktop, TOKEN, "Ann")
    sign_in(phone, TOKEN, "Bo")
    card = asked(desktop, 0)
    expect(card.locator(".instruction")).to_have_text(MARKUP)
    expect(card).to_contain_text("asking at every step")
    expect(card.get_by_role("timer")).to_contain_text("left")
    assert card.locator(".candidate.marked").count() and not desktop.locator("main img, .instruction *").count()
    asked(phone, 0)
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360

    # Both answer the first request: Bo's answer is held on its way until Ann's has won.
    held = []
    phone.route("**/api/answer", lambda route: held.append(route), times=1)
    with phone.expect_request("**/api/answer"):
        answer(phone.locator(MOVES).first)
    clicked = int(answer(card.locator(MOVES).last))
    asked(desktop, 1), asked(phone, 1)
    held[0].continue_()
    expect(phone.locator("#notice")).to_have_text("The request was already answered by Ann.")

    desktop.reload()
    move = asked(desktop, 1).locator(MOVES).first
    pressed = int(move.get_attribute("data-index"))
    desktop.keyboard.press(move.locator("kbd").inner_text())
    enter(desktop)
    asked(phone, 2)

    console.kill()
    console.wait()
    expect(phone.locator("#connection")).to_have_text("Reconnecting")
    expect(phone.locator(".abort")).to_be_disabled()
    photograph(phone, "reconnecting")
    graph.start("console", port=urlsplit(url).port, journal=journal, token=TOKEN)
    asked(phone, 2)
    abort(phone)
    ended = graph.result(result).result
    assert (ended.outcome.code, ended.steps) == (msg.Outcome.ABORTED, 2)

    # The aborted step has no answer, so the audit awaits one label.
    open_tab(desktop, "Audits")
    expect(desktop.locator("#audit-count")).to_have_text("1 to label, 0 done")
    desktop.get_by_role("button", name="Label the oldest").click()
    expect(desktop.locator("#audit [aria-current]")).to_have_text("Step 3")
    expect(desktop.locator("#audit .map")).to_be_visible()
    expect(desktop.locator("#audit .none")).to_be_enabled()
    photograph(desktop, "audit")
    for key in ("1", "2", "Enter"):
        desktop.keyboard.press(key)
    expect(desktop.locator("#audit-count")).to_have_text("0 to label, 1 done")
    steps = read_field_episodes(journal)[0].steps
    assert [step.teacher for step in steps] == [[clicked], [pressed], [0, 1]]
    assert steps[0].executed.responder.startswith("Ann") and steps[0].executed.answered_at > steps[0].decided.at
    assert read_rollouts(journal).labelled.all()

    desktop.get_by_role("button", name="Close").click()
    open_tab(desktop, "Now")
    send(desktop, episode.instruction)
    expect(asked(phone, 0)).to_contain_text(episode.instruction)
    press(button(phone, "Pause and take over"))
    confirm(phone)
    press(button(phone.locator(".trip"), "Cancel the trip"))
    confirm(phone)
    expect(desktop.locator(".outcome")).to_contain_text("cancelled")
    expect(desktop.locator(".request")).to_have_count(0)


class Puppet:
    """Speaks for a robot with a camera, in a namespace below the console's."""

    def __init__(self, graph, name, waited):
        node, self.beating = graph.node, True
        beats = node.create_publisher(msg.Heartbeat, f"{name}/heartbeat", qos.HEARTBEAT)
        beat = msg.Heartbeat(boot_id=name, run_id="run")
        beat.header.stamp.sec = 1000
        node.create_timer(0.1, lambda: self.beating and beats.publish(beat))
        node.create_service(AnswerHelp, f"{name}/answer_help", lambda _, reply: reply)
        self.drift = node.create_publisher(msg.DriftStatus, f"{name}/drift_status", qos.STATE)
        seen = msg.Candidate(label="ahead", path=[Pose()], picture=[image_message(np.zeros((30, 40, 3), np.uint8))])
        request = msg.HelpRequest(id=str(uuid.uuid4()), boot_id=name, candidates=[seen, msg.Candidate(label="masked")])
        request.probabilities, request.valid, request.header.stamp.sec = [1.0, 0.0], [True, False], 1000 - waited
        node.create_publisher(msg.HelpRequest, f"{name}/help_request", qos.STATE).publish(request)


def test_several_robots_with_pictures_an_alarm_and_a_death(graph, visit):
    graph.start("console", port=0)
    early, _ = Puppet(graph, "b_early", 90), Puppet(graph, "a_late", 5)
    early.drift.publish(msg.DriftStatus(alarm=True, ask_always=True, message="Drift: it is worse."))
    page = visit(console_url(graph))

    def shown(selector, script="e => e.textContent"):
        return page.eval_on_selector_all(selector, f"all => all.map({script})")

    graph.until(
        lambda: shown(".request h3", "e => e.textContent.split('/')[2]") == ["b_early needs you", "a_late needs you"]
    )
    graph.until(lambda: shown(".candidate", "e => e.querySelector('img')?.naturalWidth") == [40, 40])
    alarm = "b_early has raised a drift alarm, and now asks at every step. Drift: it is worse."
    graph.until(lambda: alarm in shown("#alarms")[0])
    photograph(page, "fleet")
    early.beating = False
    graph.until(lambda: shown(".robot .badge") == ["Needs you", "Out of contact"] and len(shown(".request")) == 1)


def test_the_console_command_opens_on_a_waiting_robot_and_stops_its_nodes(visit, tmp_path):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "askwise_cli", "console", "--houses", "8", "--port", str(port), "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as demo:
        try:
            page = visit(json.loads(demo.stdout.readline())["url"])
            nodes = psutil.Process(demo.pid).children(recursive=True)
            expect(page.locator(".abort")).to_be_enabled()
            page.get_by_text("why it asks").click()
            verdict, lost = page.locator(".verdict"), page.get_by_role("group", name="off_route")
            expect(page.locator(".formula")).to_contain_text("logit(wrong = yes) = ")
            uncorrected, chances = verdict.inner_text(), []
            for word in ("Yes", "No"):
                lost.get_by_role("button", name=word).click()
                expect(lost.get_by_role("button", name=word)).to_have_attribute("aria-pressed", "true")
                chances.append(int(re.search(r"is (\d+)%, and was", verdict.inner_text())[1]))
            assert chances[0] > chances[1]
            lost.get_by_role("button", name="No").click()
            expect(verdict).to_have_text(uncorrected)
            page.get_by_label("Correct doubt").press_sequentially("50\n")
            expect(page.locator("#notice")).to_have_text("The doubt is between 0 and 1, so it cannot be 50.")
            page.get_by_label("Correct doubt").select_text()
            page.get_by_label("Correct doubt").press_sequentially("1\n")  # a digit, which must not answer
            expect(verdict).to_contain_text("uncorrected")
            page.locator(".request .map").scroll_into_view_if_needed()
            expect(page.locator(".request.ready.keyed")).to_be_visible()
            page.keyboard.press("x")
            enter(page)
            expect(page.locator(".ending h3")).to_contain_text("was aborted")
            page.get_by_label("Saved instructions").select_option(index=1)
            offered = page.get_by_label("Instruction", exact=True).input_value()
            page.get_by_role("button", name="Send").click()
            expect(page.locator("#stage .instruction").first).to_have_text(offered)
        finally:
            demo.terminate()
    assert demo.returncode == 0 and len(nodes) >= 6 and not any(node.is_running() for node in nodes)
    assert read_field_episodes(tmp_path / "build/console/journal")[0].ended.outcome == "aborted"
