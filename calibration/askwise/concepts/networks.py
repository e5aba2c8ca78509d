"""The encoder, the selector and the trainable experts, in torch."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from askwise.concepts.data import ConceptData
from askwise.concepts.expressions import Expression, linear
from askwise.concepts.model import evaluate_all
from askwise.errors import InputError

PRUNED_AT = 1e-3
_FAR = 1e3  # standard deviations: what an invalid result counts as in training


def tensor(values: Any) -> Tensor:
    """The values as a tensor of single precision."""
    return torch.as_tensor(np.asarray(values), dtype=torch.float32)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """A network with two hidden layers."""
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU(), nn.Linear(hidden, outputs)
    )


class Scale(nn.Module):
    """Standardises each column to mean 0 and deviation 1, and leaves the `kept` columns as they are."""

    def __init__(self, values: np.ndarray, kept: Any = False) -> None:
        super().__init__()
        spread = values.std(axis=0)
        self.centre = np.where(kept, 0.0, values.mean(axis=0))
        self.spread = np.where(kept | (spread <= 1e-9 * np.abs(self.centre)), 1.0, spread)
        self._centre, self._spread = tensor(self.centre), tensor(self.spread)

    def forward(self, values: Tensor) -> Tensor:
        """Standardise the values."""
        return (values - self._centre) / self._spread

    def undo(self, values: Tensor) -> Tensor:
        """Return standardised values to their own units."""
        return values * self._spread + self._centre


class Network(nn.Module):
    """The network that predicts the concepts and the selector's logits from the inputs."""

    def __init__(self, data: ConceptData, experts: int, hidden: int, encoder: nn.Module | None) -> None:
        super().__init__()
        self.trunk = nn.Sequential(Scale(data.inputs) if encoder is None else encoder, nn.Flatten())
        try:
            with torch.no_grad():
                width = self.trunk.eval()(tensor(data.inputs[:2])).shape[1]
        except RuntimeError as error:
            raise InputError(f"the encoder cannot read rows of shape {data.inputs.shape[1:]}: {error}") from None
        self.concept_head, self.selector = mlp(width, hidden, len(data.concept_names)), mlp(width, hidden, experts)
        self.scale = Scale(data.concepts, data.binary)
        self.binary = torch.as_tensor(data.binary)
        self.given = torch.tensor([name in data.input_names for name in data.concept_names])
        self.kept = torch.arange(experts)

    def heads(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Scaled concepts, of which the binary ones are logits, and the selector's logits."""
        features = self.trunk(inputs)
        return self.concept_head(features), self.selector(features)[:, self.kept]

    def activate(self, raw: Tensor) -> Tensor:
        """Turn the binary concepts' logits into probabilities."""
        return torch.where(self.binary, raw.sigmoid(), raw)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The concepts in their own units, and the selector's logits."""
        raw, logits = self.heads(inputs)
        return self.scale.undo(self.activate(raw)), logits

    @torch.no_grad()
    def encode(self, data: ConceptData) -> tuple[np.ndarray, np.ndarray]:
        """Each row's predicted concepts and its expert."""
        batches = [self.eval()(part) for part in tensor(data.inputs).split(1024)]
        concepts, logits = (torch.cat(parts).numpy() for parts in zip(*batches, strict=True))
        return np.where(self.given.numpy(), data.concepts, concepts), logits.argmax(axis=1)

    def to_onnx(self, example: np.ndarray) -> bytes:
        """Export the network, traced on the `example` inputs."""
        names: dict[str, Any] = {"input_names": ["inputs"], "output_names": ["concepts", "selector"]}
        arguments, stream = (tensor(example),), io.BytesIO()
        self.eval()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:  # tracing is many times quicker, but it is deprecated and knows fewer operators
                rows = {name: {0: "rows"} for name in ("inputs", "concepts", "selector")}
                target: Any = stream
                torch.onnx.export(self, arguments, target, dynamo=False, opset_version=17, dynamic_axes=rows, **names)
                return stream.getvalue()
            except Exception:
                shapes = ({0: torch.export.Dim("rows")},)
                program = torch.onnx.export(self, arguments, dynamo=True, dynamic_shapes=shapes, verbose=False, **names)
                assert program
                return program.model_proto.SerializeToString()


class Experts(nn.Module):
    """Trainable experts. They map scaled concepts (rows, concepts) to scaled outputs (rows, experts, outputs)."""

    def penalty(self) -> Tensor | float:
        """What these experts add to the loss."""
        return 0.0


def _random(*shape: int, deviation: float) -> nn.Parameter:
    return nn.Parameter(deviation * torch.randn(shape))


class LinearExperts(Experts):
    """Experts that are weighted sums of the concepts, with an L1 penalty on the weights."""

    def __init__(self, experts: int, concepts: int, outputs: int, l1: float, gain: float) -> None:
        """Weights move `gain` times as fast as the networks', since logits have far to go."""
        super().__init__()
        self.raw, self.bias = (
            _random(experts, outputs, concepts, deviation=0.01),
            _random(experts, outputs, deviation=0.1),
        )
        self.mask, self.l1, self.gain = torch.ones(self.raw.shape), l1, gain

    @property
    def weights(self) -> Tensor:
        """The weights in force, with shape (experts, outputs, concepts)."""
        return self.gain * self.raw * self.mask

    def forward(self, concepts: Tensor) -> Tensor:
        flat = concepts @ self.weights.flatten(0, 1).T
        return flat.unflatten(1, self.bias.shape) + self.gain * self.bias

    @torch.no_grad()
    def start_from(self, concepts: Tensor, target: Tensor, shares: Tensor) -> None:
        """Start from a ridge regression on each expert's share of the rows."""
        design = torch.cat([concepts, torch.ones(len(target), 1)], dim=1)
        for number, share in enumerate(shares.T):
            weighted = design.T * share
            line = torch.linalg.solve(weighted @ design + torch.eye(len(weighted)), weighted @ target) / self.gain
            self.raw[number, 0], self.bias[number, 0] = line[:-1], line[-1]

    def penalty(self) -> Tensor:
        return self.l1 * self.weights.abs().sum() / len(self.bias)

    def prune(self) -> None:
        """Fix the small weights at 0, and end the penalty."""
        self.mask, self.l1 = (self.weights.abs() > PRUNED_AT).float(), 0.0

    def formulas(self, names: Sequence[str], concepts: Scale, target: Scale) -> list[list[Expression]]:
        """Each expert's formulas, in the data's own units."""
        weights = self.weights.detach().double().numpy() * target.spread / concepts.spread
        biases = self.gain * self.bias.detach().double().numpy() * target.spread + target.centre
        biases -= weights @ concepts.centre
        return [[linear(names, w, b) for w, b in zip(*pair, strict=True)] for pair in zip(weights, biases, strict=True)]


class Placeholders(Experts):
    """One small MLP for each expert, all run at once."""

    def __init__(self, experts: int, concepts: int, outputs: int, hidden: int = 32) -> None:
        super().__init__()
        sizes = ((concepts, hidden), (hidden, hidden), (hidden, outputs))
        self.weights = nn.ParameterList(_random(experts, a, b, deviation=a**-0.5) for a, b in sizes)
        self.biases = nn.ParameterList(_random(experts, 1, b, deviation=0.1) for _, b in sizes)

    def forward(self, concepts: Tensor) -> Tensor:
        values = concepts
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = (nn.functional.silu(values) if layer else values) @ weight + bias
        return values.transpose(0, 1)


class FixedExperts(Experts):
    """Formulas that the selector and the encoder are tuned to."""

    def __init__(self, formulas: list[list[Expression]], names: Sequence[str], concepts: Scale, target: Scale) -> None:
        super().__init__()
        self._formulas, self._names, self._concepts, self._target = formulas, names, concepts, target

    def forward(self, concepts: Tensor) -> Tensor:
        values = self._concepts.undo(concepts).double().numpy()
        outputs = np.stack([evaluate_all(expert, self._names, values) for expert in self._formulas], axis=1)
        return self._target(tensor(outputs)).nan_to_num(_FAR).clamp(-_FAR, _FAR)
