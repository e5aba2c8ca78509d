"""`askwise memory`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from askwise.errors import InputError
from askwise_cli import options
from askwise_cli.output import print_json, print_result, print_table

app = Typer(help="See, export, import or erase what a robot remembers.", no_args_is_help=True)

_Folder = Annotated[Path, Argument(help="The navigator's memory folder, or that of `askwise rollout --memory`.")]
_Scene = Annotated[str | None, Option(help="Which scene's memory, in a folder of `askwise rollout --memory`.")]


def _one_memory(folder: Path, scene: str | None, may_be_new: bool = False) -> Path:
    from askwise_robot.memory.erasing import memories_in, scene_folder

    within = folder if scene is None else scene_folder(folder, scene)
    found = memories_in(within)
    if within in found or (may_be_new and not found):
        return within
    if not found:
        raise InputError(f"{within}: holds no memory. Check the path.")
    if len(found) > 1:
        raise InputError(f"{folder}: holds {len(found)} memories. Give --scene, or a folder such as {found[0]}.")
    return found[0]


@app.command()
def places(folder: _Folder, scene: _Scene = None, as_json: options.Json = False) -> None:
    """List the places. The robot may be running."""
    from askwise_robot.memory.building import Memory
    from askwise_robot.memory.exchange import ListedPlace

    with closing(Memory(_one_memory(folder, scene), read_only=True)) as memory:
        known = memory.places()
    if as_json:
        print_json({"places": [ListedPlace.of(one.place, one.orders).model_dump() for one in known]})
    elif not known:
        print("No place is known yet.")
    else:
        rows = []
        for one in known:
            x, y = one.place.spot.position[:2]
            rows.append((f"place {one.place.id}", f"{one.label!r} at x {x:.1f}, y {y:.1f}; trips: {one.trips}"))
        print_table(rows)


@app.command()
def export(
    folder: _Folder,
    output: Annotated[Path, Option("--output", "-o", help="The .json file to write.")],
    scene: _Scene = None,
    as_json: options.Json = False,
) -> None:
    """Write the places, with their names and orders, to a JSON file. The robot may be running."""
    from askwise_robot.memory.building import Memory
    from askwise_robot.memory.exchange import export_places

    with closing(Memory(_one_memory(folder, scene), read_only=True)) as memory:
        print_result({"places": export_places(memory, output), "file": output}, as_json)


@app.command("import")
def import_(
    folder: _Folder,
    file: Annotated[Path, Argument(help="An exported file, or a table with the columns name, x and y.")],
    scene: _Scene = None,
    as_json: options.Json = False,
) -> None:
    """Add the places of a file to a memory, which may be new. Stop the robot's navigator first."""
    from askwise_robot.memory.building import Memory
    from askwise_robot.memory.exchange import import_places, read_places

    listed = read_places(file)
    with closing(Memory(_one_memory(folder, scene, may_be_new=True))) as memory:
        import_places(memory, listed)
        print_result({"imported": len(listed), "places": len(memory.places())}, as_json)


@app.command()
def erase(folder: _Folder, scene: _Scene = None, as_json: options.Json = False) -> None:
    """Delete the places, orders, pictures and maps for good. Stop the robot's navigator first."""
    from askwise_robot.memory.erasing import erase_memories, scene_folder

    print_result({"erased": erase_memories(folder if scene is None else scene_folder(folder, scene))}, as_json)
