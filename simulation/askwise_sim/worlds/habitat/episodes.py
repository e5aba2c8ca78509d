"""VLN-CE episode files (R2R-CE, RxR-CE), as published, and generated houses in the same terms."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from askwise.errors import InputError
from askwise.io.files import Name, PathLike, read_json, validate
from askwise.io.limits import MAX_METRES
from askwise_sim.world import Episode
from askwise_sim.worlds.graph.episodes import R2R_RADIUS
from askwise_sim.worlds.habitat.process import from_habitat
from askwise_sim.worlds.houses.generate import GeneratedHouse

_GENERIC = ("mesh", "mesh_semantic", "scene", "model", "replica_stage", "habitat", "meshes")  # they name no building
_Metres = Annotated[float, Field(gt=-MAX_METRES, lt=MAX_METRES)]
Point = tuple[_Metres, _Metres, _Metres]


@dataclass(frozen=True)
class HabitatEpisode(Episode):
    """An episode in a continuous scene. Points have z up, and the yaw is anticlockwise from +x."""

    scene_file: str
    start: Point
    yaw: float
    goal: Point
    radius: float
    reference: tuple[Point, ...]  # the path that the instruction describes
    dense_reference: bool = False  # whether it is already a step-by-step path, as in the published ground truth
    other_goals: tuple[Point, ...] = ()  # the nearest counts
    corners: tuple[Point, ...] = ()  # of the route that the instruction describes, where it may be a detour
    geodesic: float | None = None  # metres from the start to the goal, if the file says


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class _Goal(_Part):
    position: Point
    radius: float | None = Field(None, gt=0)


class _Instruction(_Part):
    instruction_text: str


class _Info(_Part):
    geodesic_distance: float | None = Field(None, allow_inf_nan=True)


class _Entry(_Part):
    episode_id: Name
    trajectory_id: Name | None = None
    scene_id: str
    start_position: Point
    start_rotation: tuple[float, float, float, float]
    goals: tuple[_Goal, ...] | None = None
    instruction: _Instruction
    reference_path: tuple[Point, ...] | None = None
    info: _Info | None = None


class _Truth(_Part):
    locations: tuple[Point, ...] = Field(min_length=1)


def _points(points: Sequence[Point]) -> tuple[Point, ...]:
    return tuple((x, y, z) for x, y, z in from_habitat(points).tolist())


def _ground_truth(path: Path) -> tuple[Path, dict[str, object]]:
    """The published `<split>_gt.json.gz` beside `<split>.json.gz`, against which nDTW is defined."""
    beside = path.with_name(path.name.replace(".json", "_gt.json"))
    content = read_json(beside) if beside != path and beside.exists() else {}
    if not isinstance(content, dict):
        raise InputError(f"{beside}: VLN-CE's ground truth is a JSON object with an entry for each episode.")
    return beside, content


def read_episodes(path: PathLike) -> list[HabitatEpisode]:
    """Read a VLN-CE episode file, with the ground truth beside it if there is one."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("episodes"), list) or not content["episodes"]:
        raise InputError(f"{path}: a VLN-CE episode file is a JSON object with a list of 'episodes'.")
    truth_file, truth = _ground_truth(Path(path))
    episodes: dict[str, HabitatEpisode] = {}
    for number, listed in enumerate(content["episodes"], 1):
        where = f"{path}, episode {number}"
        entry = validate(_Entry, listed, where)
        if not entry.goals:
            raise InputError(f"{where}: has no goal, as in the hidden test split. Use a train or validation split.")
        if entry.episode_id in episodes:
            raise InputError(f"{where}: the episode_id {entry.episode_id} appears twice. Give each its own.")
        x, y, z, w = entry.start_rotation
        if not 0.9 < math.hypot(y, w) < 1.1 or math.hypot(x, z) > 0.1:
            raise InputError(f"{where}: start_rotation must be a unit quaternion (x, y, z, w) about the y axis.")
        goal, name = entry.goals[0], entry.episode_id
        walked = validate(_Truth, truth[name], f"{truth_file}, episode {name}").locations if name in truth else None
        start, end, *others = _points([entry.start_position, *(one.position for one in entry.goals)])
        episodes[name] = HabitatEpisode(
            name,
            entry.scene_id,
            entry.trajectory_id or name,
            entry.instruction.instruction_text.strip(),
            entry.scene_id,
            start,
            math.remainder(2 * math.atan2(y, w) + math.pi / 2, math.tau),
            end,
            goal.radius or R2R_RADIUS,
            _points(walked or entry.reference_path or [entry.start_position, goal.position]),
            walked is not None,
            tuple(others),
            _points(entry.reference_path) if entry.reference_path else (),
            entry.info.geodesic_distance if entry.info else None,
        )
    names = scene_names({episode.scene_file for episode in episodes.values()})
    return [replace(episode, scene=names[episode.scene_file]) for episode in episodes.values()]


def scene_names(files: set[str]) -> dict[str, str]:
    """A name of its own for each scene's file: its stem, as Matterport's and HM3D's are known, or else its folder.

    Replica calls every scan's file "mesh". Such a scene goes by its folder even where it is alone, so that it has one
    name in every episode file.
    """
    sharing = defaultdict(list)
    for file in files:
        sharing[_own_name(Path(file))].append(file)
    names: dict[str, str] = {}
    for name, namesakes in sharing.items():
        places = {file: Path(file).with_name(Path(file).name.split(".")[0]).as_posix() for file in namesakes}
        names |= places if len(set(places.values())) > 1 else dict.fromkeys(namesakes, name)
    return names


def _own_name(file: Path) -> str:
    parts = [file.name.split(".")[0], *reversed(file.parent.parts)]
    return next((part for part in parts if part.lower() not in _GENERIC), parts[0])


def house_episodes(made: GeneratedHouse) -> list[HabitatEpisode]:
    """A generated house's routes and instructions as continuous episodes, as R2R-CE makes them from R2R's."""
    episodes = []
    for episode in made.episodes:
        places = (made.building.positions[made.building.node(name)] for name in episode.path)
        points = tuple((x, y, 0.0) for x, y, _ in places)
        names = (episode.id, episode.scene, episode.route, episode.instruction, f"{episode.scene}.glb")
        yaw = math.pi / 2 - episode.heading
        episodes.append(HabitatEpisode(*names, points[0], yaw, points[-1], episode.radius, points))
    return episodes
