import random

import numpy as np
import pytest
import trimesh

from askwise import AskwiseWarning, InputError
from askwise_sim import WorldSpec
from askwise_sim.worlds.houses.catalogue import PIECES
from askwise_sim.worlds.houses.furniture import build_piece
from askwise_sim.worlds.houses.generate import generate_house
from askwise_sim.worlds.houses.meshes import write_scene
from askwise_sim.worlds.houses.models import FurnitureModels

RED = np.array([200.0, 40, 40])


def wedge():
    """In glTF's axes: tall at the back, and flat at the front, which is +z."""
    corners = [(x, y, z) for x in (0, 3) for y, z in ((0, 0), (0, 5), (2, 0))]
    return trimesh.convex.convex_hull(corners)


@pytest.mark.parametrize("kind", PIECES)
def test_a_piece_fills_its_place_shows_its_colour_and_varies(kind):
    pieces = [build_piece(kind, RED, random.Random(seed)) for seed in range(6)]
    for vertices, faces, colours, normals in pieces:
        assert vertices.min() > -1e-9 and vertices.max() < 1 + 1e-9 and np.ptp(vertices, axis=0).min() > 0.85
        mesh = trimesh.Trimesh(vertices, faces, process=False)
        red = colours[faces[:, 0], 0] > 4 * colours[faces[:, 0], 1]
        assert mesh.area_faces[red].sum() > mesh.area / 4  # of all its faces, also the hidden ones
        solid = mesh.area_faces > 1e-9  # Habitat does not draw a face that is wound the other way
        assert ((mesh.face_normals * normals[faces[:, 0]]).sum(1)[solid] > 0.9).all()
    assert len({piece.vertices.tobytes() for piece in pieces}) == len(pieces)


def test_a_houses_name_settles_its_look_and_not_its_plan(tmp_path):
    house = generate_house("test", 0, 1).house
    for file, name in (("a", house.name), ("b", house.name), ("c", "another")):
        write_scene(house.model_copy(update={"name": name}), tmp_path / f"{file}.glb")
    assert (tmp_path / "a.glb").read_bytes() == (tmp_path / "b.glb").read_bytes()
    one, other = (trimesh.load(tmp_path / f"{file}.glb", process=False) for file in "ac")
    assert (tmp_path / "a.glb").read_bytes() != (tmp_path / "c.glb").read_bytes()
    assert one.bounds == pytest.approx(other.bounds)


def test_a_users_model_takes_the_place_the_facing_and_the_colour_of_its_kind(tmp_path):
    wedge().export(tmp_path / "Sofa 2.GLB", file_type="glb")
    (tmp_path / "notes.txt").write_text("from a shop")
    models = FurnitureModels(tmp_path)
    couch = models("couch", RED, random.Random(0))
    assert {tuple(corner) for corner in couch.vertices.round(6).tolist()} == {
        (x, y, z) for y in (0, 1) for x, z in ((0, 0), (1, 0), (0, 1))
    }
    assert couch.colours == pytest.approx(np.tile(RED, (len(couch.vertices), 1)))
    assert (models("bed", RED, random.Random(0)).vertices == build_piece("bed", RED, random.Random(0)).vertices).all()

    (tmp_path / "Sofa 2.GLB").rename(tmp_path / "couch.glb")
    assert FurnitureModels(tmp_path).look == models.look
    trimesh.creation.box().export(tmp_path / "couch.glb")
    wedge().export(tmp_path / "piano.glb")
    with pytest.warns(AskwiseWarning, match="left out, such as piano.glb"):
        assert FurnitureModels(tmp_path).look != models.look


def test_unusable_furniture_is_named(tmp_path):
    def refused(words):
        with pytest.raises(InputError, match=words):
            FurnitureModels(tmp_path / "models")

    refused("models: is not a folder")
    (tmp_path / "models").mkdir()
    refused("holds no .gltf or .glb file")
    (tmp_path / "models/bed.glb").write_text("a bed")
    refused("bed.glb: cannot be read")
    trimesh.Trimesh([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [(0, 1, 2)]).export(tmp_path / "models/bed.glb")
    refused("bed.glb: holds no solid shape")
    (tmp_path / "models/bed.glb").unlink()
    (tmp_path / "models/bed.gltf").write_bytes(trimesh.exchange.gltf.export_gltf(wedge().scene())["model.gltf"])
    refused("bed.gltf: cannot be read .* with the files that it names")
    with pytest.raises(InputError, match="for generated houses in Habitat"):
        WorldSpec(houses=1, furniture=tmp_path).open()
