"""Journal entries from a rosbag2 recording (MCAP or sqlite3), without ROS."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from askwise.errors import InputError, import_extra, warn
from askwise.io.files import PathLike, open_bytes, read_whole
from askwise.journal.bag_files import DamageError, read_messages
from askwise.journal.bag_layouts import EVENTS, LAYOUTS, SETS, TOPICS
from askwise.journal.entries import Ended, Entry

_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


def is_bag(path: PathLike) -> bool:
    """Whether a path is a rosbag2 recording, or one of its files."""
    root = Path(path)
    return (root / "metadata.yaml").is_file() or bool(_files(root)) if root.is_dir() else root.name.endswith(_SUFFIXES)


def _files(folder: Path) -> list[Path]:
    """The recorder compresses a finished part, and only then removes it."""
    files = {file for suffix in _SUFFIXES for file in folder.glob(f"[!.]*{suffix}") if file.is_file()}
    return sorted(file for file in files if file.suffix != ".zstd" or file.with_suffix("") not in files)


def read_bag(path: PathLike) -> Iterator[Entry]:
    """Yield the journal entries that a bag stands for. Topics are found by type, so any namespace will do.

    Every file is read, whatever metadata.yaml lists, since a crash or a reindex leaves that wrong.
    """
    root, decoder = Path(path), _Decoder()
    listed = _listed_counts(root) if root.is_dir() else {}
    found: Counter[str] = Counter()
    damage: dict[Path, str] = {}
    ended = False
    for part in _files(root) if root.is_dir() else [root]:
        try:
            for kind, raw in read_messages(part, decoder.kinds):
                entries = decoder.entries(kind, raw)
                if entries is not None:
                    found[kind] += 1
                    ended |= any(isinstance(entry, Ended) for entry in entries)
                    yield from entries
                elif kind in TOPICS:
                    damage[part] = f"a {TOPICS[kind]} message is damaged, or from a later release"
        except DamageError as error:
            damage[part] = str(error)
        except InputError as error:
            raise InputError(f"{part}: {error}") from None
        except OSError as error:
            raise InputError(f"{part}: cannot be read: {error.strerror or error}.") from None
    lacking = [TOPICS[kind] for kind in (SETS, EVENTS) if not found[kind]]
    for part, cause in damage.items():
        if lacking or not ended:
            raise InputError(f"{part}: cannot be read as a rosbag2 recording ({cause}). Copy it again.")
        warn(f"{part}: is damaged ({cause}), as after a crash. Its whole messages are read.", "damaged_bag")
    if lacking:
        raise InputError(f"{path}: has no {' or '.join(lacking)} topic. Record both prediction_set and episode_events.")
    for kind, count in listed.items():
        if found[kind] < count:
            warn(
                f"{path}: its metadata.yaml counts {count} {TOPICS[kind]} messages, and its files hold {found[kind]}. "
                "Check that every part was copied.",
                "bag_counts",
            )


class _Decoder:
    def __init__(self) -> None:
        typesys = import_extra("rosbags.typesys", "bags")
        self.kinds = {kind for layout in LAYOUTS for kind in layout.readers}
        self._stores: list[Any] = []
        for layout in LAYOUTS:
            store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
            for name, fields in layout.definitions.items():
                store.register(typesys.get_types_from_msg(fields.replace("; ", "\n"), name))
            self._stores.append(store)

    def entries(self, kind: str, raw: bytes) -> list[Entry] | None:
        """None if the message fits no layout."""
        for layout, store in zip(LAYOUTS, self._stores, strict=True):
            if kind not in layout.readers:
                continue
            try:
                message = store.deserialize_cdr(raw, kind)
            except Exception:  # the CDR decoder raises many kinds
                continue
            return layout.readers[kind](message)
        return None


def _listed_counts(bag: Path) -> dict[str, int]:
    yaml, file = import_extra("ruamel.yaml", "bags"), bag / "metadata.yaml"
    try:
        with open_bytes(file) as stream:
            content = yaml.YAML(typ="safe").load(read_whole(stream, file))
        topics = content["rosbag2_bagfile_information"]["topics_with_message_count"]
        return {
            kind: sum(int(topic["message_count"]) for topic in topics if topic["topic_metadata"]["type"] == kind)
            for kind in TOPICS
        }
    except (yaml.YAMLError, LookupError, TypeError, ValueError):
        warn(
            f"{bag}: has no metadata.yaml that can be read, as after a crash, so its messages cannot be counted "
            "against it. Its files are read one by one.",
            "no_bag_metadata",
        )
        return {}
