"""A job's batches as tasks on an existing Ray cluster, which repeats those whose worker or node dies."""

import logging
import socket
import uuid
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from askwise.errors import InputError, import_extra, warn
from askwise_sim.parallel.executors import ATTEMPTS, Executor, Task, do_task, doing
from askwise_sim.parallel.job import Job


def _check_address(address: str) -> None:
    """Check the address first. Ray would start a cluster for 'local', and retry a dead address for many minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except ValueError:
        raise InputError(f"--ray takes HOST:PORT, ray://HOST:PORT or auto, not {address!r}.") from None
    except OSError as error:
        raise InputError(f"no Ray cluster answers at {address} ({error}). Check the address and its port.") from None


class RayTasks(Executor):
    """Runs a job on a Ray cluster.

    Args:
        job: What to run.
        address: The cluster's address, or "auto".
        count: The most tasks at once. With None, it is as many as the cluster has room for.
        cpus: The CPUs that each task reserves.
        gpus: The GPUs that each task reserves.
    """

    def __init__(self, job: Job, address: str, count: int | None, cpus: int, gpus: int) -> None:
        self._ray = ray = import_extra("ray", "ray")
        _check_address(address)
        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
        if any(ray.cluster_resources().get(kind, 0) < need for kind, need in (("CPU", cpus), ("GPU", gpus))):
            warn(
                f"the cluster has no room for a worker of {cpus} CPUs and {gpus} GPUs. Waiting for it to grow.",
                "cluster_full",
            )
        # By default a worker with a GPU exits after each task, and would load everything again.
        self._task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=ATTEMPTS - 1, max_calls=0)(do_task)
        self._count, self._token, self._job = count, uuid.uuid4().hex, ray.put(job)

    def _work(self, tasks: Sequence[Task]) -> Iterator[Any]:
        ray, waiting, running = self._ray, iter(tasks), dict[Any, Task]()
        while True:
            for task in islice(waiting, (self._count or len(tasks)) - len(running)):
                running[self._task.remote(self._token, self._job, task)] = task
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            task = running.pop(done)
            try:
                reply = ray.get(done)
            except ray.exceptions.RayError as error:
                raise InputError(
                    f"a Ray worker failed while it {doing(task)}. Every node needs this Askwise, and the files at the "
                    f"same paths. Ray said: {error}"
                ) from None
            yield reply.unwrap()

    def close(self) -> None:
        self._ray.shutdown()
