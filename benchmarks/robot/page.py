"""How long a request with pictures takes from its robot to a real browser's screen."""

import os
import shutil
import time
import uuid
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from askwise_msgs import msg
from askwise_msgs.srv import AnswerHelp
from playwright.sync_api import sync_playwright

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_message
from askwise_nodes.plumbing.images import image_message
from askwise_nodes.plumbing.panoramas import panorama_message
from askwise_policies import Pose
from askwise_sim.worlds.houses.camera import HORIZON, look_around
from askwise_sim.worlds.houses.generate import generate_house
from benchmarks.robot.fleet import free_port
from benchmarks.robot.rig import Rig

_CANDIDATES = 6
# Notes when the frame is drawn in which a request's panorama, and every cut of it, has been decoded.
_STOPWATCH = """
window.shown = {};
new MutationObserver(() => {
    for (const card of document.querySelectorAll(".request")) {
        if (card.timed || !card.querySelector(".panorama image")) continue;
        card.timed = Promise.all([...card.querySelectorAll("img, image")].map((one) => one.decode())).then(() =>
            requestAnimationFrame(() => setTimeout(() => (shown[card.key] = Date.now() / 1000))),
        );
    }
}).observe(document, { childList: true, subtree: true });
"""


def measure_page(rig: Rig, _: Path, requests: int = 20) -> dict[str, Any]:
    """Each has six pictures of 640x480, and a panorama of 3,600x880 with a camera's noise."""
    node, port, made = rig.node, free_port(), generate_house("test", 0, 1)
    pixels = look_around(made.house, Pose(*made.building.positions[0])).repeat(2, 0).repeat(2, 1)
    pixels = (pixels + np.random.default_rng(0).normal(0, 4, pixels.shape)).clip(0, 255).astype(np.uint8)
    panorama = panorama_message(pixels, HORIZON, 1.25)
    candidates = [
        msg.Candidate(
            label=str(n), path=[pose_message(Pose(1, n))], picture=[image_message(pixels[:480, 500 * n :][:, :640])]
        )
        for n in range(_CANDIDATES)
    ]
    beats = node.create_publisher(msg.Heartbeat, "heartbeat", qos.HEARTBEAT)
    asks, views = (
        node.create_publisher(kind, topic, qos.STATE)
        for kind, topic in ((msg.HelpRequest, "help_request"), (msg.Panorama, "panorama"))
    )
    node.create_service(AnswerHelp, "answer_help", lambda _, reply: reply)
    node.create_timer(0.1, lambda: beats.publish(msg.Heartbeat(boot_id="boot", run_id="run")))
    rig.start("console", port=port)
    rig.until(views.get_subscription_count)
    with sync_playwright() as playwright:
        chromium = os.environ.get("ASKWISE_CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1440, "height": 900})
        page.add_init_script(_STOPWATCH)
        page.goto(f"http://127.0.0.1:{port}/")
        rig.until(page.locator(".robot").count)
        seconds = []
        for _number in range(requests):
            key = panorama.observation_id = str(uuid.uuid4())
            request = msg.HelpRequest(id=key, boot_id="boot", run_id="run", observation_id=key, candidates=candidates)
            request.probabilities, request.valid = [1 / _CANDIDATES] * _CANDIDATES, [True] * _CANDIDATES
            began = time.time()
            views.publish(panorama)
            asks.publish(request)
            rig.idle(1.5)  # asking the page would slow it
            rig.until(lambda: page.evaluate("key => shown[key]", key))  # noqa: B023
            seconds.append(page.evaluate("key => shown[key]", key) - began)
    return {"median_s": median(seconds), "slowest_s": max(seconds), "requests": requests}
