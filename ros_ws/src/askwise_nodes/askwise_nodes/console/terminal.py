"""An operator's dialogue in plain lines of text."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from askwise.errors import InputError
from askwise.io.tables import as_flag
from askwise_nodes.console import terminal_text as text
from askwise_nodes.console.board import Board
from askwise_nodes.console.commands import Point, read_command

if TYPE_CHECKING:
    from askwise_nodes.console.link import Link, Reply

HELP = (
    "A number answers, x aborts. Also: point LETTER [stop], point AHEAD LEFT [stop] (metres), map, "
    "place NUMBER, place none, patch clear, patch blocked, "
    "set CONCEPT [VALUE], go INSTRUCTION, pause, instruct INSTRUCTION, resume, cancel, yes or no (did it arrive?), "
    "robots, help. With several robots, name one after the first word."
)
_SETTLE = 0.5  # seconds: a line that comes sooner after a request was typed for the one before
_ABOUT_A_ROBOT = ("go", "cancel", "pause", "resume", "instruct", "yes", "no")


def printable(line: str) -> str:
    """Text from the network must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


def _number(word: str) -> float:
    """With a decimal point or comma; NaN if it is not a number."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", word):
        raise InputError(f"{word} could be {word.replace(',', '')} or {word.replace(',', '.')}. Type one of those.")
    try:
        return float(word.replace(",", "."))
    except ValueError:
        return math.nan


class Dialogue:
    """Shows the oldest request, and one line for every step, ending and alarm."""

    def __init__(
        self, board: Board, link: "Link", name: str, write: Callable[[str], None], clock: Callable[[], float]
    ) -> None:
        self._board, self._link, self._name, self._write, self._clock = board, link, name, write, clock
        self._shown: dict[str, Any] | None = None
        self._explained: dict[str, Any] | None = None
        self._answered = False
        self._settled = 0.0
        self._said: dict[str, set[str]] = {}
        self._ended: dict[str, str] = {}  # by robot, the run that a yes or a no is about

    def _say(self, *lines: str) -> None:
        for line in lines:
            self._write(printable(line))

    def refresh(self) -> None:
        state = self._board.snapshot()
        for robot in state["robots"]:
            self._tell_news(robot, [ending for ending in state["endings"] if ending["robot"] == robot["name"]])
        requests = state["requests"]
        latest = next((request for request in requests if self._shown and request["id"] == self._shown["id"]), None)
        if self._shown and latest is None:
            if not self._answered:
                self._say("That request has closed.")
                self._settled = math.inf
            self._shown = None
        if requests and self._shown is None:
            self._settled = self._clock() + _SETTLE if self._settled else 0.0
            latest, self._answered, self._explained = requests[0], False, None
        if latest is None:
            return
        if self._shown is None:
            self._say(*text.request_lines(latest, len(requests) - 1))
        self._shown = latest
        if latest["explanation"] and latest["explanation"] != self._explained:
            self._explained = latest["explanation"]
            self._say(*text.reasoning_lines(latest["explanation"]))

    def _tell_news(self, robot: dict[str, Any], endings: list[dict[str, Any]]) -> None:
        name, said = robot["name"], self._said.get(robot["name"], set())
        endings = [ending for ending in endings if ending["outcome"]]
        followed = (e for e in endings if e["latest"] or f"{e['run_id']} {e['instruction']}" in said)
        if ending := next(followed, None):
            self._ended[name] = ending["run_id"]
        news = text.news(robot, ending)
        self._say(*(f"[{name}] {line}" for key, line in news.items() if key not in said))
        self._said[name] = set(news)

    def hear(self, line: str) -> None:
        word, _, rest = printable(line).strip().partition(" ")
        word, robots = word.lower(), {robot["name"]: robot for robot in self._board.snapshot()["robots"]}
        try:
            if word.isdecimal() or word == "x":
                self._answer(word)
            elif word == "point":
                self._point(rest.split())
            elif word in ("place", "patch"):
                self._answer_about(word, rest.strip().lower())
            elif word == "map":
                request = self._request()
                self._say(*text.map_lines(request, self._board.floor(request["robot"])))
            elif word in _ABOUT_A_ROBOT:
                self._command(word, rest.strip(), robots)
            elif word == "set":
                self._correct(rest.strip())
            elif word == "robots":
                self._say(
                    ", ".join(f"{name} ({one['state']})" for name, one in robots.items()) or "None is in contact."
                )
            elif word:
                self._say(HELP)
        except InputError as error:
            self._say(str(error))

    def _command(self, word: str, rest: str, robots: dict[str, Any]) -> None:
        name, _, after = rest.partition(" ")
        if name not in robots:
            name, after = next(iter(robots)) if len(robots) == 1 and not name.startswith("/") else "", rest
        if not name:
            raise InputError(f"Name one of the robots: {', '.join(robots) or 'none is in contact'}.")
        link, run_id, after = self._link, robots[name]["run_id"], after.strip()
        if word in ("go", "instruct"):
            if not after:
                raise InputError(f"Give the instruction after {word}.")
            self._report(link.send(name, after) if word == "go" else link.instruct(name, run_id, after, self._name))
        elif after:
            raise InputError(f"Type {word} alone, or with a robot's name.")
        elif word in ("yes", "no"):
            if name not in self._ended:
                raise InputError("No trip has ended yet.")
            self._report(link.judge(name, self._ended[name], word == "yes", self._name))
        elif word == "cancel":
            self._report(link.cancel(name, run_id))
        else:
            self._report(getattr(link, word)(name, run_id, self._name))

    def _request(self) -> dict[str, Any]:
        if self._shown is None:
            raise InputError("No robot is waiting.")
        if self._clock() < self._settled:
            raise InputError("The request changed as you typed. Read it, and answer again.")
        return self._shown

    def _answer(self, word: str) -> None:
        request = self._request()
        if word.isdecimal() and not (len(word) < 6 and 1 <= int(word) <= len(request["candidates"])):
            raise InputError(f"Choose from 1 to {len(request['candidates'])}.")
        action = request["candidates"][int(word) - 1]["index"] if word.isdecimal() else None
        self._answered, self._settled = True, 0.0
        self._report(self._link.answer(request["robot"], request["id"], action, self._name))

    def _answer_about(self, subject: str, word: str) -> None:
        """A remembered place, or a patch of floor."""
        request = self._request()
        places = {str(place["id"]): place["id"] for place in request["places"]} | {"none": 0}
        if subject == "place" and word in places:
            pending = self._link.choose_place(request["robot"], request["id"], places[word], self._name)
        elif subject == "patch" and word in ("clear", "blocked"):
            pending = self._link.patch(request["robot"], request["id"], word == "clear", self._name)
        else:
            raise InputError("After place, give a listed number or none. After patch, give clear or blocked.")
        self._answered, self._settled = True, 0.0
        self._report(pending)

    def _point(self, words: list[str]) -> None:
        request, stop = self._request(), [word.lower() for word in words[-1:]] == ["stop"]
        words, places = words[: len(words) - stop], text.places_in_sight(request["scene"])
        fields = {"robot": request["robot"], "request_id": request["id"], "stop": stop, "operator": self._name}
        if len(words) == 1 and words[0].upper() in places:
            fields["viewpoint"] = places[words[0].upper()]["id"]
        elif len(words) == 2 and all(abs(_number(word)) < 1e6 for word in words):
            fields["position"] = [*map(_number, words)]
        else:
            raise InputError("After point, give a listed letter, or metres ahead and to the left, as in: point 3 -1.5")
        self._answered, self._settled = True, 0.0
        self._report(self._link.point(read_command(Point, fields)))

    def _correct(self, given: str) -> None:
        """A name alone undoes its correction."""
        if self._shown is None or self._explained is None:
            raise InputError("There is no explanation to correct.")
        concepts = {one["name"]: one for one in self._explained["concepts"]}
        name, _, word = (given, "", "") if given in concepts else given.rpartition(" ")
        value = None
        if word:
            value = _number(word) if as_flag(word) is None else float(bool(as_flag(word)))
        if name not in concepts or not math.isfinite(value or 0.0):
            raise InputError(f"After set, give one of {', '.join(concepts)}, and then yes, no or a number.")
        self._report(self._link.correct(self._shown["robot"], self._shown["id"], {name: value}))

    def _report(self, pending: "Reply") -> None:
        def tell(done: "Reply") -> None:
            if (reply := done.result()) and isinstance(reply, str):
                self._say(f"Refused: {reply}")

        pending.add_done_callback(tell)
