import inspect

import numpy as np
import pytest
import torch

from askwise import InputError
from askwise_policies import load_policy
from askwise_policies.bundles.inputs import STEP_SOURCES, InputEncoder
from askwise_policies.bundles.tokenizer import Tokenizer
from askwise_policies.export import export_bundle
from askwise_policies.follower.checkpoint import Checkpoint
from askwise_sim import GraphWorld, WorldSpec
from askwise_sim.training.imitation import train_follower


def test_onnx_matches_torch_through_whole_episodes(askwise, tmp_path, test_houses):
    trained = askwise("policy", "train", "--houses", 12, "--epochs", 2, "-o", "f.npz", "--json")
    assert trained.json()["episodes"] == 60 and "epoch 2 of 2" in trained.err
    assert askwise("policy", "export", "f.npz", "-o", "bundle").code == 0
    checkpoint, policy = Checkpoint.load(tmp_path / "f.npz"), load_policy(tmp_path / "bundle", "cpu")
    model, settings = checkpoint.model, checkpoint.settings
    encoder = InputEncoder(Tokenizer(settings.vocabulary, settings.tokenizer))
    sources = [s for s in inspect.signature(model.forward).parameters if s in STEP_SOURCES and "features" not in s]
    for episode in test_houses.episodes[:5]:
        tokens = torch.from_numpy(encoder.instructions([episode.instruction])["instruction_tokens"])
        tokens = tokens[:, : (tokens != 0).sum()]  # as in training; the bundle pads
        memory = {name: torch.zeros(1, *shape) for name, shape in model.state_shapes(tokens.shape[1]).items()}
        trip, state = test_houses.start(episode), policy.reset(episode.instruction)
        for _ in range(len(episode.path) - 1):
            seen = trip.observe()
            inputs = {name: torch.from_numpy(value) for name, value in encoder.observations([seen], sources).items()}
            expected, memory = model(tokens, **model.encode(tokens), **memory, **inputs)
            logits, state, _ = policy.infer(state, seen)
            assert logits == pytest.approx(expected[0].detach().numpy(), abs=1e-4)
            action = trip.teacher(seen.candidates)[0]
            trip.execute(seen.candidates[action], action)


def test_it_learns_from_feature_vectors_too():
    houses, rng = WorldSpec(houses=10, split="train").open(), np.random.default_rng(0)
    world = GraphWorld(houses.episodes, houses.buildings, features={key: rng.random((8, 5)) for key in houses.captions})
    losses = []
    checkpoint = train_follower(world, 5, on_epoch=lambda epoch, loss, success: losses.append(loss))
    assert checkpoint.settings.feature_size == 5 and losses[-1] < 0.95 * losses[0]


class Leaky(torch.nn.Module):
    def forward(self, candidate_poses):
        return candidate_poses[..., 0] / candidate_poses[..., 0].exp().mean(1, keepdim=True)


class Misnamed(torch.nn.Module):
    def forward(self, picture):
        return picture


@pytest.mark.parametrize(("module", "message"), [(Leaky(), "padded candidate"), (Misnamed(), "argument 'picture'")])
def test_a_faulty_module_leaves_no_bundle(tmp_path, module, message):
    with pytest.raises(InputError, match=message):
        export_bundle(module, tmp_path / "bundle")
    assert not list(tmp_path.iterdir()) and module.training


def test_export_keeps_clear_of_other_folders(tmp_path):
    (tmp_path / "thesis.tex").write_text("work")
    with pytest.raises(InputError, match="not a bundle"):
        export_bundle(Leaky(), tmp_path)
