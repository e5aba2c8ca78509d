"""What runs a job's batches: this process, or several on this machine."""

import multiprocessing
import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from multiprocessing.util import Finalize
from typing import Any, NamedTuple

from pebble import ProcessExpired, ProcessPool

from askwise.errors import InputError, warn
from askwise_sim.parallel.job import Job, OpenJob, Plan
from askwise_sim.parallel.resume import Entry, Identity

ATTEMPTS = 3  # after this many workers have died on one batch, the batch is taken to be at fault
Task = tuple[Identity, range] | None  # a batch, or None for the plan


class Reply(NamedTuple):
    """What a worker sends back: its result or its error, and the warnings that it raised."""

    value: Any
    error: str | None
    warnings: list[tuple[str, str]]  # with their codes

    def unwrap(self) -> Any:
        """Return the result. The worker's warnings and its error are raised here, as if the work had been done here."""
        for message, code in self.warnings:
            warn(message, code)
        if self.error is not None:
            raise InputError(self.error)
        return self.value


_opened: dict[str, OpenJob] = {}  # in each worker's process, which outlives a task


def do_task(token: str, job: Job, task: Task) -> Reply:
    """Do one task in a worker. `token` names the job, which each process opens only once."""
    value, error = None, None
    with warnings.catch_warnings(record=True) as caught:
        try:
            if token not in _opened:
                _opened[token] = OpenJob(job)
                Finalize(None, _opened[token].close, exitpriority=0)  # a pool's process skips atexit
            value = _opened[token].run(*task) if task else _opened[token].plan
        except InputError as fault:
            error = str(fault)
    return Reply(value, error, [(str(one.message), getattr(one.message, "code", "")) for one in caught])


class Executor(ABC):
    """Runs the batches of one job."""

    def plan(self) -> Plan:
        """Open the job, and return its plan."""
        (plan,) = self._work([None])
        return plan

    def run(self, identity: Identity, batches: Sequence[range]) -> Iterator[list[Entry]]:
        """Run these batches, and yield the episodes of each as it finishes, in any order."""
        return self._work([(identity, batch) for batch in batches])

    @abstractmethod
    def _work(self, tasks: Sequence[Task]) -> Iterator[Any]: ...

    @abstractmethod
    def close(self) -> None:
        """End the workers, and close the world."""


class Alone(Executor):
    """Runs a job in this process."""

    def __init__(self, job: Job) -> None:
        self._job = OpenJob(job)

    def _work(self, tasks: Sequence[Task]) -> Iterator[Any]:
        return (self._job.run(*task) if task else self._job.plan for task in tasks)

    def close(self) -> None:
        self._job.close()


class Processes(Executor):
    """Runs a job in `count` processes, and replaces any that dies.

    It uses pebble's pool, in which a worker's death fails only its own task. The standard library's pools hang or fail
    every task.
    """

    def __init__(self, job: Job, count: int) -> None:
        self._job, self._count = job, count
        # A fork would share CUDA and ONNX Runtime's threads.
        self._pool = ProcessPool(count, context=multiprocessing.get_context("spawn"))

    def _work(self, tasks: Sequence[Task]) -> Iterator[Any]:
        waiting, running = deque((task, 1) for task in tasks), dict[Future[Reply], tuple[Task, int]]()
        while waiting or running:
            while waiting and len(running) < self._count:
                future: Future[Reply] = self._pool.schedule(do_task, ("", self._job, waiting[0][0]))
                running[future] = waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, attempt = running.pop(future)
                try:
                    yield future.result().unwrap()
                except ProcessExpired as death:
                    how = f"was killed by signal {-code}" if (code := death.exitcode) < 0 else f"exited with {code}"
                    ending = f"a worker {how} while it {doing(task)}"
                    if attempt == ATTEMPTS:
                        raise InputError(
                            f"{ending}, for the third time. If memory is short, use fewer --workers."
                        ) from None
                    warn(f"{ending}. Another takes its work.", "worker_died")
                    waiting.appendleft((task, attempt + 1))

    def close(self) -> None:
        self._pool.stop()
        self._pool.join()


def doing(task: Task) -> str:
    """What a worker with this task was doing, for a message."""
    return f"ran episodes {task[1].start + 1} to {task[1].stop}" if task else "opened the world and the policy"
