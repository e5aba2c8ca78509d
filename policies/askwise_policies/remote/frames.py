"""The camera's pictures of an episode, for a server that is sent them as JPEG."""

import base64
import io
from typing import NamedTuple

from PIL import Image

from askwise.errors import InputError
from askwise_policies.observation import Observation


def as_jpeg(picture: Image.Image) -> str:
    """Return a `picture` as JPEG, in base64."""
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=90)
    return base64.b64encode(stream.getvalue()).decode()


class Frames(NamedTuple):
    """An episode's state: its instruction, and the picture of each step so far, which shows what was really done."""

    instruction: str
    pictures: tuple[str, ...] = ()

    def seeing(self, observation: Observation) -> "Frames":
        """Return this state with the `observation`'s picture added."""
        if observation.rgb is None:
            raise InputError("this policy needs the forward camera's picture, and the observation has none.")
        return self._replace(pictures=(*self.pictures, as_jpeg(Image.fromarray(observation.rgb))))
