"""A language model behind an OpenAI-compatible endpoint, as a policy that answers a multiple-choice question."""

import base64
import io
import math
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from string import Template, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from askwise.errors import InputError, warn
from askwise_client.wire import read_secret
from askwise_policies.bundles.manifest import ImageSpec
from askwise_policies.chunks import chunk
from askwise_policies.observation import Candidate, Observation
from askwise_policies.policy import Inference, Policy
from askwise_policies.remote.connection import Connection, Reply, Unanswered
from askwise_policies.remote.specs import LanguageModelSpec

_PASSING = (408, 429, 500, 502, 503, 504)  # statuses that another try may mend
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0
_FLOOR = 1e-12  # a letter is never masked: OpenAI reports -9999 for the very unlikely
# Some servers report chances after their own sampling limits. These lift them, on a server that knows the keys.
_NO_TRUNCATION = {"top_p": 1.0, "top_k": -1, "min_p": 0.0}
_TRUNCATED = (
    "gives one token all the probability, so it seems to report chances after its own top_k or top_p, and the policy "
    "would look certain. Switch those off on the server, or set 'top_k' and 'top_p' under 'request'."
)


class _Token(BaseModel):
    token: str
    logprob: float | None = Field(le=0.01)  # llama.cpp writes null for no chance at all


class _Position(BaseModel):
    top_logprobs: list[_Token] | None = None


class _Logprobs(BaseModel):
    content: list[_Position] | None = None


class _Choice(BaseModel):
    logprobs: _Logprobs | None = None


class _Completion(BaseModel):
    model: str
    choices: list[_Choice] = Field(min_length=1)


class _Memory(NamedTuple):
    instruction: str
    done: tuple[str, ...] = ()


class LanguageModelPolicy(Policy):
    """A policy whose logits are a language model's log-probabilities of the candidates' letters.

    Args:
        spec: The endpoint, the model and the prompt.
        images: The size to which pictures are scaled, if the model is shown any.
    """

    provider = "language model server"

    def __init__(self, spec: LanguageModelSpec, images: ImageSpec | None) -> None:
        key = read_secret(spec.key_variable) if spec.key_variable else ""
        if spec.key_variable and not key:
            raise InputError(f"${spec.key_variable} is not set, and the manifest says that it holds the API key.")
        self._spec, self._images, self._server = spec, images, Connection(spec.url, key)
        self._defaults: dict[str, Any] = {"max_tokens": 1, **_NO_TRUNCATION}  # as far as this server takes them
        self._chunks = tuple(map(chunk, spec.chunks))
        shown = images and spec.pictures != "none" and (images.height, images.width)
        self.fingerprint = spec.fingerprint(size=shown or None)

    def reset(self, instruction: str) -> _Memory:
        return _Memory(instruction)

    def infer(self, state: _Memory, observation: Observation) -> Inference:
        candidates = self._chunks or observation.candidates
        if not 0 < len(candidates) <= len(ascii_uppercase):
            raise InputError(f"a language model chooses among 1 to 26 lettered options, not {len(candidates)}.")
        if observation.previous:
            state = state._replace(done=(*state.done, _option(observation.previous)))
        # Small models favour one letter. The same step gets the same order, on the robot as in calibration.
        order = list(range(len(candidates)))
        random.Random(f"{observation.step}/{state.instruction}").shuffle(order)
        lettered = dict(zip(ascii_uppercase, (candidates[index] for index in order), strict=False))
        logits = np.empty(len(candidates))
        logits[order] = np.log(self._chances(self._ask(self._messages(state, observation, lettered)), [*lettered]))
        return Inference(logits, state, self._chunks or None)

    def infer_batch(self, states: Sequence[_Memory], observations: Sequence[Observation]) -> list[Inference]:
        with ThreadPoolExecutor(self._spec.concurrency) as pool:
            return list(pool.map(self.infer, states, observations))

    def _messages(self, state: _Memory, seen: Observation, lettered: dict[str, Candidate]) -> list[dict[str, Any]]:
        spec = self._spec
        text = Template(spec.prompt).substitute(
            instruction=state.instruction,
            history="; ".join(state.done) or "nothing yet",
            options="\n".join(f"{letter}. {_option(candidate)}" for letter, candidate in lettered.items()),
        )
        shown: dict[str, np.ndarray | None] = {}
        if spec.pictures == "camera":
            shown = {"The view ahead:": seen.rgb}
        elif spec.pictures == "candidates":
            shown = {f"Option {letter}:": one.picture for letter, one in lettered.items() if not one.stop}
        parts: list[dict[str, Any]] = []
        for title, picture in shown.items():
            if picture is None:
                raise InputError(
                    f"the manifest asks for pictures of the {spec.pictures}, and the observation has none."
                )
            parts += [{"type": "text", "text": title}, {"type": "image_url", "image_url": {"url": self._url(picture)}}]
        question = {"role": "user", "content": [*parts, {"type": "text", "text": text}] if parts else text}
        return [question, {"role": "assistant", "content": spec.prefill}] if spec.prefill else [question]

    def _url(self, picture: np.ndarray) -> str:
        assert self._images
        stream = io.BytesIO()
        Image.fromarray(picture).resize((self._images.width, self._images.height)).save(stream, "PNG")
        return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"

    def _ask(self, messages: list[dict[str, Any]]) -> list[_Token]:
        spec, server = self._spec, self._server
        completion = server.read(self._reply_to(messages), _Completion)
        if completion.model != spec.model:
            raise InputError(
                f"the server at {server.url} answered as {server.quote(completion.model)!r}, and the manifest names "
                f"{spec.model!r}. A calibration is tied to the model, so name it exactly as the server does."
            )
        logprobs = completion.choices[0].logprobs
        if not (logprobs and logprobs.content and logprobs.content[0].top_logprobs):
            raise InputError(
                f"the server at {server.url} gave no log-probabilities. It must support 'logprobs' and 'top_logprobs'."
            )
        tokens = logprobs.content[0].top_logprobs
        possible = [one for one in tokens if one.logprob is not None and math.exp(one.logprob) > 0]
        if len(possible) == 1 and possible[0].logprob == 0:
            if len(tokens) > 1:
                raise InputError(f"the server at {server.url} {_TRUNCATED}")
            warn(f"the server at {server.url} {_TRUNCATED}", "truncated_chances")
        return tokens

    def _reply_to(self, messages: list[dict[str, Any]]) -> Reply:
        """A key of ours that the server refuses by name is left out from then on, or takes its newer name."""
        spec = self._spec
        question = {"model": spec.model, "messages": messages, "temperature": 1.0}
        question |= {"logprobs": True, "top_logprobs": spec.top_logprobs}
        while True:
            defaults = dict(self._defaults)
            if "max_completion_tokens" in spec.request:
                defaults.pop("max_tokens", None)
            request = question | defaults | spec.request
            reply = self._send({key: value for key, value in request.items() if value is not None})
            if reply.status not in (400, 422):
                return reply
            said = reply.body.decode(errors="replace")
            refused = [key for key in _NO_TRUNCATION if key in defaults and key in said]
            if "max_tokens" in defaults and "max_tokens" not in spec.request and "max_completion_tokens" in said:
                refused.append("max_tokens")
                defaults["max_completion_tokens"] = 1
            if not refused:
                return reply
            self._defaults = {key: value for key, value in defaults.items() if key not in refused}

    def _send(self, request: dict[str, Any]) -> Reply:
        spec, wait = self._spec, _FIRST_WAIT
        for _ in range(spec.retries):
            try:
                reply = self._server.send("/chat/completions", request, spec.timeout)
            except Unanswered:
                time.sleep(wait)
            else:
                if reply.status not in _PASSING:
                    return reply
                asked = (reply.retry_after or "").strip()
                if (seconds := float(asked) if asked.replace(".", "", 1).isdecimal() else wait) > _LONGEST_WAIT:
                    return reply
                time.sleep(seconds)
            wait = min(2 * wait, _LONGEST_WAIT)
        return self._server.send("/chat/completions", request, spec.timeout)

    def _chances(self, tokens: list[_Token], letters: list[str]) -> list[float]:
        listed = [(one.token, 0.0 if one.logprob is None else math.exp(one.logprob)) for one in tokens]
        mass: dict[str, float] = defaultdict(float)
        for token, chance in listed:
            mass[token.strip()] += chance  # "B" and " B" are two tokens
        if (held := sum(mass.get(letter, 0.0) for letter in letters)) < self._spec.least_mass:
            top, chance = max(listed, key=lambda one: one[1])
            raise InputError(
                f"the options' letters hold only {held:.1%} of the model's next token, and {self._spec.least_mass:.0%} "
                f"is the least. Its likeliest is {self._server.redact(top)[:80]!r}, at {chance:.1%}. Ask for the "
                "letter alone in the prompt, or set 'prefill'."
            )
        # A letter that the reply leaves out is no likelier than its last token, nor than its share of the rest.
        absent = sum(letter not in mass for letter in letters)
        bound = min(min(chance for _, chance in listed), (1 - sum(mass.values())) / max(absent, 1))
        if absent * bound > 0.05:
            warn(
                "the server lists too few tokens to tell some options' chances, so they are given equal ones. "
                "Raise 'top_logprobs', or the server's limit on it.",
                "short_reply",
            )
        return [max(mass.get(letter, bound), _FLOOR) for letter in letters]


def _option(candidate: Candidate) -> str:
    return " ".join((f"{candidate.label}: {candidate.caption}" if candidate.caption else candidate.label).split())
