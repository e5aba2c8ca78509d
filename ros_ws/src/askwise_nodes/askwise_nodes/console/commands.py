"""What a browser may ask for, checked before any of it reaches a ROS message."""

from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints

from askwise.io.files import PathLike, Record, read_json_records, validate

_NO_NUL = r"^[^\x00]*$"  # a ROS string ends at one
Name = Annotated[str, StringConstraints(max_length=200, pattern=_NO_NUL)]
Index = Annotated[int, Field(ge=0, lt=2**31, strict=True)]


class Login(Record):
    token: str


class Answer(Record):
    robot: Name
    request_id: Name
    action: Index | None  # null aborts
    operator: Annotated[Name, Field(min_length=1)]


class Correct(Record):
    robot: Name
    request_id: Annotated[Name, Field(min_length=1)]
    corrections: dict[Name, float]  # all of them: they replace the earlier ones


class Goal(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    instruction: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000, pattern=_NO_NUL)
    ]
    episode: Name = ""
    scene: Name = ""
    route: Name = ""


class Send(Goal):
    robot: Name


class Cancel(Record):
    robot: Name
    run_id: Name


class Label(Record):
    run_id: Name
    observation_id: Name
    teacher: list[Index]
    operator: Name


def read_goals(path: PathLike) -> list[Goal]:
    return [validate(Goal, record, f"{path}, {place}") for place, record in read_json_records(path)]
