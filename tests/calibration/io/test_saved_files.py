import json

import pytest

from askwise import Calibration, InputError
from askwise.io.files import atomic_write


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(InputError, match="No space"), atomic_write(tmp_path / "f") as stream:
        stream.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "askwise.calibration version 99"),
        ({"format": "askwise.bundle"}, "not an askwise.calibration"),
        ({"threshold": float("nan")}, "threshold"),
        ({"alpha": 2}, "alpha"),
        ({"ask_rule": {"kind": "oracle"}}, "ask_rule"),
        ({"method": {"weight": "learned"}}, "needs a network"),
    ],
)
def test_a_damaged_calibration_is_refused(demo_calibration, tmp_path, change, message):
    (tmp_path / "c.json").write_text(json.dumps(json.loads(demo_calibration.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Calibration.load(tmp_path / "c.json")
