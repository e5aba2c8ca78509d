"""What a browser may ask for, checked before any of it reaches a ROS message."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, StringConstraints, ValidationError, model_validator

from askwise.errors import InputError
from askwise.io.files import PathLike, Record, read_json_records, validate

_NO_NUL = r"^[^\x00]*$"  # a ROS string ends at one
Name = Annotated[str, StringConstraints(max_length=200, pattern=_NO_NUL)]
Index = Annotated[int, Field(ge=0, lt=2**31, strict=True)]
Operator = Annotated[Name, Field(min_length=1)]
Instruction = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000, pattern=_NO_NUL)]
Measure = Annotated[float, Field(ge=-1e6, le=1e6)]
C = TypeVar("C", bound=Record)
# The fields that a person fills in. A fault in any other is a program's, and is told in a programmer's words.
_REMEDIES = {
    "instruction": "type an instruction, of 4,000 characters at most.",
    "operator": "give a name of 200 characters at most.",
    "name": "give a name of 200 characters at most.",
    "robot": "choose a robot. If none is listed, none is in contact.",
    "corners": "a zone has 3 to 100 corners.",
    "corrections": "a correction is a number, such as 0.5.",
}


class Login(Record):
    token: str


class Answer(Record):
    robot: Name
    request_id: Name
    action: Index | None  # null aborts
    operator: Operator


class Point(Record):
    """A place, in one of three ways."""

    robot: Name
    request_id: Name
    position: tuple[Measure, Measure] | None = None  # metres ahead and to the left
    direction: tuple[Measure, Measure, Measure] | None = None  # PointAt's heading, rise and eye_height
    viewpoint: Name | None = None
    stop: bool = False
    preview: bool = False
    operator: Operator

    @model_validator(mode="after")
    def _one_way(self) -> "Point":
        if [self.position, self.direction, self.viewpoint].count(None) != 2:
            raise ValueError("give one of position, direction and viewpoint.")
        return self


class Patch(Record):
    robot: Name
    request_id: Name
    clear: Annotated[bool, Field(strict=True)]
    operator: Operator


class ChoosePlace(Record):
    robot: Name
    request_id: Name
    place: Index  # 0 for none of those that were offered
    operator: Operator


class EditPlace(Record):
    robot: Name
    action: Literal["name", "move", "merge", "forget", "erase_all"]
    place: Index = 0
    name: Name = ""
    position: tuple[Measure, Measure] | None = None  # in the frame of the lasting map
    into: Index = 0

    @model_validator(mode="after")
    def _moves_somewhere(self) -> "EditPlace":
        if self.action == "move" and self.position is None:
            raise ValueError("give the position to move it to.")
        return self


class Zone(Record):
    """To keep out of. One with no corners is removed."""

    robot: Name
    id: Annotated[Name, Field(min_length=1)]
    corners: Annotated[list[tuple[Measure, Measure]], Field(max_length=100)]  # in the odometry frame


class Correct(Record):
    robot: Name
    request_id: Annotated[Name, Field(min_length=1)]
    corrections: dict[Name, float | None]  # null undoes one. Those of other concepts stand


class Goal(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    instruction: Instruction
    episode: Name = ""
    scene: Name = ""
    route: Name = ""


class Send(Goal):
    robot: Name
    replaces: Name = ""  # the run to cancel first


class TripCommand(Record):
    robot: Name
    run_id: Name


class Intervene(TripCommand):
    """To pause or resume."""

    operator: Operator


class Service(Record):
    robot: Name
    action: Literal["forget_obstacles", "turn_blind", "activate"]


class Instruct(TripCommand):
    instruction: Instruction
    operator: Operator


class Judge(TripCommand):
    run_id: Annotated[Name, Field(min_length=1)]
    arrived: Annotated[bool, Field(strict=True)]
    operator: Operator


class TakeAudit(Record):
    operator: Operator
    run_id: Name = ""  # empty for the oldest that nobody has
    skip: tuple[Name, ...] = ()


class Label(Record):
    run_id: Name
    observation_id: Name
    teacher: list[Index]
    operator: Name


def read_command(kind: type[C], content: Any) -> C:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        if remedy := _REMEDIES.get(str(next(iter(error.errors()[0]["loc"]), ""))):
            raise InputError(remedy) from None
    return validate(kind, content, "the request")


def read_goals(path: PathLike) -> list[Goal]:
    return [validate(Goal, record, f"{path}, {place}") for place, record in read_json_records(path)]
