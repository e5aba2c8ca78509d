"""The loop that moves the ask rule after each trip, and keeps its state in the journal."""

import math
import random
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral

from askwise.certification.bounds import check_success
from askwise.conditions import Conditions
from askwise.conformal.asking.gate import Gate
from askwise.conformal.guarantee import Guarantee, clause
from askwise.errors import Caution, InputError, warn
from askwise.io.files import PathLike
from askwise.journal.entries import Steered, TripState
from askwise.journal.reading import JournalReader
from askwise.journal.storage import JournalWriter, sole_writer
from askwise.monitoring.steering.account import Account, SteeredTrip, SteeringStatus
from askwise.monitoring.steering.ladder import Ladder

_STEP = 0.01
_WRITER = "steering"


class Steering:
    """Moves the ask rule after each trip, so that in the long run the target share of trips arrive.

    That holds in any building and for any order of trips. For each trip call `begin`, then `end`, and then `verdict`
    once a person has given one.

    After a trip the level moves by step * (1 - target - failed). Summed over T trips, the failure rate is at most 1 -
    target - credit / (step * T), where `credit` is how far the level has risen. The level has no lower limit.

    Args:
        target_success: The share of trips that must arrive.
        gate: The gate whose rule is moved. Without one, the robot starts by asking at every step.
        verdict_share: The random share of trips on which a verdict is wanted.
        journal: A folder in which every change is kept. A new `Steering` with the same robot, target and share goes on
            from there. Only one may do so at a time, so `close` the old one first.
        robot: The robot's name in the journal.
        seed: Makes the choice of trips for a verdict repeatable.

    Example:
        >>> steering = Steering(target_success=0.9)
        >>> steering.begin("trip 1").asks_always
        True
        >>> steering.end("trip 1", asks=4)  # a verdict is wanted
        True
        >>> steering.verdict("trip 1", arrived=True)  # and it counts
        True
        >>> steering.status().success
        1.0
    """

    def __init__(
        self,
        target_success: float,
        gate: Gate | None = None,
        verdict_share: float = 1.0,
        *,
        journal: PathLike | None = None,
        robot: str = "",
        seed: int | None = None,
    ) -> None:
        check_success(target_success)
        if not 0.001 <= verdict_share <= 1:
            raise InputError(f"the share of trips with a verdict is a fraction from 0.001 to 1, not {verdict_share:g}.")
        self._account, self._robot, self._seed = Account(target_success, verdict_share), robot, seed
        self.step = _STEP * math.sqrt(verdict_share)  # sampled verdicts are noisier
        self.credit, self._changes = 0.0, 0
        self.use(gate)
        self._writer = None
        if journal is not None:
            name = f"{_WRITER}{re.sub('[^A-Za-z0-9]+', '-', f'-{robot}')[:80].rstrip('-')}"
            self._writer = JournalWriter(journal, name)
            account = f"the steering of robot {robot!r} (target {target_success:g}, verdict share {verdict_share:g})"
            self._lock = sole_writer(journal, account)
            try:
                self._resume(journal, name)
            except BaseException:
                self.close()
                raise

    def use(self, gate: Gate | None) -> None:
        """Steer another `gate` from now on. The trips so far, and the credit or debt from them, carry over."""
        self._ladder = Ladder(gate, 1 - self._account.target_success)
        self.credit = min(self.credit, self._ladder.top - self._ladder.start)

    @property
    def target_success(self) -> float:
        """The share of trips that must arrive."""
        return self._account.target_success

    @property
    def level(self) -> float:
        """How bold the robot may be. It rises with each arrival, and falls with each failure."""
        return self._ladder.start + self.credit

    @property
    def gate(self) -> Gate:
        """The gate for the next trip."""
        return self._ladder.gate(self.level)

    @property
    def careful_gate(self) -> Gate:
        """The gate for a trip that must ask at every step."""
        return self._ladder.always

    def begin(self, trip: str, ask_always: bool = False, *, recalls: bool = False) -> Gate:
        """Begin a trip, and return its gate.

        If it is never ended, the next `Steering` on this journal counts it as failed.

        Args:
            trip: A name that no other trip has.
            ask_always: Whether this trip must ask at every step.
            recalls: Whether memory may send the robot off without asking. Such a trip does not show what help can do.
        """
        if not isinstance(trip, str):
            raise InputError(f"a trip's name is text, not {trip!r}.")
        if trip in self._account.trips:
            raise InputError(f"trip {trip!r} has begun before. Give each trip a name of its own.")
        gate = self.careful_gate if ask_always else self.gate
        draws = random.Random(None if self._seed is None else f"{self._seed}/verdict/{len(self._account.trips)}")
        drawn = draws.random() < self._account.verdict_share
        self._change(trip, SteeredTrip("under_way", drawn, gate.asks_always and not recalls))
        return gate

    def end(self, trip: str, asks: int = 0, failed: bool = False, expired: bool = False) -> bool:
        """End a trip, and return whether a verdict is wanted. Until that comes, the trip counts as failed.

        Args:
            trip: The name that it began with.
            asks: How often it asked.
            failed: Whether it cannot count as an arrival, because it did not stop by itself or was taken over.
            expired: Whether it ended because nobody answered its request for help. It then counts as failed in the
                stated rate, but moves no level, since asking more would not have saved it.
        """
        before = self._account.trips.get(trip)
        if before is None or before.state != "under_way":
            raise InputError(f"trip {trip!r} is not under way. Call begin first, and end once.")
        if not isinstance(asks, Integral) or asks < 0:
            raise InputError(f"asks is a count, not {asks!r}.")
        state: TripState = "wanted" if before.drawn else "not_asked"
        if expired or failed:
            state = "expired" if expired else "failed"
        self._change(trip, before._replace(state=state, asks=int(asks)))
        return state == "wanted"

    def has_ended(self, trip: str) -> bool:
        """Whether the `trip` of this name has begun and ended."""
        return trip in self._account.trips and self._account.trips[trip].state != "under_way"

    def verdict(self, trip: str, arrived: bool) -> bool:
        """Record whether a `trip` `arrived`, however late, or correct that. Returns whether the verdict counts.

        A verdict that was not wanted does not count, because people volunteer some kinds of news more than others.
        """
        if not self.has_ended(trip):
            raise InputError(f"trip {trip!r} is not one that has ended.")
        if arrived not in (True, False):
            raise InputError(f"a verdict is True or False, not {arrived!r}. Give none while it is unknown.")
        before = self._account.trips[trip]
        if before.state in ("failed", "expired", "not_asked"):
            return False
        if (after := before._replace(state="arrived" if arrived else "went_wrong")) != before:
            self._change(trip, after)
        return True

    def status(self) -> SteeringStatus:
        """The success and the asks so far, the next trip's rule, and the verdicts that are missing."""
        status = self._account.status(self.level, self.gate.rule.describe(), self.gate.asks_always)
        if self._writer and self._writer.fault:
            lost = Caution(f"{self._writer.fault} A restart would lose the latest trips.", "journal_unwritten")
            return replace(status, warnings=(*status.warnings, lost))
        return status

    @property
    def changes(self) -> int:
        """A count that rises whenever the status may have changed."""
        return self._changes

    def guarantee(
        self,
        live: Conditions | None = None,
        allow_other_policy: bool = False,
        *,
        scenes: Sequence[str] = (),
        alarm: bool | str = False,
    ) -> Guarantee:
        """What is promised of the trips so far, which drift cannot void, and what is left of the sets' guarantee.

        `live`, `allow_other_policy`, `scenes` and `alarm` are as for `Gate.guarantee`.
        """
        live = (live or Conditions()).model_copy(
            update={"driver": "assisted", "steered": True, "ask_rule": None, "tau": None}
        )
        sets = self.gate.guarantee(live, allow_other_policy, scenes=scenes, alarm=alarm)
        own = self._account.guarantee(self.status()).model_copy(update={"conditions": live, "sets": sets})
        return own.losing(clause("certificate_steered")) if self.gate.calibration.certificate else own

    def close(self) -> None:
        """Finish writing the journal, and release it."""
        if self._writer:
            self._writer.close()
            self._lock.close()

    def _change(self, name: str, trip: SteeredTrip) -> None:
        account = self._account
        moved = self.step * (account.surplus(trip) - account.surplus(account.trips.get(name)))
        self.credit, account.trips[name] = min(self.credit + moved, self._ladder.top - self._ladder.start), trip
        self._changes += 1
        if self._writer:
            self._writer.append(
                Steered(
                    run_id=name,
                    at=time.time(),
                    robot=self._robot,
                    target_success=account.target_success,
                    verdict_share=account.verdict_share,
                    change=self._changes,
                    **trip._asdict(),
                    credit=self.credit,
                    level=self.level,
                    next_rule=self.gate.rule.describe(),
                    next_always=self.gate.asks_always,
                )
            )

    def _resume(self, journal: PathLike, name: str) -> None:
        own = (self._robot, self._account.target_success, self._account.verdict_share)
        for account, last in read_accounts(journal, name):
            if (last.robot, last.target_success, last.verdict_share) == own:
                self._account, self._changes = account, last.change
                self.credit = min(last.credit, self._ladder.top - self._ladder.start)
        for trip in [trip for trip in self._account.trips if not self.has_ended(trip)]:
            self.end(trip, failed=True)


def read_accounts(journal: PathLike, name: str = _WRITER) -> Iterator[tuple[Account, Steered]]:
    """Yield the account of each robot, target and share, with its latest change.

    Changes are ordered by their number.
    """
    changes: dict[tuple[str, float, float], list[tuple[int, str, SteeredTrip]]] = {}
    latest: dict[tuple[str, float, float], Steered] = {}
    for entry in JournalReader(journal, lambda fault: warn(fault, "unreadable_line"), name).news():
        if isinstance(entry, Steered):
            key = (entry.robot, entry.target_success, entry.verdict_share)
            trip = SteeredTrip(entry.state, entry.drawn, entry.always, entry.asks)
            changes.setdefault(key, []).append((entry.change, entry.run_id, trip))
            latest[key] = max(entry, latest.get(key, entry), key=lambda one: one.change)
    for key in sorted(changes):
        account = Account(*key[1:])
        account.trips.update((run, trip) for _, run, trip in sorted(changes[key]))
        yield account, latest[key]
