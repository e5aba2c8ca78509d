"""The keys of a manifest that name a server."""

import hashlib
import json
from string import Template
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from askwise.io.files import Record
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
    url: _Url
    model: str | None = Field(None, description="If given, a server that names another model is refused.")
    timeout: _Seconds = Field(60.0, description="Seconds for a step, and a tenth more for each other in its batch.")


class LanguageModelSpec(Record):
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
        """Of all that shapes the scores. Where the model runs and how patiently it is asked do not."""
        shaping = self.model_dump(include=_SHAPING) | more
        return f"sha256:{hashlib.sha256(json.dumps(shaping, sort_keys=True).encode()).hexdigest()}"
