"""sensor_msgs/Image and CompressedImage, to and from arrays."""

import io
import struct
from array import array

import numpy as np
from sensor_msgs.msg import CompressedImage, Image

from askwise.errors import InputError
from askwise.io import limits

# Encoding: channels in the message, and those of them that are red, green and blue.
_COLOUR: dict[str, tuple[int, slice | list[int]]] = {
    "rgb8": (3, slice(0, 3)),
    "rgba8": (4, slice(0, 3)),
    "bgr8": (3, slice(2, None, -1)),
    "bgra8": (4, slice(2, None, -1)),
    "mono8": (1, [0, 0, 0]),
}
# Two pixels share four bytes. Encoding: the places among them of the first Y, of U and of V.
_YUV = {"yuv422_yuy2": (0, 1, 3), "yuyv": (0, 1, 3), "yuv422": (1, 0, 2), "uyvy": (1, 0, 2)}
_DEPTH_HEADER = struct.Struct("<iff")  # of compressedDepth: a format, and the two numbers that turn a pixel into metres
_DEPTH = {"32FC1": ("f4", 1.0), "16UC1": ("u2", 0.001), "mono16": ("u2", 0.001)}

IMAGE_KINDS = (Image, CompressedImage)


def _check_size(width: int, height: int) -> None:
    if width * height > limits.MAX_PIXELS:
        raise InputError(f"a {width}x{height} image has more than {limits.MAX_PIXELS:,} pixels, which is the limit.")


def _pixels(image: Image, kind: str, channels: int) -> np.ndarray:
    _check_size(image.width, image.height)
    dtype = np.dtype((">" if image.is_bigendian else "<") + kind)
    pixel = dtype.itemsize * channels
    if (
        not image.width
        or not image.height
        or image.step < image.width * pixel
        or len(image.data) < image.height * image.step
    ):
        raise InputError(
            f"a {image.width}x{image.height} {image.encoding} image has step {image.step} and {len(image.data)} bytes."
        )
    return np.ndarray(
        (image.height, image.width, channels), dtype, image.data, strides=(image.step, pixel, dtype.itemsize)
    )


def rgb_from_message(image: Image | CompressedImage) -> np.ndarray:
    if isinstance(image, CompressedImage):
        return rgb_from_compressed(image)
    if image.encoding in _YUV:
        return _rgb_from_yuv(image)
    if image.encoding not in _COLOUR:
        raise InputError(
            f"the image encoding {image.encoding!r} is not one of {', '.join([*_COLOUR, *_YUV])}. "
            "Have the camera's driver send rgb8, or convert it with image_proc."
        )
    channels, order = _COLOUR[image.encoding]
    return np.ascontiguousarray(_pixels(image, "u1", channels)[:, :, order])


def _rgb_from_yuv(image: Image) -> np.ndarray:
    """By ITU-R BT.601, with luma from 16 to 235, as webcams send it."""
    pixels = _pixels(image, "u1", 2)
    if image.width % 2:
        raise InputError(f"a {image.encoding} image must have an even width, and this one has {image.width}.")
    first_y, u_at, v_at = _YUV[image.encoding]
    pairs = pixels.reshape(image.height, -1, 4).astype(np.float32)
    y = 1.164 * (pixels[:, :, first_y].astype(np.float32) - 16)
    u, v = (pairs[:, :, at].repeat(2, axis=1) - 128 for at in (u_at, v_at))
    rgb = np.stack([y + 1.596 * v, y - 0.392 * u - 0.813 * v, y + 2.017 * u], axis=-1)
    return np.asarray(rgb.round().clip(0, 255), np.uint8)


def rgb_from_compressed(image: CompressedImage) -> np.ndarray:
    """JPEG and PNG hold true colours, whichever channel order `format` says that the camera had."""
    if "compressedDepth" in image.format or (pixels := _decoded(image, 0)).ndim == 2:
        raise InputError("a compressed image has 16 bits a pixel, as depth has. Give the colour camera's.")
    return pixels


def _decoded(image: CompressedImage, skipped: int) -> np.ndarray:
    """(height, width) for 16 bits a pixel, and otherwise (height, width, 3)."""
    from PIL import Image as Picture

    try:
        with Picture.open(io.BytesIO(image.data[skipped:]), formats=("JPEG", "PNG")) as picture:
            _check_size(*picture.size)  # from the header, before anything is decoded
            return np.asarray(picture if picture.mode.startswith("I") else picture.convert("RGB"))
    except InputError:
        raise
    except Picture.DecompressionBombError:
        raise InputError(
            f"a compressed image has more than {limits.MAX_PIXELS:,} pixels, which is the limit."
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise InputError(f"a compressed image in the format {image.format!r} is not a whole JPEG or PNG.") from None


def depth_from_message(image: Image | CompressedImage) -> np.ndarray:
    """Metres, with NaN where there is no reading."""
    if isinstance(image, CompressedImage):
        return _depth_from_compressed(image)
    if image.encoding not in _DEPTH:
        raise InputError(f"the depth encoding {image.encoding!r} is not one of {', '.join(_DEPTH)}.")
    kind, scale = _DEPTH[image.encoding]
    metres = _pixels(image, kind, 1)[:, :, 0].astype(np.float32) * np.float32(scale)
    metres[metres == 0] = np.nan
    return metres


def _depth_from_compressed(image: CompressedImage) -> np.ndarray:
    """image_transport's compressedDepth holds millimetres, or for 32FC1 a / metres + b. Zero is no reading."""
    if "rvl" in image.format:
        raise InputError("the depth is compressed with rvl. Set its publisher's compressedDepth format to png.")
    has_header = "compressedDepth" in image.format
    pixels = _decoded(image, _DEPTH_HEADER.size if has_header else 0)
    if pixels.ndim == 3:
        raise InputError(f"a depth image in the format {image.format!r} has 8 bits a pixel. Give its compressedDepth.")
    values = np.where(pixels == 0, np.float32(np.nan), pixels.astype(np.float32))
    if not (has_header and image.format.startswith("32FC1")):
        return values * np.float32(0.001)
    _, a, b = _DEPTH_HEADER.unpack_from(image.data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.float32(a) / (values - np.float32(b)))


def image_message(pixels: np.ndarray) -> Image:
    """(height, width, 3) becomes rgb8, and (height, width) 32FC1."""
    encoding, dtype = ("rgb8", "u1") if pixels.ndim == 3 else ("32FC1", "<f4")
    data = pixels.astype(dtype, copy=False).tobytes()
    height, width = pixels.shape[:2]
    return Image(height=height, width=width, encoding=encoding, step=len(data) // height, data=array("B", data))
