"""The codes that a trip uses. Programs compare these, and `askwise_robot.trip.wording` turns them into sentences."""

from enum import Enum, auto
from typing import Literal


class Phase(Enum):
    """What a trip is waiting for."""

    RESETTING = auto()  # for the policy to take the instruction
    OBSERVING = auto()  # for an observation
    DECIDING = auto()  # for the policy's scores
    ASKING = auto()  # for an operator's answer
    MOVING = auto()  # for the end of a motion
    HALTING = auto()  # for the end of a motion that a person has interrupted
    PAUSED = auto()  # for a person to resume it
    ENDED = auto()


class Outcome(Enum):
    """How a trip ended. The names and numbers are those of askwise_msgs/Outcome."""

    STOPPED = auto()
    STEP_LIMIT = auto()
    CANCELLED = auto()
    ABORTED = auto()
    HELP_TIMEOUT = auto()
    POLICY_FAILED = auto()
    OBSERVATION_FAILED = auto()
    MOTION_FAILED = auto()
    WORLD_ENDED = auto()


class Cause(Enum):
    """Why the robot asks. The names and numbers are those of askwise_msgs/HelpRequest."""

    UNSURE = auto()  # the ask rule finds the policy too unsure
    EVERY_STEP = auto()  # it asks at every step, however sure it is
    PACING = auto()  # its last steps have reached no new place
    BLOCKED = auto()  # its own choice was blocked, and again after it had taken another look
    HEMMED_IN = auto()  # it sees nowhere to go
    WAY_BLOCKED = auto()  # the way to a place that was pointed at is blocked
    WAY_LEFT = auto()  # it was moved while it followed such a way
    UNREACHABLE = auto()  # it finds no next leg of such a way
    WHICH_PLACE = auto()  # the instruction may mean one of a few places that it remembers
    WENT_WRONG = auto()  # an instruction like this one has ended at the wrong place
    NO_KNOWN_WAY = auto()  # it remembers the place, and knows no open way to it
    UNSEEN = auto()  # the way leads over a patch that its sensors cannot show to be clear
    STEP_LIMIT = auto()  # it has taken all its steps, and asks whether to go on
    UNREADABLE = auto()  # the policy's answer cannot be read as a move


class Refusal(Enum):
    """Why a trip refuses what a person tells it."""

    ENDED = auto()
    NOT_OPEN = auto()
    OUT_OF_RANGE = auto()
    MASKED = auto()
    ALREADY_THERE = auto()
    UNREACHABLE = auto()
    NOT_PAUSED = auto()
    NO_INSTRUCTION = auto()
    NO_SUCH_PLACE = auto()
    NO_PLACES_OFFERED = auto()
    NO_PATCH = auto()


# Who chose a step. "guidance" is a later leg of the way that an earlier answer gave, and "memory" is recall's choice.
Source = Literal["policy", "operator", "guidance", "memory"]

MotionEnd = Literal[
    "arrived",
    "world_ended",  # the motion finished, and the simulator ended the episode
    "blocked",  # by an obstacle or by unseen space, which is no fault
    "refused",  # the driver did not begin it
    "taken_over",  # someone else drives the robot
    "emergency_stop",
    "failed",
]
