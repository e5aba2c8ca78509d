"""Teaching a trained bundle's vision network another look. Its follower reads only that network's labels, and stays."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from askwise.errors import InputError
from askwise.io.files import atomic_write, cannot_write
from askwise_policies.bundles.loading import load_policy, read_manifest
from askwise_policies.bundles.manifest import MANIFEST
from askwise_policies.follower.vision import Vision
from askwise_sim.training.labels import COUNT
from askwise_sim.training.recipe import teach_vision
from askwise_sim.training.survey import look_round
from askwise_sim.worlds.habitat.process import HabitatProcess
from askwise_sim.worlds.habitat.scenes import HouseScenes
from askwise_sim.worlds.habitat.world import RIGS
from askwise_sim.worlds.houses.generate import GeneratedHouse, generate_house
from askwise_sim.worlds.houses.models import FurnitureModels

_PLACES = 32  # a house
_SCATTER = 0.5  # metres about the viewpoints
_PREFIXES = ("module.vision.", "module.eye.")  # of the network's tensors; the second is the shipped bundle's


def retrain_vision(
    python: Path,
    start: Path,
    bundle: Path,
    houses: int,
    updates: int,
    seed: int,
    say: Callable[[str], None],
    models: FurnitureModels | None = None,
) -> None:
    """Writes `bundle`: a copy of `start` whose vision network has gone on learning in these houses."""
    manifest = read_manifest(start)
    load_policy(start, "cpu")  # names any fault in its files
    step = onnx.load(start / manifest.step.file) if manifest.step else onnx.ModelProto()
    tensors = {t.name.split(".", 2)[2]: t for t in step.graph.initializer if t.name.startswith(_PREFIXES)}
    vision = Vision(COUNT)
    try:
        vision.load_state_dict({name: torch.tensor(numpy_helper.to_array(t)) for name, t in tensors.items()})
    except RuntimeError:
        raise InputError(f"{start}: has no vision network from `askwise habitat train`.") from None
    if bundle.resolve() == start.resolve():
        raise InputError(f"{bundle}: is the bundle to start from, and calibrations name its hash. Choose a new folder.")
    with cannot_write(bundle):
        bundle.mkdir(parents=True, exist_ok=True)
    if any(bundle.iterdir()) and not (bundle / MANIFEST).is_file():
        raise InputError(f"{bundle}: exists and is not a bundle. Choose a new folder.")

    seen = []
    with closing(HabitatProcess(python, RIGS["waypoints"]._replace(depth=2))) as sim:
        for index in range(houses):
            made = generate_house("train", index, 1)
            scenes = HouseScenes([made.house], models)
            sim.load(scenes(f"{made.house.name}.glb"))
            seen.append((made.house, *_glances(sim, made, seed)))
            if (index + 1) % 50 == 0:
                say(f"views: {index + 1} of {houses} houses")
    weights = teach_vision(seen, updates, seed, say, vision).state_dict()

    for name, tensor in tensors.items():
        tensor.CopyFrom(numpy_helper.from_array(weights[name].contiguous().numpy(), tensor.name))
    assert manifest.step
    for file in filter(Path.is_file, start.iterdir()):
        with atomic_write(bundle / file.name) as stream:
            stream.write(step.SerializeToString() if file.name == manifest.step.file else file.read_bytes())
    trained = sorted({*manifest.training_scenes, *(house.name for house, *_ in seen)})
    manifest.model_copy(update={"training_scenes": tuple(trained)}).save(bundle / MANIFEST)


def _glances(sim: HabitatProcess, made: GeneratedHouse, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Places all over the house that `sim` has loaded, and their panoramas."""
    rng = np.random.default_rng([seed, *made.house.name.encode()])
    viewpoints = np.resize(rng.permutation(made.building.positions), (_PLACES, 3))
    places = sim.snap((viewpoints + rng.uniform(-_SCATTER, _SCATTER, viewpoints.shape)) * (1, 1, 0))
    return places, np.array([look_round(sim, made.house, place)[1] for place in places.tolist()])
