"""The demo with a person in the oracle's place. ROS runs in child processes; this one never imports it."""

import json
import os
import signal
import socket
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from askwise import Gate, calibrate
from askwise.errors import InputError, import_extra
from askwise.io.files import write_text
from askwise.journal.entries import Steered
from askwise.journal.reading import JournalReader
from askwise_cli.demos.one_house import one_house
from askwise_cli.demos.through_ros import ros_python, run_nodes
from askwise_cli.output import progress
from askwise_policies import DEMO_BUNDLE, Policy, load_policy
from askwise_sim import Driving, Episode, WorldSpec, as_rollouts, run_episodes
from askwise_sim.worlds.houses.catalogue import ROOMS
from askwise_sim.worlds.houses.generate import GeneratedHouse, generate_houses, house_world

_CALIBRATION_HOUSES = 300
_TOUR_HOUSES = 50
_TOUR_AUDITS = 0.3


def _calibrate(policy: Policy, path: Path) -> None:
    world = WorldSpec(_CALIBRATION_HOUSES, "calibration", routes=1).open()
    runs = list(progress(run_episodes(world, policy), _CALIBRATION_HOUSES, "calibration episodes"))
    calibrate(as_rollouts(runs, Driving().conditions(world, policy))).save(path)


def _names_its_rooms(made: GeneratedHouse) -> bool:
    """Whether a person can follow the instruction. From "go through the door" nobody can tell which door."""
    (episode,), house, building = made.episodes, made.house, made.building
    places = (building.positions[building.node(name)] for name in episode.path)
    rooms = [house.room_at((x, y)) for x, y, _ in places]
    entered = (ROOMS[house.rooms[room].kind] for room in rooms if room != rooms[0])
    return all(any(name in episode.instruction for name in kind.names) for kind in entered)


def _programme(houses: list[GeneratedHouse], policy: Policy, gate: Gate) -> list[Episode]:
    """The episodes that ask and that a person can follow come first."""
    runs = zip(houses, run_episodes(house_world(houses), policy, Driving("assisted", gate)), strict=True)
    return [run.episode for _, run in sorted(runs, key=lambda pair: (not pair[1].asks, not _names_its_rooms(pair[0])))]


def _check_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(
            f"port {port} cannot be used ({os.strerror(error.errno or 0)}), so give another with --port."
        ) from None


def _robot_name(folder: Path) -> str:
    """Steering's account goes by it, so it stays with the folder. Two demos on one machine must not share it."""
    kept = folder / "robot_name"
    if not kept.exists():
        earlier = JournalReader(folder / "journal", lambda _: None, "steering").news()
        names = [entry.robot for entry in earlier if isinstance(entry, Steered) and entry.robot.startswith("/demo_")]
        write_text(kept, names[-1] if names else f"/demo_{uuid.uuid4().hex[:6]}")
    return kept.read_text().strip()


def _tour(
    houses: int, style: str, calibration: Path | None, folder: Path, audit_share: float, target_success: float
) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """The nodes of a calibrated robot that visits many houses, and its first goal."""
    policy, made = load_policy(DEMO_BUNDLE), generate_houses("test", houses, 1, style)
    if calibration is None:
        _calibrate(policy, calibration := folder / "calibration.json")
    goals = [
        {"instruction": e.instruction, "episode": e.id, "scene": e.scene, "route": e.route}
        for e in _programme(made, policy, Gate.load(calibration))
    ]
    write_text(folder / "goals.jsonl", "".join(json.dumps(goal) + "\n" for goal in [*goals[1:], goals[0]]))
    steering = {"target_success": target_success, "journal": folder / "journal"} if target_success else {}
    nodes: dict[str, dict[str, Any]] = {
        "simulator": {"houses": houses, "routes": 1, "style": style, "pictures": True},
        "navigator": {"calibration": calibration.resolve(), "audit_share": audit_share, "help_timeout": 0} | steering,
        "concept_reasoner": {},
    }
    return nodes, goals[0]


def run_console_demo(
    port: int,
    style: str,
    houses: int | None,
    audit_share: float | None,
    calibration: Path | None,
    folder: Path,
    ready: Callable[[str], None],
    target_success: float = 0.0,
) -> None:
    """One house with memory, or with `houses` or a `calibration` a tour without it.

    It returns after Ctrl-C. `ready` is called with the page's address.
    """
    ros_python()  # these three fail now, and not after the calibration
    import_extra("aiohttp", "console")
    _check_port(port)
    folder, goal = folder.resolve(), None
    if houses or calibration:
        audits = _TOUR_AUDITS if audit_share is None else audit_share
        nodes, goal = _tour(houses or _TOUR_HOUSES, style, calibration, folder, audits, target_success)
    else:
        nodes = one_house(style, folder, audit_share or 0.0, target_success)
    nodes["recorder"] = {"journal": folder / "journal"}
    nodes["console"] = {"port": port, "journal": folder / "journal", "goals": folder / "goals.jsonl"}
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            job = {"nodes": nodes, "goal": goal, "logs": folder / "logs", "namespace": _robot_name(folder)}
            for _ in run_nodes("console", job):
                ready(f"http://127.0.0.1:{port}/")
    finally:
        signal.signal(signal.SIGTERM, before)
