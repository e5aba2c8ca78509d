"""A robot's stop, sensors, localisation, disk and battery, as the rows of its card."""

import math
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from askwise_robot.trip.wording import STOP_IS_PRESSED

LOW_DISK = 200e6  # bytes
LOW_BATTERY = 0.15
DISABLING = ("driver", "stop", "sensor")  # the topics that forbid a trip while they are bad
_PRESSED = "pressed"


class Check(NamedTuple):
    """`topic` is a code, and `name` is for people. A "bad" check calls a person."""

    topic: Literal["driver", "stop", "sensor", "zones", "localisation", "disk", "battery"]
    name: str
    level: Literal["ok", "unknown", "warn", "bad"]
    text: str

    @property
    def cause(self) -> str:
        """What is wrong, for a reader who does not see the row."""
        if (self.topic, self.text) == ("stop", _PRESSED):
            return STOP_IS_PRESSED
        return f"{self.name.lower()}: {self.text}" if self.topic in ("sensor", "battery") else self.text


def checks(
    driver: Any, memory: Any, recorder: Any, battery: Any, simulated: bool, absent: Collection[str]
) -> list[Check]:
    """From the latest DriverStatus, MemoryStatus, RecorderStatus and BatteryState, each of which may be None.

    `absent` names the nodes that do not run now, whose last status is therefore out of date.
    """
    if driver is None and simulated:
        body = [Check("sensor", "Body", "unknown", "simulated, with no stop or sensors")]
    elif driver is None:
        body = [Check("stop", "Emergency stop", "unknown", "no driver has reported")]
    elif "driver" in absent:
        body = [Check("driver", "Driver", "bad", "the driver has stopped running")]
    else:
        body = [_stop(driver), *map(_sensor, driver.sensors), *_zones(driver, memory)]
    rows = [*body, _localisation(memory), _disk(recorder, "recorder" in absent)]
    return rows if battery is None and simulated else [*rows, _battery(battery)]


def _stop(driver: Any) -> Check:
    if driver.estop == driver.ESTOP_RELEASED:
        return Check("stop", "Emergency stop", "ok", "released")
    if driver.estop == driver.ESTOP_PRESSED:
        return Check("stop", "Emergency stop", "bad", _PRESSED)
    if driver.estop == driver.ESTOP_NONE:
        return Check("stop", "Emergency stop", "unknown", "it is declared to have none")
    return Check("stop", "Emergency stop", "bad", driver.estop_message)


def _sensor(sensor: Any) -> Check:
    """A robot that is blinded or touched may be free in a moment, and asks if it is not."""
    name = sensor.name[:1].upper() + sensor.name[1:]
    if sensor.state == sensor.OK:
        return Check("sensor", name, "ok", "working")
    if sensor.state == sensor.STALE:
        return Check("sensor", name, "bad", "its readings have stopped coming")
    return Check("sensor", name, "warn" if sensor.state in (sensor.BLIND, sensor.TRIGGERED) else "bad", sensor.message)


def _zones(driver: Any, memory: Any) -> list[Check]:
    """A row only while something is amiss. Memory places the zones that it knows as the next trip begins."""
    if driver.zones_unconfirmed:
        level: Any = "warn" if memory is not None and memory.state == memory.READY else "bad"
        return [Check("zones", "Keep-out zones", level, driver.zones_unconfirmed)]
    if driver.zones_unsaved:
        return [Check("zones", "Keep-out zones", "warn", f"a restart would lose them: {driver.zones_unsaved}")]
    return []


def _localisation(memory: Any) -> Check:
    if memory is None or (memory.state == memory.OFF and not memory.reason):
        return Check("localisation", "Localisation", "unknown", "not used, as memory is off")
    if memory.state == memory.READY:
        return Check("localisation", "Localisation", "ok", "it knows where it is")
    if memory.state == memory.UNWRITTEN:
        return Check("disk", "Memory", "bad", memory.reason)
    level: Any = "bad" if memory.state == memory.MISMATCH else "warn"  # with no map frame it still learns
    return Check("localisation", "Localisation", level, memory.reason)


def _disk(recorder: Any, stopped: bool) -> Check:
    if recorder is None:
        return Check("disk", "Disk", "unknown", "no recorder runs, so trips are not kept")
    if stopped:
        return Check("disk", "Disk", "bad", "the recorder has stopped running, so trips are not kept")
    if recorder.fault:
        return Check("disk", "Disk", "bad", recorder.fault)
    if recorder.free_bytes < LOW_DISK:
        return Check("disk", "Disk", "bad", f"the disk is nearly full, with {recorder.free_bytes / 1e6:.0f} MB free")
    return Check("disk", "Disk", "ok", f"{recorder.free_bytes / 1e9:.1f} GB free")


def _battery(battery: Any) -> Check:
    if battery is None or not math.isfinite(battery.percentage):
        return Check("battery", "Battery", "unknown", "not reported")
    # The message asks for 0 to 1, and some bases, the TurtleBot3 among them, send 0 to 100.
    share = battery.percentage / 100 if battery.percentage > 1.01 else battery.percentage
    if battery.power_supply_status == battery.POWER_SUPPLY_STATUS_CHARGING:
        return Check("battery", "Battery", "ok", f"{share:.0%}, charging")
    if share < LOW_BATTERY:
        return Check("battery", "Battery", "bad", f"low, at {share:.0%}")
    return Check("battery", "Battery", "ok", f"{share:.0%}")
