"""Journal entries from askwise_msgs. Messages are read by attribute, so they may be live or from a bag."""

import json
import math
from typing import Any

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise.io.files import validate
from askwise.journal.entries import Answered, Conditioned, Decided, Ended, Entry, Executed, Intervened, Judged, Started

# These three are in the order of the messages' constants.
OUTCOMES = (
    "unknown", "stopped", "step_limit", "cancelled", "aborted", "help_timeout",
    "policy_failed", "observation_failed", "motion_failed", "world_ended",
)  # fmt: skip
EVENT_KINDS = ("started", "executed", "ended", "answered", "pointed", "paused", "resumed", "instructed")
SOURCES = ("policy", "operator", "guidance", "memory")
# The conditions that askwise_msgs/Conditions carries. The others follow from an episode's RunInfo.
CARRIED_CONDITIONS = tuple(key for key in Conditions.model_fields if key not in ("driver", "tau", "ask_rule", "policy"))


def seconds(stamp: Any) -> float:
    """A ROS time stamp in seconds."""
    return float(stamp.sec + stamp.nanosec / 1e9)


def outcome_name(code: int) -> str:
    """The name of a code of askwise_msgs/Outcome."""
    return OUTCOMES[code] if code < len(OUTCOMES) else f"code_{code}"


def conditions_from_message(message: Any, place: str) -> Conditions:
    """Read askwise_msgs/Conditions. An unknown one is an empty string or list, and any other list holds its value."""
    known = {}
    for key in CARRIED_CONDITIONS:
        value = getattr(message, key)
        if isinstance(value, str):
            known[key] = value or None
        elif len(value):
            known[key] = value.tolist()[0] if hasattr(value, "tolist") else value[0]
    return validate(Conditions, known, place)


def from_prediction_set(message: Any) -> Decided:
    """The entry for a PredictionSet message."""
    content = {
        "run_id": message.run_id,
        "at": seconds(message.header.stamp),
        "observation_id": message.observation_id,
        "step": int(message.step),
        "logits": [None if value == -math.inf else float(value) for value in message.logits],
        "candidate_ids": list(message.candidate_ids),
        "labels": list(message.labels),
        "actions": [int(action) for action in message.actions],
        "proposed": int(message.best),
        "ask": bool(message.ask),
        "reason": message.reason,
    }
    return validate(Decided, content, f"prediction_set of episode {message.run_id}")


def from_verdict(message: Any) -> Judged:
    """The entry for a Verdict message."""
    content = _fields(message, "run_id", "arrived", "responder", "taken_over")
    return validate(Judged, content | {"at": seconds(message.header.stamp)}, f"verdicts of episode {message.run_id}")


def from_episode_event(event: Any) -> list[Entry]:
    """The entries for an EpisodeEvent. Each repeats the start and the conditions, so a late reader learns them."""
    started, *own = start_and_event(event, SOURCES[event.source] if event.source < len(SOURCES) else None)
    conditions = conditions_from_message(event.conditions, f"episode_events of episode {started.run_id}")
    if not conditions.known():
        return [started, *own]
    return [started, Conditioned(run_id=started.run_id, at=started.at, conditions=conditions), *own]


def start_and_event(event: Any, source: str | None) -> list[Entry]:
    """The `Started` entry, followed by those of the event's own kind. A kind from a later release has none."""
    run, place = event.run, f"episode_events of episode {event.run.run_id}"
    shared = {"run_id": run.run_id, "at": seconds(event.header.stamp)}
    fields = {name: getattr(run, name) for name in Started.model_fields if hasattr(run, name)}
    try:
        fields["ask_rule"] = json.loads(run.ask_rule) if run.ask_rule else None
    except ValueError:
        raise InputError(f"{place}: its ask_rule is not JSON.") from None
    entries: list[Entry] = [validate(Started, fields | shared, place)]
    kind = EVENT_KINDS[event.kind] if event.kind < len(EVENT_KINDS) else None
    if kind == "executed":
        fields = _fields(event, "observation_id", "step", "executed", "helped", "responder")
        fields |= {"source": source, "answered_at": seconds(event.answered_at) or None}
        fields["path"] = [(round(point.x, 3), round(point.y, 3)) for point in getattr(event, "path", ())]
        entries.append(validate(Executed, fields | shared, place))
    elif kind == "ended":
        fields = {"steps": event.step, "outcome": outcome_name(event.outcome.code), "message": event.outcome.message}
        entries.append(validate(Ended, fields | shared | {"ask_always": run.ask_always}, place))
    if kind in ("answered", "pointed"):
        fields = _fields(event, "observation_id", "responder") | {
            "action": None if event.executed < 0 else event.executed
        }
        entries.append(validate(Answered, fields | shared, place))
    if kind in ("pointed", "paused", "resumed", "instructed"):
        entries.append(intervention(event, kind, run.run_id))
    return entries


def intervention(message: Any, what: str | None, run_id: str) -> Intervened:
    """The entry for an event in which a person pointed, paused, resumed or gave a new instruction."""
    content = _fields(message, "step", "responder", "text", "observation_id", "stop")
    content |= {"run_id": run_id, "at": seconds(message.header.stamp), "what": what}
    content["place"] = (message.place.x, message.place.y) if what == "pointed" else None
    return validate(Intervened, content, f"episode_events of episode {run_id}")


def _fields(message: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(message, name) for name in names}
