"""The messages of each release's bags, and the journal entries that they stand for.

A bag names no version, and Humble's sqlite3 bags do not carry their definitions. A message decodes under one layout
alone, so the layouts are tried in turn. A layout that was released never changes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from askwise.io.json_syntax import parse_json
from askwise.journal.entries import FORMAT, Entry, parse_entry
from askwise.journal.messages import (
    from_episode_event,
    from_prediction_set,
    from_verdict,
    intervention,
    start_and_event,
)

SETS = "askwise_msgs/msg/PredictionSet"
EVENTS = "askwise_msgs/msg/EpisodeEvent"
VERDICTS = "askwise_msgs/msg/Verdict"
INTERVENTIONS = "askwise_msgs/msg/Intervention"
TEXT = "std_msgs/msg/String"
TOPICS = {SETS: "prediction_set", EVENTS: "episode_events", INTERVENTIONS: "interventions", VERDICTS: "verdicts"}


class Layout(NamedTuple):
    """The messages of one release, and how each becomes journal entries."""

    definitions: dict[str, str]  # the fields of each type, with semicolons between
    readers: dict[str, Callable[[Any], list[Entry]]]  # for the types that make entries


_DEFINITIONS_2 = {
    SETS: "std_msgs/Header header; string run_id; string observation_id; uint32 step; string[] candidate_ids; "
    "string[] labels; float64[] logits; float64[] probabilities; uint32[] actions; uint32 best; bool ask; "
    "string reason; string request_id; float64 threshold",
    EVENTS: "std_msgs/Header header; uint8 kind; RunInfo run; uint32 step; string observation_id; int32 proposed; "
    "int32 executed; bool helped; string responder; builtin_interfaces/Time answered_at; Outcome outcome",
    "askwise_msgs/msg/RunInfo": "string run_id; string episode; string scene; string route; string instruction; "
    "string policy; string action_space; uint32 max_steps; string calibration; string ask_rule; bool ask_always; "
    "float64 alpha; float64 threshold; string guarantee; bool audit",
    "askwise_msgs/msg/Outcome": "uint8 code; string message",
    VERDICTS: "std_msgs/Header header; string run_id; bool arrived; string responder; bool taken_over",
}
_INTERVENTION_2 = (
    "std_msgs/Header header; uint8 kind; string run_id; uint32 step; string responder; string text; "
    "string observation_id; geometry_msgs/Point place; bool stop"
)
_INTERVENTION_KINDS_2 = dict(enumerate(("pointed", "paused", "resumed", "instructed")))


def _run_conditions_2(message: Any) -> list[Entry]:
    """Read a message of version 2's conditions topic, which carried a journal's line as text."""
    if not message.data.startswith(f'{{"format":"{FORMAT}"'):
        return []
    return [parse_entry(parse_json(message.data, "run_conditions"), "run_conditions")]


# Version 1 had the first two of these types, with the same fields.
VERSION_2 = Layout(
    _DEFINITIONS_2 | {INTERVENTIONS: _INTERVENTION_2},
    {
        SETS: lambda message: [from_prediction_set(message)],
        EVENTS: lambda message: start_and_event(message, source=None),
        VERDICTS: lambda message: [from_verdict(message)],
        INTERVENTIONS: lambda message: [intervention(message, _INTERVENTION_KINDS_2.get(message.kind), message.run_id)],
        TEXT: _run_conditions_2,
    },
)

# The tests hold these definitions to the .msg files.
CURRENT = Layout(
    _DEFINITIONS_2
    | {
        EVENTS: f"{_DEFINITIONS_2[EVENTS]}; Conditions conditions; uint8 source; string text; "
        "geometry_msgs/Point place; bool stop; geometry_msgs/Point[] path",
        "askwise_msgs/msg/Conditions": "string world; string scenes; string look; string action_space; "
        "float64[<=1] turn_degrees; string motion; string control; string looking; float64[<=1] clear_start; "
        "bool[<=1] no_drops; bool[<=1] laser_is_enough; uint32[<=1] proposals; "
        "string teacher; string success; uint32[<=1] max_steps; "
        "string answers; float64[<=1] pointing_range; float64[<=1] operator_error; bool[<=1] stuck_asks; "
        "uint32[<=1] pacing_asks; bool[<=1] steered; bool[<=1] memory; "
        "float64[<=1] mask_value; string provider; string precision",
    },
    {
        SETS: lambda message: [from_prediction_set(message)],
        EVENTS: from_episode_event,
        VERDICTS: lambda message: [from_verdict(message)],
    },
)
LAYOUTS = (CURRENT, VERSION_2)
