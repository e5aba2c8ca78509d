"""`askwise console` itself, as a visitor meets it on a laptop and on a phone: one house, with memory and steering."""

import json
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from ros.pages import (
    LAPTOP,
    PHONE,
    answer,
    asked,
    button,
    confirm,
    go,
    middle,
    open_tab,
    photograph,
    press,
    press_at,
    send,
    state,
)

pytest_plugins = ["ros.browsers"]


class Demo:
    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self._port = spare.getsockname()[1]

    def start(self):
        command = [sys.executable, "-m", "askwise_cli", "console", "--target-success", "0.9", "--json"]
        self._process = subprocess.Popen([*command, "--port", str(self._port)], cwd=self.folder, stdout=subprocess.PIPE)
        self.url = json.loads(self._process.stdout.readline())["url"]

    def stop(self):
        self._process.terminate()
        self._process.communicate(timeout=60)
        assert self._process.returncode == 0


@pytest.fixture
def demo(tmp_path):
    running = Demo(tmp_path)
    running.start()
    yield running
    running.stop()


def places(page):
    robot = state(page)["robots"][0]["name"]
    return page.request.get(f"{page.url}api/places", params={"robot": robot}).json()["places"]


def guide_far_away(page, side):
    """On the whole map, to the viewpoint at its left (min) or its right (max)."""
    press(button(asked(page, pictured=True), "Whole map"))
    expect(page.locator(".request.ready .whole")).to_be_visible()
    press_at(page, *side(map(middle, page.locator(".request .map .place.in-sight").all())))
    expect(page.locator(".answer")).to_contain_text("It would go")
    photograph(page, "whole-map")
    go(page, stop=True)


def ended(page, instruction):
    card = page.locator("#endings .ending", has_text=instruction)
    expect(card).to_contain_text("Did it arrive?")
    return card


def learns_the_kitchen(laptop, phone):
    for page in (laptop, phone):
        expect(page.locator("#welcome")).to_contain_text("This robot is simulated.")
        expect(page.locator("#instruction")).to_have_attribute(
            "placeholder", "Type an order, such as: Go to the kitchen."
        )
        expect(page.locator("#send .primary")).to_be_in_viewport()
        photograph(page, "first-screen")
    send(laptop, "go to the kitchen")
    guide_far_away(laptop, min)
    for page in (laptop, phone):
        ended(page, "go to the kitchen")
        expect(page.locator(".steering")).to_contain_text("No trip is judged yet.")
    press(laptop.locator("#endings .yes"))
    expect(phone.locator(".steering")).to_contain_text("So far 100% of 1 trip.")

    send(phone, "Head over to the kitchen, please")
    expect(ended(phone, "Head over").locator(".why")).to_contain_text("0 asks")
    press(phone.locator("#endings .yes"))


def asks_which_place(laptop, phone):
    send(phone, "go to the kitchen table")
    for page in (laptop, phone):
        card = asked(page, pictured=True)
        expect(card.locator(".why")).to_have_text("Do you mean this place?")
        card.locator(".candidate.large img").evaluate("image => image.decode()")
    answer(button(phone, "None of these"))
    expect(phone.locator(".request.ready .candidate .cut").first).to_be_visible()
    guide_far_away(phone, max)
    ended(phone, "kitchen table")

    send(laptop, "find the kitchen sink by the table")
    for page in (laptop, phone):
        card = asked(page, pictured=True)
        expect(card.locator(".why")).to_have_text("Which of these do you mean?")
        expect(card.locator(".candidate.large img")).to_have_count(2)
        expect(card.locator(".map .spoke")).to_have_count(2)
        for part in card.locator(".map, .candidate, .go").all():
            expect(part).to_be_in_viewport(ratio=0.99)
        photograph(page, "which-place")
    answer(laptop.locator(".candidate.large", has_text="kitchen table"))
    ended(laptop, "kitchen sink")
    expect(laptop.locator(".steering")).to_contain_text("of 4 trips")
    assert [place["trips"] for place in places(laptop)] == [2, 2]


def keeps_its_steering_through_a_restart(demo, laptop, phone, askwise):
    (before,) = state(laptop)["robots"]
    plot = laptop.locator(".plot polyline").first.get_attribute("points")
    first = places(laptop)[0]["at"]
    demo.stop()
    expect(phone.locator("#connection")).to_have_text("Reconnecting")
    rows = [f"spare {number},{first[0] + number},{first[1]}\n" for number in (1, 2, 3, 4)]
    (demo.folder / "places.csv").write_text("name,x,y\n" + "".join(rows))
    memory = demo.folder / "build/console/journal/memory" / before["name"].strip("/")
    assert askwise("memory", "import", memory, "places.csv").code == 0
    demo.start()

    for page in (laptop, phone):
        page.reload()
        expect(page.locator(".plot polyline").first).to_have_attribute("points", plot)
        expect(page.locator("#open-verdicts summary")).to_contain_text("2 earlier trips to judge")
        card = page.locator("#earlier .ending", has_text="go to the kitchen table")
        expect(card.locator(".why")).to_contain_text(":")  # the time
        card.locator(".panorama image").evaluate("image => image.decode()")
        card.locator(".map .floor").evaluate("image => image.decode()")
        card.scroll_into_view_if_needed()
        photograph(page, "open-verdicts")
        press(button(page.locator("#earlier .ending", has_text="kitchen sink"), "I cannot tell"))
        page.reload()
        expect(page.locator("#earlier .instruction")).to_have_text(["go to the kitchen table"])
    (after,) = state(laptop)["robots"]
    assert (after["name"], after["steering"]) == (before["name"], before["steering"])
    press(phone.locator("#earlier .yes"))
    expect(laptop.locator(".steering")).to_contain_text("So far 75% of 4 trips.")


def lets_people_edit_its_places(page, name, spares):
    def row(label):
        number = next(place["id"] for place in places(page) if place["label"] == label)
        return page.locator(".known-place", has=page.get_by_label(f"Name of place {number}", exact=True))

    open_tab(page, "Places")
    count = len(places(page))
    expect(page.locator("#places .known")).to_have_count(count)
    page.locator(".known-place img").first.evaluate("image => image.decode()")
    photograph(page, "places")
    moved, forgotten = (row(f"spare {number}") for number in spares)
    moved.locator("input").fill(name)
    with page.expect_response("**/api/places?*"):
        page.keyboard.press("Enter")
    (was,) = [place for place in places(page) if place["name"] == name]

    press(button(moved, "Move"))
    press_at(page, *middle(page.locator("#places .place").first))
    with page.expect_response("**/api/places?*"):
        confirm(page)
    robot = state(page)["robots"][0]["name"]
    lasting = page.request.get(f"{page.url}api/places", params={"robot": robot}).json()
    (now,) = [place for place in lasting["places"] if place["name"] == name]
    assert now["at"] == lasting["scene"]["places"][0]["at"] != was["at"]

    moved.locator("select").focus()
    moved.locator("select").select_option("1")
    confirm(page)
    expect(page.locator(".known-place")).to_have_count(count - 1)
    kept = places(page)[0]
    assert name in (kept["name"], *kept["orders"])
    press(button(forgotten, "Forget"))
    confirm(page)
    expect(page.locator(".known-place")).to_have_count(count - 2)


def test_a_visitor_teaches_it_restarts_it_and_tidies_its_places(demo, visit, askwise):
    laptop, phone = visit(demo.url, LAPTOP), visit(demo.url, PHONE)
    learns_the_kitchen(laptop, phone)
    asks_which_place(laptop, phone)
    keeps_its_steering_through_a_restart(demo, laptop, phone, askwise)
    lets_people_edit_its_places(laptop, "Galley", (1, 2))
    lets_people_edit_its_places(phone, "<b>Küche</b>", (3, 4))
    press(button(phone, "Erase the whole memory"))
    confirm(phone)
    expect(laptop.locator("#places")).to_contain_text("It knows no place yet.")
