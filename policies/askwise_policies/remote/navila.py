"""NaVILA, behind the server of NaVILA-Bench (`scripts/vlm_server.py`) as it is published.

A step is one TCP connection. Each way goes a length, as 8 bytes with the highest first, and then that much JSON.
"""

import json
import socket
import time
from urllib.parse import urlsplit

from PIL import Image

from askwise.errors import InputError
from askwise_client.proposals import Proposals, Voting
from askwise_policies.observation import Observation
from askwise_policies.policy import Policy
from askwise_policies.remote.connection import unanswered
from askwise_policies.remote.frames import Frames, as_jpeg
from askwise_policies.remote.specs import NavilaSpec

_LENGTH = 8  # bytes
_LONGEST_REPLY = 1 << 20


class NavilaPolicy(Policy):
    """A policy that asks a NaVILA server for one sentence a step.

    The server remembers nothing, so an episode can go on from any of its states.

    Args:
        spec: The server's address, and the number of pictures that it takes.
    """

    provider = "NaVILA server"

    def __init__(self, spec: NavilaSpec) -> None:
        self._spec = spec
        self.voting = Voting()
        self.fingerprint = f"navila/{spec.frames}/{spec.model}"

    def reset(self, instruction: str) -> Frames:
        return Frames(instruction)

    def infer(self, state: Frames, observation: Observation) -> Proposals:
        state = state.seeing(observation)
        assert observation.rgb is not None
        height, width = observation.rgb.shape[:2]
        pictures = _spread(state.pictures, self._spec.frames, (width, height))
        return Proposals([self._ask({"images": pictures, "query": state.instruction})], state)

    def _ask(self, request: dict[str, object]) -> str:
        url, seconds = self._spec.url, self._spec.timeout
        address = urlsplit(url)
        body = json.dumps(request).encode()
        deadline = time.monotonic() + seconds
        try:
            with socket.create_connection((address.hostname, address.port or 0), seconds) as link:
                link.sendall(len(body).to_bytes(_LENGTH, "big") + body)
                size = int.from_bytes(_receive(link, _LENGTH, deadline), "big")
                reply = _receive(link, size, deadline) if size <= _LONGEST_REPLY else b""
        except OSError as error:
            raise unanswered(url, error, seconds) from None
        try:
            sentence = json.loads(reply)
        except (ValueError, RecursionError):
            sentence = None
        if not isinstance(sentence, str):
            raise InputError(f"the server at {url} gave a malformed reply. Check that it is NaVILA's vlm_server.py.")
        return sentence


def _spread(pictures: tuple[str, ...], count: int, size: tuple[int, int]) -> list[str]:
    """Evenly over the episode, ending with the newest. Black ones go before too short a history, as in its training."""
    if len(pictures) < count:
        return [as_jpeg(Image.new("RGB", size))] * (count - len(pictures)) + list(pictures)
    return [pictures[place * (len(pictures) - 1) // (count - 1)] for place in range(count)]


def _receive(link: socket.socket, size: int, deadline: float) -> bytes:
    received = b""
    while len(received) < size:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        link.settimeout(left)
        if not (part := link.recv(size - len(received))):
            raise OSError("the reply was cut short")
        received += part
    return received
