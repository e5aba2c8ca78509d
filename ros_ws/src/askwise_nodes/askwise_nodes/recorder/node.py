"""The recorder's node."""

import time
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

from askwise_msgs import msg
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise.journal.entries import Conditioned, Entry, Seen, Sight, Started
from askwise.journal.erasing import Erasures
from askwise.journal.index import JournalIndex
from askwise.journal.messages import from_episode_event, from_prediction_set, from_verdict, seconds
from askwise.journal.pictures import PictureStore
from askwise.journal.privacy import close_to_others
from askwise.journal.reading import JournalReader
from askwise.journal.storage import JournalWriter
from askwise_nodes.console.scene import plan
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.images import rgb_from_message
from askwise_nodes.plumbing.parameters import Parameters, declare
from askwise_nodes.plumbing.spinning import run_node
from askwise_nodes.recorder.endings import Endings
from askwise_nodes.recorder.status import Status

_EPISODES_REMEMBERED = 256  # more than the latched events can span
_EXPIRY_PERIOD = 3600.0  # seconds
_SIGHTS_HELD = 32  # while the events that say whether to keep them are on their way


class RecorderParameters(Parameters):
    journal: str = Field("", description="The journal's folder. Required.")
    picture_quota_mb: float = Field(500.0, ge=0, description="Disk space for pictures and maps; 0 keeps none.")
    picture_days: float = Field(30.0, gt=0, description="Days after which pictures and maps are deleted.")


class Recorder(Node):
    def __init__(self) -> None:
        super().__init__("recorder")
        settings = declare(self, RecorderParameters)
        if not settings.journal:
            raise InputError("the parameter 'journal' must name a folder to write.")
        self._writer = JournalWriter(settings.journal, "steps")
        for file in JournalReader(settings.journal, lambda _: None).files():
            close_to_others(file)
        self._erasures = Erasures(settings.journal)
        self._index = JournalIndex(settings.journal, self.get_logger().warning, "recorder")
        self._pictures = PictureStore(settings.journal, int(settings.picture_quota_mb * 1e6), self._labelled_runs)
        self._pictures.expire(settings.picture_days)
        self._keeps_pictures = settings.picture_quota_mb > 0
        self._endings = Endings(self, self._pictures, self._erasures.episodes) if self._keeps_pictures else None
        self._status = Status(self, self._writer, self._index, self._append)
        self._audited: OrderedDict[str, bool] = OrderedDict()  # by run
        self._stated: OrderedDict[str, tuple[str, str]] = OrderedDict()
        self._conditions: OrderedDict[str, Conditions] = OrderedDict()
        self._observations: OrderedDict[str, msg.Observation] = OrderedDict()  # these three by observation
        self._own_candidates: OrderedDict[str, Any] = OrderedDict()
        self._awaiting_sight: OrderedDict[str, msg.PredictionSet] = OrderedDict()
        self._steps, self._reported = 0, ""
        for kind, topic, handle, profile in (
            (msg.EpisodeEvent, "episode_events", self._on_event, qos.RECORD),
            (msg.PredictionSet, "prediction_set", self._on_set, qos.RECORD),
            (msg.Verdict, "verdicts", lambda one: self._append(from_verdict(one)), qos.RECORD),
            (msg.Observation, "observation", self._on_observation, qos.EXCHANGE),
            (msg.ActionScores, "action_scores", self._on_scores, qos.EXCHANGE),
        ):
            self.create_subscription(kind, topic, partial(self._receive, handle), profile)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(1.0, self._tick, clock=steady)
        self.create_timer(_EXPIRY_PERIOD, lambda: self._pictures.expire(settings.picture_days), clock=steady)
        publish_diagnostics(self, self._health)
        self.get_logger().info(f"recording to {self._writer.path}")

    def destroy_node(self) -> None:
        if self._endings:
            self._endings.write()
        self._writer.close()
        self._index.close()
        if unwritten := self._writer.waiting + self._writer.lost:
            self.get_logger().error(f"{unwritten} entries were never written. {self._writer.fault}")
        super().destroy_node()

    def _receive(self, handle: Callable[[Any], None], message: Any) -> None:
        try:
            handle(message)
        except InputError as error:
            self.get_logger().error(f"not recorded: {error}")
        self._keep_sights()

    def _append(self, entry: Entry) -> None:
        """The navigator's latched messages come again after our restart, and must not bring an erased trip back."""
        if entry.run_id not in self._erasures.episodes():
            self._writer.append(entry)

    def _on_event(self, event: msg.EpisodeEvent) -> None:
        if self._endings:
            self._endings.note(event)
        for entry in from_episode_event(event):
            if isinstance(entry, Started):
                stated = entry.policy, entry.guarantee  # an external policy's name or an alarm can change these
                if self._stated.get(entry.run_id) == stated and event.kind != msg.EpisodeEvent.STARTED:
                    continue
                _remember(self._stated, entry.run_id, stated, _EPISODES_REMEMBERED)
                _remember(self._audited, entry.run_id, entry.audit, _EPISODES_REMEMBERED)
                system_time = time.time() if self.get_parameter("use_sim_time").value else None
                entry = entry.model_copy(update={"robot": self.get_namespace(), "system_time": system_time})
            elif isinstance(entry, Conditioned):
                if self._conditions.get(entry.run_id) == entry.conditions:
                    continue
                _remember(self._conditions, entry.run_id, entry.conditions, _EPISODES_REMEMBERED)
            self._append(entry)

    def _on_set(self, decided: msg.PredictionSet) -> None:
        self._append(from_prediction_set(decided))
        self._steps += 1
        _remember(self._awaiting_sight, decided.observation_id, decided, _SIGHTS_HELD)

    def _on_observation(self, seen: msg.Observation) -> None:
        if self._audited.get(seen.request.run_id, True):
            _remember(self._observations, seen.request.id, seen, _SIGHTS_HELD)

    def _on_scores(self, scores: msg.ActionScores) -> None:
        if scores.candidates:
            _remember(self._own_candidates, scores.observation_id, scores.candidates, _SIGHTS_HELD)

    def _keep_sights(self) -> None:
        """Topics arrive in any order, so a step's sights are kept once its run and its observation are both known."""
        for key, decided in list(self._awaiting_sight.items()):
            audited, seen = self._audited.get(decided.run_id), self._observations.get(key)
            if audited is None or (audited and seen is None):
                continue
            del self._awaiting_sight[key]
            self._observations.pop(key, None)
            own = self._own_candidates.pop(key, ())
            if audited and seen is not None and decided.run_id not in self._erasures.episodes():
                self._append(self._seen(decided, {c.id: c for c in (*seen.candidates, *own)}, seen.rgb))

    def _seen(self, decided: msg.PredictionSet, candidates: dict[str, msg.Candidate], view: Any) -> Seen:
        def picture(images: Any) -> str | None:
            try:
                return (
                    self._pictures.keep(decided.run_id, rgb_from_message(images[0]))
                    if images and self._keeps_pictures
                    else None
                )
            except InputError as error:
                self.get_logger().warning(f"a picture was not kept: {error}")
                return None

        sights = []
        for name, label in zip(decided.candidate_ids, decided.labels, strict=False):
            found = candidates.get(name, msg.Candidate())  # a policy can add candidates of its own
            sights.append(Sight(label=label, caption=found.caption, path=plan(found), picture=picture(found.picture)))
        return Seen(
            run_id=decided.run_id,
            at=seconds(decided.header.stamp),
            observation_id=decided.observation_id,
            candidates=sights,
            picture=picture(view),
        )

    def _labelled_runs(self) -> list[str]:
        self._index.refresh()
        return self._index.digests(
            "spent",
            lambda episode: episode.info.run_id if episode.whole and not episode.unlabelled else None,
            audited=True,
        )

    def _tick(self) -> None:
        self._writer.flush()
        if self._endings:
            self._endings.write()
        self._status.refresh(self._erasures.episodes())
        fault = self._writer.fault or self._pictures.fault
        if fault and fault != self._reported:
            self.get_logger().error(fault)
        self._reported = fault

    def _health(self) -> Health:
        writer = self._writer
        values = {"steps": self._steps, "waiting": writer.waiting, "lost": writer.lost}
        values["picture_mb"] = round(self._pictures.used / 1e6)
        if writer.fault:
            return Health("ERROR", f"{writer.fault} Entries wait in memory.", values)
        if warning := self._pictures.fault or (f"{writer.lost} entries were lost" if writer.lost else ""):
            return Health("WARN", warning, values)
        return Health("OK", "recording", values)


def _remember(recent: "OrderedDict[str, Any]", key: str, value: Any, limit: int) -> None:
    recent[key] = value
    if len(recent) > limit:
        recent.popitem(last=False)


def main() -> None:
    run_node(Recorder)
