"""CPU times taken in turns, so that a busy machine slows both sides alike."""

import gc
import resource
import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

Work = Callable[[], object]


class Row(NamedTuple):
    what: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool

    def __str__(self) -> str:
        return f"| {' | '.join(self[:5])} | {'Met' if self.met else 'MISSED'} |"


def cpu_seconds(work: Work) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def in_turns(works: Sequence[Work], rounds: int, measure: Callable[[Work], float] = cpu_seconds) -> list[float]:
    """The median time of each."""
    times = [[measure(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def child_seconds(work: Work) -> float:
    """Of the processes that `work` starts and waits for."""
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 0.1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def at_most(what: str, ours: float, name: str, peer: float, limit: float) -> Row:
    ratio = ours / peer
    result, target = f"{ratio:.2f} times as long", f"At most {limit:g}"
    return Row(what, duration(ours), f"{name}: {duration(peer)}", result, target, ratio <= limit)


def faster(what: str, ours: float, name: str, peer: float, least: float) -> Row:
    ratio = peer / ours
    result, target = f"{ratio:.1f} times faster", f"At least {least:g}"
    return Row(what, duration(ours), f"{name}: {duration(peer)}", result, target, ratio >= least)
