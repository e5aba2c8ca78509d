"""The parts of `make gazebo`, and one short trip in Gazebo itself."""

import json
import math
import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from benchmarks.gazebo.house import House
from benchmarks.gazebo.saved_run import SavedRun
from benchmarks.gazebo.simulated_operator import best_candidate, places_to_point_at
from benchmarks.gazebo.trips import Moment, TripRecord
from PIL import Image

from askwise import InputError
from askwise_policies import Pose
from ros.launch_files import commands

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(tmp_path):
    """Two rooms of 4 by 4 m, with a door at the top of the wall between them."""
    picture = np.zeros((82, 162), np.uint8)
    picture[1:-1, 1:-1] = 254
    picture[25:, 80:82] = 0
    Image.fromarray(picture).save(tmp_path / "map.pgm")
    (tmp_path / "map.yaml").write_text("image: map.pgm\nresolution: 0.05\norigin: [-4.05, 0, 0]\nfree_thresh: 0.196\n")
    places = {"bed": {"x": -2, "y": 1, "room": "bedroom"}, "desk": {"x": 2, "y": 1, "room": "study"}}
    (tmp_path / "places.json").write_text(json.dumps(places))
    return tmp_path


def test_a_way_goes_through_the_door(folder):
    house = House(folder)
    assert 2 * math.hypot(2, 2.15) < house.metres((-2, 1), "desk") < 7.5
    assert not house.in_sight((-2, 1), (2, 1)) and house.in_sight((-2, 3.5), (2, 3.5))
    first, second = islice(house.errands(0), 2)
    assert {first.start, first.goal} == {"bed", "desk"} and second[:2] == (first.goal, first.start)


def test_the_operator_points_only_at_what_is_in_sight_and_says_stop_only_at_the_goal(folder):
    house = House(folder)
    (place, stop), *nearer = places_to_point_at(house, Pose(-2, 1), "desk", 6)
    assert not stop and place.x < 3 and place.y > 1.9 and nearer
    place, stop = next(places_to_point_at(house, Pose(2, 3, 0, -math.pi / 2), "desk", 6))
    assert stop and place[:2] == pytest.approx((2, 0), abs=0.06)
    ends = [Pose(1, 0), Pose(1, 1), None]
    assert [best_candidate(house, at, "desk", ends) for at in (Pose(-2, 1), Pose(2, 1.5))] == [1, 2]


def test_a_place_inside_a_wall_is_refused(folder):
    (folder / "places.json").write_text(json.dumps({"hook": {"x": 0, "y": 1}}))
    with pytest.raises(InputError, match="'hook' is off the map, or within"):
        House(folder)


def test_the_launch_file_starts_cold_with_the_robots_shape():
    listed = commands("turtlebot3.launch.yaml")
    assert {"target_success:=0.9", "action_space:=waypoints"} <= set(listed["navigator"])
    assert {"obstacle_sensors:=both", "depth:=camera/depth_image"} <= set(listed["driver"])
    assert all(any(word.endswith("turtlebot3.yaml") for word in command) for command in listed.values())


def test_saved_trips_are_taken_up_and_never_joined_to_another_run(folder):
    settings = {"house": str(folder), "seed": 0, "launch arguments": {}}
    moments = [Moment(float(t), Pose(t, 1), np.full((4, 4, 3), t, np.uint8), Pose(2, 1) if t else None) for t in (0, 1)]
    trip = TripRecord(
        next(House(folder).errands(0)), True, moments, ["sofa"], np.True_, "STOP was chosen", 3, 0.2, 41.0
    )
    SavedRun(folder / "out/trips", settings, afresh=False).save("helped-1", trip)
    command = [
        sys.executable,
        "-m",
        "benchmarks.gazebo",
        "no simulator",
        folder,
        "--build",
        folder / "out",
        "--trips=1",
    ]
    paths = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": paths}, check=True)
    summary = json.loads((folder / "out/summary.json").read_text())
    assert [summary[key] for key in ("trips", "arrived", "collisions", "alone")] == [1, 1, 1, None]
    with pytest.raises(InputError, match="differ from this run in their seed"):
        SavedRun(folder / "out/trips", settings | {"seed": 1}, afresh=False)
    assert SavedRun(folder / "out/trips", settings | {"seed": 1}, afresh=True).load("helped-1") is None


@pytest.mark.full
def test_a_trip_in_gazebo(tmp_path):
    if not (simulator := os.environ.get("GAZEBO_SIMULATOR")) or not (house := os.environ.get("GAZEBO_HOUSE")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set GAZEBO_SIMULATOR and GAZEBO_HOUSE")
    command = [sys.executable, "-m", "benchmarks.gazebo", simulator, house, "--trips", "1"]
    paths = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    subprocess.run([*command, "--build", tmp_path], cwd=ROOT, env=os.environ | {"PYTHONPATH": paths}, check=True)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["trips"], summary["arrived"], summary["collisions"]) == (1, 1, 0) and summary["asks_per_episode"]
    assert Image.open(tmp_path / "trip.gif").n_frames > 10
