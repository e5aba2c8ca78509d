"""One pydantic model a node gives its parameters' declaration, description and validation."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from askwise.files import validate


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


P = TypeVar("P", bound=Parameters)


def declare(node: Node, kind: type[P]) -> P:
    values = {}
    for name, field in kind.model_fields.items():
        # Dynamic typing, because YAML makes `30` an integer and `2.0` a double whatever was meant.
        descriptor = ParameterDescriptor(
            description=field.description or "",
            additional_constraints=", ".join(map(str, field.metadata)),
            dynamic_typing=True,
            read_only=True,
        )
        values[name] = node.declare_parameter(name, field.default, descriptor).value
    return validate(kind, values, f"parameters of {node.get_name()}")
