"""R2R and REVERIE episode files, as published."""

from collections import Counter
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from askwise.errors import InputError
from askwise.io.files import Name, PathLike, read_json_records, validate
from askwise_sim.world import Episode

R2R_RADIUS = 3.0


@dataclass(frozen=True)
class GraphEpisode(Episode):
    """An episode on a graph of viewpoints."""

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
    instructions: tuple[str, ...] | None = None
    instruction: str | None = None  # of a file that is split to one instruction an entry, as HAMT's and DUET's are
    instr_id: Name | None = None
    instruction_id: Name | None = None  # RxR's
    success_radius: float = Field(R2R_RADIUS, gt=0)


def read_episodes(path: PathLike) -> list[GraphEpisode]:
    """Read one episode for each instruction, named as the benchmarks' submissions name them."""
    records = [record for _, record in read_json_records(path)]
    if len(records) == 1 and isinstance(records[0], dict) and "episodes" in records[0]:
        raise InputError(
            f"{path}: is a VLN-CE episode file, which runs in Habitat. Give --habitat-python and --scenes."
        )
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path}: an R2R or REVERIE episode file is a JSON list of paths.")
    episodes: dict[str, GraphEpisode] = {}
    unnamed = Counter[str]()
    for number, content in enumerate(records, 1):
        entry = validate(_Entry, content, f"{path}, entry {number}")
        if len(entry.path) == 1:
            raise InputError(
                f"{path}, entry {number}: the path has a start and no goal, as in the hidden test split. "
                "Use a train or validation split."
            )
        stem = entry.id or entry.path_id
        if entry.instruction is not None and (entry.instr_id or entry.instructions is None):
            named = {entry.instr_id or entry.instruction_id or f"{stem}_{unnamed[stem]}": entry.instruction}
            unnamed[stem] += 1
        elif entry.instructions is not None:
            named = {f"{stem}_{index}": text for index, text in enumerate(entry.instructions)}
        else:
            raise InputError(f"{path}, entry {number}: instructions: is missing, and is required.")
        for name, text in named.items():
            if name in episodes:
                raise InputError(f"{path}, entry {number}: episode {name} appears twice. Give each path its own id.")
            episodes[name] = GraphEpisode(
                name, entry.scan, entry.path_id, text.strip(), entry.path, entry.heading, entry.success_radius
            )
    if not episodes:
        raise InputError(f"{path}: holds no instructions.")
    return list(episodes.values())
