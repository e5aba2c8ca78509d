import io
import struct
import time
from array import array

import numpy as np
import pytest
import rclpy
from PIL import Image as Picture
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from askwise import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.feeds import Feed
from askwise_nodes.plumbing.images import IMAGE_KINDS, depth_from_message, rgb_from_compressed, rgb_from_message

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
    with pytest.raises(InputError, match=r"'bayer_rggb8'.*image_proc"):
        rgb_from_message(padded(RGB, "bayer_rggb8"))
    with pytest.raises(InputError, match="has step"):
        rgb_from_message(padded(RGB, "rgba8"))


@pytest.mark.parametrize(("encoding", "order"), [("yuv422_yuy2", "YUyV"), ("yuyv", "YUyV"), ("uyvy", "UYVy")])
def test_a_webcams_colours(encoding, order):
    """The values of 100% colour bars in ITU-R BT.601, and a pair of pixels that differ in brightness."""
    pairs = [(81, 81, 90, 240), (145, 145, 54, 34), (41, 41, 240, 110), (16, 235, 128, 128)]
    data = array("B", [dict(zip("YyUV", pair, strict=True))[name] for pair in pairs for name in order])
    rgb = rgb_from_message(Image(height=2, width=4, encoding=encoding, step=8, data=data)).reshape(-1, 3)
    expected = [*np.repeat(255 * np.eye(3), 2, axis=0), (0, 0, 0), (255, 255, 255)]
    assert np.abs(rgb - np.array(expected)).max() <= 1


def compressed_depth(pixels, format, header):
    Picture.fromarray(pixels).save(png := io.BytesIO(), "PNG")
    return CompressedImage(format=format, data=array("B", header + png.getvalue()))


def test_compressed_depth_in_millimetres_and_as_inverse_depth():
    metres = np.array([[0.5, 1.25], [np.nan, 6.0]])
    millimetres = np.nan_to_num(1000 * metres).astype("u2")
    for format, header in (("16UC1; compressedDepth png", bytes(12)), ("16UC1; png compressed", b"")):
        assert depth_from_message(compressed_depth(millimetres, format, header)) == pytest.approx(metres, nan_ok=True)
    a, b = 10100.0, -1009.0  # image_transport's, for its default range of 10 m
    inverse = np.nan_to_num(a / metres + b).astype("u2")
    image = compressed_depth(inverse, "32FC1; compressedDepth", struct.pack("<iff", 0, a, b))
    assert depth_from_message(image) == pytest.approx(metres, abs=0.005, nan_ok=True)
    with pytest.raises(InputError, match="format to png"):
        depth_from_message(CompressedImage(format="16UC1; compressedDepth rvl"))
    with pytest.raises(InputError, match="8 bits"):
        depth_from_message(compressed_depth(RGB, "rgb8; png compressed", b""))


def test_a_feed_takes_its_publishers_reliability_and_type(graph):
    feed = Feed(graph.node, IMAGE_KINDS, "depth", time.monotonic)
    context = rclpy.Context()  # one participant cannot hold a topic with two types
    context.init()
    camera = rclpy.create_node("camera", namespace=graph.namespace, context=context)

    def reads(publisher, message, reliability):
        def settled():
            publisher.publish(message)
            feed.follow_publishers()
            readers = camera.get_subscriptions_info_by_topic(feed.topic)
            chosen = [one.qos_profile.reliability for one in readers] == [reliability]
            return chosen and feed.heard_at > 0 and feed.read() == message

        graph.until(settled)

    try:
        reliable = camera.create_publisher(CompressedImage, "depth", qos.COMMAND)
        reads(reliable, CompressedImage(format="first"), ReliabilityPolicy.RELIABLE)
        camera.destroy_publisher(reliable)
        best_effort = camera.create_publisher(CompressedImage, "depth", qos.SENSOR)
        reads(best_effort, CompressedImage(format="second"), ReliabilityPolicy.BEST_EFFORT)
    finally:
        context.shutdown()
