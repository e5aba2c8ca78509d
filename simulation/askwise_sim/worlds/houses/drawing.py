"""A house seen from above."""

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from askwise_sim.worlds.houses.house import Box, House

_PAINT = {"red": "#e3a09a", "blue": "#9dbbe0", "green": "#a3cfa4", "yellow": "#ecd98b", "brown": "#bfa58c"}


def draw_plan(axes: Axes, house: House) -> None:
    """Draw a house's rooms, walls and furniture on these axes."""

    def fill(box: Box, colour: str, edge: str = "none") -> None:
        axes.add_patch(Rectangle((box.x0, box.y0), *box.size, facecolor=colour, edgecolor=edge, linewidth=0.5))

    for room in house.rooms:
        fill(room.box, "#f6f4ef")
        axes.text(*room.box.centre, room.kind, ha="center", va="center", fontsize=9, color="#8a857a", style="italic")
    for piece in house.furniture:
        fill(piece.box, _PAINT.get(piece.colour, piece.colour), "#999999")
        axes.text(*piece.box.centre, piece.kind, ha="center", va="center", fontsize=5.5, color="#444444")
    for wall in house.walls:
        fill(wall, "#3d3d3d")
    axes.set_aspect("equal")
    axes.autoscale_view()
    axes.set_axis_off()
