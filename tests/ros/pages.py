"""What an operator does on the console's page."""

import os
from pathlib import Path

from playwright.sync_api import expect

LAPTOP = (1280, 800)
PHONE = (390, 720)
MOVES = ".candidate:not(.stop)"


def is_phone(page):
    return page.viewport_size["width"] < 500


def press(locator, **options):
    """With a finger on a phone, and with the mouse elsewhere. It waits until the page takes the press."""
    locator = locator.and_(locator.page.locator(":not([aria-disabled])"))
    (locator.tap if is_phone(locator.page) else locator.click)(**options)


def press_at(page, x, y):
    (page.touchscreen.tap if is_phone(page) else page.mouse.click)(x, y)


def middle(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def button(within, name):
    return within.get_by_role("button", name=name)


def confirm(page):
    press(page.locator("#confirm-yes"))


def enter(page):
    """Presses Enter once the button that has the focus takes it."""
    expect(page.locator("button:focus:not([aria-disabled])")).to_be_visible()
    page.keyboard.press("Enter")


def open_tab(page, name):
    press(button(page.locator("#tabs"), name))


def settings(page):
    """Opens the menu, and gives it."""
    menu = page.locator("#settings")
    if menu.get_attribute("open") is None:
        press(menu.locator("summary"))
    return menu


def sign_in(page, token="", name=""):
    if name:
        settings(page).get_by_label("Your name").fill(name)
        press(page.locator("#settings summary"))
    if token:
        page.get_by_label("needs its token").fill(token)
        page.keyboard.press("Enter")
    expect(page.locator("#connection")).to_have_text("Live")
    return page


def asked(page, steps=None, pictured=False):
    """The card of the open request, once it takes answers. `steps` is how many the robot has taken."""
    wanted = ".request.ready:has(.panorama)" if pictured else ".request.ready"
    if steps is not None:
        wanted += f":has(.so-far p > span:nth-of-type({steps}))" if steps else ":not(:has(.so-far span))"
    card = page.locator(wanted)
    expect(card).to_be_visible()
    return card


def go(page, stop=False):
    """Sends the answer that has been chosen."""
    press(page.locator(".request .go-stop" if stop else ".request .go"))


def answer(candidate):
    """Gives the candidate's index, as the page writes it."""
    index = candidate.get_attribute("data-index")
    press(candidate)
    go(candidate.page)
    return index


def abort(page):
    press(page.locator(".request .abort"))
    confirm(page)


def send(page, instruction):
    page.get_by_label("Instruction", exact=True).fill(instruction)
    press(page.locator("#send .primary"))


def state(page):
    """What the console tells its pages."""
    return page.evaluate("fetch('api/state').then((reply) => reply.json())")


def photograph(page, name):
    """With $ASKWISE_SCREENSHOTS naming a folder, saves the window there, in light and in dark."""
    if folder := os.environ.get("ASKWISE_SCREENSHOTS"):
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder, f"{name}-{'phone' if is_phone(page) else 'laptop'}-{scheme}.png"))
