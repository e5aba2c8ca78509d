"""Journal entries from a rosbag2 recording (MCAP or sqlite3), without ROS."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from askwise.errors import InputError, import_extra, warn
from askwise.io.files import PathLike, open_bytes, read_whole
from askwise.io.json_syntax import parse_json
from askwise.journal.bag_files import DamageError, read_messages
from askwise.journal.entries import (
    FORMAT,
    Ended,
    Entry,
    from_episode_event,
    from_intervention,
    from_prediction_set,
    from_verdict,
    parse_entry,
)

_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_SETS, _EVENTS = "askwise_msgs/msg/PredictionSet", "askwise_msgs/msg/EpisodeEvent"
_INTERVENTIONS, _VERDICTS = "askwise_msgs/msg/Intervention", "askwise_msgs/msg/Verdict"
# The fields of askwise_msgs, because Humble's sqlite3 bags do not carry their definitions.
DEFINITIONS = {
    _SETS: "std_msgs/Header header; string run_id; string observation_id; uint32 step; string[] candidate_ids; "
    "string[] labels; float64[] logits; float64[] probabilities; uint32[] actions; uint32 best; bool ask; "
    "string reason; string request_id; float64 threshold",
    _EVENTS: "std_msgs/Header header; uint8 kind; RunInfo run; uint32 step; string observation_id; int32 proposed; "
    "int32 executed; bool helped; string responder; builtin_interfaces/Time answered_at; Outcome outcome",
    "askwise_msgs/msg/RunInfo": "string run_id; string episode; string scene; string route; string instruction; "
    "string policy; string action_space; uint32 max_steps; string calibration; string ask_rule; bool ask_always; "
    "float64 alpha; float64 threshold; string guarantee; bool audit",
    "askwise_msgs/msg/Outcome": "uint8 code; string message",
    _INTERVENTIONS: "std_msgs/Header header; uint8 kind; string run_id; uint32 step; string responder; string text; "
    "string observation_id; geometry_msgs/Point place; bool stop",
    _VERDICTS: "std_msgs/Header header; string run_id; bool arrived; string responder; bool taken_over",
}
_TOPICS = {_SETS: "prediction_set", _EVENTS: "episode_events", _INTERVENTIONS: "interventions", _VERDICTS: "verdicts"}
_TEXT = "std_msgs/msg/String"  # run_conditions carries a journal entry, and others of this type are passed over
_ONE_ENTRY = {_SETS: from_prediction_set, _INTERVENTIONS: from_intervention, _VERDICTS: from_verdict}


def is_bag(path: PathLike) -> bool:
    root = Path(path)
    return (root / "metadata.yaml").is_file() or bool(_files(root)) if root.is_dir() else root.name.endswith(_SUFFIXES)


def _files(folder: Path) -> list[Path]:
    """The recorder compresses a finished part, and only then removes it."""
    files = {file for suffix in _SUFFIXES for file in folder.glob(f"[!.]*{suffix}") if file.is_file()}
    return sorted(file for file in files if file.suffix != ".zstd" or file.with_suffix("") not in files)


def read_bag(path: PathLike) -> Iterator[Entry]:
    """Topics are found by their type, so any namespace or remapping will do.

    Every file is read, whatever metadata.yaml lists, since a crash or a reindex leaves that wrong.
    """
    typesys = import_extra("rosbags.typesys", "bags")
    store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    for name, fields in DEFINITIONS.items():
        store.register(typesys.get_types_from_msg(fields.replace("; ", "\n"), name))
    root, damage, ended = Path(path), dict[Path, str](), False
    listed, found = _listed_counts(root) if root.is_dir() else {}, Counter[str]()
    for part in _files(root) if root.is_dir() else [root]:
        try:
            for kind, raw in read_messages(part, [*_TOPICS, _TEXT]):
                if kind == _TEXT:
                    yield from _conditions(raw, part)
                    continue
                try:
                    message = store.deserialize_cdr(raw, kind)
                except Exception:  # the CDR decoder raises many kinds
                    damage[part] = f"a {_TOPICS[kind]} message is damaged, or from another release"
                    continue
                found[kind] += 1
                entries: list[Any] = from_episode_event(message) if kind == _EVENTS else [_ONE_ENTRY[kind](message)]
                ended |= isinstance(entries[-1], Ended)
                yield from entries
        except DamageError as error:
            damage[part] = str(error)
        except InputError as error:
            raise InputError(f"{part}: {error}") from None
        except OSError as error:
            raise InputError(f"{part}: cannot be read: {error.strerror or error}.") from None
    lacking = [_TOPICS[kind] for kind in (_SETS, _EVENTS) if not found[kind]]
    for part, cause in damage.items():
        if lacking or not ended:
            raise InputError(f"{part}: cannot be read as a rosbag2 recording ({cause}). Copy it again.")
        warn(f"{part}: is damaged ({cause}), as after a crash. Its whole messages are read.", "damaged_bag")
    if lacking:
        raise InputError(f"{path}: has no {' or '.join(lacking)} topic. Record both prediction_set and episode_events.")
    for kind, count in listed.items():
        if found[kind] < count:
            warn(
                f"{path}: its metadata.yaml counts {count} {_TOPICS[kind]} messages, and its files hold {found[kind]}. "
                "Check that every part was copied.",
                "bag_counts",
            )


def _conditions(raw: bytes, part: Path) -> list[Entry]:
    text = bytes(raw)[8:].rstrip(b"\0").decode(errors="replace")  # after CDR's header and the length
    return [parse_entry(parse_json(text, part), "run_conditions")] if text.startswith(f'{{"format":"{FORMAT}"') else []


def _listed_counts(bag: Path) -> dict[str, int]:
    yaml, file = import_extra("ruamel.yaml", "bags"), bag / "metadata.yaml"
    try:
        with open_bytes(file) as stream:
            content = yaml.YAML(typ="safe").load(read_whole(stream, file))
        topics = content["rosbag2_bagfile_information"]["topics_with_message_count"]
        return {
            kind: sum(int(topic["message_count"]) for topic in topics if topic["topic_metadata"]["type"] == kind)
            for kind in _TOPICS
        }
    except (yaml.YAMLError, LookupError, TypeError, ValueError):
        warn(
            f"{bag}: has no metadata.yaml that can be read, as after a crash, so its messages cannot be counted "
            "against it. Its files are read one by one.",
            "no_bag_metadata",
        )
        return {}
