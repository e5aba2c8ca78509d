"""Episodes in continuous scenes, with the four VLN-CE actions or with waypoints."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from askwise.conditions import Conditions
from askwise.errors import InputError, warn
from askwise.io.files import PathLike
from askwise_policies import Candidate, Observation
from askwise_policies.geometry import Pose, compose, wrap_angle
from askwise_robot.action_spaces.proposing import FixedSteps, Proposer
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.mapping.floor_map import FloorMap
from askwise_robot.perception.sensors import Sight
from askwise_robot.pointing.legs import Legs
from askwise_robot.trip.codes import MotionEnd
from askwise_sim.metrics import path_metrics
from askwise_sim.pointable import Pointable
from askwise_sim.world import NONE_RIGHT, Episode, Trip
from askwise_sim.worlds.habitat.episodes import HabitatEpisode, Point
from askwise_sim.worlds.habitat.obstacles import on_floor, why_unwalkable
from askwise_sim.worlds.habitat.pointing import PlacesInSight
from askwise_sim.worlds.habitat.process import HabitatProcess, Rig, to_habitat
from askwise_sim.worlds.habitat.scenes import HouseScenes
from askwise_sim.worlds.habitat.teachers import right_chunks, right_steps, right_waypoints
from askwise_sim.worlds.reference import Detour, RoutedWorld, advance

RIGS = {
    "vln-ce": Rig(rgb=224, depth=256, height=1.25),
    "waypoints": Rig(rgb=128, depth=80, height=0.88),  # low, so that little floor is hidden under the camera
}
ALL_ROUND = (0.0, math.pi / 2, math.pi, -math.pi / 2)
_STRIDE = 0.25  # metres
_PASSING = {"vln-ce": 0.5, "waypoints": 1.25}  # metres from a corner of the reference at which it counts as passed


class HabitatWorld(RoutedWorld):
    """Episodes in scenes that habitat-sim renders.

    Args:
        episodes: The episodes.
        scenes: Gives the file for an episode's `scene_file`.
        python: A Python that has habitat-sim.
        action_space: "waypoints" or "vln-ce".
        turn_degrees: The angle of VLN-CE's turns.
        gpu: The CUDA device that renders, or -1 to render with Mesa.
    """

    episodes: Sequence[HabitatEpisode]
    side_by_side = True  # a trip keeps its own pose
    success_needs_stop = True
    slides = True  # along what it hits

    def __init__(
        self,
        episodes: Sequence[HabitatEpisode],
        scenes: Callable[[str], Path],
        python: PathLike,
        action_space: str = "waypoints",
        turn_degrees: float = 15.0,
        gpu: int = -1,
    ) -> None:
        if action_space not in RIGS:
            raise InputError(f"Habitat's action spaces are {' and '.join(RIGS)}, not {action_space!r}.")
        if not 3 <= turn_degrees <= 90 or 360 % turn_degrees:
            raise InputError(f"a turn must be 3 to 90 degrees and divide 360, which {turn_degrees:g} does not.")
        # Loading a scene is slow, so its episodes run together.
        order = {scene: number for number, scene in enumerate(dict.fromkeys(e.scene_file for e in episodes))}
        self.episodes = sorted(episodes, key=lambda episode: order[episode.scene_file])
        self.action_space, self._scenes = action_space, scenes
        self.steps = FixedSteps(_STRIDE, turn_degrees) if action_space == "vln-ce" else None
        self.propose: Proposer = self.steps or Waypoints(cautious=not self.slides)
        self.max_steps = 500 if self.steps else 15
        self._process = HabitatProcess(python, RIGS[action_space], gpu)

    def enter(self, episode: HabitatEpisode) -> HabitatProcess:
        """The simulator, with this episode's scene loaded."""
        self._process.load(self._scenes(episode.scene_file))
        return self._process

    def conditions(self) -> Conditions:
        turn = self.steps.turn_degrees if self.steps else None
        return Conditions(world="habitat", teacher=self.teacher_kind, turn_degrees=turn) | self.described

    def detours(self) -> Iterator[Detour]:
        for episode in self.episodes:
            length, shortest = sum(math.dist(*leg) for leg in pairwise(episode.corners)), episode.geodesic
            if shortest is None and length > math.dist(episode.start, episode.goal) + episode.radius:
                sim = self.enter(episode)
                shortest = float(sim.distances(*sim.snap([episode.start, episode.goal])[:, None])[0, 0])
            if shortest is not None and length > shortest + episode.radius:
                yield Detour(episode.route, length, shortest)

    def usable(self, episodes: Sequence[Episode]) -> Sequence[Episode]:
        if isinstance(self._scenes, HouseScenes):  # their routes are planned around the furniture
            return episodes
        kept, causes = [], dict[str, list[str]]()
        for episode in episodes:
            assert isinstance(episode, HabitatEpisode)
            if cause := why_unwalkable(self.enter(episode), episode):
                causes.setdefault(cause, []).append(episode.id)
            else:
                kept.append(episode)
        listed = " ".join(f"Episode {', '.join(names)}: {cause}." for cause, names in causes.items())
        if causes and not kept:
            raise InputError(f"no episode can be walked. Check that the scenes are theirs, and stand upright. {listed}")
        if causes:
            left_out = f"{len(episodes) - len(kept)} of {len(episodes)} episodes cannot be walked, and are left out."
            warn(f"{left_out} {listed}", "unwalkable_episodes")
        return kept

    def start(self, episode: Episode) -> "HabitatTrip":
        assert isinstance(episode, HabitatEpisode)
        return HabitatTrip(self, episode)

    def batches(self, episodes: Sequence[Episode], size: int) -> Iterator[Sequence[Episode]]:
        for _, same_scene in groupby(episodes, lambda episode: episode.scene):
            yield from super().batches(list(same_scene), size)

    def close(self) -> None:
        self._process.close()


def strides_along(origin: Pose, paths: Sequence[Sequence[Pose]]) -> np.ndarray:
    """Paths relative to `origin` as level strides for `HabitatProcess.walk`, padded with zeros."""
    walks = []
    for path in paths:
        corners = np.array([(*compose(origin, pose)[:2], 0.0) for pose in (Pose(), *path)])
        walks.append(np.diff(_dense(corners), axis=0))
    strides = np.zeros((len(walks), max(1, *map(len, walks)), 3))
    for row, walk in zip(strides, walks, strict=True):
        row[: len(walk)] = walk
    return strides


def _dense(corners: np.ndarray) -> np.ndarray:
    """The same line with points at most a stride apart."""
    legs = [np.linspace(a, b, 1 + math.ceil(math.dist(a, b) / _STRIDE - 1e-6))[1:] for a, b in pairwise(corners)]
    return np.concatenate([corners[:1], *legs])


class HabitatTrip(Trip, Pointable):
    """A trip in Habitat with ideal motion: the agent slides along each candidate's path."""

    def __init__(self, world: HabitatWorld, episode: HabitatEpisode) -> None:
        self._world, self._episode = world, episode
        follows = world.teacher_kind == "reference"
        starts, self._goals = self._on_floor([episode.start]), self._on_floor([episode.goal, *episode.other_goals])
        self._shortest = float(self._to_goal(starts)[0]) if len(starts) and len(self._goals) else math.inf
        if math.isinf(self._shortest):
            raise InputError(
                f"episode {episode.id}: no walkable way joins its start and goal in {episode.scene_file}: "
                f"{why_unwalkable(self._sim, episode)}."
            )
        self.pose = self._origin = Pose(*starts[0].tolist())._replace(yaw=wrap_angle(episode.yaw))
        self._corners = self._reachable(episode.corners[:-1] if follows else ())
        self._due = self._passing(0, starts)  # the next corner; after the last comes the goal
        self._places = [self.pose]
        self._step, self._stopped = 0, False
        self._looked: tuple[Pose | None, Sequence[Sight]] = (None, ())  # from where, and what
        self._proposed: tuple[Pose | None, Sequence[Candidate]] = (None, ())  # from where, and what
        self._floor = FloorMap()
        self._previous: tuple[Candidate | None, int] = (None, -1)

    @property
    def _sim(self) -> HabitatProcess:
        return self._world.enter(self._episode)

    def _on_floor(self, points: Sequence[Point]) -> np.ndarray:
        return on_floor(self._sim, np.array(points))

    def _reachable(self, points: Sequence[Point]) -> np.ndarray:
        places = self._on_floor(points) if points else np.zeros((0, 3))
        return places[np.isfinite(self._to_goal(places))] if len(places) else places

    def _to_goal(self, places: ArrayLike) -> np.ndarray:
        return np.asarray(self._sim.distances(places, self._goals).min(axis=1))

    def _passing(self, due: int, places: np.ndarray) -> int:
        """The corner that is due after these places."""
        near = _PASSING[self._world.action_space]
        for place in places if due < len(self._corners) else ():
            metres = [*np.linalg.norm(self._corners - place, axis=1).tolist(), math.inf]
            while (later := advance(due, metres, self._episode.radius, near)) != due:
                due = later
        return due

    def _to_go(self, places: np.ndarray, dues: Sequence[int]) -> np.ndarray:
        """The teacher's metres from each place to the goal, by way of the corners from that place's due one on."""
        if min(dues) == len(self._corners):
            return self._to_goal(places)
        legs = [*np.linalg.norm(np.diff(self._corners, axis=0), axis=1), self._to_goal(self._corners[-1:])[0]]
        onward = np.append(np.cumsum(legs[::-1])[::-1], 0.0)
        apart = np.column_stack([self._sim.distances(places, self._corners), self._to_goal(places)])
        return np.asarray((apart + onward)[np.arange(len(places)), dues])

    @property
    def sights(self) -> Sequence[Sight]:
        """What the cameras show from `pose`, the forward one first."""
        if self._looked[0] != self.pose:
            headings = ALL_ROUND[: 1 if self._world.steps else None]
            self._looked = (self.pose, self._sim.look(self.pose[:3], self.pose.yaw, headings))
        return self._looked[1]

    def observe(self) -> Observation:
        sights = self.sights
        candidates, views = self._world.propose(sights)
        self._proposed = (self.pose, candidates)
        odometry = self.pose.relative_to(self._origin)
        return Observation(candidates, views, odometry, self._step, *self._previous, sights[0].rgb, sights[0].depth)

    def _try(self, paths: Sequence[Sequence[Pose]]) -> tuple[float, np.ndarray, np.ndarray]:
        """The way left to go now, each path's length, and the way left from where it would really end."""
        strides = strides_along(self.pose, paths or [()])
        walks = self._sim.walk(self.pose[:3], strides)[: len(paths)]
        # A single stride is judged by the corner that is due now, or the one that passes it would outbid all others.
        dues = [self._due if self._world.steps else self._passing(self._due, walk) for walk in walks]
        metres = self._to_go(np.array([self.pose[:3], *walks[:, -1]]), [self._due, *dues])
        return float(metres[0]), np.linalg.norm(strides[: len(paths)], axis=-1).sum(1), metres[1:]

    def teacher(self, candidates: Sequence[Candidate]) -> list[int]:
        moves = [index for index, candidate in enumerate(candidates) if not candidate.stop]
        radius = self._episode.radius if self._due == len(self._corners) else 0.0  # no STOP before the last corner
        if steps := self._world.steps:
            headings = np.radians(np.arange(0, 360, steps.turn_degrees))
            here, _, left = self._try([[Pose(_STRIDE * math.cos(h), _STRIDE * math.sin(h))] for h in headings])
            verdicts = dict(zip(("forward", "left", "right"), right_steps(here - left), strict=True))
            right = [verdicts.get(candidates[index].id, False) for index in moves]
            if any(candidates[index].id not in verdicts for index in moves):  # the policy offers chunks
                _, lengths, ends = self._try(paths := [candidates[index].path for index in moves])
                turns = np.array([path[-1].yaw for path in paths])
                right = right_chunks(here - left, turns, lengths, here - ends).tolist()
            right = [good and here > 2 * _STRIDE for good in right]
            knows_a_way = here < radius or any(verdicts.values())
        else:
            paths = [candidates[index].path for index in moves]
            here, lengths, left = self._try([*paths, *self._passed_over(candidates)])
            right = right_waypoints(here, lengths, left, radius).tolist()[: len(moves)]
            knows_a_way = math.isfinite(here)
        stops = [index for index, c in enumerate(candidates) if c.stop and here < radius]
        found = sorted(stops + [index for index, good in zip(moves, right, strict=True) if good])
        return NONE_RIGHT if knows_a_way and not found else found

    def _passed_over(self, candidates: Sequence[Candidate]) -> list[Sequence[Pose]]:
        """The paths that were proposed here and that the policy left out. Its own moves are judged against them."""
        pose, proposed = self._proposed
        offered = {candidate.id for candidate in candidates}
        return [one.path for one in proposed if pose == self.pose and not one.stop and one.id not in offered]

    def whereabouts(self) -> Pose:
        return self.pose.relative_to(self._origin)

    def sensed(self) -> FloorMap:
        self._floor = self._floor.sensing(self.whereabouts(), self.sights)
        return self._floor

    def reference_route(self) -> list[Pose]:
        return self._route_from(self._places[0], 0)

    def onward_route(self) -> list[Pose]:
        return self._route_from(self.pose, self._due)

    def map_origin(self) -> Pose:
        return self._origin

    def _route_from(self, start: Pose, due: int) -> list[Pose]:
        """The teacher's route from `start`, in the episode's frame."""
        corners = [np.array(start[:3]), *self._corners[due:]]
        corners.append(self._goals[self._sim.distances(corners[-1:], self._goals).argmin()])
        line = _dense(np.concatenate([corners[:1], *(self._sim.path(a, b) for a, b in pairwise(corners))]))
        return [Pose(*point).relative_to(self._origin) for point in line.tolist()]

    def _places_in_sight(self, reach: float) -> PlacesInSight:
        route = np.array(self._route_from(self.pose, self._due))[:, :3]
        return PlacesInSight(self.whereabouts(), self.sights, route, reach, self._robots_map())

    def _robots_map(self) -> FloorMap | None:
        """The map of the robot's driver, if one runs in this trip."""
        return None

    def _may_stop(self, way: Sequence[Pose], margin: float) -> bool:
        """Whether the teacher would accept STOP at the end of a way."""
        walked = _dense(np.array([self.pose[:3], *(compose(self._origin, point)[:3] for point in way)]))
        passed = self._passing(self._due, walked) == len(self._corners)
        return passed and self._to_goal(walked[-1:])[0] < self._episode.radius - margin

    def right_way(self, reach: float) -> Legs | None:
        if self._may_stop((), 0.0):
            return Legs((), stop=True)
        way = self._places_in_sight(reach).right_way()
        return way and replace(way, stop=bool(self._may_stop(way.points, _STRIDE)))

    def wrong_way(self, reach: float, rng: random.Random) -> Legs | None:
        return self._places_in_sight(reach).wrong_way(rng)

    def execute(self, candidate: Candidate, index: int) -> MotionEnd:
        self.move(candidate.path)
        self._step += 1
        self._previous = (candidate, index)
        return "arrived"

    def stop_here(self) -> None:
        self._stopped = True

    def move(self, path: Sequence[Pose]) -> None:
        """Slide along a path that is relative to the agent's pose."""
        yaw = wrap_angle(self.pose.yaw + path[-1].yaw)
        for x, y, z in self._sim.walk(self.pose[:3], strides_along(self.pose, [path]))[0].tolist():
            self._reach(Pose(x, y, z, yaw))

    def _reach(self, pose: Pose) -> None:
        self.pose, self._due = pose, self._passing(self._due, np.array([pose[:3]]))
        # Small moves of a driven base are merged, since nDTW depends on how densely a path is sampled.
        if len(self._places) > 1 and math.dist(pose[:3], self._places[-2][:3]) < _STRIDE - 0.01:
            self._places.pop()
        if pose[:3] != self._places[-1][:3]:
            self._places.append(pose)

    def metrics(self) -> dict[str, float]:
        """nDTW is on straight-line distances, as VLN-CE defines it; the rest is geodesic."""
        episode, places = self._episode, np.array(self._places)[:, :3]
        reference = np.array(episode.reference)
        if not episode.dense_reference:
            corners = self._sim.snap(reference)
            legs = [self._sim.path(a, b) for a, b in pairwise(corners[np.isfinite(corners).all(1)])]
            reference = _dense(np.concatenate([places[:1], *legs]))
        length = float(np.linalg.norm(np.diff(places, axis=0), axis=1).sum())
        to_goal = self._to_goal(places)
        apart = np.linalg.norm(places[:, None] - reference, axis=-1)
        return path_metrics(apart, length, self._shortest, episode.radius, to_goal)

    def trajectory(self) -> list[Any]:
        """The places passed, as VLN-CE's submissions give them: in Habitat's axes, heading anticlockwise from -z."""
        steps = [
            {"position": to_habitat(place[:3]).tolist(), "heading": wrap_angle(place.yaw - math.pi / 2), "stop": False}
            for place in self._places
        ]
        steps[-1]["stop"] = self._stopped
        return steps
