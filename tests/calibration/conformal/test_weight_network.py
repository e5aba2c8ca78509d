import numpy as np
import pytest

from askwise import calibrate
from askwise.conformal import weight_network
from samples import in_memory, random_episodes


def test_training_matches_torch_adam(monkeypatch):
    torch = pytest.importorskip("torch")
    rollouts = in_memory(random_episodes(40, awkward=False))
    steps = (rollouts.probabilities, rollouts.valid, rollouts.right, rollouts.step_numbers / 7)
    arrays = (*weight_network.regression_examples(*steps, 0.1), 7, 0.1, 0)
    monkeypatch.setattr(weight_network, "_EPOCHS", 0)
    start = weight_network.fit_weight_network(*arrays)
    monkeypatch.setattr(weight_network, "_EPOCHS", 50)
    ours = weight_network.fit_weight_network(*arrays)

    layers = [torch.nn.Linear(len(layer.weights), len(layer.bias)).double() for layer in start.layers]
    for linear, layer in zip(layers, start.layers, strict=True):
        linear.weight.data, linear.bias.data = (
            torch.from_numpy(np.array(layer.weights).T),
            torch.from_numpy(np.array(layer.bias)),
        )
    peer = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2], torch.nn.Softplus())
    p = torch.from_numpy(rollouts.probabilities)
    first, second = p.topk(2).values.T
    counts, steps = (torch.from_numpy(column).double() for column in (rollouts.valid.sum(1), rollouts.step_numbers))
    features = torch.stack(
        [torch.special.entr(p).sum(1), first, first - second, counts.log(), steps / 7, 0 * first + 0.1], 1
    )
    target = ((1 - p[torch.from_numpy(rollouts.right)]) / (1 - first)).clamp(0, 10)
    optimiser = torch.optim.Adam(peer.parameters(), lr=1e-3, weight_decay=1e-3)
    for _ in range(50):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(peer(features)[:, 0], target).backward()
        optimiser.step()
    weights = ours.weights(rollouts.probabilities, rollouts.valid, rollouts.step_numbers)
    assert weights == pytest.approx(peer(features).detach().numpy(), rel=1e-6)


@pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
def test_the_network_and_the_threshold_use_different_routes():
    calibration = calibrate(in_memory(random_episodes(90, per_route=3)), weight="learned")
    assert len(calibration.fitting_routes) == len(set(calibration.sample.routes)) == 15
    assert not set(calibration.fitting_routes) & set(calibration.sample.routes)
