"""One pydantic model a node gives its parameters' declaration, description and validation."""

from collections.abc import Callable, Collection
from typing import TypeVar, get_args

from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from askwise.errors import InputError
from askwise.io.files import validate

_BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


P = TypeVar("P", bound=Parameters)


def declare(node: Node, kind: type[P], changeable: Collection[str] = ()) -> P:
    """Parameters are read-only unless named in `changeable`; see `on_change` for those."""
    values = {}
    for name, field in kind.model_fields.items():
        # Dynamic typing, because YAML makes `30` an integer and `2.0` a double whatever was meant.
        # A descriptor's numeric range binds only one of the two types, so the range is given in words.
        descriptor = ParameterDescriptor(
            description=field.description or "",
            additional_constraints=allowed_values(field),
            dynamic_typing=True,
            read_only=name not in changeable,
        )
        values[name] = node.declare_parameter(name, field.default, descriptor).value
    return validate(kind, values, f"parameters of {node.get_name()}")


def on_change(node: Node, kind: type[P], apply: Callable[[P], None]) -> None:
    """Pass the whole new settings to `apply`, which raises `InputError` to keep the old ones.

    Their `model_fields_set` names those that were just set, also to the value that they had.
    """

    def judge(changed: list[Parameter]) -> SetParametersResult:
        changes = {parameter.name: parameter.value for parameter in changed if parameter.name in kind.model_fields}
        try:
            if changes:
                values = {name: node.get_parameter(name).value for name in kind.model_fields}
                checked = validate(kind, values | changes, f"parameters of {node.get_name()}")
                apply(kind.model_construct(set(changes), **dict(checked)))
        except InputError as error:
            node.get_logger().warning(f"{', '.join(changes)} not changed: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(judge)


def allowed_values(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(bound, key):g}"
        for bound in field.metadata
        for key, sign in _BOUNDS.items()
        if hasattr(bound, key)
    ]
    return ", ".join(bounds) or " or ".join(choice for choice in get_args(field.annotation) if isinstance(choice, str))
