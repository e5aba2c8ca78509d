import inspect

import numpy as np
import pytest
import torch

from askwise_policies.bundles.inputs import STEP_SOURCES, InputEncoder
from askwise_policies.bundles.manifest import ImageSpec
from askwise_policies.bundles.tokenizer import Tokenizer
from askwise_policies.follower.vision import SIZE, SeeingFollower, caption, label_pictures
from askwise_policies.geometry import Pose
from askwise_policies.observation import STOP, Candidate, Observation, View
from askwise_sim.training import recipe
from askwise_sim.training.labels import DIRECTION_WORDS, STOP_WORDS, label_directions
from askwise_sim.worlds.houses.generate import generate_house


def test_labels_name_a_piece_only_in_its_direction():
    house = generate_house("test", 0, 1).house
    piece = house.furniture[0]
    place = np.add(piece.box.centre, np.multiply(1.4, (np.cos(piece.yaw), np.sin(piece.yaw))))
    towards, away = label_directions(house, [place], np.array([piece.yaw + np.pi, piece.yaw]))[0]
    assert {piece.kind, piece.colour, house.rooms[piece.room].kind.split()[0]} <= set(
        caption(towards, STOP_WORDS).split()
    )
    assert piece.kind not in caption(away, STOP_WORDS).split()


def test_the_exported_module_is_the_follower_that_was_trained_on_cached_views(habitat_python, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "_export", lambda *parts: trained.extend(parts))
    trained, said = [], []
    recipe.train_seeing_follower(habitat_python, "unused", tmp_path, 1, 20, 1, 0, said.append)
    losses = [float(line.split()[-1]) for line in said if line.startswith("vision")]
    assert losses[-1] < 0.7 * losses[0] and len(list(tmp_path.glob("*.npz"))) == 1
    vision, checkpoint, _ = trained
    vision.name[-1].bias.data += 2.5  # so that a barely trained vision network is sure of some things

    pictures = np.random.default_rng(0).integers(256, size=(6, SIZE, SIZE, 3), dtype=np.uint8)
    seen = label_pictures(vision, pictures)
    looks = [(caption(row, DIRECTION_WORDS), row, picture) for row, picture in zip(seen, pictures, strict=True)]
    assert any(words for words, *_ in looks)
    moves = [Candidate("", "", (Pose(1, side),), *look) for side, look in zip((1, -1, 0), looks, strict=False)]
    stop = Candidate(STOP.id, STOP.label, caption=caption(seen[3:].max(0), STOP_WORDS))
    views = tuple(View(2.0 * i, 0.0, *look) for i, look in enumerate(looks[3:]))
    observation = Observation((*moves[:2], stop), views, Pose(1, 1), 1, moves[2], 0)

    settings, follower = checkpoint.settings, checkpoint.model
    tokenizer = Tokenizer(settings.vocabulary, settings.tokenizer.model_copy(update={"caption_length": 60}))
    encoder = InputEncoder(tokenizer, ImageSpec(height=SIZE, width=SIZE), settings.feature_size)
    tokens = torch.from_numpy(encoder.instructions(["Pass the red bed and stop in the lounge."])["instruction_tokens"])
    carried = {"instruction_tokens": tokens, **follower.encode(tokens)}
    carried |= {name: torch.zeros(1, *shape) for name, shape in follower.state_shapes(tokens.shape[1]).items()}

    def logits(module):
        sources = [name for name in inspect.signature(module.forward).parameters if name in STEP_SOURCES]
        inputs = {name: torch.from_numpy(value) for name, value in encoder.observations([observation], sources).items()}
        return module.eval()(**carried, **inputs)[0].detach().numpy()

    seeing = SeeingFollower(vision, follower, settings.vocabulary, DIRECTION_WORDS, STOP_WORDS)
    assert logits(seeing) == pytest.approx(logits(follower), abs=1e-4)
