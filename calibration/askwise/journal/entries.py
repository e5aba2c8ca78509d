"""The lines of a journal. Times are seconds since 1970 on the navigator's clock."""

import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, RootModel

from askwise.conditions import Conditions
from askwise.io.files import Unbounded, check_format, validate
from askwise.io.limits import MAX_ACTIONS

FORMAT, VERSION = "askwise.journal", 3


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class _Entry(_Part):
    format: str = FORMAT
    version: int = VERSION
    run_id: str
    at: float  # seconds on the ROS clock, unless its kind says otherwise


class Started(_Entry):
    """An episode has begun. It is written again if `policy` or `guarantee` changes, and the last one counts."""

    kind: Literal["started"] = "started"
    episode: str = ""
    scene: str = ""
    route: str = ""
    instruction: str = ""
    policy: str = ""
    action_space: str = ""
    max_steps: NonNegativeInt = 0
    calibration: str = ""
    ask_rule: dict[str, Any] | None = None
    ask_always: bool = False
    alpha: float | None = None
    threshold: Unbounded = math.inf
    guarantee: str = ""
    audit: bool = False
    robot: str = ""  # its namespace; older journals and bags lack it
    system_time: float | None = None  # when it began on the system's clock, if `at` is simulated time


class Conditioned(_Entry):
    """The other conditions that an episode's guarantee depends on. The latest for an episode counts."""

    kind: Literal["conditions"] = "conditions"
    conditions: Conditions


class Alarmed(_Entry):
    """The drift monitor raised its alarm after this episode. `at` is on the wall clock."""

    kind: Literal["alarmed"] = "alarmed"
    reference: str  # a digest of the calibration's sample
    statistic: Literal["doubt", "score"]


class Sight(_Part):
    """One candidate, as a person needs to see it."""

    label: str
    caption: str = ""
    path: list[tuple[float, float]] = []  # metres ahead and to the left; empty for STOP
    picture: str | None = None  # a file under the journal's folder


class Seen(_Entry):
    """What the robot saw at one step. It is kept only for audited episodes."""

    kind: Literal["seen"] = "seen"
    observation_id: str
    candidates: list[Sight]
    picture: str | None = None  # the forward view


class Decided(_Entry):
    """The robot has decided a step, and will act or ask."""

    kind: Literal["decided"] = "decided"
    observation_id: str
    step: NonNegativeInt
    logits: list[float | None] = Field(min_length=1, max_length=MAX_ACTIONS)  # null masks
    candidate_ids: list[str] = []
    labels: list[str] = []
    actions: list[int]  # the prediction set
    proposed: NonNegativeInt
    ask: bool
    reason: str = ""

    def label(self, index: int) -> str:
        """The label of the candidate at this index."""
        return (self.labels[index] if index < len(self.labels) else "") or f"action {index}"


class Answered(_Entry):
    """An operator has answered. It is written even if nothing was then executed, as after an abort."""

    kind: Literal["answered"] = "answered"
    observation_id: str
    action: NonNegativeInt | None  # None aborts
    responder: str = ""


class Executed(_Entry):
    """A step has been carried out."""

    kind: Literal["executed"] = "executed"
    observation_id: str
    step: NonNegativeInt
    executed: NonNegativeInt
    helped: bool
    source: Literal["policy", "operator", "guidance", "memory"] | None = None  # older journals lack it
    responder: str = ""
    answered_at: float | None = None
    path: list[tuple[float, float]] = []  # where it began and what it passed; metres in the odometry frame


class Ended(_Entry):
    """The episode has ended."""

    kind: Literal["ended"] = "ended"
    steps: NonNegativeInt  # executed
    outcome: str
    message: str = ""
    ask_always: bool = False  # a drift alarm can switch this on part-way


class Lost(_Entry):
    """The episode had no end when its navigator came back, as after a power cut. `at` is on the wall clock."""

    kind: Literal["lost"] = "lost"


class Erased(_Entry):
    """The owner has erased the episode, so any other line of it is ignored. `at` is on the wall clock."""

    kind: Literal["erased"] = "erased"


class Intervened(_Entry):
    """What a person did beside choosing a candidate, after `step` executed steps."""

    kind: Literal["intervened"] = "intervened"
    what: Literal["pointed", "paused", "resumed", "instructed"]
    step: NonNegativeInt
    responder: str = ""
    text: str = ""  # why it was paused, or the new instruction
    observation_id: str = ""  # these three are of a place that was pointed at
    place: tuple[float, float] | None = None  # metres in the odometry frame
    stop: bool = False


class Judged(_Entry):
    """A person's verdict on whether the episode ended at the right place. The latest one counts."""

    kind: Literal["judged"] = "judged"
    arrived: bool
    responder: str = ""
    taken_over: bool = False  # then the arrival is not the robot's own


class Labelled(_Entry):
    """A person has labelled a step's right actions. The latest label counts. `at` is on the labeller's clock."""

    kind: Literal["labelled"] = "labelled"
    observation_id: str
    teacher: list[NonNegativeInt]  # empty if no candidate is right
    labeller: str = ""


# "failed" is known without a verdict. A verdict is "wanted" or "not_asked", and says "arrived" or "went_wrong".
# An "expired" trip failed because nobody answered its request for help.
TripState = Literal["under_way", "failed", "expired", "wanted", "not_asked", "arrived", "went_wrong"]


class Steered(_Entry):
    """One change in steering: the whole state of its trip, and the level after it. `at` is on the wall clock."""

    kind: Literal["steered"] = "steered"
    robot: str = ""
    target_success: float = Field(gt=0, lt=1)
    verdict_share: float = Field(gt=0, le=1)
    change: NonNegativeInt  # counts them for this robot, target and share
    state: TripState
    drawn: bool  # for a verdict
    always: bool  # the trip asks at every step
    asks: NonNegativeInt
    credit: float  # how far the level has risen since the first trip
    level: float
    next_rule: str  # in words
    next_always: bool


Entry = (
    Started
    | Conditioned
    | Alarmed
    | Seen
    | Decided
    | Answered
    | Executed
    | Ended
    | Lost
    | Erased
    | Intervened
    | Judged
    | Labelled
    | Steered
)


class _Line(RootModel[Annotated[Entry, Field(discriminator="kind")]]):
    pass


def parse_entry(content: Any, place: str) -> Entry:
    """Check one line's content, and return its entry. `place` names the line in errors."""
    check_format(content, FORMAT, VERSION, place)
    return validate(_Line, content, place).root
