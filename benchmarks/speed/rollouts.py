"""R2R val-unseen as `askwise rollout` runs it, against ONNX Runtime alone on the very same inputs."""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import onnxruntime

from askwise_policies import Policy, load_policy
from askwise_policies.bundles.sessions import Session
from askwise_sim import Driving, WorldSpec
from askwise_sim.parallel.executors import Alone
from askwise_sim.parallel.job import Job
from askwise_sim.parallel.running import run_plan
from benchmarks.r2r.datasets import Dataset
from benchmarks.speed.timing import Row, at_most


def _load(dataset: Dataset) -> tuple[WorldSpec, Policy]:
    return dataset.world("val_unseen"), load_policy(dataset.bundle, "cpu")


def _roll_out(dataset: Dataset) -> tuple[float, float, float]:
    """The episodes, our time and the bare time. Each call is also made in a plain session, outside our time."""
    run, bare, added = Session.run, [], []
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    plain = {path.name: onnxruntime.InferenceSession(str(path), options) for path in dataset.bundle.glob("*.onnx")}

    def twice(session: Session, inputs: Mapping[str, Any], outputs: Sequence[str], *rest: Any) -> Any:
        result, begun = run(session, inputs, outputs, *rest), time.process_time()
        feed = session.feed(inputs)
        ready = time.process_time()
        plain[session.path.name].run(outputs, feed)
        bare.append(time.process_time() - ready)
        added.append(time.process_time() - begun)
        return result

    # The world is fresh, so no cache is warm. Loading it is not timed, and writing the file is.
    executor = Alone(Job(partial(_load, dataset), Driving()))
    with closing(executor), tempfile.TemporaryDirectory() as folder, patch.object(Session, "run", twice):
        start = time.process_time()
        result = run_plan(
            executor, executor.plan(), None, Path(folder) / "rollouts.jsonl", None, lambda items, *_: items
        )
        return result["episodes"], time.process_time() - start - sum(added), sum(bare)


def r2r(dataset: Dataset) -> Iterator[Row]:
    episodes, ours, bare = sorted((_roll_out(dataset) for _ in range(3)), key=lambda one: one[1] / one[2])[1]
    yield at_most(f"{episodes:,} R2R rollouts", ours, "Bare inference", bare, 2.3)
