"""The script that Habitat's interpreter runs. Points are in Habitat's axes: y up, and -z ahead at angle 0.

It keeps to Python 3.9, and to calls that habitat-sim 0.2.2, 0.3.3 and 0.3.4 share.
"""

from __future__ import annotations

import importlib
import math
import os
import signal
import sys
from pathlib import Path
from typing import Any

import numpy as np

_SCENES_A_SIMULATOR = 20  # a simulator keeps every scene that it has loaded in memory
_LARGE_SCENE = 5e6  # bytes, above which a scene is not kept beside the next
_STRIDE = 0.25  # metres
_FINE_CELL = 0.025  # metres; a body's contacts are judged to about this


class Habitat:
    """The simulator in Habitat's process. Each method answers the call of that name from `HabitatProcess`."""

    def __init__(self) -> None:
        self._habitat: Any = importlib.import_module("habitat_sim")
        self._magnum: Any = importlib.import_module("magnum")
        self._vector = self._magnum.Vector3
        self._sim: Any = None
        self._room_left = 0
        self._floors: dict[float, Any] = {}  # for each radius of body, where its centre can be

    def version(self) -> dict[str, Any]:
        """The version of habitat-sim."""
        return {"version": self._habitat.__version__}

    def _sensor(self, name: str, kind: Any, size: int, height: float, degrees: float) -> Any:
        spec = self._habitat.CameraSensorSpec()
        spec.uuid, spec.sensor_type, spec.hfov = name, kind, degrees
        spec.resolution, spec.position = self._magnum.Vector2i(size, size), self._vector(0.0, height, 0.0)
        return spec

    def load(self, scene: str, rgb: int, depth: int, height: float, degrees: float, gpu: int) -> dict[str, Any]:
        """Load a scene with this camera, and say whether it has any floor to move on."""
        habitat = self._habitat
        backend, agent = habitat.SimulatorConfiguration(), habitat.agent.AgentConfiguration()
        backend.scene_id, backend.gpu_device_id, backend.enable_physics = scene, gpu, False
        backend.load_semantic_mesh = False  # it is loaded by default, and no sensor here sees it
        agent.sensor_specifications = [
            self._sensor("rgb", habitat.SensorType.COLOR, rgb, height, degrees),
            self._sensor("depth", habitat.SensorType.DEPTH, depth, height, degrees),
        ]
        blind = habitat.agent.AgentConfiguration()  # an agent renders all its sensors, and driving needs only depth
        blind.sensor_specifications = [self._sensor("range", habitat.SensorType.DEPTH, depth, height, degrees)]
        configuration, self._floors = habitat.Configuration(backend, [agent, blind]), {}
        if self._room_left:
            self._sim.reconfigure(configuration)
        else:
            self.close()
            self._sim, self._room_left = habitat.Simulator(configuration), _SCENES_A_SIMULATOR
        self._room_left = 0 if Path(scene).stat().st_size > _LARGE_SCENE else self._room_left - 1
        navmesh = Path(scene).with_suffix(".navmesh")
        if navmesh.exists():  # 0.2.2 replaces one that was baked with other settings than its own
            self._sim.pathfinder.load_nav_mesh(str(navmesh))
        else:
            self._bake(self._sim.pathfinder)
        return {"navigable": bool(self._sim.pathfinder.is_loaded)}

    def _bake(self, pathfinder: Any, **changes: float) -> None:
        settings = self._habitat.NavMeshSettings()
        settings.set_defaults()
        settings.cell_height = 0.04  # with the default 0.2, the agent hovers and can climb onto a bed
        for name, value in changes.items():
            setattr(settings, name, value)
        self._sim.recompute_navmesh(pathfinder, settings)

    def _sense(self, agent: int, position: np.ndarray, angle: float) -> Any:
        state = self._habitat.AgentState()
        state.position = position.astype(np.float32)
        state.rotation = np.array([0.0, math.sin(angle / 2), 0.0, math.cos(angle / 2)])
        self._sim.get_agent(agent).set_state(state, reset_sensors=False)
        return self._sim.get_sensor_observations(agent)

    def depth(self, position: np.ndarray, angle: float) -> dict[str, Any]:
        """Render only the depth, from one position and angle."""
        return {"depth": np.array(self._sense(1, position, angle)["range"])}

    def render(self, position: np.ndarray, angles: list[float]) -> dict[str, Any]:
        """Render colour and depth from one position, at each angle."""
        frames = []
        for angle in angles:
            seen = self._sense(0, position, angle)
            frames.append((np.array(seen["rgb"][..., :3]), np.array(seen["depth"])))
        return {"rgb": np.stack([rgb for rgb, _ in frames]), "depth": np.stack([depth for _, depth in frames])}

    def snap(self, points: np.ndarray) -> dict[str, Any]:
        """The nearest navigable point to each of these."""
        return {"points": _array([self._sim.pathfinder.snap_point(self._vector(*point)) for point in points.tolist()])}

    def walk(self, start: np.ndarray, strides: np.ndarray) -> dict[str, Any]:
        """For each row of strides, the place after each. The agent slides along what it hits, as in VLN-CE."""
        places = []
        for row in strides.tolist():
            here = self._vector(*start.tolist())
            for stride in row:
                if any(stride):
                    here = self._sim.pathfinder.try_step(here, here + self._vector(*stride))
                places.append(here)
        return {"places": _array(places).reshape(strides.shape)}

    def roll(self, start: np.ndarray, end: np.ndarray, radius: float) -> dict[str, Any]:
        """Where a round body gets to, from the nearest place at which it fits. It does not slide.

        `room` is how far it could go from there in any direction, up to a stride.
        """
        if radius not in self._floors:
            self._floors[radius] = self._habitat.PathFinder()
            fine = {"cell_size": _FINE_CELL, "edge_max_error": 0.7, "detail_sample_dist": 24.0}
            self._bake(self._floors[radius], agent_radius=radius, agent_max_climb=0.1, **fine)
        floor = self._floors[radius]
        if not floor.is_loaded:
            return {"place": np.full(3, np.nan), "room": 0.0}
        here = floor.snap_point(self._vector(*start.tolist()))
        if (start != end).any():
            here = floor.try_step_no_sliding(self._vector(*_array([here])[0].tolist()), self._vector(*end.tolist()))
        place = _array([here])[0]
        room = floor.distance_to_closest_obstacle(self._vector(*place.tolist()), _STRIDE)
        return {"place": place, "room": min(float(room), _STRIDE) if np.isfinite(place).all() else 0.0}

    def _find(self, start: np.ndarray, end: np.ndarray) -> Any:
        path = self._habitat.ShortestPath()
        path.requested_start, path.requested_end = start, end
        self._sim.pathfinder.find_path(path)
        return path

    def distances(self, starts: np.ndarray, ends: np.ndarray) -> dict[str, Any]:
        """The geodesic distance from each start to each end."""
        starts, ends = starts.astype(np.float32), ends.astype(np.float32)
        return {"metres": np.array([[self._find(start, end).geodesic_distance for end in ends] for start in starts])}

    def path(self, start: np.ndarray, end: np.ndarray) -> dict[str, Any]:
        """The corners of the shortest way between two points."""
        return {"points": _array(self._find(start.astype(np.float32), end.astype(np.float32)).points)}

    def close(self) -> None:
        """Close the simulator, if one is open."""
        sim, self._sim = self._sim, None
        if sim is not None:
            sim.close()


def _array(points: list[Any]) -> np.ndarray:
    """Points are NumPy arrays in 0.2.2 and Magnum vectors in 0.3.x."""
    return np.array([[point[0], point[1], point[2]] for point in points], dtype=float).reshape(-1, 3)


def main() -> None:
    """Answer calls from standard input until it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its input does
    replies = os.fdopen(int(sys.argv[1]), "wb")  # Habitat prints to standard output
    sys.path.append(str(Path(__file__).parent))
    wire = importlib.import_module("wire")
    sys.path.pop()
    habitat = Habitat()
    while True:
        try:
            call = wire.receive(sys.stdin.buffer)
        except EOFError:
            habitat.close()
            return
        wire.send(replies, getattr(habitat, call.pop("call"))(**call))


if __name__ == "__main__":
    main()
