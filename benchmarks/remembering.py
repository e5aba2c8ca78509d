"""How long recall and planning take: python -m benchmarks.remembering [SENTENCE_MODEL]. The orders are generated."""

import random
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage

from askwise_policies import Pose
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, FloorMap
from askwise_robot.memory.building import Memory
from askwise_robot.memory.known_floor import CELL
from askwise_robot.memory.places import Spot
from askwise_robot.memory.sentences import SentenceEncoder
from benchmarks.running import run

_ORDERS, _PLACES, _WORDS = 10_000, 300, 12
_LENGTH, _WIDTH, _ROOM = 50, 40, 5  # metres


def _offices() -> FloorMap:
    """Rooms with a door of 0.9 m in each wall."""
    rng, side, door = random.Random(0), round(_ROOM / CELL), round(0.9 / CELL)
    cells = np.full((round(_WIDTH / CELL), round(_LENGTH / CELL)), FREE, np.int8)
    for walls in (cells, cells.T):
        for line in range(side, len(walls), side):
            walls[line : line + 2] = OBSTACLE
            for start in range(0, walls.shape[1], side):
                gap = start + rng.randrange(10, side - door - 10)
                walls[line : line + 2, gap : gap + door] = FREE
    return FloorMap(cells)


def _milliseconds(calls: list[Callable[[], object]]) -> tuple[float, float]:
    """The median and the longest, in CPU time, after one call to warm up."""
    calls[0]()
    taken = []
    for call in calls:
        began = time.process_time()
        call()
        taken.append(1000 * (time.process_time() - began))
    return float(np.median(taken)), max(taken)


def main() -> None:
    rng, floor = random.Random(0), _offices()
    vocabulary = ["".join(rng.choices("abcdefghilmnoprstu", k=6)) for _ in range(3000)]

    def order() -> str:
        return " ".join(rng.choices(vocabulary, [1 / rank for rank in range(1, 3001)], k=_WORDS))

    def somewhere() -> Pose:
        return Pose(*(_ROOM * (rng.randrange(metres // _ROOM) + 0.5) for metres in (_LENGTH, _WIDTH)))

    memory = Memory()
    memory.floor.add(floor, Pose())
    spots = [Spot(somewhere()._replace(z=float(number))) for number in range(_PLACES)]
    memory.add_places((spot, "", [order() for _ in range(_ORDERS // _PLACES + 1)]) for spot in spots)
    ends = [(Pose(1.0, 1.0), Pose(_LENGTH - 1.0, _WIDTH - 1.0)), *((somewhere(), somewhere()) for _ in range(10))]
    rows: dict[str, list[Callable[[], object]]] = {
        "recall by words, 10,000 orders": [partial(memory.recall, order()) for _ in range(30)],
        "a way over 2,000 square metres": [partial(memory.floor.way, *pair, True, 0.28) for pair in ends],
        "SciPy's distance transform of that floor": [partial(ndimage.distance_transform_edt, floor.cells == FREE)] * 3,
    }
    if sys.argv[1:]:
        encoder = SentenceEncoder(sys.argv[1])
        encode, stored = encoder.encode, encoder.encode(order())
        encoder.encode = lambda text: stored  # type: ignore[method-assign]  # what the stored vectors hold costs nothing
        both = Memory(None, encoder)
        both.add_places((known.place.spot, "", known.orders) for known in memory.places())
        encoder.encode = encode  # type: ignore[method-assign]
        rows["recall with the encoder"] = [partial(both.recall, order()) for _ in range(30)]
    for name, calls in rows.items():
        print("{}: median {:.0f} ms, longest {:.0f} ms".format(name, *_milliseconds(calls)))


run(main)
