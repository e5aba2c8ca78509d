"""Surveyed houses as a world, with each picture replaced by what the vision network makes of it."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from askwise_policies import STOP, Candidate, Observation, View
from askwise_policies.follower.vision import caption
from askwise_policies.geometry import Pose, wrap_angle
from askwise_robot.action_spaces.waypoints import VIEWS
from askwise_robot.perception.panorama import picture_at
from askwise_sim.training.labels import DIRECTION_WORDS, STOP_WORDS
from askwise_sim.training.survey import Survey
from askwise_sim.world import Episode, Trip, World
from askwise_sim.worlds.habitat.episodes import HabitatEpisode
from askwise_sim.worlds.habitat.teachers import right_waypoints

_HEADINGS = [view * math.tau / VIEWS for view in range(VIEWS)]


class _House:
    def __init__(self, survey: Survey, see: Callable[[np.ndarray], np.ndarray]) -> None:
        self.moves = [range(a, b) for a, b in pairwise(survey.first_move.tolist())]
        ways = [
            picture_at(p, survey.aims[m]) for p, moves in zip(survey.panoramas, self.moves, strict=True) for m in moves
        ]
        around = [picture_at(panorama, heading) for panorama in survey.panoramas for heading in _HEADINGS]
        seen = see(np.array(ways + around))
        looks = [(caption(row, DIRECTION_WORDS), row) for row in seen]
        self.ways = looks[: len(ways)]
        self.views = [looks[start : start + VIEWS] for start in range(len(ways), len(looks), VIEWS)]
        anywhere = seen[len(ways) :].reshape(len(self.views), VIEWS, -1).max(1)
        self.stops = [Candidate(STOP.id, STOP.label, caption=caption(row, STOP_WORDS)) for row in anywhere]
        self.ends, self.places = [Pose(*end) for end in survey.ends.tolist()], survey.places.tolist()
        self.survey = survey._replace(panoramas=np.zeros(0))


class SurveyedWorld(World):
    """A world that replays surveyed houses, so that it needs no renderer."""

    action_space, side_by_side = "waypoints", True
    episodes: list[HabitatEpisode]

    def __init__(self) -> None:
        self.episodes = []
        self._starts: dict[str, tuple[_House, int]] = {}

    def add(self, survey: Survey, episodes: list[HabitatEpisode], see: Callable[[np.ndarray], np.ndarray]) -> None:
        """Add a house with its episodes. `see` turns its panoramas into features."""
        house = _House(survey, see)
        self._starts |= {episode.id: (house, number) for number, episode in enumerate(episodes)}
        self.episodes += episodes

    def start(self, episode: Episode) -> Trip:
        assert isinstance(episode, HabitatEpisode)
        return _SurveyedTrip(episode, *self._starts[episode.id])


class _SurveyedTrip(Trip):
    def __init__(self, episode: HabitatEpisode, house: _House, number: int) -> None:
        self._house, self._radius, self._goal = house, episode.radius, house.survey.goals[number]
        self._visits, self._yaw = [int(house.survey.starts[number])], episode.yaw
        self._origin = self._pose()
        self._previous: tuple[Candidate | None, int] = (None, -1)

    def _pose(self) -> Pose:
        x, y, _ = self._house.places[self._visits[-1]]
        return Pose(x, y, 0.0, self._yaw)

    def _left(self) -> float:
        return float(self._house.survey.from_places[self._visits[-1], self._goal])

    def observe(self) -> Observation:
        house, place, facing = self._house, self._visits[-1], Pose(yaw=self._yaw)
        moves = [Candidate("", "", (house.ends[m].relative_to(facing),), *house.ways[m]) for m in house.moves[place]]
        views = [
            View(wrap_angle(h - self._yaw), 0.0, *look) for h, look in zip(_HEADINGS, house.views[place], strict=True)
        ]
        odometry, step = self._pose().relative_to(self._origin), len(self._visits) - 1
        return Observation((*moves, house.stops[place]), tuple(views), odometry, step, *self._previous)

    def teacher(self, candidates: Sequence[Candidate]) -> list[int]:
        survey, moves, here = self._house.survey, self._house.moves[self._visits[-1]], self._left()
        rows = slice(moves.start, moves.stop)
        right = right_waypoints(here, survey.lengths[rows], survey.from_ends[rows, self._goal], self._radius)
        return np.flatnonzero([*right, here < self._radius or not right.any()]).tolist()

    def execute(self, candidate: Candidate, index: int) -> None:
        move = self._house.moves[self._visits[-1]][index]
        self._visits.append(int(self._house.survey.leads_to[move]))
        self._yaw, self._previous = self._house.ends[move].yaw, (candidate, index)

    def metrics(self) -> dict[str, float]:
        return {"success": float(self._left() < self._radius), "nav_error": self._left()}

    def trajectory(self) -> list[Any]:
        return [self._house.places[place] for place in self._visits]
