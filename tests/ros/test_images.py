"""Whatever a camera topic carries gives an image of the stated size, or an `InputError`."""

import io
import random
from array import array

import numpy as np
import pytest
from PIL import Image as Picture
from sensor_msgs.msg import CompressedImage, Image

from askwise import InputError
from askwise_nodes.plumbing.images import depth_from_message, rgb_from_compressed, rgb_from_message
from damage import EFFORT, damaged_bytes, survives

ENCODINGS = ["rgb8", "bgr8", "rgba8", "bgra8", "mono8", "mono16", "16UC1", "32FC1", "yuv422", ""]


def packed(picture, kind):
    picture.save(stream := io.BytesIO(), kind)
    return stream.getvalue()


def decode(data):
    return rgb_from_compressed(CompressedImage(format="jpeg", data=array("B", data)))


@pytest.mark.filterwarnings("ignore")
def test_any_raw_image():
    rng, sides, decoded = random.Random(0), [0, 1, 1, 2, 3, 5, 2**16, 2**32 - 1], []

    def attempt(_):
        image = Image(height=rng.choice(sides), width=rng.choice(sides), encoding=rng.choice(ENCODINGS))
        image.step, image.is_bigendian = rng.choice([*sides, 12, 21]), rng.choice([0, 1, 255])
        image.data = array("B", rng.randbytes(rng.choice([0, 7, 36, 105])))
        pixels = rng.choice([rgb_from_message, depth_from_message])(image)
        decoded.append(pixels.shape[:2] == (image.height, image.width))

    assert survives(attempt, range(2000 * EFFORT)) and len(decoded) > 20 and all(decoded)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_any_compressed_image(kind):
    data = packed(Picture.fromarray(np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)), kind)

    def attempt(damaged):
        pixels = decode(damaged)
        assert pixels.dtype == np.uint8 and pixels.shape[2:] == (3,)

    assert decode(data).shape == (6, 8, 3) and survives(attempt, damaged_bytes(data, 200))


def test_a_huge_image_is_refused_by_its_header():
    with pytest.raises(InputError, match=r"8200x8200 .* limit"):
        decode(packed(Picture.new("1", (8200, 8200)), "PNG")[:100])


def test_compressed_depth_is_not_taken_for_colour():
    with pytest.raises(InputError, match="16 bits"):
        decode(packed(Picture.fromarray(np.full((2, 2), 3000, np.uint16)), "PNG"))
