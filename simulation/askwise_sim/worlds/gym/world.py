"""Any Gymnasium environment with discrete actions. Each seed is a route."""

import hashlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any, Literal, get_args

import numpy as np

from askwise.conditions import Conditions
from askwise.errors import InputError, import_extra, warn
from askwise.io.limits import MAX_ACTIONS
from askwise_policies import Candidate, Observation, Pose, View
from askwise_robot.trip.codes import MotionEnd
from askwise_sim.world import NONE_RIGHT, Episode, Trip, World

GymSuccess = Literal["info", "reward", "termination", "survival"]
_MAX_STEPS = 500  # for an environment that states no limit


def split_seeds(split: str, count: int) -> range:
    """Consecutive seeds, which start at a hash of the split's name."""
    first = int.from_bytes(hashlib.sha256(split.encode()).digest()[:4], "big") >> 2
    return range(first, first + count)


class GymWorld(World):
    """A Gymnasium environment with discrete actions, as a world.

    Its `info` may hold `teacher`, the right action or a list of them, and `pose`, the agent's x, y and yaw.

    A text among the observation's entries is the instruction. The other entries are flattened, as by
    `gymnasium.spaces.flatten`, into the features of one view. An observation that is a picture is also given as `rgb`.

    Args:
        env: The environment, or its id. `reset(seed=...)` must repeat an episode.
        seeds: One seed for each episode.
        success: What counts as success. "info" reads `is_success` or `success` in the last `info`. "reward" is
            terminating with a positive reward, "termination" is terminating at all, and "survival" is lasting until
            truncation.
    """

    action_space = "gym"

    def __init__(self, env: Any, seeds: Iterable[int], success: GymSuccess = "info") -> None:
        self._spaces = import_extra("gymnasium", "gym").spaces
        self.env = env = _make(env) if isinstance(env, str) else env
        self._name = name = env.spec.id if env.spec else type(env.unwrapped).__name__
        if not isinstance(env.action_space, self._spaces.Discrete) or env.action_space.n > MAX_ACTIONS:
            raise InputError(f"{name} must have up to {MAX_ACTIONS} discrete actions, and has {env.action_space}.")
        if success not in get_args(GymSuccess):
            raise InputError(f"success is one of {', '.join(get_args(GymSuccess))}, not {success!r}.")
        self.success, self.first_action = success, int(env.action_space.start)
        names = {one.value: one.name for one in getattr(env.unwrapped, "actions", ()) if hasattr(one, "name")}
        self.candidates = tuple(
            Candidate(str(action), names.get(action, f"action {action}"), (Pose(),))
            for action in range(self.first_action, self.first_action + int(env.action_space.n))
        )
        judged = "" if success == "info" else f" judged by {success}"
        self.described = Conditions(world="gym", scenes=name + judged, success="reported")
        self._seeds = {f"{name}/{seed}": int(seed) for seed in seeds}
        if not self._seeds or min(self._seeds.values()) < 0:
            raise InputError("a Gymnasium world needs at least one seed, and none may be negative.")
        seen, info = self._reset(next(iter(self._seeds.values())))
        if "teacher" not in info:
            warn(f"{name} gives no info['teacher'], so its steps get no labels and nobody answers.", "no_teacher")
        texts = [key for key, value in seen.items() if isinstance(value, str)] if isinstance(seen, Mapping) else []
        self._numbers = (
            {key: part for key, part in env.observation_space.items() if key not in texts} if texts else None
        )
        self.episodes, limits = [], [env.spec and env.spec.max_episode_steps]
        for route, seed in self._seeds.items():
            seen = self._reset(seed)[0] if texts else {}
            self.episodes.append(Episode(route, name, route, " ".join(seen[key] for key in texts)))
            limits.append(getattr(env.unwrapped, "max_steps", None))
        self.max_steps = limits[0] or max(filter(None, limits), default=_MAX_STEPS)

    def _reset(self, seed: int) -> tuple[Any, dict[str, Any]]:
        with redirect_stdout(sys.stderr):  # which keeps --json clean
            return self.env.reset(seed=seed)

    def start(self, episode: Episode) -> Trip:
        return _GymTrip(self, *self._reset(self._seeds[episode.id]))

    def features(self, seen: Any) -> np.ndarray:
        """Flatten `seen`, an observation of the environment, into one vector."""
        if self._numbers is None:
            return np.array(self._spaces.flatten(self.env.observation_space, seen), np.float32)
        parts = (self._spaces.flatten(space, seen[key]) for key, space in self._numbers.items())
        return np.concatenate([np.zeros(0), *parts], dtype=np.float32)

    def succeeded(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool:
        """Whether an episode succeeded, from its last `reward`, `terminated` and `info`."""
        if self.success != "info":
            return {"reward": terminated and reward > 0, "termination": terminated, "survival": not terminated}[
                self.success
            ]
        verdict = info.get("is_success", info.get("success"))
        if verdict is None and terminated:
            raise InputError(
                f"{self._name} ended an episode with no info['is_success']. Say what counts as success with "
                "--gym-success: reward, termination or survival."
            )
        return bool(verdict)

    def close(self) -> None:
        self.env.close()


class _GymTrip(Trip):
    def __init__(self, world: GymWorld, seen: Any, info: dict[str, Any]) -> None:
        self._world, self._seen, self._info, self._origin = world, seen, info, _pose(info)
        self._taken: list[int] = []
        self._return, self._success = 0.0, False

    def observe(self) -> Observation:
        world, seen, last = self._world, self._seen, self._taken[-1] if self._taken else -1
        picture = isinstance(seen, np.ndarray) and seen.dtype == np.uint8 and seen.shape[2:] == (3,)
        return Observation(
            world.candidates,
            (View(0.0, features=world.features(seen)),),
            _pose(self._info).relative_to(self._origin),
            len(self._taken),
            world.candidates[last] if self._taken else None,
            last,
            seen.copy() if picture else None,
        )

    def teacher(self, candidates: Sequence[Candidate]) -> list[int]:
        given = self._info.get("teacher")
        right = set() if given is None else {str(int(action)) for action in np.ravel(given)}
        if unknown := right - {candidate.id for candidate in self._world.candidates}:
            raise InputError(f"info['teacher'] holds {min(unknown)}, which is not an action of this environment.")
        offered = [index for index, candidate in enumerate(candidates) if candidate.id in right]
        return NONE_RIGHT if given is NONE_RIGHT or (right and not offered) else offered

    def execute(self, candidate: Candidate, index: int) -> MotionEnd | None:
        world = self._world
        if candidate not in world.candidates:
            raise InputError(f"the policy chose {candidate.id!r}, which is not an action of this environment.")
        with redirect_stdout(sys.stderr):
            self._seen, reward, terminated, truncated, self._info = world.env.step(int(candidate.id))
        self._taken.append(int(candidate.id) - world.first_action)
        self._return += float(reward)
        if not (terminated or truncated):
            return None
        self._success = world.succeeded(float(reward), bool(terminated), self._info)
        return "world_ended"

    def metrics(self) -> dict[str, float]:
        return {"success": float(self._success), "return": self._return}

    def trajectory(self) -> list[Any]:
        return [index + self._world.first_action for index in self._taken]


def _pose(info: dict[str, Any]) -> Pose:
    x, y, yaw = map(float, info.get("pose", (0, 0, 0)))
    return Pose(x, y, 0.0, yaw)


def _make(name: str) -> Any:
    gymnasium = import_extra("gymnasium", "gym")
    try:
        with redirect_stdout(sys.stderr):
            if name.startswith("BabyAI-"):
                from askwise_sim.worlds.gym.babyai import BotTeacher

                return BotTeacher(gymnasium.make(name))
            return gymnasium.make(name)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise InputError(
            f"cannot make {name}: {str(error).rstrip('.')}. An environment of another package is MODULE:ID."
        ) from None
