"""What a policy without logits answers, and how its answers are to be counted."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, Tuple

from askwise_client.episodes import is_number
from askwise_client.errors import InputError
from askwise_client.observation import Candidate

LONGEST = 10.0  # metres of one proposal that are ever driven
MAX_SAMPLES = 4096


class Pixel(NamedTuple):
    """A proposal to go to what one pixel of the observation's `rgb` shows.

    Attributes:
        column: Pixels from the left edge, from 0.
        row: Pixels from the top edge, from 0.
    """

    column: float
    row: float


class Proposals(NamedTuple):
    """What `infer` returns in place of an `Inference`, from a policy that has `voting`.

    Attributes:
        proposals: A list with an entry for each sample. Each is a sentence, a string of arrows, a candidate's id, an
            action code or a list of them, a path of (x, y) or (x, y, yaw) relative to the robot, or a `Pixel`.
        state: The state for the next step.
        values: Optionally a number for each proposal, such as a critic's. Higher is better.
        doubt: Optionally the policy's own doubt, from 0 (sure) to 1.

    Example:
        >>> sentence = Proposals(["The next action is move forward 75 cm."], doubt=0.2)
        >>> two_paths = Proposals([[(0.5, 0.0), (1.0, 0.1)], [(0.4, 0.3), (0.6, 0.8)]], values=[1.3, -0.2])
    """

    proposals: Any
    state: Any = None
    values: Any = None
    doubt: float | None = None

    @property
    def logits(self) -> NoReturn:
        """Raises `InputError`. It is read only if the policy has not said that it gives proposals."""
        raise InputError("the policy gave Proposals, so it must say how they vote: `voting = Voting(samples=...)`.")


@dataclass(frozen=True)
class Voting:
    """How a policy's proposals are read and counted. All of it is part of the fingerprint.

    Attributes:
        samples: How many proposals the policy gives at each step.
        reach: The metres of the winning proposal that are driven before the policy is asked again.
        forward: The metres of action code 1, and of the arrow ↑.
        turn_degrees: The turn of action codes 2 and 3, and of the arrows ← and →.
        field_of_view: The camera's, in degrees from side to side. A `Pixel` needs it.
        temperature: With `values`, a proposal's vote weighs in proportion to exp(value / temperature).
    """

    samples: int = 1
    reach: float = LONGEST
    forward: float = 0.25
    turn_degrees: float = 15.0
    field_of_view: float | None = None
    temperature: float = 1.0

    def __post_init__(self) -> None:
        if type(self.samples) is not int or not 1 <= self.samples <= MAX_SAMPLES:
            raise InputError(f"Voting: samples must be a whole number from 1 to {MAX_SAMPLES}, not {self.samples!r}.")
        limits = {"reach": LONGEST, "forward": LONGEST, "turn_degrees": 180, "field_of_view": 179, "temperature": 1e9}
        for name, most in limits.items():
            value = getattr(self, name)
            if value is None and name == "field_of_view":
                continue
            if not (is_number(value) and 0 < value <= most):
                raise InputError(f"Voting: {name} must be above 0 and at most {most:g}, not {value!r}.")
            object.__setattr__(self, name, float(value))  # so that 1 and 1.0 give one fingerprint


class Ballot(Tuple[Candidate, ...]):
    """The candidates of a step on which proposals have voted, with what their logits cannot say.

    Attributes:
        moves: For each candidate, the proposal that the robot drives if it picks that candidate by itself. Where it is
            None, the robot drives the candidate.
        spoiled: Why the robot may not act on this vote. It is empty if the robot may.
    """

    moves: tuple[Candidate | None, ...] = ()
    spoiled: str = ""


def as_plain(proposal: Any) -> Any:
    """Return `proposal` as JSON holds it, so that it means the same from a server as from a local policy."""
    if isinstance(proposal, Pixel):
        return {"pixel": [as_plain(proposal.column), as_plain(proposal.row)]}
    if isinstance(proposal, Candidate):
        return "stop" if proposal.stop else as_plain(proposal.path)
    if hasattr(proposal, "tolist"):
        proposal = proposal.tolist()
    if isinstance(proposal, (list, tuple)):
        return [as_plain(part) for part in proposal]
    if isinstance(proposal, float):
        return proposal if math.isfinite(proposal) else None
    return proposal if isinstance(proposal, (str, int, dict)) else None


def checked_proposals(answer: Any, voting: Voting) -> Proposals:
    """Check a policy's `answer` against its `voting`, and return it with plain lists.

    A proposal that cannot be read passes, since that is the model's doing. A wrong number of proposals is a fault in
    the policy's code, and raises `InputError`.
    """
    if not isinstance(answer, Proposals):
        raise InputError(f"the policy has `voting`, so `infer` must return Proposals, not {type(answer).__name__}.")
    proposals = as_plain(answer.proposals)
    if not isinstance(proposals, list):
        proposals = [proposals]
    if len(proposals) not in (0, voting.samples):
        raise InputError(
            f"the policy gave {len(proposals)} proposals, and its voting has samples={voting.samples}. "
            "One path, or one list of action codes, goes inside a list of its own."
        )
    values = as_plain(answer.values)
    if values is not None and not (
        isinstance(values, list) and len(values) == len(proposals) and all(map(is_number, values))
    ):
        raise InputError(f"the policy's values must be {len(proposals)} finite numbers, one for each proposal.")
    doubt = as_plain(answer.doubt)
    if answer.doubt is not None and not (is_number(doubt) and 0 <= doubt <= 1):
        raise InputError(f"the policy's doubt must be a number from 0 to 1, not {answer.doubt!r:.80}.")
    return Proposals(proposals, answer.state, values, doubt)
