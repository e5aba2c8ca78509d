"""sensor_msgs/Image and CompressedImage, to and from arrays."""

import io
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
_DEPTH = {"32FC1": ("f4", 1.0), "16UC1": ("u2", 0.001), "mono16": ("u2", 0.001)}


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


def rgb_from_message(image: Image) -> np.ndarray:
    if image.encoding not in _COLOUR:
        raise InputError(f"the image encoding {image.encoding!r} is not one of {', '.join(_COLOUR)}.")
    channels, order = _COLOUR[image.encoding]
    return np.ascontiguousarray(_pixels(image, "u1", channels)[:, :, order])


def rgb_from_compressed(image: CompressedImage) -> np.ndarray:
    """JPEG and PNG hold true colours, whichever channel order `format` says that the camera had."""
    from PIL import Image as Picture

    try:
        with Picture.open(io.BytesIO(image.data), formats=("JPEG", "PNG")) as picture:
            _check_size(*picture.size)  # from the header, before anything is decoded
            if picture.mode.startswith("I"):  # converting would clip it to white
                raise InputError("a compressed image has 16 bits a pixel, as depth has. Give the colour camera's.")
            return np.asarray(picture.convert("RGB"))
    except InputError:
        raise
    except Picture.DecompressionBombError:
        raise InputError(
            f"a compressed image has more than {limits.MAX_PIXELS:,} pixels, which is the limit."
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise InputError(f"a compressed image in the format {image.format!r} is not a whole JPEG or PNG.") from None


def depth_from_message(image: Image) -> np.ndarray:
    """Metres, with NaN where there is no reading."""
    if image.encoding not in _DEPTH:
        raise InputError(f"the depth encoding {image.encoding!r} is not one of {', '.join(_DEPTH)}.")
    kind, scale = _DEPTH[image.encoding]
    metres = _pixels(image, kind, 1)[:, :, 0].astype(np.float32) * np.float32(scale)
    metres[metres == 0] = np.nan
    return metres


def image_message(pixels: np.ndarray) -> Image:
    """(height, width, 3) becomes rgb8, and (height, width) 32FC1."""
    encoding, dtype = ("rgb8", "u1") if pixels.ndim == 3 else ("32FC1", "<f4")
    data = pixels.astype(dtype, copy=False).tobytes()
    height, width = pixels.shape[:2]
    return Image(height=height, width=width, encoding=encoding, step=len(data) // height, data=array("B", data))
