import argparse
import json
import signal
import tempfile
from contextlib import closing
from itertools import islice
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

from askwise.io.files import write_text
from benchmarks.gazebo.house import House
from benchmarks.gazebo.report import summary, write_film, write_report
from benchmarks.gazebo.trips import Trial, Trip
from benchmarks.running import run


def main() -> None:
    parser = argparse.ArgumentParser(prog="make gazebo")
    parser.add_argument("simulator", help="the command that starts the simulator and its bridge")
    parser.add_argument("house", type=Path, help="holds map.yaml, its image, and places.json")
    parser.add_argument("launch", nargs="*", metavar="NAME:=VALUE", help="arguments of turtlebot3.launch.yaml")
    parser.add_argument("--trips", type=int, default=10, help="with help")
    parser.add_argument("--alone", type=int, default=10, help="without help, between the same places")
    parser.add_argument("--seed", type=int, default=0, help="picks the places")
    parser.add_argument("--build", type=Path, default=Path("build/gazebo"))
    given = parser.parse_intermixed_args()
    if given.trips < 1 or given.alone < 0 or not all(":=" in word for word in given.launch):
        parser.error("--trips must be at least 1, --alone at least 0, and each launch argument NAME:=VALUE")
    house, trips = House(given.house), list[Trip]()
    plan = [(errand, True) for errand in islice(house.errands(given.seed), given.trips)]
    plan += [(errand, False) for errand in islice(house.errands(given.seed), given.alone)]
    given.build.mkdir(parents=True, exist_ok=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with tempfile.TemporaryDirectory() as journal:  # a new one, so that steering starts cold
        arguments = {"journal": journal} | dict(word.split(":=", 1) for word in given.launch)
        with closing(Trial(given.simulator, house, arguments, given.build)) as trial:
            trial.start()
            try:
                for errand, helped in plan:
                    trips.append(trip := trial.run(errand, helped))
                    print(
                        f"{errand.start} to {errand.goal}, {f'{trip.asks} asks' if helped else 'alone'}: "
                        f"{'arrived' if trip.arrived else 'FAILED'}, {trip.metres_left:.1f} m from it after "
                        f"{trip.seconds:.0f} s, {len(trip.touched)} collisions ({trip.outcome})",
                        flush=True,
                    )
            finally:
                if trips:
                    _save(house, trips, given.build)


def _save(house: House, trips: list[Trip], folder: Path) -> None:
    write_text(folder / "summary.json", json.dumps(summary(trips), indent=1) + "\n")
    write_report(house, trips, folder / "report.html")
    write_film(house, next((trip for trip in trips if trip.arrived), trips[0]), folder / "trip.gif")
    print(f"The summary, the report and the film are in {folder}.")


run(main)
