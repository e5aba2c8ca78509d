"""The disturbances. One that has a beginning comes while the robot drives, after a seeded distance."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from askwise_policies.geometry import Pose, compose
from askwise_robot.control.path_follower import Velocity
from benchmarks.disturbances.hardware import Hardware, Solid, as_boxes


class Disturbance(NamedTuple):
    arrange: Callable[[Hardware], None]
    cause: str = ""  # for a fault that may end the trip, the words that name it


def _once_under_way(base: Hardware, act: Callable[[float], object], ready: Callable[[], bool] = lambda: True) -> None:
    """From then on, `act` is given the seconds since it began."""
    after = base.rng.uniform(0.4, 2.0)
    began: list[float] = []

    def script() -> None:
        if not began and base.metres > after and base.velocity.linear > 0.25 and ready():
            began.append(base.seconds)
            base.due = False
        if began:
            act(base.seconds - began[0])

    base.script, base.due = script, True


def _box(place: Pose, width: float, height: float) -> Solid:
    return place.x - width / 2, place.y - width / 2, place.x + width / 2, place.y + width / 2, height


def _visit(base: Hardware, seconds: float, width: float, height: float, ahead: float, walks: bool = False) -> None:
    """Something comes into the robot's way for so long. A person walks in and out, and never into the robot."""
    spot: list[Pose] = []

    def act(since: float) -> None:
        spot[:] = spot or [compose(base.pose, Pose(ahead))]
        aside = min(since - 0.8, 0.0) + max(since - 0.8 - seconds, 0.0) if walks else 0.0
        box = _box(compose(spot[0], Pose(0.0, aside)), width, height)
        if since > seconds + (3 if walks else 0):
            base.visitor = None
        elif base.gap(base.pose, as_boxes([box])) > 0.1:
            base.visitor = box

    _once_under_way(base, act, lambda: base.gap(compose(base.pose, Pose(ahead)), base.solids) > 0.1)


def _setting(**changes: object) -> Callable[[Hardware], None]:
    return lambda base: vars(base).update(changes)


def _later(seconds: float = math.inf, **changes: object) -> Callable[[Hardware], None]:
    def arrange(base: Hardware) -> None:
        before = {name: getattr(base, name) for name in changes}
        _once_under_way(base, lambda since: vars(base).update(changes if since < seconds else before))

    return arrange


def _slip(base: Hardware) -> None:
    base.drift = 0.003
    base.script = lambda: setattr(base, "grip", base.rng.uniform(0.85, 1.0))


def _noise(base: Hardware) -> None:
    def spoil(depth: np.ndarray) -> np.ndarray:
        noisy = depth * (1 + base.rng.normal(0, 0.01, depth.shape))
        return np.where(base.rng.random(depth.shape) < 0.002, base.rng.uniform(0.2, 1.0, depth.shape), noisy)

    base.spoil_depth = spoil


def _dropouts(base: Hardware) -> None:
    def spoil(depth: np.ndarray) -> np.ndarray:
        lost = base.rng.random(depth.shape) < (1.0 if base.velocity.linear and base.rng.random() < 0.02 else 0.15)
        return np.where(lost, np.nan, depth)

    base.spoil_depth = spoil


def _late(base: Hardware) -> None:
    base.delay = 0.25
    _later(1.0, silent=True)(base)


def _restart(base: Hardware) -> None:
    _once_under_way(base, lambda since: setattr(base, "restart", base.restart or not since))


def _frozen_camera(base: Hardware) -> None:
    held: list[np.ndarray] = []

    def spoil(depth: np.ndarray) -> np.ndarray:
        held[:] = held or [depth]
        return held[0]

    _later(spoil_depth=spoil)(base)


KINDS = {
    "none": Disturbance(lambda _: None),
    "passer-by": Disturbance(lambda base: _visit(base, 3.0, 0.4, 1.7, 1.0, walks=True)),
    "person who stays": Disturbance(lambda base: _visit(base, 40.0, 0.4, 1.7, 1.0, walks=True)),
    "moved chair": Disturbance(lambda base: _visit(base, math.inf, 0.45, 0.45, 1.0)),
    "dead band": Disturbance(_setting(dead_band=Velocity(0.1, 0.15))),
    "drift and slip": Disturbance(_slip),
    "depth noise": Disturbance(_noise),
    "depth dropouts": Disturbance(_dropouts),
    "late frames": Disturbance(_late),
    "teleoperation": Disturbance(_later(2.0, joystick=Velocity(0.0, 0.6))),
    "driver restart": Disturbance(_restart),
    "dead camera": Disturbance(_later(spoil_depth=lambda depth: depth * np.nan), "dead"),
    "frozen camera": Disturbance(_frozen_camera, "frozen"),
    "depth in millimetres": Disturbance(_later(spoil_depth=lambda depth: depth * 1000), "millimetres"),
    "frozen odometry": Disturbance(_later(counts=0.0), "odometry is stuck"),
}
