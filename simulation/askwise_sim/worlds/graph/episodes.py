"""R2R and REVERIE episode files, as published."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from askwise.errors import InputError
from askwise.io.files import Name, PathLike, read_json, validate
from askwise_sim.world import Episode

R2R_RADIUS = 3.0


@dataclass(frozen=True)
class GraphEpisode(Episode):
    path: tuple[str, ...]  # the reference, from the start to the goal
    heading: float  # clockwise from +y
    radius: float = R2R_RADIUS  # stopping nearer the goal than this, along the graph, is a success


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    scan: Name
    path_id: Name
    id: Name | None = None  # REVERIE's, as one path serves several objects
    path: tuple[Name, ...] = Field(min_length=1)
    heading: float
    instructions: tuple[str, ...]
    success_radius: float = Field(R2R_RADIUS, gt=0)


def read_episodes(path: PathLike) -> list[GraphEpisode]:
    """One episode per instruction, named as the benchmarks' submissions name them."""
    entries = read_json(path)
    if isinstance(entries, dict) and "episodes" in entries:
        raise InputError(
            f"{path}: is a VLN-CE episode file, which runs in Habitat. Give --habitat-python and --scenes."
        )
    if not isinstance(entries, list):
        raise InputError(f"{path}: an R2R or REVERIE episode file is a JSON list of paths.")
    episodes: dict[str, GraphEpisode] = {}
    for number, content in enumerate(entries, 1):
        entry = validate(_Entry, content, f"{path}, entry {number}")
        if len(entry.path) == 1:
            raise InputError(
                f"{path}, entry {number}: the path has a start and no goal, as in the hidden test split. "
                "Use a train or validation split."
            )
        for index, text in enumerate(entry.instructions):
            name = f"{entry.id or entry.path_id}_{index}"
            if name in episodes:
                raise InputError(f"{path}, entry {number}: episode {name} appears twice. Give each path its own id.")
            episodes[name] = GraphEpisode(
                name, entry.scan, entry.path_id, text.strip(), entry.path, entry.heading, entry.success_radius
            )
    if not episodes:
        raise InputError(f"{path}: holds no instructions.")
    return list(episodes.values())
