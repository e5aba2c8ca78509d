"""Keeps the map and the view where each trip ended, for the console's history."""

import io
import json
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from askwise_msgs import msg
from PIL import Image
from rclpy.node import Node

from askwise.errors import InputError
from askwise.journal.messages import seconds
from askwise.journal.pictures import ENDING, PictureStore, jpeg
from askwise_nodes.console.robot_state import hold
from askwise_nodes.console.scene import Panorama, Scene
from askwise_nodes.plumbing import qos

_HELD = 16  # states and panoramas that wait for their trip's end to be written
_RECENT = 60.0  # seconds. An older ending was latched before we started, and its pictures may have been erased since
_VIEW = (1280, 1280)  # pixels, at most


class Endings:
    def __init__(self, node: Node, pictures: PictureStore, erased: Callable[[], Collection[str]]) -> None:
        self._node = node
        self._pictures = pictures
        self._erased = erased
        self._states: dict[str, msg.RunState] = {}  # by run
        self._panoramas: dict[str, msg.Panorama] = {}  # by observation
        self._ended: dict[str, bool] = {}  # by run, whether it is an audit
        node.create_subscription(msg.RunState, "run_state", self._on_state, qos.STATE)
        node.create_subscription(msg.Panorama, "panorama", self._on_panorama, qos.STATE)

    def _on_state(self, state: msg.RunState) -> None:
        hold(self._states, state.run_id, state, _HELD)

    def _on_panorama(self, panorama: msg.Panorama) -> None:
        hold(self._panoramas, panorama.observation_id, panorama, _HELD)

    def note(self, event: msg.EpisodeEvent) -> None:
        age = self._node.get_clock().now().nanoseconds / 1e9 - seconds(event.header.stamp)
        if event.kind == event.ENDED and age < _RECENT:
            self._ended[event.run.run_id] = event.run.audit

    def write(self) -> None:
        """Call it from a timer, as a trip's last state travels apart from its end."""
        ended, self._ended = self._ended, {}
        for run_id, audit in ended.items():
            state = self._states.get(run_id)
            if state and state.observation_id and run_id not in self._erased():
                try:
                    self._write(state, audit)
                except (InputError, OSError) as error:
                    self._node.get_logger().warning(f"the picture of a trip's end was not kept: {error}")

    def _write(self, state: msg.RunState, audit: bool) -> None:
        def kept(part: dict[str, Any], data: bytes, suffix: str) -> dict[str, Any] | None:
            name = self._pictures.keep_file(state.run_id, data, suffix, audit)
            return part | {"url": f"journal/{name}"} if name else None

        scene, message = Scene(state), self._panoramas.get(state.observation_id)
        panorama = Panorama(message) if message else None
        described = scene.describe(panorama)
        if scene.floor:
            described["floor"] = kept(described["floor"], scene.floor.png, ".png")
        if panorama and panorama.shape:
            pixels = np.asarray(Image.open(io.BytesIO(panorama.jpeg)).convert("RGB"))
            described["panorama"] = kept(described["panorama"], jpeg(pixels, _VIEW), ".jpg")
        self._pictures.keep_file(state.run_id, json.dumps(described).encode(), ENDING, audit)
