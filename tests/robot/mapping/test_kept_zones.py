"""No restart of the driver or of odometry lets the robot drive without its keep-out zones."""

import shutil
from pathlib import Path

import pytest

from askwise import InputError
from askwise_policies import Pose
from askwise_robot.control.senses import Senses
from askwise_robot.control.settings import DriveSettings
from askwise_robot.mapping.kept_zones import KeptZones
from askwise_robot.mapping.zones import Zone, Zones

CORNERS = [[4.0, 0.0], [5.0, 0.0], [5.0, 1.0]]
HERE = Pose(2.0, 1.0, yaw=0.5)


def started(path, pose, frame="odom"):
    zones = Zones()
    kept = KeptZones(zones, path)
    kept.update(frame, pose)
    return zones, kept


def with_stairs(path, pose=HERE):
    zones, kept = started(path, pose)
    zones.put("stairs", Zone.polygon(CORNERS))
    zones.put("mat", Zone.polygon(CORNERS, clear=True))
    zones.put("mask", Zone.of_points([(1, 1)]))
    kept.update("odom", pose)
    return zones, kept


@pytest.fixture
def path(tmp_path):
    return tmp_path / "zones" / "zones.json"


def test_a_keep_out_zone_is_in_force_again_where_odometry_has_carried_on(path):
    with_stairs(path)
    zones, _ = started(path, HERE)
    assert {name: zone.corners.tolist() for name, zone in zones} == {"stairs": CORNERS} and not zones.doubt
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("before", "after", "frame"),
    [
        (HERE, Pose(), "odom"),
        (HERE, HERE._replace(x=2.2), "odom"),
        (HERE, HERE._replace(yaw=0.7), "odom"),
        (HERE, HERE, "another"),
        (Pose(), Pose(), "odom"),
    ],
)
def test_it_is_unconfirmed_where_odometry_may_have_restarted_also_after_another_restart(path, before, after, frame):
    with_stairs(path, before)
    for _ in range(2):
        zones, _ = started(path, after, frame)
        assert list(zones.unconfirmed) == ["stairs"] and not list(zones) and zones.doubt


def test_the_pose_is_saved_once_the_robot_rests_and_not_as_it_drives(path):
    _, kept = with_stairs(path)
    saved, there = path.read_bytes(), HERE._replace(x=3.0)
    kept.update("odom", there)
    assert path.read_bytes() == saved
    kept.update("odom", there)
    assert not started(path, there)[0].doubt


def test_a_removed_zone_stays_removed(path):
    with_stairs(path)
    zones, kept = started(path, Pose())
    assert zones.remove("stairs") and not zones.doubt
    kept.update("odom", Pose())
    assert not started(path, Pose())[0].doubt


def test_a_robot_without_zones_writes_nothing(path):
    _, kept = started(path, Pose())
    for _ in range(2):
        kept.update("odom", HERE)
    assert not path.parent.exists()


def test_a_damaged_file_is_refused_and_a_failed_write_is_named_and_tried_again(path):
    zones, kept = started(path, HERE)
    path.parent.write_text("a file is in the folder's place")
    zones.put("stairs", Zone.polygon(CORNERS))
    kept.update("odom", HERE)
    assert str(path.parent) in kept.fault
    path.parent.unlink()
    kept.update("odom", HERE)
    assert not kept.fault
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match=r"To start without its keep-out zones, delete .*zones\.json"):
        started(path, HERE)


def test_a_jump_of_odometry_unsettles_a_zone_and_its_first_pose_does_not():
    senses = Senses(DriveSettings(), ())
    senses.zones.put("stairs", Zone.polygon(CORNERS))
    senses.odometry(HERE, "odom", 0.0)
    assert not senses.zones.doubt
    senses.odometry(Pose(), "odom", 0.05)
    assert list(senses.zones.unconfirmed) == ["stairs"]


def test_a_file_of_version_1_opens(tmp_path):
    sample = Path(__file__).parents[2] / "compatibility" / "zones_version_1.json"
    zones, _ = started(Path(shutil.copy(sample, tmp_path)), HERE)
    assert {name: zone.corners.tolist() for name, zone in zones} == {"stairs": CORNERS}
    assert list(zones.unconfirmed) == ["glass"]
