"""A program written against a release keeps working: the surface may grow, and nothing in it may change."""

import importlib.util
import json
import os
import re
from pathlib import Path

import pytest

from compatibility import surface

RELEASED = json.loads(Path(__file__).with_name("released_surface.json").read_text())
# Defaults that gave wrong results, with what each is now.
CORRECTED = {  # 15 steps overrode a world's own limit
    "askwise_sim.Driving(max_steps)": "at 3, None",
    "askwise_sim.certify(max_steps)": "by keyword, None",
}
# Still taken as before, and no longer required, as steering can start without one.
CORRECTED |= {f"{name}.launch.yaml calibration": "" for name in ("graph", "habitat", "navigator", "robot")}
CORRECTED["askwise concepts steps --houses"] = "0"  # likewise, as it takes any world


def breaks(released, now):
    found = [
        f"{name}: was {form}, is {now.get(name, 'gone')}"
        for name, form in released.items()
        if now.get(name) != CORRECTED.get(name, form)
    ]
    for name, form in now.items():
        owner = re.split(r"\(| -| argument |(?<=yaml) |(?<=Parameters)\.", name)[0]
        old_owner = owner in released or any(key.startswith(f"{owner}.") for key in released)
        if name not in released and old_owner and str(form).endswith(surface.REQUIRED):
            found.append(f"{name}: is new and required")
    return found


@pytest.mark.parametrize("part", surface.PARTS, ids=lambda part: part.__name__)
def test_the_released_surface_stands(part):
    if not os.environ.get("CI"):
        if part in surface.NEED_ROS and not importlib.util.find_spec("askwise_msgs"):
            pytest.skip("needs the ROS 2 workspace")
        if part is surface.python and not importlib.util.find_spec("pyoperon"):
            pytest.skip("needs the concepts extra")
    assert RELEASED[part.__name__] and not breaks(RELEASED[part.__name__], dict(part()))


def test_only_optional_additions_pass():
    def described(call):
        return dict(surface.signature("f", call))

    released = described(lambda a, b=1: None)
    assert not breaks(released, described(lambda a, b=1, c=2, *, d=3: None))
    for broken in (lambda a: 0, lambda a, b=2: 0, lambda a, c=2, b=1: 0, lambda a, *, b=1: 0, lambda a, b=1, *, c: 0):
        assert breaks(released, described(broken))
