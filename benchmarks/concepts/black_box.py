"""The peer: an MLP from the inputs straight to the target, with the concept model's encoder and optimiser."""

import numpy as np
import torch
from torch import nn

from askwise.concepts.data import ConceptData
from askwise.concepts.networks import Scale, mlp, tensor
from askwise.concepts.training import Descent


def black_box(train: ConceptData, inputs: np.ndarray, encoder: nn.Module | None, steps: int) -> np.ndarray:
    """The predicted values for `inputs`, or the classes' probabilities."""
    trunk = nn.Sequential(encoder or Scale(train.inputs), nn.Flatten())
    seen, scale = tensor(train.inputs), Scale(train.target.astype(float))
    network = nn.Sequential(trunk, mlp(trunk(seen[:2]).shape[1], 64, len(train.classes) or 1))
    target = torch.as_tensor(train.target).long() if train.classes else scale(tensor(train.target))[:, None]
    loss = nn.CrossEntropyLoss() if train.classes else nn.L1Loss()
    descent = Descent(network.parameters())
    for rows, _ in descent.batches(len(train), steps):
        descent.step(loss(network(seen[rows]), target[rows]))
    outputs = network.eval()(tensor(inputs)).detach()
    return (outputs.softmax(1) if train.classes else scale.undo(outputs[:, 0])).numpy()
