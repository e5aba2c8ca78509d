"""Fixtures for the tests that drive real headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from ros.pages import LAPTOP, PHONE


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("ASKWISE_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH, or $ASKWISE_CHROMIUM")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(params=[LAPTOP, PHONE], ids=["laptop", "phone"])
def size(request):
    return request.param


@pytest.fixture
def visit(browser):
    """Opens a page, with touch if it is narrow. It fails the test if the page throws or asks another server."""
    contexts, faults = [], []

    def open_page(url, size=LAPTOP, script="", **options):
        width, height = size
        context = browser.new_context(viewport={"width": width, "height": height}, has_touch=width < 500, **options)
        contexts.append(context)
        context.set_default_timeout(60_000)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        if script:
            context.add_init_script(f"if (location.host) {{ {script} }}")  # not on the blank page that comes first
        page = context.new_page()
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
