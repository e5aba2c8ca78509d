"""What a robot can tell about its own step, as the inputs of a concept model. Training and the node share it."""

import math
import pkgutil
import re
import runpy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from askwise.conformal.asking.trail import returning
from askwise.errors import InputError
from askwise_policies import DEMO_BUNDLE, STOP, Candidate, Observation, Pose
from askwise_robot.trip.steps import whereabouts

DEMO_CONCEPTS = DEMO_BUNDLE.with_name("step_concepts")
_FLOOR = 1e-4  # of a probability whose logarithm is taken
_FILLERS = frozenset(("a", "and", "at", "by", "in", "near", "nearby", "next", "of", "the", "then", "to"))
OwnCues = Callable[[str, Observation, np.ndarray], Mapping[str, float]]  # from the instruction and the probabilities


def load_function(name: str) -> Callable[..., Any]:
    """Load a user's function that is named as FILE.py:FUNCTION or MODULE:FUNCTION."""
    source, _, inner = name.rpartition(":")
    try:
        found = runpy.run_path(source)[inner] if source.endswith(".py") else pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f"cannot load {name}: {error!r}. Write FILE.py:FUNCTION or MODULE:FUNCTION.") from None
    if not callable(found):
        raise InputError(f"{name} is not a function. Write FILE.py:FUNCTION or MODULE:FUNCTION.")
    return found


def named_numbers(function: Callable[..., Mapping[str, float]], *arguments: Any) -> dict[str, float]:
    """Call a user's function, and check that it returns numbers by name."""
    title = getattr(function, "__name__", "the function")
    try:
        values = {str(name): float(value) for name, value in function(*arguments).items()}
    except Exception as error:
        raise InputError(f"{title} must return a dict of numbers or booleans, and failed: {error!r}") from None
    if bad := [name for name, value in values.items() if not math.isfinite(value)]:
        raise InputError(f"{title} gave {values[bad[0]]} for {bad[0]!r}, which must be finite.")
    return values


class _Past(NamedTuple):
    place: Pose
    probabilities: np.ndarray
    asked: bool


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) - _FILLERS


def _share(words: set[str], among: set[str]) -> float:
    return len(words & among) / max(len(words), 1)


def _surprise(probability: float) -> float:
    return -math.log(max(probability, _FLOOR))


class StepCues:
    """One episode's cues. Give it every step in order; a step that is given again replaces the earlier one."""

    def __init__(self, instruction: str, own: OwnCues | None = None) -> None:
        self._instruction, self._own = instruction, own
        self._clauses = [words for words in map(_words, re.split(r"[.,;]| and ", instruction)) if words] or [set()]
        self._past: list[_Past] = []
        self._executed: list[int] = []

    def at(
        self, observation: Observation, probabilities: Sequence[float] | np.ndarray, asks: bool, ids: Sequence[str] = ()
    ) -> dict[str, float]:
        """The cues of one step, by name.

        Args:
            observation: What the robot sensed.
            probabilities: The policy's probability of each candidate.
            asks: Whether the robot asks here. It affects only the cues of later steps.
            ids: The ids of the candidates that were scored. The robot publishes nothing else about a policy's own
                candidates, so here those lead nowhere and have no caption.
        """
        if ids and list(ids) != [one.id for one in observation.candidates]:
            known = {one.id: one for one in (STOP, *observation.candidates)}
            scored = tuple(known.get(name) or Candidate(name, name, (Pose(),)) for name in ids)
            observation = replace(observation, candidates=scored)
        step, chances = observation.step, np.array(probabilities, dtype=float)
        if step > len(self._past):
            raise InputError("the earlier steps of this trip were not heard.")
        if not len(chances) == len(observation.candidates) > 0 or not np.isfinite(chances).all():
            raise InputError("the step needs one probability for each of the observation's candidates.")
        if step and not 0 <= observation.previous_index < len(self._past[step - 1].probabilities):
            raise InputError("the observation does not say which action was executed before it.")
        self._executed[max(step - 1, 0) :] = [observation.previous_index] if step else []
        self._past[step:] = [_Past(observation.odometry, chances, asks)]
        ranked = [observation.candidates[index] for index in np.argsort(-chances, kind="stable")]
        cues = self._policy(observation.candidates, chances) | self._sights(observation, ranked) | self._history()
        if self._own:
            cues |= named_numbers(self._own, self._instruction, observation, chances.copy())
        return {"doubt": 1 - float(chances.max())} | {f"cue_{name}": float(value) for name, value in cues.items()}

    def _policy(self, candidates: Sequence[Candidate], chances: np.ndarray) -> dict[str, float]:
        stop, _, ends = whereabouts(candidates, self._past[-1].place)
        visited = returning(np.array([past.place[:3] for past in self._past]), ends)
        best, second = int(chances.argmax()), np.sort(chances)[:-1].max(initial=0.0)
        move = candidates[best].path[-1] if candidates[best].path else Pose()
        return {
            "margin": _surprise(second) - _surprise(chances[best]),
            "entropy": sum(chance * _surprise(chance) for chance in chances),
            "candidates": len(candidates),
            "stops": best in stop,
            "stop_surprise": _surprise(chances[stop].sum()),
            "returns": visited[best],
            "return_surprise": _surprise(chances[visited].sum()),
            "move_length": math.hypot(move.x, move.y),
            "move_turn": abs(math.atan2(move.y, move.x)),
        }

    def _sights(self, observation: Observation, ranked: Sequence[Candidate]) -> dict[str, float]:
        """By the words that the captions share with the instruction, and with its last clause, the goal."""
        goal, said = self._clauses[-1], set().union(*self._clauses)
        first, second, *_ = (*(_words(candidate.caption) for candidate in ranked), set())
        things = {thing.strip() for view in observation.views for thing in view.caption.split(",")}
        exits = [c.caption.split(",")[0].removesuffix(" nearby") for c in ranked if c.caption.startswith("door")]
        return {
            "goal_ahead": _share(goal, first),
            "goal_in_sight": max((_share(_words(thing), goal) for thing in things), default=0.0),
            "goal_nearby": max((_share(_words(t), goal) for t in things if t.endswith("nearby")), default=0.0),
            "said_ahead": _share(first, said),
            "said_second": _share(second, said),
            "top_two_alike": len(first & second) / max(len(first | second), 1),
            "door_ahead": ranked[0].caption.startswith("door"),
            "doors": len(exits),
            "doors_alike": len(exits) - len(set(exits)),
        }

    def _history(self) -> dict[str, float]:
        *before, now = self._past
        steps = list(zip(before, self._executed, strict=True))
        since_help = max((number + 1 for number, past in enumerate(before) if past.asked), default=0)
        risks = [_surprise(past.probabilities[action]) for past, action in steps[since_help:]]
        overruled = [action != past.probabilities.argmax() for past, action in steps]
        return {
            "step": len(before),
            "clauses": len(self._clauses),
            "progress": len(before) / len(self._clauses),
            "from_start": math.dist(now.place[:3], self._past[0].place[:3]),
            "steps_alone": len(risks),
            "risk_alone": sum(risks),
            "last_risk": sum(risks[-1:]),
            "overruled": sum(overruled),
            "just_overruled": sum(overruled[-1:]),
        }
