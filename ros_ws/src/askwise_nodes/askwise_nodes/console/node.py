"""The console: a web page on which people answer robots, send instructions and label audits."""

import os
from pathlib import Path

from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from askwise.errors import import_extra
from askwise_nodes.console.access import Access
from askwise_nodes.console.audit_queue import AuditQueue
from askwise_nodes.console.board import Board
from askwise_nodes.console.calls import calls
from askwise_nodes.console.commands import read_goals
from askwise_nodes.console.history import History
from askwise_nodes.console.link import Link
from askwise_nodes.console.webhook import Webhook
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import Parameters, declare
from askwise_nodes.plumbing.spinning import run_node


class ConsoleParameters(Parameters):
    host: str = Field("127.0.0.1", min_length=1, description="The address to listen on. Off loopback it needs a token.")
    port: int = Field(8765, ge=0, le=65535, description="The port; 0 picks a free one.")
    token: str = Field("", description="What operators must enter; empty takes $ASKWISE_CONSOLE_TOKEN.")
    allowed_hosts: str = Field("", description="Further host names of the console, with commas between them.")
    journal: str = Field("", description="The recorder's folder, for history and audits; empty for none.")
    goals: str = Field("", description="A JSON Lines file of saved instructions to offer; may be empty.")
    webhook: str = Field("", description="A URL that is told when a person is needed; empty takes $ASKWISE_WEBHOOK.")
    webhook_after: float = Field(60.0, ge=0, description="Seconds that a matter waits before the webhook is told.")


class Console(Node):
    def __init__(self) -> None:
        super().__init__("console")
        settings = declare(self, ConsoleParameters)
        import_extra("aiohttp", "console")
        from askwise_nodes.console.server import ConsoleServer

        token = settings.token or os.environ.get("ASKWISE_CONSOLE_TOKEN", "")
        sessions = Path(settings.journal) / ".console-sessions" if settings.journal else None
        access = Access(settings.host, token, settings.allowed_hosts.split(","), sessions)
        goals = read_goals(settings.goals) if settings.goals else []
        self._audits = AuditQueue(settings.journal, self.get_logger().warning) if settings.journal else None
        self._history = History(settings.journal, self.get_logger().warning) if settings.journal else None
        self._board = Board()
        self._webhook = None
        if url := settings.webhook or os.environ.get("ASKWISE_WEBHOOK", ""):
            self._webhook = Webhook(url, settings.webhook_after, lambda text: self.get_logger().warning(text))
            self.create_timer(0.5, self._call_someone, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._server = ConsoleServer(self._board, Link(self, self._board), access, self._audits, goals, self._history)
        port = self._server.start(settings.host, settings.port)
        self._url = f"http://{f'[{settings.host}]' if ':' in settings.host else settings.host}:{port}/"
        publish_diagnostics(self, self._health)
        self.get_logger().info(f"the console is at {self._url}")

    def destroy_node(self) -> None:
        self._server.stop()
        if self._audits:
            self._audits.close()
        if self._history:
            self._history.close()
        super().destroy_node()

    def _call_someone(self) -> None:
        assert self._webhook
        self._webhook.check(calls(self._board.snapshot()))
        self._server.webhook_fault = self._webhook.fault

    def _health(self) -> Health:
        waiting, viewers = len(self._board.snapshot()["requests"]), self._server.viewers
        values = {"url": self._url, "waiting": waiting, "viewers": viewers}
        if waiting and not viewers:
            return Health("WARN", "a robot is waiting, and nobody has the console open", values)
        if self._webhook and self._webhook.fault:
            return Health("WARN", self._webhook.fault, values)
        return Health("OK", "serving", values)


def main() -> None:
    run_node(Console)
