"""Episodes on viewpoint graphs."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, pairwise, product
from typing import Any

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise_policies.geometry import Pose, wrap_angle
from askwise_policies.observation import STOP, Candidate, Observation, View, describe_move
from askwise_robot.pointing.viewpoints import Hops, InSight, SeenGraph, Viewpoint
from askwise_sim.pointable import Pointable
from askwise_sim.world import NONE_RIGHT, Episode, Trip
from askwise_sim.worlds.graph.building import Building, read_building
from askwise_sim.worlds.graph.episodes import GraphEpisode, read_episodes
from askwise_sim.worlds.graph.panoramas import MATTERPORT_VIEWS, Captions, Features, read_captions, read_features
from askwise_sim.worlds.reference import Detour, RoutedWorld, advance, skippable

_TIE = 1e-7  # metres: paths closer in length than this are equally right
_TILT = math.radians(30)


class GraphWorld(RoutedWorld):
    """Episodes on graphs of viewpoints, as in R2R. The candidates are the neighbouring viewpoints, and STOP.

    Args:
        episodes: The episodes.
        buildings: Each scene's graph, by its name.
        captions: The captions of each viewpoint's views, by scene and viewpoint.
        features: The feature vectors of those views, by scene and viewpoint.
    """

    action_space, side_by_side = "graph", True
    episodes: Sequence[GraphEpisode]

    def __init__(
        self,
        episodes: Sequence[GraphEpisode],
        buildings: Mapping[str, Building],
        captions: Captions | None = None,
        features: Features | None = None,
    ) -> None:
        self.episodes = episodes
        self.buildings = buildings
        self.captions = captions
        self.features = features
        self._panoramas = lru_cache(maxsize=1 << 14)(self._panorama)
        self.surroundings = lru_cache(maxsize=1 << 16)(self._surroundings)
        self.right_neighbours = lru_cache(maxsize=1 << 16)(self._right_neighbours)
        for kind, panoramas in (("captions", captions), ("features", features)):
            for scene, building in buildings.items() if panoramas is not None else ():
                lacking = [name for name in building.names if (scene, name) not in (panoramas or ())]
                if lacking:
                    raise InputError(
                        f"the {kind} lack {len(lacking)} viewpoints of scene {scene}, such as {lacking[0]}."
                    )
        for episode in episodes:
            try:
                building = buildings[episode.scene]
                nodes = [building.node(name) for name in episode.path]
                building.shortest_path(nodes[0], nodes[-1])
            except InputError as error:
                raise InputError(f"episode {episode.id}: {error} Check that the graphs fit the episodes.") from None

    @classmethod
    def read(
        cls,
        episodes: PathLike,
        graphs: PathLike,
        captions: PathLike | None = None,
        features: PathLike | None = None,
        feature_size: int | None = None,
    ) -> "GraphWorld":
        """Open a world from its files.

        Args:
            episodes: An R2R or REVERIE episode file.
            graphs: The folder of Matterport's connectivity files.
            captions: A folder with a JSON file of captions for each scene.
            features: A .tsv, .hdf5 or .npz file of feature vectors.
            feature_size: How many numbers of each vector to keep.
        """
        listed = read_episodes(episodes)
        scenes = dict.fromkeys(episode.scene for episode in listed)
        return cls(
            listed,
            {scene: read_building(graphs, scene) for scene in scenes},
            read_captions(captions, scenes) if captions else None,
            read_features(features, scenes, feature_size) if features else None,
        )

    def conditions(self) -> Conditions:
        return Conditions(world="graph", teacher=self.teacher_kind) | self.described

    def detours(self) -> Iterator[Detour]:
        for episode in self.episodes:
            building = self.buildings[episode.scene]
            nodes, apart = [building.node(name) for name in episode.path], building.distances.item
            length, shortest = sum(apart(*hop) for hop in pairwise(nodes)), apart(nodes[0], nodes[-1])
            if length > shortest + episode.radius:
                yield Detour(episode.route, length, shortest)

    def start(self, episode: Episode) -> Trip:
        assert isinstance(episode, GraphEpisode)
        return _GraphTrip(self, episode)

    def _right_neighbours(self, scene: str, node: int, goal: int) -> Sequence[int]:
        """The indices of the right candidates among the world's own, of which STOP is the last."""
        building = self.buildings[scene]
        moves = dict(enumerate(building.neighbours[node]))
        return [len(moves)] if node == goal else _nearest(building, node, goal, moves)

    def _panorama(self, scene: str, node: int) -> tuple[list[View], Callable[[float, float], View]]:
        """This viewpoint's views, and the one that faces a bearing and an elevation. Their headings are bearings."""
        building = self.buildings[scene]
        key = (scene, building.names[node])
        captions = self.captions[key] if self.captions else [""]
        features = self.features[key] if self.features else None
        count = len(features) if features is not None else len(captions) if self.captions else 0
        rows = 3 if count == MATTERPORT_VIEWS else 1
        columns = count // rows

        def facing(bearing: float, elevation: float) -> View:
            row = min(max(round(elevation / _TILT), -1), 1) + 1 if rows == 3 else 0
            index = row * columns + round(bearing / math.tau * columns) % max(columns, 1)
            caption = index if len(captions) == count else round(bearing / math.tau * len(captions)) % len(captions)
            vector = None if features is None else features[index]
            return View(bearing, elevation, captions[caption], vector)

        grid = product(range(rows), range(columns))
        return [facing(math.tau * column / columns, (row - rows // 2) * _TILT) for row, column in grid], facing

    def _surroundings(self, scene: str, node: int, heading: float) -> tuple[tuple[Candidate, ...], tuple[View, ...]]:
        """The candidates and the panorama, from this viewpoint's own views alone."""
        building, (around, facing) = self.buildings[scene], self._panoramas(scene, node)
        views = tuple(
            [View(wrap_angle(heading - bearing), up, text, vector) for bearing, up, text, vector, _ in around]
        )
        here = _pose(building, node, heading)
        candidates = []
        for other in building.neighbours[node]:
            bearing = building.heading(node, other)
            move = _pose(building, other, bearing).relative_to(here)
            view = facing(bearing, math.atan2(move.z, math.hypot(move.x, move.y)))
            candidates.append(
                Candidate(building.names[other], describe_move(move), (move,), view.caption, view.features)
            )
        return (*candidates, STOP), views


def _pose(building: Building, node: int, heading: float) -> Pose:
    x, y, z = building.positions[node]
    return Pose(x, y, z, math.pi / 2 - heading)


def _nearest(building: Building, node: int, goal: int, moves: Mapping[int, int]) -> list[int]:
    """The indices of the `moves` whose viewpoints lie on a shortest way to the goal."""
    apart = building.distances.item
    lengths = {index: apart(node, via) + apart(goal, via) for index, via in moves.items() if via != node}
    limit = apart(goal, node) + _TIE
    return [index for index, length in lengths.items() if length <= limit]


class _GraphTrip(Trip, Pointable):
    def __init__(self, world: GraphWorld, episode: GraphEpisode) -> None:
        self._world, self._episode = world, episode
        self._building = world.buildings[episode.scene]
        self._reference = [self._building.node(name) for name in episode.path]
        self._visits = [(self._reference[0], episode.heading)]
        self._route = [node for node, _ in groupby(self._reference)]  # joined routes name a viewpoint twice running
        last = len(self._route) - 1
        self._due = min(1, last) if world.teacher_kind == "reference" else last  # the next viewpoint to be passed
        self._origin = _pose(self._building, *self._visits[0])
        self._places: dict[int, Pose] = {}  # of the viewpoints seen, in the episode's frame
        self._step = 0
        self._previous: tuple[Candidate | None, int] = (None, -1)
        self._offered: Sequence[Candidate] | None = None  # at this viewpoint

    def observe(self) -> Observation:
        node, heading = self._visits[-1]
        candidates, views = self._world.surroundings(self._episode.scene, node, heading)
        self._offered = candidates
        return Observation(candidates, views, self.whereabouts(), self._step, *self._previous)

    def teacher(self, candidates: Sequence[Candidate]) -> list[int]:
        """STOP at the end of the route; elsewhere the candidates on a shortest way to its next viewpoint."""
        node, goal = self._visits[-1][0], self._route[self._rejoining()]
        if candidates is self._offered:
            return list(self._world.right_neighbours(self._episode.scene, node, goal))
        if node == goal:
            return [index for index, candidate in enumerate(candidates) if candidate.stop] or NONE_RIGHT
        moves = {index: self._building.node(one.id) for index, one in enumerate(candidates) if one.path}
        return _nearest(self._building, node, goal, moves) or NONE_RIGHT

    def _metres(self, node: int) -> list[float]:
        return [self._building.distances.item(node, point) for point in self._route]

    def _rejoining(self) -> int:
        """Where in the reference the teacher is heading. Off the route, it is the nearest point that may come next."""
        node, due = self._visits[-1][0], self._due
        if due == len(self._route) - 1 or node == self._route[due - 1]:
            return due
        later, radius = list(enumerate(self._route))[due:], self._episode.radius
        allowed = [point for point, there in later if point in skippable(due, self._metres(there), radius)]
        return min(allowed, key=self._metres(node).__getitem__)

    def teachers_way(self) -> list[int]:
        """The viewpoints that the teacher would pass from here, this one first."""
        way = [self._visits[-1][0]]
        for point in self._route[self._rejoining() :]:
            way += self._building.shortest_path(way[-1], point)[1:]
        return way

    def execute(self, candidate: Candidate, index: int) -> None:
        """A candidate's id names its viewpoint. A distant one is reached by the shortest path."""
        node, target = self._visits[-1][0], self._building.node(candidate.id)
        adjacent = target in self._building.neighbours[node]
        for hop in [target] if adjacent else self._building.shortest_path(node, target)[1:]:
            self._visits.append((hop, self._building.heading(self._visits[-1][0], hop)))
            if self._due < len(self._route) - 1:
                self._due = advance(self._due, self._metres(hop), self._episode.radius, 0.0)
        self._step += 1
        self._previous, self._offered = (candidate, index), None

    def in_sight(self) -> InSight:
        building, here = self._building, self._visits[-1][0]
        seen, names = building.in_sight(here), building.names
        positions = {names[node]: self._place(node) for node in seen}
        return InSight(names[here], positions, {names[n]: [names[m] for m in building.neighbours[n]] for n in seen})

    def _place(self, node: int) -> Pose:
        if node not in self._places:
            self._places[node] = _pose(self._building, node, 0.0).relative_to(self._origin)
        return self._places[node]

    def whereabouts(self) -> Pose:
        return _pose(self._building, *self._visits[-1]).relative_to(self._origin)

    def sensed(self) -> SeenGraph:
        building, visited = self._building, {node for node, _ in self._visits}
        now, captions = building.in_sight(self._visits[-1][0]), {c.id: c.caption for c in self.observe().candidates}
        seen = {node: n for n, node in enumerate(sorted({one for at in visited for one in building.in_sight(at)}))}
        viewpoints = [
            Viewpoint(name := building.names[n], self._place(n), captions.get(name, ""), n in now, n in visited)
            for n in seen
        ]
        edges = [(seen[a], seen[b]) for a in seen for b in building.neighbours[a] if a < b and b in seen]
        return SeenGraph(viewpoints, edges)

    def reference_route(self) -> list[Pose]:
        return [*map(self._place, self._route)]

    def onward_route(self) -> list[Pose]:
        return [*map(self._place, self.teachers_way())]

    def map_origin(self) -> Pose:
        return self._origin

    def right_way(self, reach: float) -> Hops | None:
        sight, route, names = self.in_sight(), self.teachers_way(), self._building.names
        hops, length = 0, 0.0
        for before, node in pairwise(route):
            length += self._building.distances.item(before, node)
            direct = sight.lengths.get(names[node], math.inf)
            # The robot takes the shortest way to a place, so the operator points no further than the route does too.
            if not math.isclose(direct, length, abs_tol=1e-4) or (hops and direct > reach):
                break
            hops += 1
        return sight.way_to(names[route[hops]], hops == len(route) - 1, reach) if hops else None

    def wrong_way(self, reach: float, rng: random.Random) -> Hops | None:
        sight, right = self.in_sight(), self.right_way(reach)
        places = [name for name, length in sight.lengths.items() if 0 < length <= reach]
        wrong = sorted(set(places).difference(right.ids if right else ()))
        return sight.way_to(rng.choice(wrong), False, reach) if wrong else None

    def metrics(self) -> dict[str, float]:
        return self._building.score([node for node, _ in self._visits], self._reference, self._episode.radius)

    def trajectory(self) -> list[Any]:
        return [[self._building.names[node], heading, 0.0] for node, heading in self._visits]
