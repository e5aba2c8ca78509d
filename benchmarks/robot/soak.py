"""Many assisted episodes through one navigator: is a request for help ever lost, and does it grow?"""

import itertools
from collections import Counter
from pathlib import Path
from typing import Any

import psutil
from askwise_msgs import msg
from askwise_msgs.action import Navigate

from askwise_nodes.plumbing import qos
from askwise_robot.trip.codes import Outcome
from askwise_sim import WorldSpec
from benchmarks.robot.rig import Rig

_HOUSES = 20


def soak(rig: Rig, calibration: Path, episodes: int = 2000, warm_up: int = 200) -> dict[str, Any]:
    """A request counts as lost unless the oracle, a process of its own, got it and its answer was carried out."""
    rig.start("simulator", houses=_HOUSES)
    rig.start("oracle")
    navigator = psutil.Process(rig.start("navigator", calibration=calibration, help_timeout=30).pid)
    counts: Counter[str] = Counter()
    outcomes: Counter[str] = Counter()

    def count(event: msg.EpisodeEvent) -> None:
        counts["answered"] += event.responder == "oracle"
        counts["ended"] += event.kind == msg.EpisodeEvent.ENDED

    rig.node.create_subscription(msg.EpisodeEvent, "episode_events", count, qos.RECORD)
    rig.until(rig.navigate.server_is_ready)
    sizes, asks = [], 0
    for episode in itertools.islice(itertools.cycle(WorldSpec(houses=_HOUSES).open().episodes), warm_up + episodes):
        goal = Navigate.Goal(episode=episode.id, instruction=episode.instruction)
        result = rig.result(rig.result(rig.navigate.send_goal_async(goal)).get_result_async()).result
        asks += result.asks
        outcomes[Outcome(result.outcome.code).name] += 1
        sizes.append(navigator.memory_info().rss / 1e6)
    rig.until(lambda: counts["ended"] == warm_up + episodes)
    return {
        "outcomes": dict(outcomes),
        "requests": asks,
        "lost": asks - counts["answered"],
        "warm_mb": sizes[warm_up - 1],
        "growth_mb": max(sizes[warm_up:]) - sizes[warm_up - 1],
    }
