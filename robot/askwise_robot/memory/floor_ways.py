"""Long ways over the lasting floor map. They are found on blocks of cells, which is quick in a large building."""

import math

import numpy as np

from askwise_policies import Pose
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, UNSURE, FloorMap
from askwise_robot.pointing.ways import SNAP, Unreachable

_BLOCK = 4  # cells
_MARGINS = (0.0, 0.1, 0.2)  # metres beyond the clearance. A cell's room is how many of these it keeps
_PRICES = np.array([np.inf, 6.0, 2.5, 1.0])  # of a metre, by room
_UNSEEN_PRICE = 3.0  # times dearer where the floor was only in line of sight
_ROOM_AT_THE_END = 0.15  # metres further from the place that each step of room is worth
_THERE = 0.2  # metres


def shrunk(mask: np.ndarray, radius: float) -> np.ndarray:
    """The cells whose whole disc of that many cells lies in the mask. What is off the grid does not."""
    reach = int(radius)
    padded = np.pad(mask, reach)
    height, width = mask.shape
    kept, across, half = np.ones_like(mask), padded[:, reach : reach + width].copy(), 0
    for down in range(reach, -1, -1):  # the disc's rows, from its narrowest
        while (half + 1) ** 2 + down**2 <= radius**2:
            half += 1
            across &= padded[:, reach - half : reach - half + width]
            across &= padded[:, reach + half : reach + half + width]
        kept &= across[reach - down : reach - down + height]
        kept &= across[reach + down : reach + down + height]
    return kept


def way_over(floor: FloorMap, start: Pose, end: Pose, clearance: float) -> tuple[Pose, ...]:
    """The corners of a way that keeps `clearance` from obstacles and the unknown; none if the robot is there.

    It prefers floor that has been seen to floor that was only in line of sight, as of a laser. The driver enters
    that only once it has seen it. The way ends where the robot can stand nearest to `end`. Raises `Unreachable`.
    """
    if math.dist(start[:2], end[:2]) < _THERE:
        return ()
    to_blocks = [(0, -size % _BLOCK) for size in floor.cells.shape]
    free, unsure = (np.pad(floor.cells == kind, to_blocks) for kind in (FREE, UNSURE))
    room = np.zeros(free.shape, np.int8)
    for margin in _MARGINS:
        room += shrunk(free | unsure, (clearance + margin) / floor.cell + 0.5)
    seen = shrunk(free, clearance / floor.cell + 0.5) if unsure.any() else room > 0
    last = _standing_room(floor, room, end, _ROOM_AT_THE_END)
    if last is None:
        raise Unreachable("the robot has seen no room to stand there")
    if math.dist(floor.centres(*last), start[:2]) < _THERE:
        return ()
    first = _standing_room(floor, room, start, 0.0, in_sight=True)
    if first is None:
        raise Unreachable("the robot has seen no room to set out")
    cells = _straightened(room, seen, np.array([first, *_through_blocks(room, seen, first, last), last]))
    corners = floor.centres(cells[:, 0], cells[:, 1]).tolist()
    if math.dist(corners[0], start[:2]) < floor.cell:
        del corners[0]
    return Pose(*start[:3]), *(Pose(x, y, start.z) for x, y in corners)


def _standing_room(
    floor: FloorMap, room: np.ndarray, at: Pose, worth: float, in_sight: bool = False
) -> np.ndarray | None:
    """The nearest cell with room, whether it can be reached or not, so that no way ends on the wrong side of a wall."""
    centre, reach = np.array(floor.index(np.array(at[:2]))), round(SNAP / floor.cell)
    low, high = np.clip(centre - reach, 0, room.shape), np.clip(centre + reach + 1, 0, room.shape)
    cells = np.argwhere(room[low[0] : high[0], low[1] : high[1]]) + low
    apart = np.hypot(*(cells - centre).T) * floor.cell
    prices = apart - worth * room[cells[:, 0], cells[:, 1]]
    for one in np.argsort(prices, kind="stable"):
        if apart[one] > SNAP:
            continue
        rows, columns = _line(centre.clip(0, np.array(floor.cells.shape) - 1), cells[one])
        if not (in_sight and (floor.cells[rows, columns] == OBSTACLE).any()):
            return np.asarray(cells[one])
    return None


def _most_in_blocks(cells: np.ndarray) -> np.ndarray:
    rows = np.maximum.reduce([cells[offset::_BLOCK] for offset in range(_BLOCK)])
    return np.asarray(np.maximum.reduce([rows[:, offset::_BLOCK] for offset in range(_BLOCK)])).ravel()


def _through_blocks(room: np.ndarray, seen: np.ndarray, first: np.ndarray, last: np.ndarray) -> list[np.ndarray]:
    """The roomiest cell of each block that lies between two cells on the cheapest way."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import dijkstra

    price = _PRICES[_most_in_blocks(room)] * np.where(_most_in_blocks(seen), 1.0, _UNSEEN_PRICE)
    height, width = room.shape[0] // _BLOCK, room.shape[1] // _BLOCK
    # Two blocks are joined where cells with room touch across their border.
    right, down = np.zeros((2, height, width), bool)
    right[:, :-1] = (
        np.minimum(room[:, _BLOCK - 1 : -1 : _BLOCK], room[:, _BLOCK::_BLOCK]).reshape(height, _BLOCK, -1).any(1)
    )
    down[:-1] = np.minimum(room[_BLOCK - 1 : -1 : _BLOCK], room[_BLOCK::_BLOCK]).reshape(-1, width, _BLOCK).any(2)
    square = right & down & np.roll(right, -1, 0) & np.roll(down, -1, 1)
    joined = np.stack([right, np.roll(square, 1, 1), down, square], -1).reshape(-1, 4)
    ones, kinds = np.nonzero(joined)
    others = ones + np.array([1, width - 1, width, width + 1])[kinds]
    lengths = np.array([1, math.sqrt(2), 1, math.sqrt(2)])[kinds] * (price[ones] + price[others])
    starts = np.append(0, np.cumsum(joined.sum(1)))
    graph = csr_matrix((lengths, others, starts), (len(price), len(price)))
    block, goal = (int(cell[0] // _BLOCK * width + cell[1] // _BLOCK) for cell in (first, last))
    costs, onward = dijkstra(graph, directed=False, indices=goal, return_predecessors=True)
    if math.isinf(costs[block]):
        raise Unreachable("the robot has seen no open way to it")
    central = -np.hypot(*(np.indices((_BLOCK, _BLOCK)) - (_BLOCK - 1) / 2)) / 10
    cells = []
    while block != goal and (block := int(onward[block])) != goal:
        top, left = block // width * _BLOCK, block % width * _BLOCK
        window = slice(top, top + _BLOCK), slice(left, left + _BLOCK)
        best = int((room[window] + seen[window] / 2 + central).argmax())
        cells.append(np.array([top + best // _BLOCK, left + best % _BLOCK]))
    return cells


def _line(start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cells = np.linspace(start, end, 1 + np.abs(end - start).max()).round().astype(int)
    return cells[:, 0], cells[:, 1]


def _straightened(room: np.ndarray, seen: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Few corners, with no line much nearer to anything than the path was there, nor over more unseen floor."""

    def least_nearby(cells: np.ndarray) -> np.ndarray:
        had = np.pad(cells[path[:, 0], path[:, 1]], 2, mode="edge")
        return np.asarray(np.minimum.reduce([had[offset : offset + len(path)] for offset in range(5)]))

    room_wanted, seen_wanted = least_nearby(room).clip(1, 2), least_nearby(seen)

    def clear(start: int, end: int) -> bool:
        line = _line(path[start], path[end])
        beside = np.linspace(start, end, len(line[0])).round().astype(int)
        return bool(((room[line] >= room_wanted[beside]) & (seen[line] >= seen_wanted[beside])).all())

    corners = [0]
    while (at := corners[-1]) < len(path) - 1:
        reached, stride = at + 1, 1 << (len(path) - at).bit_length()
        while stride := stride // 2:
            if clear(at, further := min(reached + stride, len(path) - 1)):
                reached = further
        corners.append(reached)
    return path[corners]
