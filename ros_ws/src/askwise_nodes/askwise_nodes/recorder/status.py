"""What the recorder tells the console: how its disk is, and which trip a restart has lost."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress

from askwise_msgs import msg
from rclpy.node import Node
from rclpy.time import Time

from askwise.io.text import one_line
from askwise.journal.entries import Entry, Lost
from askwise.journal.episodes import FieldEpisode
from askwise.journal.index import JournalIndex
from askwise.journal.storage import JournalWriter
from askwise_nodes.plumbing import qos

_LATCHED = 2.0  # seconds in which a navigator's latched events arrive, which may hold the end that we lack
_LOOKED_AT = 200  # of the journal's latest runs. Other robots may share it
_GRAIN = 10_000_000  # bytes of free space that are news


class Status:
    def __init__(self, node: Node, writer: JournalWriter, index: JournalIndex, append: Callable[[Entry], None]) -> None:
        self._node = node
        self._writer = writer
        self._index = index
        self._append = append
        self._beat = msg.Heartbeat()
        self._search_at: float | None = None  # for lost trips, on the steady clock
        self._unended: list[str] = []  # runs
        self._lost: FieldEpisode | None = None
        self._published: msg.RecorderStatus | None = None
        self._publisher = node.create_publisher(msg.RecorderStatus, "recorder_status", qos.STATE)
        node.create_subscription(msg.Heartbeat, "heartbeat", self._on_heartbeat, qos.HEARTBEAT)

    def _on_heartbeat(self, beat: msg.Heartbeat) -> None:
        if beat.boot_id != self._beat.boot_id:
            self._search_at = time.monotonic() + _LATCHED
        if beat.run_id:
            self._lost = None
        self._beat = beat

    def refresh(self, erased: set[str]) -> None:
        if self._unended:
            self._record_lost_trips()
        if self._search_at is not None and time.monotonic() >= self._search_at:
            self._search_at = None
            self._unended = self._find_unended_trips()
        status = msg.RecorderStatus(fault=self._writer.fault)
        with suppress(OSError):
            status.free_bytes = shutil.disk_usage(self._writer.path.parent).free // _GRAIN * _GRAIN
        if self._lost and self._lost.info.run_id not in erased:
            info = self._lost.info
            status.lost_run_id = info.run_id
            status.lost_instruction = info.instruction
            status.lost_started_at = Time(seconds=info.system_time or info.at).to_msg()
        if status != self._published:
            self._published = status
            self._publisher.publish(status)

    def _find_unended_trips(self) -> list[str]:
        """A navigator that has just started goes on with no trip from before."""
        self._index.refresh()
        episodes = (self._index.episode(name) for name in self._index.latest(_LOOKED_AT))
        ours = (episode for episode in episodes if episode.started and episode.info.robot == self._node.get_namespace())
        return [episode.info.run_id for episode in ours if not (episode.ended or episode.lost)]

    def _record_lost_trips(self) -> None:
        """A tick after they were found, so that one which had only just begun has reached the heartbeat."""
        self._index.refresh()
        for run_id in self._unended:
            episode = self._index.episode(run_id)
            if episode.ended or not episode.started or run_id == self._beat.run_id:
                continue
            self._append(Lost(run_id=run_id, at=time.time()))
            self._node.get_logger().warning(f"a restart has lost the trip {one_line(run_id)}")
            if not (self._lost or self._beat.run_id):
                self._lost = episode
        self._unended = []
