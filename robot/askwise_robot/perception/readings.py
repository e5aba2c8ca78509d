"""What one depth image or laser scan shows: what is in the way, and what it proves to be free.

Points are in the base frame, with z measured from the floor.
"""

import math
from functools import cached_property

import numpy as np

from askwise.errors import InputError
from askwise_robot.control.settings import DriveSettings
from askwise_robot.mapping import evidence as seen
from askwise_robot.mapping.evidence import LAYERS, RANGE, RINGS, Evidence
from askwise_robot.perception.depth_fan import Fan, as_bits, fan_of
from askwise_robot.perception.floor_tilt import levelled
from askwise_robot.perception.sensors import Camera, agreeing, place, require_optical, thinned

_NEAR = 4.0  # metres within which `obstacles` lie
_CONE = math.radians(35)  # to each side of straight ahead, the directions in which a sensor must show something
_AHEAD = math.radians(12)
_BEYOND = 0.02  # metres past a place that a ray must reach, to show that it is free
_FLOOR_NOISE = 0.005  # metres of height, for each metre of range
_LOW = 0.15  # metres of height below which a point may be the floor's noise, or the foot of a wall
_NO_DATA, _LEVEL, _SOLID, _BELOW, _HOLE = range(5)  # what a pixel shows


class Reading:
    """What one frame of a range sensor shows."""

    values: np.ndarray  # as they came, to tell a sensor that repeats itself
    eye: np.ndarray  # where the sensor is
    evidence: Evidence
    lone = np.zeros((0, 3))  # returns that are either noise or something thin
    veiled: np.ndarray  # the bearings ahead in which it shows nothing, even close by
    why_veiled: str
    blind = ""  # why it shows nothing at all
    covered = False  # it is blind as it would be with something very near, which is no fault

    @property
    def obstacles(self) -> np.ndarray:
        """The nearest thing in each direction, as (count, 3) points."""
        raise NotImplementedError

    @property
    def ahead(self) -> float:
        """Metres to the nearest thing that is about straight ahead, however far."""
        raise NotImplementedError


class DepthReading(Reading):
    """One depth image. Raises `InputError` for a mount that cannot be right.

    Args:
        depth: Metres along the optical axis.
        camera: Its lens and mount.
        settings: The heights that count.
        forward: Whether it is the camera that must see the floor ahead. Any other may face anywhere.
    """

    def __init__(self, depth: np.ndarray, camera: Camera, settings: DriveSettings, forward: bool = True) -> None:
        self.values, stride = thinned(depth)
        self.eye, self._settings = camera.mount[:3, 3], settings
        if forward:
            require_optical(camera)
        self.fan = fan = fan_of(depth.shape, stride, camera, settings)
        if forward and not (fan.faces_forward and math.isfinite(fan.sees_from[-1])):
            raise InputError(f"by its mount it sees no floor within {_NEAR:g} m ahead. Check the mount and camera_info")
        sure = agreeing(self.values, settings.min_obstacle_points)
        z = np.where(sure, self.values, np.float32(np.nan))
        self._judge_health(sure, z)
        if (mount := levelled(camera.mount, fan, z, settings.max_step_down)) is not None:
            fan = fan_of(depth.shape, stride, camera._replace(mount=mount), settings)
        self._tilted_fan = fan
        self._reach, self._height = fan.level * z, fan.up * z + np.float32(fan.eye[2])
        kinds = self._kinds(sure)
        self._solid = (kinds == _SOLID) & (self._height <= settings.max_obstacle_height)
        self._judge_floor(kinds)
        table = np.append(kinds, np.uint8(_NO_DATA)).take(fan.pixels)
        self._find_veil(table)
        self.evidence = self._evidence(fan, table, z)

    def _judge_health(self, sure: np.ndarray, z: np.ndarray) -> None:
        share = np.count_nonzero(sure) / sure.size
        if share < self._settings.min_valid_share or not share:
            self.blind = f"only {share:.0%} of its readings are valid. It is dead or covered, or too close to something"
            self.covered = True
        elif (nearest := float(np.fmin.reduce(z, None))) > 50:
            self.blind = f"its nearest pixel is {nearest:.0f} m away, so it looks like millimetres. 32FC1 is in metres"
        elif (farthest := float(np.fmax.reduce(z, None))) < 0.03:
            self.blind = f"its farthest pixel is {farthest:.3f} m away. It is covered, or its depth is in other units"

    def _kinds(self, sure: np.ndarray) -> np.ndarray:
        noise, settings, height = np.float32(_FLOOR_NOISE) * self._reach, self._settings, self._height
        above, below = height > settings.min_obstacle_height + noise, height < -settings.max_step_down - noise
        kinds = (sure & ~above & ~below).view(np.uint8) * np.uint8(_LEVEL)
        kinds[above & ((height > _LOW) | _with_a_neighbour(above))] = _SOLID
        kinds[below & _with_a_neighbour(below)] = _BELOW
        if not sure.all():
            kinds[~_wide(~_wide(~sure))] = _HOLE
        return kinds

    def _judge_floor(self, kinds: np.ndarray) -> None:
        """By the pixels that should show the nearest floor."""
        fan = self.fan
        expected = fan.up * (float(fan.nearest_floor.min(initial=_NEAR)) + 1.5) < -fan.eye[2] * fan.level
        shown = kinds[expected]
        level, below = np.count_nonzero(shown == _LEVEL), shown == _BELOW
        self.floor_is_lower = bool(np.count_nonzero(below) > level)
        self.sees_floor = bool(level > 0.05 * len(shown)) and not self.floor_is_lower
        self.why_lower = ""
        if self.floor_is_lower:
            lower = -np.quantile(self._height[expected][below], 0.1)  # the feet of things on that floor are higher
            self.why_lower = (
                f"sees the floor {lower:.2f} m lower than its mount puts it. If "
                "there is no drop ahead, check base_height, camera_mount, camera_info and the depth's units"
            )

    def _find_veil(self, table: np.ndarray) -> None:
        """What spoils the nearest floor in view may stand anywhere between there and the lens."""
        fan = self._tilted_fan
        columns = np.arange(len(fan.bearings))
        # A stereo camera has a band without depth at one side.
        inner = np.abs(fan.bearings - fan.middle) < 0.8 * fan.half_width
        veiled = (table[fan.lowest_row, columns] == _HOLE) & inner & (np.cos(fan.bearings) > math.cos(_CONE))
        near = fan.nearest_floor < 1.05 * self._settings.blind_range * fan.level.max()
        if near.any():  # it cannot read the nearest floor in view, so the first that it can is what counts
            row = fan.floor_rows[1, min(fan.near_rings, len(RINGS) - 1)]
            veiled &= ~near | (table[row] == _HOLE)
        self.veiled = fan.bearings[veiled]
        self.veil_floor = np.maximum(fan.nearest_floor[veiled], self._settings.blind_range)  # metres from the lens
        # Dark floor ends below the horizon, and a thing that is too near to read goes on above it.
        self.veil_is_low = (table[: fan.horizon_row + 1, veiled] % _HOLE != _NO_DATA).any(0)
        self._unread = inner & (table[fan.lowest_row, columns] == _HOLE)
        self._unread &= (table[: fan.horizon_row + 1] % _HOLE == _NO_DATA).all(0)
        self.why_veiled = "shows no floor ahead. Something may be very near, or the floor is dark or shiny"

    def _evidence(self, fan: Fan, table: np.ndarray, z: np.ndarray) -> Evidence:
        # A stray pixel is no obstacle, but hides what is behind it.
        stray = (self.values > 0) & (self.values < np.inf)
        reaches = np.append(np.where(stray, fan.level * self.values, np.float32(np.nan)), np.float32(0)).take(
            fan.pixels
        )
        count = max(1, int(np.searchsorted(RINGS, np.fmax.reduce(reaches, None) + 0.1)))
        rings = RINGS[:count, None]
        floor = _floor(fan, table, reaches, count)

        # Nothing comes back from open air, nor from a black or too near thing. So a ray with no return counts only as
        # far as the floor is seen under it, and not close to the lens.
        feet = np.append(self._height < _LOW, False).take(fan.pixels) & ((table == _LEVEL) | (table == _SOLID))
        shown = (floor == seen.LEVEL) | (floor == seen.GLIMPSED)
        floor_reach = np.maximum(np.where(shown, rings + 2 * _BEYOND, 0).max(0), np.where(feet, reaches, 0).max(0))
        far = np.where(np.isnan(reaches), floor_reach.astype(np.float32), reaches)
        far[table == _LEVEL] = np.inf  # it went under all that counts
        near = np.where(table == _HOLE, np.float32(0), far)
        split = min(fan.near_rings, count)
        least = [_least(near, fan.powers, fan.runs[..., :split]), _least(far, fan.powers, fan.runs[..., split:count])]
        free = as_bits(np.concatenate(least, axis=1) > rings + np.float32(_BEYOND))

        struck = np.flatnonzero(self._solid & (self._reach < RANGE))
        struck = struck[np.argsort(-self._reach.take(struck))]
        depth, settings = z.take(struck), self._settings
        hits = np.column_stack([fan.x.take(struck) * depth, fan.y.take(struck) * depth]) + fan.eye[:2]
        span = settings.max_obstacle_height - settings.min_obstacle_height
        layers = ((self._height.take(struck) - settings.min_obstacle_height) * (LAYERS / span)).astype(np.uint16)
        bits = np.uint16(1) << np.minimum(layers, LAYERS - 1)
        return Evidence(fan.eye[:2], fan.middle, fan.step, free, floor, fan.in_view[:count], hits, bits)

    def too_near(self) -> np.ndarray | None:
        """Where something may stand that is too near to be read, as it gives no depth from the floor to the horizon.

        For each ring close to the lens and each bearing, these are the layers in view. None if there is no such place.
        """
        fan = self._tilted_fan
        return fan.in_view[: fan.near_rings] * self._unread if self._unread.any() else None

    @cached_property
    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        """For each bearing, the pixel of the nearest obstacle, and its range."""
        pixels = self._tilted_fan.pixels
        reaches = np.append(np.where(self._solid, self._reach, np.inf), np.inf).take(pixels)
        return pixels[reaches.argmin(0), np.arange(pixels.shape[1])], reaches.min(0)

    @property
    def obstacles(self) -> np.ndarray:
        fan, (pixels, reaches) = self._tilted_fan, self._nearest
        pixels = pixels[reaches < _NEAR]
        rays = np.column_stack([part.take(pixels) for part in (fan.x, fan.y, fan.up)])
        return np.asarray(rays * self.values.take(pixels)[:, None] + fan.eye)

    @property
    def ahead(self) -> float:
        return float(self._nearest[1][np.cos(self._tilted_fan.bearings) > math.cos(_AHEAD)].min(initial=math.inf))


def _floor(fan: Fan, table: np.ndarray, reaches: np.ndarray, count: int) -> np.ndarray:
    """For each ring and bearing, what the two rays that would land on either side of it say of the floor."""
    rows, resolved = fan.floor_rows[:, :count], fan.resolved[:count, None]
    kinds = table[rows]
    nearer, further = (kinds == _LEVEL) | ((kinds == _SOLID) & (reaches[rows] > RINGS[:count, None]))
    floor = np.zeros(nearer.shape, np.uint8)
    floor[nearer & (further | (~resolved & (kinds[1] % _HOLE == _NO_DATA)))] = seen.GLIMPSED
    floor[nearer & further & resolved] = seen.LEVEL
    floor[(kinds[0] == _BELOW) & ~resolved] = seen.FAR_DROP
    floor[(kinds == _BELOW).any(0) & (kinds[0] != _SOLID) & resolved] = seen.DROP
    # A hole is dark floor only behind something that was read. Otherwise it may be a thing before the lens.
    behind = np.logical_or.accumulate(table % _HOLE != _NO_DATA, axis=0)[rows[0]]
    floor[(kinds[0] == _HOLE) & behind & resolved & (rows[0] < len(table) - 1)[:, None]] = seen.DARK
    return floor


def _least(reaches: np.ndarray, powers: int, runs: np.ndarray) -> np.ndarray:
    """For each layer, ring and bearing, the shortest of the rays that pass there. This is a sparse table."""
    minima = np.empty((powers, *reaches.shape), np.float32)
    minima[0] = reaches
    for power in range(1, powers):
        half = 1 << (power - 1)
        np.minimum(minima[power - 1, :-half], minima[power - 1, half:], out=minima[power, :-half])
    minima = minima.reshape(-1, reaches.shape[1])
    return np.asarray(np.minimum(minima.take(runs[0], axis=0), minima.take(runs[1], axis=0)))


class ScanReading(Reading):
    """The plane is free as far as a ray goes before it returns. `angles` are the first ray's, and the step."""

    def __init__(
        self,
        ranges: np.ndarray,
        angles: tuple[float, float],
        limits: tuple[float, float],
        mount: np.ndarray,
        settings: DriveSettings,
    ) -> None:
        (first, step), (nearest, farthest) = angles, limits
        if not (len(ranges) and nearest < farthest and math.isfinite(first + step) and 1e-5 < abs(step) < 1):
            raise InputError("its range limits or angles are not set")
        self.values, self.eye, self._mount, self._angles = ranges, mount[:3, 3], mount, angles
        circle = np.full(max(len(ranges), round(math.tau / abs(step))), np.nan)
        circle[: len(ranges)] = np.where(np.isneginf(ranges), max(nearest, 0.05), ranges)  # REP 117
        circle = np.where(circle >= farthest, np.inf, np.where((circle >= nearest) & (circle > 0), circle, np.nan))
        shown = np.minimum(circle, farthest) if settings.open_space else np.where(np.isinf(circle), np.nan, circle)

        hits = np.flatnonzero(circle < RANGE)
        hits = hits[np.argsort(-circle[hits])]
        x, y = circle[hits] * np.cos(first + step * hits), circle[hits] * np.sin(first + step * hits)
        points, count = place(mount[:3, :3], x, y, 0 * x) + self.eye, settings.min_obstacle_points
        beside = circle[(hits + np.arange(1 - count, count)[:, None]) % len(circle)]
        many = (np.abs(beside - circle[hits]) < 0.1 + 0.1 * circle[hits]).sum(0) >= count
        self._obstacles = points[many & (circle[hits] < _NEAR)]
        self.lone = points[~many & (circle[hits] < _NEAR)]

        bearings = np.radians(np.arange(360) - 179.5)
        rays = self._rays(bearings, len(circle))
        # A ray that reaches the laser's range counts as free. Whether that may be driven on, `veiled` says.
        reaches = np.nan_to_num(_least_of_three(circle)[rays], nan=0.0, posinf=RANGE)
        rings = RINGS[: max(1, int(np.searchsorted(RINGS, reaches.max()))), None]
        free = ((reaches > rings + _BEYOND) & (rings > nearest)) * np.uint16(seen.PLANE)
        bits = np.full(np.count_nonzero(many), seen.PLANE, np.uint16)
        self.evidence = Evidence(self.eye[:2], 0.0, math.tau / 360, free, None, None, points[many, :2], bits)

        returns = _least_of_three(shown)[rays]
        self._ahead = float(returns[(np.abs(bearings) < _AHEAD) & (returns < farthest)].min(initial=math.inf))
        self.veiled = bearings[np.isnan(returns) & (np.abs(bearings) < _CONE)]
        advice = "If nothing is within its range, set open_space" if np.isinf(circle).any() else "Is it covered?"
        self.why_veiled = f"has no returns from straight ahead. {advice}"
        if (share := np.count_nonzero(np.isfinite(shown)) / len(ranges)) < settings.min_valid_share or not share:
            self.blind = f"only {share:.0%} of its readings are returns, so it may be dead. {advice}"

    @property
    def obstacles(self) -> np.ndarray:
        return np.asarray(self._obstacles)

    @property
    def ahead(self) -> float:
        return self._ahead

    def _rays(self, bearings: np.ndarray, count: int) -> np.ndarray:
        """The ray that looks along each bearing of the base."""
        x, y, _ = place(self._mount.T[:3, :3], np.cos(bearings), np.sin(bearings), 0 * bearings).T
        first, step = self._angles
        turned = (np.arctan2(y, x) - first) * math.copysign(1, step) % math.tau
        return np.asarray(np.round(turned / abs(step)).astype(int) % count)


def _least_of_three(circle: np.ndarray) -> np.ndarray:
    return np.asarray(np.fmin(circle, np.fmin(np.roll(circle, 1), np.roll(circle, -1))))


def _with_a_neighbour(mask: np.ndarray) -> np.ndarray:
    """Whether the pixel to the left or the right is in `mask`."""
    beside = np.zeros_like(mask)
    beside[:, 1:] = mask[:, :-1]
    beside[:, :-1] |= mask[:, 1:]
    return beside


def _wide(mask: np.ndarray) -> np.ndarray:
    """The pixels whose neighbours are all in `mask` too."""
    rows = mask.copy()
    rows[1:] &= mask[:-1]
    rows[:-1] &= mask[1:]
    both = rows.copy()
    both[:, 1:] &= rows[:, :-1]
    both[:, :-1] &= rows[:, 1:]
    return both
