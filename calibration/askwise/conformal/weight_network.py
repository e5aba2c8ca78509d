"""ENCP's learned weight: a small network, fitted and evaluated in NumPy."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from pydantic import Field, model_validator

from askwise.distribution import ordered_sum
from askwise.io.files import Record

_WIDTHS = (6, 32, 32, 1)
_RATE = _DECAY = 1e-3
_EPOCHS, _BATCH = 300, 512
_BLOCK = 1024


def _features(probabilities: np.ndarray, valid: np.ndarray, progress: np.ndarray, alpha: float) -> np.ndarray:
    """Entropy, max p, the top-two gap, log(action count), t / T_max and alpha."""
    second, first = np.sort(np.pad(probabilities, ((0, 0), (0, 1))), axis=1)[:, -2:].T
    entropy = -ordered_sum(probabilities * np.log(np.maximum(probabilities, 1e-300)))[:, 0]
    return np.column_stack(
        [entropy, first, first - second, np.log(valid.sum(axis=1)), progress, np.full(len(first), alpha)]
    )


class Layer(Record):
    """One fully connected layer."""

    weights: tuple[tuple[float, ...], ...]  # (inputs, outputs)
    bias: tuple[float, ...]


class WeightNetwork(Record):
    """The learned weight's network, with the alpha and the step limit that it was fitted for."""

    alpha: float = Field(gt=0, lt=1)
    max_steps: int = Field(ge=1, lt=2**63)
    layers: tuple[Layer, ...]

    @model_validator(mode="after")
    def _check_shapes(self) -> "WeightNetwork":
        shapes = [({len(row) for row in layer.weights}, len(layer.weights), len(layer.bias)) for layer in self.layers]
        if shapes != [({outputs}, inputs, outputs) for inputs, outputs in pairwise(_WIDTHS)]:
            raise ValueError(f"the layers must have the widths {_WIDTHS}")
        return self

    @cached_property
    def _arrays(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.array(layer.weights), np.array(layer.bias)) for layer in self.layers]

    def __eq__(self, other: object) -> bool:  # pydantic's would compare the cached arrays
        return isinstance(other, WeightNetwork) and self.model_dump() == other.model_dump()

    def weights(self, probabilities: np.ndarray, valid: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The weight of each step."""
        features = _features(probabilities, valid, steps / self.max_steps, self.alpha)
        return np.concatenate([self._forward(features[at : at + _BLOCK]) for at in range(0, len(features), _BLOCK)])

    def _forward(self, values: np.ndarray) -> np.ndarray:
        for depth, (weights, bias) in enumerate(self._arrays):
            inputs = np.maximum(values, 0) if depth else values
            # Not a matrix product: BLAS rounds one row and many rows differently.
            values = (inputs[:, :, None] * weights).sum(axis=1) + bias
        return np.logaddexp(0, values)


def regression_examples(
    probabilities: np.ndarray, valid: np.ndarray, right: np.ndarray, progress: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """The features of labelled steps, and their target, clip((1 - p(teacher)) / (1 - max p), 0, 10)."""
    missed, doubt = 1 - (probabilities * right).max(axis=1), 1 - probabilities.max(axis=1)
    targets = np.where(missed == doubt, 1.0, np.clip(missed / np.maximum(doubt, 1e-300), 0, 10))[:, None]
    return _features(probabilities, valid, progress, alpha), targets


def fit_weight_network(
    features: np.ndarray, targets: np.ndarray, max_steps: int, alpha: float, seed: int
) -> WeightNetwork:
    """Fit the network by least squares, with Adam."""
    rng = np.random.default_rng(seed)
    parameters = [
        rng.uniform(-1, 1, shape) / np.sqrt(inputs)
        for inputs, outputs in pairwise(_WIDTHS)
        for shape in ((inputs, outputs), (outputs,))
    ]
    moments = [(np.zeros_like(parameter), np.zeros_like(parameter)) for parameter in parameters]
    batches = (
        order[at : at + _BATCH]
        for order in (rng.permutation(len(features)) for _ in range(_EPOCHS))
        for at in range(0, len(order), _BATCH)
    )
    for update, rows in enumerate(batches, 1):
        gradients = _gradients(parameters, features[rows], targets[rows])
        for parameter, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            gradient += _DECAY * parameter
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            parameter -= _RATE * mean / (1 - 0.9**update) / (np.sqrt(square / (1 - 0.999**update)) + 1e-8)
    layers = zip(parameters[::2], parameters[1::2], strict=True)
    return WeightNetwork(
        alpha=alpha, max_steps=max_steps, layers=tuple(Layer(weights=w.tolist(), bias=b.tolist()) for w, b in layers)
    )


def _gradients(parameters: list[np.ndarray], features: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
    """The gradients of the mean squared error, by back-propagation."""
    inputs = [features]
    for weights, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        inputs.append(np.maximum(inputs[-1] @ weights + bias, 0))
    output = np.logaddexp(0, inputs[-1] @ parameters[-2] + parameters[-1])
    error = 2 * (output - targets) * -np.expm1(-output) / len(targets)  # softplus' = 1 - exp(-softplus)
    gradients: list[np.ndarray] = []
    for weights, layer_input in zip(parameters[-2::-2], inputs[::-1], strict=True):
        gradients[:0] = [layer_input.T @ error, error.sum(axis=0)]
        error = (error @ weights.T) * (layer_input > 0)
    return gradients
