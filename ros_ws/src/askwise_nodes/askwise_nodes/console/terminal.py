"""An operator's dialogue in plain lines of text."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from askwise.io.tables import as_flag
from askwise_nodes.console.board import Board

if TYPE_CHECKING:
    from askwise_nodes.console.link import Link

HELP = "A number answers, x aborts. Also: set CONCEPT [VALUE], go [ROBOT] INSTRUCTION, cancel [ROBOT], robots, help."
_SETTLE = 0.5  # seconds: a line that comes sooner after a request was typed for the one before


def printable(text: str) -> str:
    """Text from the network must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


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

    def _say(self, text: str) -> None:
        self._write(printable(text))

    def refresh(self) -> None:
        state = self._board.snapshot()
        for robot in state["robots"]:
            news = _news(robot)
            for key, line in news.items():
                if key not in self._said.get(robot["name"], ()):
                    self._say(f"[{robot['name']}] {line}")
            self._said[robot["name"]] = set(news)
        requests = state["requests"]
        if self._shown and all(request["id"] != self._shown["id"] for request in requests):
            if not self._answered:
                self._say("That request has closed.")
                self._settled = float("inf")
            self._shown = None
        if requests and self._shown is None:
            self._settled = self._clock() + _SETTLE if self._settled else 0.0
            self._shown, self._answered = requests[0], False
            self._show(requests[0], len(requests) - 1)
            self._explained = None
        latest = next((r["explanation"] for r in requests if self._shown and r["id"] == self._shown["id"]), None)
        if latest and latest != self._explained:
            self._explained = latest
            for line in _reasoning(latest):
                self._say(line)

    def _show(self, request: dict[str, Any], others: int) -> None:
        left = "" if request["left"] is None else f", {request['left']:.0f} s left"
        self._say("")
        self._say(f"{request['robot']} asks at step {request['step'] + 1}{left}: {request['reason']}")
        self._say(f'  "{request["instruction"]}"')
        for number, candidate in enumerate(request["candidates"], 1):
            caption = f" ({candidate['caption']})" if candidate["caption"] else ""
            mark = "*" if candidate["in_set"] else " "
            self._say(f"  {number:2} {mark} {candidate['probability']:4.0%}  {candidate['label']}{caption}")
        self._say(f"* is in the set. Type a number, or x to abort.{f' {others} more wait.' if others else ''}")

    def hear(self, line: str) -> None:
        word, _, rest = printable(line).strip().partition(" ")
        robots = {robot["name"]: robot for robot in self._board.snapshot()["robots"]}
        if word.isdecimal() or word.lower() == "x":
            self._answer(word)
        elif word in ("go", "cancel"):
            name, _, after = rest.strip().partition(" ")
            if name not in robots:
                name, after = next(iter(robots)) if len(robots) == 1 and not name.startswith("/") else "", rest
            if not name:
                self._say(f"Name one of the robots: {', '.join(robots) or 'none is in contact'}.")
            elif word == "cancel":
                self._report(self._link.cancel(name, robots[name]["run_id"]))
            elif after.strip():
                self._report(self._link.send(name, after.strip()))
            else:
                self._say("Give the instruction after go.")
        elif word == "set":
            self._correct(rest)
        elif word == "robots":
            self._say(
                ", ".join(f"{name} ({robot['state']})" for name, robot in robots.items()) or "None is in contact."
            )
        elif word:
            self._say(HELP)

    def _answer(self, word: str) -> None:
        request = self._shown
        if request is None:
            self._say("No robot is waiting.")
        elif self._clock() < self._settled:
            self._say("The request changed as you typed. Read it, and answer again.")
        elif word.isdecimal() and not (len(word) < 6 and 1 <= int(word) <= len(request["candidates"])):
            self._say(f"Choose from 1 to {len(request['candidates'])}.")
        else:
            action = request["candidates"][int(word) - 1]["index"] if word.isdecimal() else None
            self._answered, self._settled = True, 0.0
            self._report(self._link.answer(request["robot"], request["id"], action, self._name))

    def _correct(self, text: str) -> None:
        """A name alone undoes its correction."""
        if self._shown is None or self._explained is None:
            self._say("There is no explanation to correct.")
            return
        concepts = {one["name"]: one for one in self._explained["concepts"]}
        name, _, word = (text.strip(), "", "") if text.strip() in concepts else text.strip().rpartition(" ")
        corrections = {key: one["value"] for key, one in concepts.items() if one["corrected"] and key != name}
        try:
            if word:
                corrections[name] = float(word if as_flag(word) is None else bool(as_flag(word)))
        except ValueError:
            name = ""
        if name in concepts:
            self._report(self._link.correct(self._shown["robot"], self._shown["id"], corrections))
        else:
            self._say(f"After set, give one of {', '.join(concepts)}, and then yes, no or a number.")

    def _report(self, verdict: "Future[str]") -> None:
        verdict.add_done_callback(lambda done: self._say(f"Refused: {done.result()}") if done.result() else None)


def _reasoning(explanation: dict[str, Any]) -> list[str]:
    if explanation["result"] is None:
        return [f"The concept model has no result: {explanation['message']}"]
    values = (f"{c['name']} {c['value']:.2g}{' (corrected)' * c['corrected']}" for c in explanation["concepts"])
    return [
        f"Concept model: {explanation['result_of']} is {explanation['result']:.2g}, from {', '.join(values)}",
        f"  expert {explanation['expert']}: {explanation['formula_of']} = {explanation['formula']}",
    ]


def _news(robot: dict[str, Any]) -> dict[str, str]:
    """Lines by a key that stays the same for as long as the line is old news."""
    news = {"contact": "is in contact."} if robot["state"] != "lost" else {"lost": "has lost contact."}
    if robot["drift"] and robot["drift"]["message"]:
        news[robot["drift"]["message"]] = robot["drift"]["message"]
    if episode := robot["episode"]:
        run = episode["run_id"]
        news[run] = f'follows "{episode["instruction"]}"'
        for number, step in enumerate(episode["steps"], 1):
            if step["action"]:
                who = f", answered by {step['responder'] or 'an operator'}" if step["asked"] else ""
                news[f"{run} {number}"] = f"step {number}: {step['action']}{who}"
        if episode["outcome"]:
            news[f"{run} end"] = f"ended: {episode['message']}."
    return news
