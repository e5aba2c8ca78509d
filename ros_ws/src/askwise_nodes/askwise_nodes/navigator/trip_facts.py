"""What the navigator knows of a trip beside the machine's events."""

from dataclasses import dataclass, field

from askwise_msgs import msg

from askwise_policies import Pose
from askwise_robot.memory.trip_memory import TripMemory


@dataclass
class TripFacts:
    """It is handed to each publisher with an event, and is up to date by then. Publishers only read it."""

    info: msg.RunInfo
    boot_id: str  # the navigator's
    reach: float  # metres of way to a place that is pointed at, at most
    help_timeout: float  # seconds; 0 waits for ever
    conditions: msg.Conditions = field(default_factory=msg.Conditions)
    instruction: str = ""  # the one in force
    seen: msg.Observation = field(default_factory=msg.Observation)  # the latest that was usable
    surroundings: msg.Surroundings = field(default_factory=msg.Surroundings)  # its own, or the lasting map
    origin: Pose = field(default_factory=Pose)  # of the episode's frame, in the odometry frame
    steps: list[msg.StepTaken] = field(default_factory=list)  # those executed
    seen_at: float = 0.0  # by `time.perf_counter`
    policy_seconds: float = 0.0  # that the latest inference took
    memory: TripMemory | None = None
