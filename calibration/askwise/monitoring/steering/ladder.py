"""The rules that steering moves between, and the level from which each is used."""

import math
from bisect import bisect_right
from copy import copy
from itertools import accumulate
from typing import Any

from askwise.conformal.asking.gate import Gate
from askwise.conformal.asking.rules import ConfidenceRule
from askwise.conformal.calibration import uncalibrated
from askwise.io.files import validate
from askwise.io.limits import MAX_ACTIONS

_ALWAYS = ConfidenceRule(doubt=0)
_HEADROOM = 0.05  # above the boldest rule, so that good days bank little credit
# Where no failure rates were measured: the cut-off or price for each unit of level, and the level between two taus.
_GAIN, _TAU_LEVEL = 2.0, 0.04
_APART = 0.001  # rules that failed alike on the fitting routes may differ elsewhere, so each keeps a level
_SETTINGS, _TAUS = 500, 12


class Ladder:
    """Ask rules in order of boldness, each with the level from which steering uses it.

    For a certified gate, a rule's level is its failure rate on the fitting routes, though any rising levels would do.
    Below the lowest, the robot asks at every step. With no `gate` it starts there, and moves a confidence cut-off.
    """

    def __init__(self, gate: Gate | None, allowed: float) -> None:
        self._gate = gate = gate or cold_gate()
        rule, measured = gate.rule, gate.calibration.ladder
        own = rule.model_dump()
        self._changes: list[dict[str, Any]]
        if measured and rule == gate.calibration.ask_rule:
            rungs = sorted(measured, key=lambda rung: rung.failure_rate)
            rates, self._changes = [r.failure_rate for r in rungs], [r.changes for r in rungs]
            self._levels = list(accumulate(rates, lambda below, rate: max(rate, below + _APART)))
            own_place = self._changes.index({}) if {} in self._changes else 0
            self.start = self._levels[own_place] if rates[own_place] <= allowed else allowed
        elif "tau" in own:
            taus = sorted({*range(1, _TAUS + 1), own["tau"], MAX_ACTIONS} - {0})
            self._levels = [_TAU_LEVEL * place for place in range(1, len(taus) + 1)]
            self._changes = [{"tau": tau} for tau in taus]
            self.start = _TAU_LEVEL * (bisect_right(taus, own["tau"]) + 0.5)
        else:
            name = "price" if "price" in own else "doubt"
            first = min(max(own[name], 0), 1)
            settings = sorted({*(place / _SETTINGS for place in range(_SETTINGS + 1)), first} - {0})
            self._levels, self._changes = [one / _GAIN for one in settings], [{name: one} for one in settings]
            self.start = first / _GAIN
        self.top = self._levels[-1] + _HEADROOM
        self._gates: dict[int, Gate] = {}
        for place in range(len(measured) if rule == gate.calibration.ask_rule else 0):
            self._gate_at(place)  # a damaged file is refused now, and not in the middle of a day

    def gate(self, level: float) -> Gate:
        """The gate to use at this level."""
        return self._gate_at(bisect_right(self._levels, level + 1e-9) - 1)

    @property
    def always(self) -> Gate:
        """The gate that asks at every step."""
        return self.gate(-math.inf)

    def _gate_at(self, place: int) -> Gate:
        if place not in self._gates:
            gate, own = copy(self._gate), self._gate.rule
            settings = own.model_dump() | self._changes[place]
            gate.rule = _ALWAYS if place < 0 else validate(type(own), settings, "the calibration's ladder")
            self._gates[place] = gate
        return self._gates[place]


def cold_gate() -> Gate:
    """The gate of a cold start. It asks at every step, and its sets hold every action."""
    return Gate(uncalibrated(_ALWAYS, "no_labels"))
