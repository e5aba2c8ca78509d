"""The user's Matterport data, and the followers trained on it."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from askwise import InputError
from askwise_sim import WorldSpec

_EPOCHS = {"R2R": 20, "REVERIE": 5}


@dataclass(frozen=True)
class Dataset:
    name: str  # R2R or REVERIE
    data: Path
    build: Path

    @property
    def folder(self) -> Path:
        return self.build if self.name == "R2R" else self.build / self.name.lower()

    @property
    def bundle(self) -> Path:
        return self.folder / "bundle"

    def world(self, split: str) -> WorldSpec:
        episodes = self.data / self.name.lower() / f"{self.name}_{split}.json"
        return WorldSpec(episodes=episodes, graphs=self.data / "connectivity", captions=self.data / "captions")

    def check(self) -> None:
        for split in ("train", "val_seen", "val_unseen"):
            world = self.world(split)
            for path in (world.episodes, world.graphs, world.captions):
                if path and not path.exists():
                    raise InputError(f"{path} is missing. docs/benchmarks.md says what DATA must hold.")

    def train(self) -> None:
        """On the train split alone, which also picks the checkpoint. A bundle that is there is reused."""
        if (self.bundle / "manifest.json").exists():
            print(f"Reusing {self.bundle}; remove it to train again.")
            return
        world, checkpoint, start = (self.world("train"), self.folder / f"{self.name.lower()}.npz", time.monotonic())
        sources = ["--episodes", world.episodes, "--graphs", world.graphs, "--captions", world.captions]
        trained = _askwise("policy", "train", *sources, "--epochs", _EPOCHS[self.name], "-o", checkpoint)
        _askwise("policy", "export", checkpoint, "-o", self.bundle)
        record = {"minutes": (time.monotonic() - start) / 60, "held_out_success": trained["held_out_success"]}
        (self.folder / "training.json").write_text(json.dumps(record))

    def training_record(self) -> dict[str, float] | None:
        path = self.folder / "training.json"
        return json.loads(path.read_text()) if path.exists() else None


def train_all(datasets: list[Dataset]) -> None:
    """Side by side, one core each: models this small gain little from a second thread."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(Dataset.train, datasets))


def _askwise(*arguments: object) -> dict[str, float]:
    command = [sys.executable, "-m", "askwise_cli", *map(str, arguments), "--json"]
    finished = subprocess.run(command, stdout=subprocess.PIPE)
    if finished.returncode:
        raise InputError(f"askwise {arguments[0]} {arguments[1]} failed; see above.")
    return json.loads(finished.stdout)
