"""Pictures from a camera that is mounted upside down or on its side."""

import numpy as np

from askwise_robot.perception.sensors import Camera

_STEEP = 0.2  # the sine of the angle from the vertical within which a camera's pictures have no top
# The optical axes of a picture that was turned a quarter anticlockwise, in those that it had.
_QUARTER = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def upright(pixels: np.ndarray, camera: Camera) -> tuple[np.ndarray, Camera]:
    """The picture, turned by quarters until the floor is at the bottom, and the camera that would have taken it."""
    right, down = camera.mount[2, :2]  # how far each axis of the picture points up
    quarters = int(np.argmin([down, -right, -down, right])) if np.hypot(right, down) > _STEEP else 0
    for _ in range(quarters):
        camera = Camera(camera.fy, camera.fx, camera.cy, 1 - camera.cx, camera.mount @ _QUARTER)
    return np.ascontiguousarray(np.rot90(pixels, quarters)), camera
