"""The simulator's parameters: its own, and the options of every world."""

from pathlib import Path
from typing import Any, get_args

from pydantic import Field, create_model

from askwise_nodes.plumbing.parameters import Parameters
from askwise_sim.worlds.spec import WorldSpec, options


def _declaration(option: Any) -> tuple[Any, Any]:
    """ROS has no null and no path, so an option that is left out is an empty string or 0. A list is left unset."""
    described = {"description": option.metadata["help"]}
    if option.default is not None:
        limits = {"ge": option.metadata.get("min"), "le": option.metadata.get("max")}
        return option.type, Field(option.default, **described, **limits)
    if option.name == "world_option":
        return tuple[str, ...] | None, Field(None, **described)
    if int in get_args(option.type):
        return int, Field(0, ge=0, **described)
    return str, Field("", **described)


_DECLARED: dict[str, Any] = {option.name: _declaration(option) for _, option in options()}
_WorldParameters: Any = create_model("_WorldParameters", __base__=Parameters, **_DECLARED)


class SimulatorParameters(_WorldParameters):
    pictures: bool = Field(False, description="Draw generated houses for the operator, where Habitat does not.")
    dock: str = Field(
        "", description="In a graph world, the viewpoint from which each instruction of your own starts; empty goes on."
    )
    motion_time: float = Field(0.0, ge=0, le=10, description="Seconds that each motion takes, so that one can watch.")
    as_robot: bool = Field(False, description="Publish a body's sensors and /clock, and obey cmd_vel.")
    stamped: bool = Field(True, description="As a robot, take TwistStamped; false for Twist.")
    speed: float = Field(1.0, gt=0, le=20, description="As a robot, simulated seconds a second, at most.")

    def world_spec(self) -> WorldSpec:
        given: dict[str, Any] = {}
        for _, option in options():
            value = getattr(self, option.name)
            if value or option.default is not None:
                given[option.name] = Path(value) if Path in get_args(option.type) else value
        if self.as_robot:
            given["motion"] = "robot"
        return WorldSpec(**given)
