"""One cycle of the driver in which a 640 by 480 depth image arrives, beside its control period."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from askwise_policies import Pose
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.senses import CAMERA, Senses
from askwise_robot.control.supervisor import Drive
from askwise_robot.perception.readings import DepthReading
from benchmarks.disturbances.hardware import ROUND, Hardware
from benchmarks.speed.timing import Row, at_most

_WALLS = [(5, -3, 5.1, 3, 2.5), (-2.1, -3, -2, 3, 2.5), (-2, 3, 5, 3.1, 2.5), (-2, -3.1, 5, -3, 2.5)]
_FURNITURE = [(1.5, 0.45, 2.1, 1.4, 0.8), (2.4, -1.6, 3.2, -0.7, 0.45)]
_ROBOT = replace(
    ROUND, lens=(0.15, 0.0, 0.25), degrees=87.0, pixels=(480, 640), declares=(("max_obstacle_height", 0.4),)
)
_PATH = [Pose(2.7, 0.0), Pose(3.3, 1.0, 0.0, 2.5)]
_TICKS_A_FRAME = 6  # rendering takes far longer than the driver does


def driver() -> Iterator[Row]:
    """It drives between furniture and turns. A cycle reads the image, updates the map, and checks the way."""
    base = Hardware(_WALLS + _FURNITURE, Pose(), _ROBOT)
    base.noise = 0.002
    period = 1 / base.settings.rate
    senses = Senses(base.settings, [CAMERA])
    drive = Drive(senses, Pose(), "odom", _PATH, 0.0)
    cycles, velocity, ticks = [], Velocity(), 0
    while not drive.halt:
        base.roll(velocity, period)
        sight = base.sight() if ticks % _TICKS_A_FRAME == 0 else None
        ticks += 1
        start = time.process_time()
        senses.odometry(base.odometry(), "odom", base.seconds)
        if sight and sight.depth is not None:
            senses.sense(CAMERA, DepthReading(sight.depth, sight.camera, base.settings), base.seconds)
        velocity = drive.step(base.seconds)
        if sight:
            cycles.append(time.process_time() - start)
    if drive.halt.motion_end != "arrived":
        raise RuntimeError(f"the drive that was timed did not arrive: {drive.message}")
    for what, share in (("median", 0.5), ("95th percentile", 0.95)):
        seconds = float(np.quantile(cycles, share))
        yield at_most(f"The map's update and the driver's check, {what}", seconds, "A control period", period, 0.5)
