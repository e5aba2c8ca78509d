"""A robot's stop, sensors, localisation, disk and battery, as the rows of its card."""

import math
from typing import Any, Literal, NamedTuple

LOW_DISK = 200e6  # bytes
LOW_BATTERY = 0.15


class Check(NamedTuple):
    """`topic` is a code, and `name` is for people. A "bad" check calls a person."""

    topic: Literal["stop", "sensor", "localisation", "disk", "battery"]
    name: str
    level: Literal["ok", "unknown", "warn", "bad"]
    text: str


def checks(driver: Any, memory: Any, recorder: Any, battery: Any, simulated: bool) -> list[Check]:
    """From the latest DriverStatus, MemoryStatus, RecorderStatus and BatteryState, each of which may be None."""
    if driver is None and simulated:
        body = [Check("sensor", "Body", "unknown", "simulated, with no stop or sensors")]
    elif driver is None:
        body = [Check("stop", "Emergency stop", "unknown", "no driver has reported")]
    else:
        body = [_stop(driver), *map(_sensor, getattr(driver, "sensors", ()))]
    rows = [*body, _localisation(memory), _disk(recorder)]
    return rows if battery is None and simulated else [*rows, _battery(battery)]


def _stop(driver: Any) -> Check:
    if driver.estop == driver.ESTOP_RELEASED:
        return Check("stop", "Emergency stop", "ok", "released")
    if driver.estop == driver.ESTOP_PRESSED:
        return Check("stop", "Emergency stop", "bad", "pressed")
    if not getattr(driver, "estop_message", ""):
        return Check("stop", "Emergency stop", "unknown", "it is declared to have none")
    return Check("stop", "Emergency stop", "bad", driver.estop_message or "not heard")


def _sensor(sensor: Any) -> Check:
    """A robot that is blinded or touched may be free in a moment, and asks if it is not."""
    name = sensor.name[:1].upper() + sensor.name[1:]
    if sensor.state == sensor.OK:
        return Check("sensor", name, "ok", "working")
    return Check("sensor", name, "warn" if sensor.state in (sensor.BLIND, sensor.TRIGGERED) else "bad", sensor.message)


def _localisation(memory: Any) -> Check:
    if memory is None or memory.state == memory.OFF:
        return Check("localisation", "Localisation", "unknown", "not used, as memory is off")
    if memory.state == memory.READY:
        return Check("localisation", "Localisation", "ok", "it knows where it is")
    if memory.state == memory.UNWRITTEN:
        return Check("disk", "Memory", "bad", memory.reason)
    level: Any = "warn" if memory.state == memory.NOT_LOCALISED else "bad"  # the first still lets it work
    return Check("localisation", "Localisation", level, memory.reason)


def _disk(recorder: Any) -> Check:
    if recorder is None:
        return Check("disk", "Disk", "unknown", "no recorder runs, so trips are not kept")
    if recorder.fault:
        return Check("disk", "Disk", "bad", recorder.fault)
    if recorder.free_bytes < LOW_DISK:
        return Check("disk", "Disk", "bad", f"nearly full, with {recorder.free_bytes / 1e6:.0f} MB free")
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
