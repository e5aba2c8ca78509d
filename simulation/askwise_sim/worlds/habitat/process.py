"""Askwise's side of the Habitat process. Points here have z up: (x, y, z) is Habitat's (x, -z, y)."""

import math
import os
import select
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise_robot.action_spaces.proposing import Sight
from askwise_robot.perception.sensors import OPTICAL, Camera
from askwise_sim.worlds.habitat import wire

_PATIENCE = 600.0  # seconds for one call; baking a large scene's navmesh takes minutes
_OUR_ENVIRONMENT = ("PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP")  # would put our NumPy before Habitat's


def from_habitat(points: ArrayLike) -> np.ndarray:
    """Convert points from Habitat's axes to ours."""
    return np.asarray(points, dtype=float)[..., [0, 2, 1]] * (1, -1, 1)


def to_habitat(points: ArrayLike) -> np.ndarray:
    """Convert points from our axes to Habitat's."""
    return np.asarray(points, dtype=float)[..., [0, 2, 1]] * (1, 1, -1)


class Rig(NamedTuple):
    """A level RGB-D camera with square images, above the agent's feet."""

    rgb: int  # pixels a side
    depth: int
    height: float  # metres
    degrees: float = 90.0

    def camera(self, yaw: float = 0.0) -> Camera:
        """The camera's geometry when it is turned by `yaw` from straight ahead."""
        focal, cos, sin = 0.5 / math.tan(math.radians(self.degrees) / 2), math.cos(yaw), math.sin(yaw)
        body = np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, self.height], [0, 0, 0, 1]])
        return Camera(focal, focal, 0.5, 0.5, body @ OPTICAL)


class HabitatProcess:
    """One simulator with one scene loaded. After a crash the next `load` starts another."""

    def __init__(self, python: PathLike, rig: Rig, gpu: int = -1) -> None:
        self._python, self.rig, self._gpu = python, rig, gpu
        self._scene: Path | None = None
        self._start()

    def _start(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by the finalizer)
        reading, writing = os.pipe()
        self._replies = os.fdopen(reading, "rb")
        quiet = {"MAGNUM_LOG": "quiet", "HABITAT_SIM_LOG": "quiet"}
        try:
            self._child = subprocess.Popen(
                [os.fspath(self._python), str(Path(__file__).with_name("worker.py")), str(writing)],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                pass_fds=(writing,),
                env=quiet | {name: value for name, value in os.environ.items() if name not in _OUR_ENVIRONMENT},
            )
        except OSError as error:
            self._replies.close()
            self._log.close()
            raise InputError(
                f"{self._python}: cannot be run ({error.strerror}). Name the Python that has habitat-sim."
            ) from None
        finally:
            os.close(writing)
        self.close = weakref.finalize(self, _stop, self._child, self._replies, self._log)
        self.version: str = self._call("version")["version"]

    @property
    def pid(self) -> int:
        """The id of Habitat's process."""
        return self._child.pid

    def _call(self, call: str, **arguments: Any) -> dict[str, Any]:
        assert self._child.stdin
        if not self.close.alive:
            raise InputError("Habitat is no longer running.")
        try:
            wire.send(self._child.stdin, {"call": call, **arguments})
            if select.select([self._replies], [], [], _PATIENCE)[0]:
                return wire.receive(self._replies)
            ending = f"gave no answer for {_PATIENCE:g} s"
        except (EOFError, BrokenPipeError):
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(5)
            code = self._child.returncode or 0
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 4000))
        last = " | ".join(self._log.read().decode(errors="replace").strip().splitlines()[-3:])
        scene, self._scene = self._scene, None
        self.close()
        if call == "version":
            raise InputError(
                f"{self._python}: cannot import habitat_sim: it {ending}. Name the Python of your Habitat "
                f"environment (docs/habitat.md says how to make one). It said: {last or 'nothing'}"
            )
        raise InputError(f"Habitat {ending} during '{call}' in {scene}. It said: {last or 'nothing'}")

    def load(self, scene: Path) -> None:
        """Load a scene, unless it is loaded already."""
        if scene == self._scene:
            return
        if not self.close.alive:
            self._start()
        self._scene = scene
        if not self._call("load", scene=str(scene), gpu=self._gpu, **self.rig._asdict())["navigable"]:
            self._scene = None
            raise InputError(
                f"{scene}: has no floor to walk on. Habitat reads a glb as Z up, unless a .stage_config.json beside "
                "it says otherwise."
            )

    def look(self, position: ArrayLike, yaw: float, turns: Sequence[float] = (0.0,)) -> list[Sight]:
        """What the camera sees when turned by each angle from `yaw`."""
        angles = [yaw + turn - math.pi / 2 for turn in turns]
        frames = self._call("render", position=to_habitat(position), angles=angles)
        return list(map(Sight, frames["rgb"], _in_metres(frames["depth"]), map(self.rig.camera, turns)))

    def depth(self, position: ArrayLike, yaw: float) -> Sight:
        """What `look` gives with an empty picture, at about half its cost."""
        depth = self._call("depth", position=to_habitat(position), angle=yaw - math.pi / 2)["depth"]
        return Sight(np.zeros((0, 0, 3), np.uint8), _in_metres(depth), self.rig.camera())

    def snap(self, points: ArrayLike) -> np.ndarray:
        """The nearest navigable points; NaN where none is near."""
        return from_habitat(self._call("snap", points=to_habitat(points))["points"])

    def walk(self, start: ArrayLike, strides: np.ndarray) -> np.ndarray:
        """Try several sequences of strides, (tries, strides, 3), from one place.

        Returns the place after each stride.
        """
        return from_habitat(self._call("walk", start=to_habitat(start), strides=to_habitat(strides))["places"])

    def roll(self, start: ArrayLike, end: ArrayLike, radius: float) -> tuple[list[float], float]:
        """Where a round body gets to without sliding, from the nearest place at which it fits; NaN if there is none.

        It also gives the metres that the body could then go in any direction without touching.
        """
        rolled = self._call("roll", start=to_habitat(start), end=to_habitat(end), radius=radius)
        return from_habitat(rolled["place"]).tolist(), rolled["room"]

    def distances(self, starts: ArrayLike, ends: ArrayLike) -> np.ndarray:
        """The geodesic distance from each start to each end. It is infinite where there is no way."""
        return self._call("distances", starts=to_habitat(starts), ends=to_habitat(ends))["metres"]

    def path(self, start: ArrayLike, end: ArrayLike) -> np.ndarray:
        """The corners of the shortest way between two points."""
        return from_habitat(self._call("path", start=to_habitat(start), end=to_habitat(end))["points"])


def _in_metres(depth: np.ndarray) -> np.ndarray:
    """Habitat writes 0 where a ray meets nothing."""
    return np.where(depth > 0, depth, np.float32("nan"))


def _stop(child: "subprocess.Popen[bytes]", *files: IO[bytes]) -> None:
    assert child.stdin
    for file in (child.stdin, *files):
        with suppress(OSError):
            file.close()
    try:
        child.wait(5)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
