"""The replies of a policy's server, as its client checks them. docs/remote.md is the reference."""

from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, StrictFloat
from typing_extensions import NotRequired, TypedDict

from askwise.io import limits
from askwise_client.proposals import Voting
from askwise_client.wire import candidate_from_json
from askwise_policies.bundles.manifest import ImageSpec

_Name = Annotated[str, Field(min_length=1, max_length=1000)]


_SentCandidate = Annotated[Any, AfterValidator(candidate_from_json)]


def _voting(sent: Any) -> Voting | None:
    if sent is None:
        return None
    if not isinstance(sent, dict):
        raise ValueError("must be an object with named keys")
    if unknown := sent.keys() - {field.name for field in fields(Voting)}:
        raise ValueError(f"this release does not know {min(unknown)!r}, which would change the votes. Upgrade Askwise")
    return Voting(**sent)


class Signed(BaseModel):
    """The keys that every reply has. Keys that this release does not know are passed over."""

    model: _Name
    instance: _Name  # new at each start of the server


class Description(Signed):
    """The reply to GET /policy."""

    protocol: Literal[1]
    forks: bool
    action_space: _Name | None = None
    provider: _Name = "server"
    precision: _Name | None = None
    training_scenes: tuple[str, ...] = ()
    voting: Annotated[Any, AfterValidator(_voting)] = None  # if it gives proposals
    # These three shape the made-up observations that check and warm up the model.
    images: ImageSpec | None = None
    feature_size: int | None = Field(None, ge=1, le=limits.MAX_FEATURES)
    pad_candidates: int | None = Field(None, ge=1, le=limits.MAX_ACTIONS)


class ResetReply(Signed):
    """The reply to POST /reset."""

    states: list[_Name]


class _Result(TypedDict):
    logits: list[StrictFloat | None]
    state: _Name
    candidates: NotRequired[tuple[_SentCandidate, ...] | None]


class InferReply(Signed):
    """The reply to POST /infer, from a policy that gives logits."""

    results: list[_Result]


class _Proposed(TypedDict):
    proposals: list[Any]
    state: _Name
    values: NotRequired[list[StrictFloat] | None]
    doubt: NotRequired[StrictFloat | None]


class ProposalsReply(Signed):
    """The reply to POST /infer, from a policy that gives proposals."""

    results: list[_Proposed]
