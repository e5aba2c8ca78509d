import io
import math
from array import array
from types import SimpleNamespace

import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from PIL import Image as Picture
from sensor_msgs.msg import CompressedImage, Image

from askwise import InputError
from askwise_nodes.plumbing.images import depth_from_message, rgb_from_compressed, rgb_from_message
from askwise_nodes.plumbing.mounts import StaticFrames

RGB = np.random.default_rng(0).integers(256, size=(3, 5, 3), dtype=np.uint8)


def padded(pixels, encoding, big=False):
    rows = [row.tobytes() + b"\xff" * 3 for row in pixels]
    data = array("B", b"".join(rows))
    return Image(height=3, width=5, encoding=encoding, step=len(rows[0]), is_bigendian=int(big), data=data)


@pytest.mark.parametrize(
    ("encoding", "channels"),
    [("rgb8", [0, 1, 2]), ("bgr8", [2, 1, 0]), ("rgba8", [0, 1, 2, 0]), ("bgra8", [2, 1, 0, 0])],
)
def test_colour_with_padded_rows(encoding, channels):
    assert np.array_equal(rgb_from_message(padded(RGB[:, :, channels], encoding)), RGB)


def test_mono():
    assert np.array_equal(rgb_from_message(padded(RGB[:, :, 0], "mono8")), RGB[:, :, [0, 0, 0]])


@pytest.mark.parametrize("order", "<>")
def test_depth_in_both_units_and_byte_orders(order):
    millimetres = 300 * np.arange(15).reshape(3, 5)
    metres = np.where(millimetres, millimetres / 1000, np.nan)
    for pixels, encoding in ((millimetres.astype(order + "u2"), "16UC1"), (metres.astype(order + "f4"), "32FC1")):
        assert depth_from_message(padded(pixels, encoding, order == ">")) == pytest.approx(metres, nan_ok=True)


def test_images_that_cannot_be_read_say_why():
    png = io.BytesIO()
    Picture.fromarray(RGB).save(png, "PNG")
    assert np.array_equal(rgb_from_compressed(CompressedImage(data=array("B", png.getvalue()))), RGB)
    with pytest.raises(InputError, match="not a whole JPEG or PNG"):
        rgb_from_compressed(CompressedImage(format="png", data=array("B", png.getvalue()[:60])))
    with pytest.raises(InputError, match="'yuv422'"):
        rgb_from_message(padded(RGB, "yuv422"))
    with pytest.raises(InputError, match="has step"):
        rgb_from_message(padded(RGB, "rgba8"))


def test_a_mount_through_static_frames():
    def link(parent, child, x=0.0, z=0.0, yaw=0.0):
        made = TransformStamped(child_frame_id=child)
        made.header.frame_id, made.transform.translation = parent, Vector3(x=x, z=z)
        made.transform.rotation = Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
        return made

    frames = StaticFrames()
    frames.add(SimpleNamespace(transforms=[link("mast", "camera", x=0.2), link("footprint", "base", z=0.1)]))
    assert frames.between("base", "camera") is None
    frames.add(SimpleNamespace(transforms=[link("/footprint", "mast", z=1.0, yaw=math.pi / 2)]))
    assert frames.between("base", "camera") @ [1, 0, 0, 1] == pytest.approx([0, 1.2, 0.9, 1])
