"""Journal entries from a rosbag2 recording (MCAP or sqlite3), without ROS."""

from collections.abc import Iterator
from pathlib import Path

from askwise.errors import InputError, import_extra, warn
from askwise.io.files import PathLike
from askwise.journal.entries import Entry, from_episode_event, from_prediction_set

_SUFFIXES = (".mcap", ".db3")
_SETS, _EVENTS = "askwise_msgs/msg/PredictionSet", "askwise_msgs/msg/EpisodeEvent"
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
}


def is_bag(path: PathLike) -> bool:
    root = Path(path)
    return (root / "metadata.yaml").is_file() or bool(_files(root)) if root.is_dir() else root.suffix in _SUFFIXES


def _files(folder: Path) -> list[Path]:
    return sorted(file for suffix in _SUFFIXES for file in folder.glob(f"*{suffix}"))


def read_bag(path: PathLike) -> Iterator[Entry]:
    """Topics are found by their type, so any namespace or remapping will do."""
    rosbag2, typesys = import_extra("rosbags.rosbag2", "bags"), import_extra("rosbags.typesys", "bags")
    store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    for name, fields in DEFINITIONS.items():
        store.register(typesys.get_types_from_msg(fields.replace("; ", "\n"), name))
    root, found = Path(path), set()
    parts = [root]
    if root.is_dir() and not (root / "metadata.yaml").is_file():
        warn(f"{path}: has no metadata.yaml, as after a crash. Its files are read one by one.", "no_bag_metadata")
        parts = _files(root)
    for part in parts:
        try:
            with rosbag2.Reader(part) as reader:
                ours = [connection for connection in reader.connections if connection.msgtype in (_SETS, _EVENTS)]
                found |= {connection.msgtype for connection in ours}
                for connection, _, raw in reader.messages(ours) if ours else ():
                    message = store.deserialize_cdr(raw, connection.msgtype)
                    yield from (
                        [from_prediction_set(message)] if connection.msgtype == _SETS else from_episode_event(message)
                    )
        except InputError as error:
            raise InputError(f"{part}: {error}") from None
        except Exception as error:  # a damaged file fails in struct, sqlite, zstd or the CDR decoder
            raise InputError(
                f"{part}: cannot be read as a rosbag2 recording of this release's messages "
                f"({str(error) or type(error).__name__}). If it was cut short, recover it or copy it again."
            ) from None
    if lacking := [
        topic for topic, kind in (("prediction_set", _SETS), ("episode_events", _EVENTS)) if kind not in found
    ]:
        raise InputError(f"{path}: has no {' or '.join(lacking)} topic. Record both prediction_set and episode_events.")
