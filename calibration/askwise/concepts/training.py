"""Gradient descent on the concept loss plus the task loss."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from askwise.concepts.data import ConceptData
from askwise.concepts.expressions import Expression
from askwise.concepts.model import evaluate_all
from askwise.concepts.networks import Experts, LinearExperts, Network, Placeholders, Scale, tensor

TRUE_CONCEPTS = 0.25  # the chance that a true concept replaces a predicted one in training
_HOT, _COLD = 2.0, 0.05
_BATCH, _RATE = 128, 4e-3
_BALANCE = 2.0  # the pull towards equal shares, early on, where there is no first guess at them
_GUIDED_UNTIL = 0.7  # of the schedule left
_EVERY_ROW = 0.05  # a classifier's experts learn a little from all rows, so that a misrouted one is not lost


class Descent:
    """AdamW on random batches, with a rate that falls along a cosine."""

    def __init__(self, parameters: Iterable[Tensor], rate: float = _RATE) -> None:
        self._parameters, self._rate = list(parameters), rate
        self._optimiser = torch.optim.AdamW(self._parameters, rate, betas=(0.9, 0.99), fused=True)

    def batches(self, rows: int, steps: int) -> Iterator[tuple[Tensor, float]]:
        """The rows of each batch, and how much of the schedule is left, from 1 to 0."""
        for step in range(steps):
            left = (1 + math.cos(math.pi * step / steps)) / 2
            self._optimiser.param_groups[0]["lr"] = self._rate * left
            yield torch.randint(rows, (_BATCH,)), left

    def step(self, loss: Tensor) -> None:
        """Take one step down this loss."""
        self._optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, 5.0, foreach=True)
        self._optimiser.step()


def class_losses(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy of (rows, experts, outputs) logits, as (rows, experts)."""
    if logits.shape[2] == 1:
        return functional.softplus(logits[..., 0] * (1 - 2 * target[:, None]))
    return logits.logsumexp(2) - logits[torch.arange(len(target)), :, target.long()]


class Trainer:
    """Trains a network together with its experts. `first_shares` is a first guess at each row's expert."""

    def __init__(self, network: Network, data: ConceptData, first_shares: np.ndarray | None) -> None:
        self._first_shares = None if first_shares is None else tensor(first_shares)
        self.network, self._classifies = network, bool(data.classes)
        self.target_scale = Scale(data.target.astype(float), self._classifies)
        self._inputs, self._concepts = tensor(data.inputs), network.scale(tensor(data.concepts))
        self._target = self.target_scale(tensor(data.target))
        self._noise = nn.Parameter(torch.zeros(len(network.kept)))  # each expert's Laplace scale, as a log

    def start(self, experts: LinearExperts) -> None:
        """Start linear experts from the first guess, if there is one."""
        if self._first_shares is not None:
            experts.start_from(self._concepts, self._target, self._first_shares)

    def _task_losses(self, outputs: Tensor, target: Tensor) -> Tensor:
        if self._classifies:
            return class_losses(outputs, target)
        noise = 0.01 + (2 * self._noise[self.network.kept]).exp()
        return (outputs[..., 0] - target[:, None]).abs() / noise + noise.log()

    def train(self, experts: Experts, steps: int, tuning: bool = False) -> None:
        """Train for this many steps. `tuning` halves the rate, and stops guiding the selector."""
        network = self.network.train()
        descent = Descent([*network.parameters(), *experts.parameters(), self._noise], _RATE / 2 if tuning else _RATE)
        for rows, left in descent.batches(len(self._target), steps):
            raw, logits = network.heads(self._inputs[rows])
            true = self._concepts[rows]
            misses = torch.where(
                network.binary,
                functional.binary_cross_entropy_with_logits(raw, true, reduction="none"),
                functional.smooth_l1_loss(raw, true, reduction="none", beta=0.05),
            )
            # Detached, or the task would bend the concepts to carry the answer, and correcting one would mislead.
            known = network.given | (torch.rand(true.shape) < TRUE_CONCEPTS)
            concepts = torch.where(known, true, network.activate(raw.detach()))
            losses = self._task_losses(experts(concepts), self._target[rows])
            choice = functional.gumbel_softmax(logits, _COLD + (_HOT - _COLD) * left, hard=True)
            # The sampled expert's loss pulls towards whichever expert leads, so it takes over gradually from
            # the likelihood of the whole mixture, under which a lagging expert still learns.
            sampled = (choice * losses.clamp(max=10.0 + losses.detach().min(1, keepdim=True).values)).sum(1).mean()
            mixture = -(logits.log_softmax(1) - losses).logsumexp(1).mean()
            task = left * mixture + (1 - left) * sampled
            if not tuning and self._first_shares is None:
                shares = logits.softmax(1).mean(0) + 1e-6
                task = task + _BALANCE * left**2 * (shares * shares.log()).sum()
            elif not tuning and self._first_shares is not None and left > _GUIDED_UNTIL:
                task = (self._first_shares[rows] * (losses - logits.log_softmax(1))).sum(1).mean()
            if self._classifies:
                task = task + _EVERY_ROW * losses.mean()
            descent.step((misses * ~network.given).mean(0).sum() + task + experts.penalty())


def mixed_concepts(data: ConceptData, predicted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The predicted concepts, with a random share replaced by the true ones, as in training."""
    return np.where(rng.random(predicted.shape) < TRUE_CONCEPTS, data.concepts, predicted)


def placeholder_logits(concepts: np.ndarray, target: np.ndarray, outputs: int, steps: int) -> np.ndarray:
    """Train a fresh placeholder network on one expert's rows, and return its logits for them."""
    scaled, labels = Scale(concepts)(tensor(concepts)), tensor(target)
    placeholder = Placeholders(1, concepts.shape[1], outputs)
    descent = Descent(placeholder.parameters())
    for rows, _ in descent.batches(len(labels), steps):
        descent.step(class_losses(placeholder(scaled[rows]), labels[rows]).mean())
    return placeholder(scaled)[:, 0].detach().double().numpy()


def tune_logits(
    formulas: Sequence[Expression], names: Sequence[str], concepts: np.ndarray, target: np.ndarray
) -> list[Expression]:
    """Fit one expert's constants to the labels."""
    valid = np.isfinite(evaluate_all(formulas, names, concepts)).all(axis=1)
    start = torch.tensor([value for formula in formulas for value in formula.constants], dtype=torch.float64)
    if not len(start) or not valid.any():
        return list(formulas)
    columns, labels = dict(zip(names, torch.as_tensor(concepts[valid]).T, strict=True)), tensor(target[valid])
    values, best, lowest = start.clone().requires_grad_(), start, math.inf
    optimiser = torch.optim.Adam([values], 0.02)
    for _ in range(100):
        rest = iter(values)
        logits = torch.stack([formula.compute(columns, rest, torch).expand(len(labels)) for formula in formulas], 1)
        loss = class_losses(logits[:, None], labels).mean()
        if not loss.isfinite():
            break
        if loss.item() < lowest:
            best, lowest = values.detach().clone(), loss.item()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    tuned = iter(best.tolist())
    return [formula.with_constants(tuned) for formula in formulas]
