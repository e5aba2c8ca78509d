"""Who runs a job's batches: this process, or several on this machine."""

import multiprocessing
import signal
import sys
import warnings
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, NamedTuple, Protocol

from askwise.errors import InputError, warn
from askwise_sim.parallel.job import Job, OpenJob, Plan
from askwise_sim.parallel.resume import Entry, Identity

ATTEMPTS = 3  # at one batch, before its workers' deaths are taken to be its own fault
Task = tuple[Identity, range] | None  # a batch, or None for the plan


class Executor(Protocol):
    def plan(self) -> Plan: ...

    def run(self, identity: Identity, batches: Sequence[range]) -> Iterator[list[Entry]]:
        """Each batch's episodes, in any order of batches."""

    def close(self) -> None: ...


class Alone:
    def __init__(self, job: Job) -> None:
        self._opened = OpenJob(job)

    def plan(self) -> Plan:
        return self._opened.plan

    def run(self, identity: Identity, batches: Sequence[range]) -> Iterator[list[Entry]]:
        return (self._opened.run(identity, batch) for batch in batches)

    def close(self) -> None:
        self._opened.close()


class Reply(NamedTuple):
    value: Any
    error: str | None
    warnings: list[str]

    def unwrap(self) -> Any:
        """Warn and fail here, as if the work had been done here."""
        for message in self.warnings:
            warn(message)
        if self.error is not None:
            raise InputError(self.error)
        return self.value


class Worker:
    """Opens the job at its first task, in the process that runs it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._opened: OpenJob | None = None

    def do(self, task: Task) -> Reply:
        value, error = None, None
        with warnings.catch_warnings(record=True) as caught:
            try:
                self._opened = self._opened or OpenJob(self._job)
                value = self._opened.plan if task is None else self._opened.run(*task)
            except InputError as fault:
                error = str(fault)
        return Reply(value, error, [str(one.message) for one in caught])

    def close(self) -> None:
        if self._opened:
            self._opened.close()


def _serve(connection: Any, job: Job) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    worker = Worker(job)
    try:
        with suppress(EOFError, ConnectionError):  # the parent is done, or dead
            while True:
                connection.send(worker.do(connection.recv()))
    finally:
        worker.close()


class Processes:
    """Each has a pipe of its own. In the standard library's pools, one death hangs or fails all the work."""

    def __init__(self, job: Job, count: int) -> None:
        self._job, self._count = job, count
        self._processes: dict[Any, Any] = {}  # by connection
        self._busy: dict[Any, Task] = {}

    def plan(self) -> Plan:
        (plan,) = self._work([None])
        return plan

    def run(self, identity: Identity, batches: Sequence[range]) -> Iterator[list[Entry]]:
        return self._work([(identity, batch) for batch in batches])

    def _idle(self) -> Any:
        for connection in self._processes:
            if connection not in self._busy:
                return connection
        context = multiprocessing.get_context("spawn")  # a fork would share CUDA and ONNX Runtime's threads
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._job))
        process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def _work(self, tasks: Sequence[Task]) -> Iterator[Any]:
        waiting, deaths = deque(tasks), Counter[range | None]()
        while waiting or self._busy:
            while waiting and len(self._busy) < self._count:
                connection = self._idle()
                self._busy[connection] = waiting.popleft()
                with suppress(OSError):  # a dead worker is noticed below
                    connection.send(self._busy[connection])
            # A dead worker's children may hold its pipe open, so the processes are asked too.
            ready = wait(list(self._busy), timeout=1)
            for connection in [one for one in self._busy if one in ready or not self._processes[one].is_alive()]:
                task, reply = self._busy.pop(connection), None
                with suppress(EOFError, OSError):
                    reply = connection.recv() if connection.poll() else None
                if reply is not None:
                    yield reply.unwrap()
                    continue
                batch = task[1] if task else None
                deaths[batch] += 1
                ending = f"a worker {self._bury(connection)} while it {doing(task)}"
                if deaths[batch] == ATTEMPTS:
                    raise InputError(f"{ending}, for the third time. If memory is short, use fewer --workers.")
                warn(f"{ending}. Another takes its work.")
                waiting.appendleft(task)

    def _bury(self, connection: Any) -> str:
        process = self._processes.pop(connection)
        connection.close()
        process.join(10)
        if process.is_alive():
            process.kill()
            process.join()
        code = process.exitcode
        return f"was killed by signal {-code}" if code < 0 else f"exited with {code}"

    def close(self) -> None:
        for connection, process in self._processes.items():
            connection.close()
            if connection in self._busy:
                process.terminate()
        for connection in list(self._processes):
            self._bury(connection)


def doing(task: Task) -> str:
    return f"ran episodes {task[1].start + 1} to {task[1].stop}" if task else "opened the world and the policy"
