"""Observations and candidates to and from their messages.

Numbers are cast here, because a NumPy scalar or an int in a float field aborts the process.
"""

import math
from array import array
from collections.abc import Sequence

import numpy as np
from askwise_msgs import msg
from geometry_msgs.msg import Pose as PoseMessage
from sensor_msgs.msg import Image

from askwise_nodes.plumbing.images import depth_from_message, image_message, rgb_from_message
from askwise_policies import Candidate, Observation, Pose, View


def pose_message(pose: Pose) -> PoseMessage:
    message = PoseMessage()
    message.position.x, message.position.y, message.position.z = float(pose.x), float(pose.y), float(pose.z)
    message.orientation.z, message.orientation.w = math.sin(pose.yaw / 2), math.cos(pose.yaw / 2)
    return message


def pose_from_message(message: PoseMessage) -> Pose:
    p, q = message.position, message.orientation
    return Pose(p.x, p.y, p.z, math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2))


def _features_message(features: np.ndarray | None) -> "array[float]":
    return array("f", b"" if features is None else features.astype(np.float32).tobytes())


def _features(values: Sequence[float]) -> np.ndarray | None:
    return np.array(values, dtype=np.float32) if len(values) else None


def _optional_image(pixels: np.ndarray | None) -> list[Image]:
    return [] if pixels is None else [image_message(pixels)]


def _picture(images: Sequence[Image]) -> np.ndarray | None:
    return rgb_from_message(images[0]) if images else None


def candidate_message(candidate: Candidate) -> msg.Candidate:
    return msg.Candidate(
        id=candidate.id,
        label=candidate.label,
        path=[pose_message(pose) for pose in candidate.path],
        caption=candidate.caption,
        features=_features_message(candidate.features),
        picture=_optional_image(candidate.picture),
    )


def candidate_from_message(message: msg.Candidate) -> Candidate:
    return Candidate(
        message.id,
        message.label,
        tuple(map(pose_from_message, message.path)),
        message.caption,
        _features(message.features),
        _picture(message.picture),
    )


def observation_message(observation: Observation, request: msg.ObservationRequest) -> msg.Observation:
    """Without a header. The observation's odometry becomes the message's pose."""
    return msg.Observation(
        request=request,
        pose=pose_message(observation.odometry),
        candidates=[candidate_message(candidate) for candidate in observation.candidates],
        views=[
            msg.View(
                heading=float(heading),
                elevation=float(elevation),
                caption=caption,
                features=_features_message(features),
                picture=_optional_image(picture),
            )
            for heading, elevation, caption, features, picture in observation.views
        ],
        rgb=_optional_image(observation.rgb),
        depth=_optional_image(observation.depth),
    )


def observation_from_message(message: msg.Observation, origin: Pose) -> Observation:
    """`origin` is the pose of the episode's first observation."""
    request = message.request
    return Observation(
        candidates=tuple(map(candidate_from_message, message.candidates)),
        views=tuple(
            View(view.heading, view.elevation, view.caption, _features(view.features), _picture(view.picture))
            for view in message.views
        ),
        odometry=pose_from_message(message.pose).relative_to(origin),
        step=request.step,
        previous=candidate_from_message(request.previous[0]) if request.previous else None,
        previous_index=request.previous_index,
        rgb=_picture(message.rgb),
        depth=depth_from_message(message.depth[0]) if message.depth else None,
    )
