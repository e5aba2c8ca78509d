"""What the navigator's memory needs: steering, a map frame, and its sentence model."""

import time
from collections.abc import Iterator

from rclpy.node import Node

from askwise_nodes.doctor.findings import Finding
from askwise_nodes.navigator.configuration import NavigatorParameters
from askwise_nodes.navigator.memory_link import UNSTEERED
from askwise_nodes.plumbing.localisation import Localisation, no_map_frame
from askwise_robot.memory.sentences import SentenceEncoder


class MemoryWatch:
    """It never opens the memory, which the navigator may be writing."""

    def __init__(self, node: Node, settings: NavigatorParameters) -> None:
        self._settings = settings
        self._localisation = Localisation(node, settings.map_frame, time.monotonic) if settings.memory else None

    def findings(self, odometry_frame: str | None) -> Iterator[Finding]:
        """Raises `InputError` for a sentence model that cannot be loaded."""
        settings = self._settings
        if self._localisation is None:
            return
        if not settings.target_success:
            yield Finding("note", "memory", UNSTEERED)
        elif self._localisation.origin(odometry_frame) is None:
            yield Finding("note", "memory", no_map_frame(settings.map_frame))
        else:
            yield Finding("ok", "memory", f"the robot is localised in the {settings.map_frame!r} frame")
        if settings.sentence_model:
            SentenceEncoder(settings.sentence_model)
            yield Finding("ok", "sentence model", f"{settings.sentence_model} runs")
