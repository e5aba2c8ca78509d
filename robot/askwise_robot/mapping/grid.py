"""The map's cells, in arrays that grow to hold whatever part of the plane is asked for."""

import math
from typing import NamedTuple

import numpy as np

CELL = 0.05  # metres
_SPARE = 32  # cells that are added to each side as the grid grows, so that it seldom has to


class Cells(NamedTuple):
    """What is recorded of each cell, as arrays of rows and columns. Zero everywhere means that nothing is known.

    Attributes:
        floor: The state of its floor, as `evidence` numbers them.
        free: The bits of the heights that were lately seen to be free.
        once_free: The same, however long ago.
        taken: The bits of the heights at which something was found.
        struck_x: Metres from the cell's centre to that thing, along x.
        struck_y: The same along y.
        seen_at: The metres that the robot had travelled when it last saw the cell.
    """

    floor: np.ndarray
    free: np.ndarray
    once_free: np.ndarray
    taken: np.ndarray
    struck_x: np.ndarray
    struck_y: np.ndarray
    seen_at: np.ndarray


_TYPES = (np.uint8, np.uint16, np.uint16, np.uint16, np.float16, np.float16, np.float32)


class Window(NamedTuple):
    """A rectangle of the grid. To write to its cells changes the grid, until that next grows.

    Attributes:
        cells: Views of the grid's arrays.
        x: The x of each column's centre, as one row.
        y: The y of each row's centre, as one column.
    """

    cells: Cells
    x: np.ndarray
    y: np.ndarray

    def centres(self, chosen: np.ndarray) -> np.ndarray:
        """The x and y of the cells that a mask chooses, as rows."""
        rows, columns = np.divmod(np.flatnonzero(chosen), chosen.shape[1])
        return np.column_stack([self.x[0, columns], self.y[rows, 0]])

    def struck(self, chosen: np.ndarray) -> np.ndarray:
        """The same for the very points in those cells at which something was found."""
        offsets = np.column_stack([self.cells.struck_x[chosen], self.cells.struck_y[chosen]])
        return np.asarray(self.centres(chosen) + offsets)


class Grid:
    """Square cells on the plane. Corners and points are x and y in metres."""

    def __init__(self) -> None:
        self.cells = _blank(0, 0)
        self._first = np.zeros(2, int)  # the first column and row, counted from the plane's origin

    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest corner of what it holds."""
        return self._first * CELL, self._end() * CELL

    def whole(self) -> Window:
        """All the cells that it holds."""
        rows, columns = self.cells.floor.shape
        return self._view(slice(0, rows), slice(0, columns))

    def window(self, low: np.ndarray, high: np.ndarray) -> Window:
        """The cells between two corners."""
        return self._view(*self._hold(low, high))

    def index(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of `cells` in which (..., 2) points lie. Read `cells` only afterwards."""
        x, y = points[..., 0], points[..., 1]
        self._hold(np.array([x.min(), y.min()]), np.array([x.max(), y.max()]))
        rows = np.floor(y / CELL).astype(np.intp) - self._first[1]
        columns = np.floor(x / CELL).astype(np.intp) - self._first[0]
        return rows, columns

    def crop(self, low: np.ndarray, high: np.ndarray) -> None:
        """Drop what lies well outside two corners."""
        first = np.maximum(self._first, np.floor(low / CELL).astype(int) - _SPARE)
        end = np.minimum(self._end(), np.floor(high / CELL).astype(int) + _SPARE)
        self._resize(first, np.maximum(end, first))

    def _end(self) -> np.ndarray:
        return np.asarray(self._first + self.cells.floor.shape[::-1])

    def _hold(self, low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
        """Grow to hold two corners, and give the rows and columns between them."""
        left, top = math.floor(low[0] / CELL), math.floor(low[1] / CELL)
        right, bottom = math.floor(high[0] / CELL) + 1, math.floor(high[1] / CELL) + 1
        column, row = self._first.tolist()
        height, width = self.cells.floor.shape
        if left < column or top < row or right > column + width or bottom > row + height:
            first = np.array([left, top]) - _SPARE
            end = np.array([right, bottom]) + _SPARE
            if height and width:
                first = np.minimum(first, self._first)
                end = np.maximum(end, self._end())
            self._resize(first, end)
            column, row = first.tolist()
        return slice(top - row, bottom - row), slice(left - column, right - column)

    def _resize(self, first: np.ndarray, end: np.ndarray) -> None:
        if (first == self._first).all() and (end == self._end()).all():
            return
        columns, rows = (end - first).tolist()
        resized = _blank(rows, columns)
        low, high = np.maximum(first, self._first), np.minimum(end, self._end())
        if (high > low).all():
            for new, old in zip(resized, self.cells, strict=True):
                new[_slices(low - first, high - first)] = old[_slices(low - self._first, high - self._first)]
        self.cells = resized
        self._first = first

    def _view(self, rows: slice, columns: slice) -> Window:
        x = (np.arange(columns.start, columns.stop) + (self._first[0] + 0.5)) * CELL
        y = (np.arange(rows.start, rows.stop) + (self._first[1] + 0.5)) * CELL
        return Window(Cells(*(layer[rows, columns] for layer in self.cells)), x[None, :], y[:, None])


def _blank(rows: int, columns: int) -> Cells:
    return Cells(*(np.zeros((rows, columns), kind) for kind in _TYPES))


def _slices(low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
    return slice(low[1], high[1]), slice(low[0], high[0])
