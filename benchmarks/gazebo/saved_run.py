"""A run's finished trips on disk, so that one that was stopped goes on."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from askwise import InputError
from askwise.io.files import write_text
from askwise_policies.geometry import Pose
from benchmarks.gazebo.house import Errand
from benchmarks.gazebo.trips import Moment, TripRecord

_ROOT = Path(__file__).parents[2]
_SOURCES = ("robot/**/*.py", "ros_ws/src/askwise_nodes/**/*.py", "ros_ws/src/askwise_bringup/**/*.yaml")


class SavedRun:
    """`settings` are what the trips depend on. Trips with others, or with other code, are never joined to these."""

    def __init__(self, folder: Path, settings: dict[str, Any], afresh: bool) -> None:
        self._folder = folder
        self.journal = folder / "journal"  # kept, so that steering goes on as well
        record, settings = folder / "settings.json", settings | {"code": _code_hash()}
        if afresh and record.exists():
            shutil.rmtree(folder)
        if record.exists() and any(folder.glob("*.trip.npz")):
            earlier = json.loads(record.read_text())
            if changed := [name for name in settings if settings[name] != earlier.get(name)]:
                raise InputError(
                    f"the trips in {folder} differ from this run in their {' and '.join(changed)}. "
                    "Give --afresh to delete them, or another --build."
                )
        elif record.exists():  # no trip was finished, so steering starts cold
            shutil.rmtree(folder)
        folder.mkdir(parents=True, exist_ok=True)
        write_text(record, json.dumps(settings, indent=1) + "\n")

    def load(self, name: str) -> TripRecord | None:
        if not (path := self._folder / f"{name}.trip.npz").exists():
            return None
        with np.load(path) as saved:
            facts, pictures = json.loads(str(saved["facts"])), saved["pictures"]
        moments = [
            Moment(seconds, Pose(*pose), picture, pointed and Pose(*pointed))
            for (seconds, pose, pointed), picture in zip(facts["moments"], pictures, strict=True)
        ]
        return TripRecord(**facts | {"errand": Errand(*facts["errand"]), "moments": moments})

    def save(self, name: str, trip: TripRecord) -> None:
        facts = vars(trip) | {"moments": [(one.seconds, one.pose, one.pointed) for one in trip.moments]}
        partial = self._folder / "partial.npz"
        pictures = np.array([one.picture for one in trip.moments])
        np.savez_compressed(partial, facts=json.dumps(facts, default=np.generic.item), pictures=pictures)
        partial.replace(self._folder / f"{name}.trip.npz")


def _code_hash() -> str:
    files = sorted(path for pattern in _SOURCES for path in _ROOT.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
