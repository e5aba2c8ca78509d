"""The keys of a manifest that name a server."""

import hashlib
import json
from string import Template
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from askwise.io.files import Record
from askwise_client.proposals import LONGEST
from askwise_policies.chunks import chunk
from askwise_policies.remote.connection import check_url

_Url = Annotated[str, AfterValidator(check_url)]
_Seconds = Annotated[float, Field(gt=0, le=86400)]
_SHAPING = {"model", "prompt", "prefill", "pictures", "chunks", "top_logprobs", "request"}
_OURS = ("model", "messages", "logprobs", "top_logprobs", "stream")


def _readable(text: str) -> str:
    chunk(text)
    return text


class RemoteSpec(Record):
    """A server that speaks our protocol, such as a `PolicyServer`."""

    url: _Url
    model: str | None = Field(None, description="If given, a server that names another model is refused.")
    timeout: _Seconds = Field(60.0, description="Seconds for a step, and a tenth more for each other in its batch.")


class LanguageModelSpec(Record):
    """A language model behind an OpenAI-compatible endpoint, and the question that it is asked at each step."""

    url: _Url = Field(description="The base, to which /chat/completions is added.")
    model: str = Field(min_length=1, description="Exactly as the server's replies name it.")
    prompt: str = Field(description="With $instruction, $options, and optionally $history. $$ is a dollar sign.")
    prefill: str = Field("", description="The start of the model's own answer, such as 'Answer:'.")
    pictures: Literal["none", "camera", "candidates"] = "none"
    chunks: tuple[Annotated[str, AfterValidator(_readable)], ...] = Field(
        (), max_length=26, description="Offered in place of the observation's candidates, such as 'forward 75 cm'."
    )
    top_logprobs: int = Field(20, ge=1, le=10_000)
    least_mass: float = Field(0.5, gt=0, le=1, description="A step fails if the options' letters hold less.")
    request: dict[str, Any] = Field(default_factory=dict, description="Keys added to each request; null removes one.")
    key_variable: str | None = Field(
        None, pattern=r"^[A-Z0-9_]*API_KEY$", description="The environment variable that holds the key."
    )
    timeout: _Seconds = Field(60.0, description="Seconds to wait for each try.")
    retries: int = Field(4, ge=0, le=20, description="After a rate limit, a server's error or no answer.")
    concurrency: int = Field(1, ge=1, le=256, description="Requests under way at once, in a rollout.")

    @model_validator(mode="after")
    def _check(self) -> "LanguageModelSpec":
        marks = dict.fromkeys(("instruction", "options", "history"), "")
        try:
            plain = Template(self.prompt).substitute(marks)
        except (KeyError, ValueError):
            raise ValueError("a $ in the prompt must begin $instruction, $options or $history, or be doubled") from None
        for name in ("instruction", "options"):
            if Template(self.prompt).substitute(marks | {name: name}) == plain:
                raise ValueError(f"the prompt must hold ${name}")
        if self.chunks and not any(chunk(text).stop for text in self.chunks):
            raise ValueError("'chunks' must hold 'stop'")
        if self.chunks and self.pictures == "candidates":
            raise ValueError("chunks have no pictures of their own, so show the 'camera'")
        if taken := [key for key in _OURS if key in self.request]:
            raise ValueError(f"'request' may not set {taken[0]!r}")
        return self

    def fingerprint(self, **more: Any) -> str:
        """Return a hash of the keys that shape the scores, and of any `more`. The address and the waits do not."""
        shaping = self.model_dump(include=_SHAPING) | more
        return f"sha256:{hashlib.sha256(json.dumps(shaping, sort_keys=True).encode()).hexdigest()}"


_Weights = Annotated[
    str, Field(min_length=1, description="Your name for the weights, as the server gives none. Change it with them.")
]


class LightnavSpec(Record):
    """A LightNav-0 server, at a ws:// or wss:// address."""

    url: Annotated[str, AfterValidator(lambda url: check_url(url, ("ws", "wss")))]
    model: _Weights
    reach: float = Field(
        0.25, gt=0, le=LONGEST, description="Metres of its path that are driven before its next frame."
    )
    timeout: _Seconds = Field(60.0, description="Seconds to wait for each reply.")


class NavilaSpec(Record):
    """A NaVILA server, at a tcp:// address."""

    url: Annotated[str, AfterValidator(lambda url: check_url(url, ("tcp",)))]
    model: _Weights
    frames: int = Field(8, ge=2, le=256, description="The pictures in a request: the server's --num_video_frames.")
    timeout: _Seconds = Field(60.0, description="Seconds to wait for a step.")
