"""The trips as a summary, a page and a film."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from askwise.io.report import BLUE, GREEN, ORANGE, Report
from askwise_sim.worlds.habitat.film import write_gif
from benchmarks.gazebo.house import ARRIVAL, House
from benchmarks.gazebo.trips import TripRecord

_ASKING, _MOVING = 1200, 150  # milliseconds a frame


def summary(trips: Sequence[TripRecord]) -> dict[str, Any]:
    def figures(some: Sequence[TripRecord]) -> dict[str, Any]:
        return {
            "trips": len(some),
            "arrived": sum(trip.arrived for trip in some),
            "collisions": sum(len(trip.touched) for trip in some),
            "seconds_per_episode": sum(trip.seconds for trip in some) / len(some),
        }

    helped, alone = [trip for trip in trips if trip.helped], [trip for trip in trips if not trip.helped]
    return {
        "format": "askwise.gazebo_summary",
        "version": 1,
        **figures(helped),
        "asks_per_episode": sum(trip.asks for trip in helped) / len(helped),
        "alone": figures(alone) if alone else None,
    }


def _draw(axes: Axes, house: House, trip: TripRecord, until: int | None = None) -> None:
    moments, goal = trip.moments[:until], house.places[trip.errand.goal]
    corner, cells = house.origin + np.array(house.free.shape) * house.resolution, np.argwhere(house.free)
    extent = (house.origin[0], corner[0], house.origin[1], corner[1])
    axes.imshow(house.free.T, origin="lower", extent=extent, cmap="gray", vmin=-1.5, vmax=1)
    low, high = (house.origin + edge * house.resolution for edge in (cells.min(0) - 4, cells.max(0) + 4))
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xticks=[], yticks=[])
    axes.plot(goal.x, goal.y, "*", color=GREEN, ms=13)
    axes.plot([one.pose.x for one in moments], [one.pose.y for one in moments], color=BLUE)
    for one in moments:
        if one.pointed:
            axes.plot(
                [one.pose.x, one.pointed.x], [one.pose.y, one.pointed.y], "o:", color=ORANGE, markevery=[0], mfc="none"
            )
    axes.plot(*moments[-1].pose[:2], marker=(3, 0, math.degrees(moments[-1].pose.yaw) - 90), color="#222222", ms=8)


def write_report(house: House, trips: Sequence[TripRecord], path: Path) -> None:
    report, total = Report("A TurtleBot3 in Gazebo"), summary(trips)
    report.paragraph(
        f"With a simulated operator who points, {total['arrived']} of {total['trips']} trips arrived, with "
        f"{total['collisions']} collisions and {total['asks_per_episode']:.1f} asks a trip. A trip arrives if the "
        f"robot chooses STOP within {ARRIVAL:g} m of the place, by the simulator's ground truth."
    )
    if alone := total["alone"]:
        report.paragraph(
            f"Alone, {alone['arrived']} of {alone['trips']} arrived, with {alone['collisions']} collisions."
        )
    report.table(
        ("Trip", "Arrived", "Asks", "Metres left", "Seconds", "Touched", "Ending"),
        [
            (
                f"{one.errand.start} to {one.errand.goal}{'' if one.helped else ', alone'}",
                "yes" if one.arrived else "no",
                one.asks if one.helped else None,
                f"{one.metres_left:.1f}",
                round(one.seconds),
                ", ".join(one.touched),
                one.outcome,
            )
            for one in trips
        ],
    )
    for trip in trips:
        with report.figure(
            f"{trip.errand.instruction} ({'With help' if trip.helped else 'Alone'}.)", (4, 2.5)
        ) as figure:
            _draw(figure.add_subplot(), house, trip)
    report.save(path)


def write_film(house: House, trip: TripRecord, path: Path) -> None:
    frames = []
    for count, moment in enumerate(trip.moments, 1):
        figure = Figure((7, 2.9), dpi=96)
        figure.text(0.5, 0.93, f'"{trip.errand.instruction}"', ha="center", fontsize=9.5, parse_math=False)
        doing = "It asks, and the operator points" if moment.pointed else f"{moment.seconds:.0f} s"
        figure.text(0.22, 0.03, doing, ha="center", color=ORANGE if moment.pointed else "#222222", fontsize=9.5)
        figure.add_axes((0.01, 0.11, 0.42, 0.77), xticks=[], yticks=[]).imshow(moment.picture)
        _draw(figure.add_axes((0.44, 0.03, 0.55, 0.85)), house, trip, count)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        frames.append(np.asarray(canvas.buffer_rgba())[..., :3].copy())
    durations = [_ASKING if one.pointed or one is trip.moments[-1] else _MOVING for one in trip.moments]
    write_gif(frames, durations, path)
