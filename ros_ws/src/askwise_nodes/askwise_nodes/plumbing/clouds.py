"""Points on the floor: from a LaserScan, and to the PointCloud2 that the driver publishes."""

from array import array

import numpy as np
from sensor_msgs.msg import LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.readings import ScanReading

_FIELDS = [PointField(name=name, offset=4 * at, datatype=PointField.FLOAT32, count=1) for at, name in enumerate("xyz")]


def reading_from_scan(scan: LaserScan, mount: np.ndarray, settings: DriveSettings) -> ScanReading:
    angles, limits = (scan.angle_min, scan.angle_increment), (scan.range_min, scan.range_max)
    return ScanReading(np.array(scan.ranges, dtype=float), angles, limits, mount, settings)


def cloud_message(header: Header, points: np.ndarray) -> PointCloud2:
    data = np.column_stack([points, np.zeros(len(points))]).astype("<f4").tobytes()
    size = {"height": 1, "width": len(points), "point_step": 12, "row_step": len(data)}
    return PointCloud2(header=header, fields=_FIELDS, data=array("B", data), is_dense=True, **size)
