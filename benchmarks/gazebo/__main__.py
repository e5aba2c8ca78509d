import argparse
import json
import signal
from collections.abc import Generator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import rclpy
from rclpy.signals import SignalHandlerOptions

from askwise.io.files import read_json, write_text
from benchmarks.gazebo.house import Errand, House
from benchmarks.gazebo.household import chosen_places
from benchmarks.gazebo.remembering import memory_summary, remembered_trips
from benchmarks.gazebo.report import summary, write_film, write_report
from benchmarks.gazebo.saved_run import SavedRun
from benchmarks.gazebo.trips import Trial, TripRecord
from benchmarks.running import run


def main() -> None:
    parser = argparse.ArgumentParser(prog="make gazebo")
    parser.add_argument("simulator", help="the command that starts the simulator and its bridge")
    parser.add_argument("house", type=Path, help="holds map.yaml, its image, and places.json")
    parser.add_argument("launch", nargs="*", metavar="NAME:=VALUE", help="arguments of turtlebot3.launch.yaml")
    parser.add_argument("--trips", type=int, help="with help and no memory [default: 10, unless --memory is given]")
    parser.add_argument("--memory", type=int, help="with memory [default: 30, unless --trips is given]")
    parser.add_argument("--alone", type=int, default=0, help="without help, between the same places")
    parser.add_argument("--seed", type=int, default=0, help="picks the places")
    parser.add_argument("--build", type=Path, default=Path("build/gazebo"))
    parser.add_argument("--afresh", action="store_true", help="delete the saved trips, and do not go on from them")
    given = parser.parse_intermixed_args()
    if given.trips is None and given.memory is None:
        given.trips, given.memory = 10, 30
    counts = [count for count in (given.trips, given.memory) if count is not None]
    if min(counts) < 1 or given.alone < 0 or not all(":=" in word for word in given.launch):
        parser.error("--trips and --memory must be at least 1, --alone at least 0, and launch arguments NAME:=VALUE")
    if given.alone and not given.trips:
        parser.error("--alone repeats the trips with help, so give --trips too")
    house, arguments = House(given.house), dict(word.split(":=", 1) for word in given.launch)
    settings = {"house": str(given.house.resolve()), "seed": given.seed, "launch arguments": arguments}
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    if given.trips:
        _without_memory(given, house, arguments, settings)
    if given.memory:
        _with_memory(given, house, arguments, settings)


def _without_memory(
    given: argparse.Namespace, house: House, arguments: dict[str, str], settings: dict[str, Any]
) -> None:
    plan = {
        f"{'helped' if helped else 'alone'}-{number}": (errand, helped)
        for helped, count in ((True, given.trips), (False, given.alone))
        for number, errand in enumerate(islice(house.errands(given.seed), count), 1)
    }
    saved = SavedRun(given.build / "trips", settings, given.afresh)
    trips = {name: trip for name in plan if (trip := saved.load(name))}
    if trips:
        print(f"{len(trips)} of the {len(plan)} trips are taken from an earlier run. --afresh makes them again.")
    if left := {name: plan[name] for name in plan if name not in trips}:
        with closing(
            _drive(given, house, {"journal": str(saved.journal), "memory": "false"} | arguments, left)
        ) as driven:
            for name, trip in driven:
                saved.save(name, trip)
                trips[name] = trip
                _report(house, list(trips.values()), given.build)
    ordered = [trips[name] for name in plan]
    _report(house, ordered, given.build)
    write_film(house, next((trip for trip in ordered if trip.arrived), ordered[0]), given.build / "trip.gif")
    print(f"The summary, the report and the film are in {given.build}.")


def _drive(
    given: argparse.Namespace, house: House, arguments: dict[str, str], plan: dict[str, tuple[Errand, bool]]
) -> Generator[tuple[str, TripRecord], None, None]:
    with closing(Trial(given.simulator, house, arguments, given.build)) as trial:
        trial.start()
        for name, (errand, helped) in plan.items():
            trip = trial.run(errand, helped)
            _print(trip)
            yield name, trip


def _with_memory(given: argparse.Namespace, house: House, arguments: dict[str, str], settings: dict[str, Any]) -> None:
    folder, path = given.build / "memory", given.build / "summary.json"
    places, apart = chosen_places(house)
    print(f"With memory, between {', '.join(places)}, which lie {apart:.1f} m apart on average.", flush=True)
    saved = SavedRun(folder / "trips", settings | {"number of trips": given.memory}, given.afresh)
    others = read_json(path) if path.exists() else {"format": "askwise.gazebo_summary", "version": 1}
    trips = []
    with closing(remembered_trips(given.simulator, house, arguments, given.memory, given.seed, saved, folder)) as made:
        for trip in made:
            _print(trip)
            trips.append(trip)
            write_text(path, json.dumps(others | {"memory": memory_summary(trips)}, indent=1) + "\n")
    write_report(house, trips, folder / "report.html")
    print(f"The summary is {path}, and the report is in {folder}.")


def _print(trip: TripRecord) -> None:
    print(
        f"{trip.errand.start} to {trip.errand.goal}, {f'{trip.asks} asks' if trip.helped else 'alone'}: "
        f"{'arrived' if trip.arrived else 'FAILED'}, {trip.metres_left:.1f} m from it after "
        f"{trip.seconds:.0f} s, {len(trip.touched)} collisions ({trip.outcome})",
        flush=True,
    )


def _report(house: House, trips: list[TripRecord], folder: Path) -> None:
    write_text(folder / "summary.json", json.dumps(summary(trips), indent=1) + "\n")
    write_report(house, trips, folder / "report.html")


run(main)
