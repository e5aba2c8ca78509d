"""A small recurrent follower: it reads the instruction once, then moves its attention along it.

It sees the panorama from where it stands, where each candidate lies, and its own odometry. It is never
shown the goal, the graph, or the view from a place where it has not been.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

TRAIL = 12  # past positions remembered
SHIFTS = 17  # attention may move from four words back to twelve words on
_MOVE_FEATURES = 8
_PLACE_FEATURES = 8
_HIDDEN_AWAY = -1e4  # finite, so that it survives fp16


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-6).sqrt()


def _normalised(values: Tensor) -> Tensor:
    return functional.layer_norm(values, values.shape[-1:])


def _move_features(poses: Tensor) -> Tensor:
    flat, full = _length(poses[..., :2]), _length(poses[..., :3])
    cos, sin, rise = poses[..., 0] / flat, poses[..., 1] / flat, poses[..., 2]
    parts = [cos, sin, cos * cos - sin * sin, 2 * sin * cos, rise.clamp(-2, 2), 2 * rise / full]
    return torch.stack([*parts, full.clamp(max=6) / 2, (3 * sin).tanh()], -1)


def _place_features(poses: Tensor, odometry: Tensor, trail: Tensor) -> Tensor:
    """Where each move would lead, relative to the start and to the places passed."""
    cos, sin = odometry[:, 3:].cos(), odometry[:, 3:].sin()
    x, y = poses[..., 0], poses[..., 1]
    move = torch.stack([cos * x - sin * y, sin * x + cos * y, poses[..., 2]], -1)
    here = odometry[:, None, :3]
    stride = _length(move)
    gaps = _length((here + move)[:, :, None] - trail[:, None])
    nearest = gaps.amin(-1)
    parts = [
        move[..., 0] / stride,
        move[..., 1] / stride,
        (_length(here + move) - _length(here)) / stride,
        (gaps[..., 0] - _length(here - trail[:, :1])) / stride,
        gaps[..., 0].clamp(max=8) / 3,
        nearest.clamp(max=6) / 3,
        2 * (-8 * nearest.square()).exp(),
        (-8 * gaps.square()).exp().sum(-1).clamp(max=3),
    ]
    return torch.stack(parts, -1)


class Follower(nn.Module):
    """The reference follower's network. `forward` and `encode` name their arguments as `export_bundle` expects.

    Args:
        words: The size of its vocabulary.
        feature_size: The length of a view's feature vector, or None if it reads captions alone.
        width: The size of its hidden state.
        dropout: The share of units that are dropped in training.
    """

    def __init__(self, words: int, feature_size: int | None, width: int = 128, dropout: float = 0.2) -> None:
        super().__init__()
        self.width = width
        half = width // 2
        self.drop = nn.Dropout(dropout)
        self.words = nn.Embedding(words, half, padding_idx=0)
        with torch.no_grad():
            self.words.weight.mul_(0.5)
        self.read_on = nn.GRU(half, half, batch_first=True)
        self.read_back = nn.GRU(half, half, batch_first=True)
        self.to_context = nn.Linear(width + half, half)
        self.to_salience = nn.Linear(half, 1)
        self.from_features = nn.Linear(feature_size, half) if feature_size else None
        self.memory = nn.GRUCell(_MOVE_FEATURES + 3 * half + 7 + width, width)
        self.query = nn.Linear(width, half + SHIFTS + 2)
        self.intent = nn.Linear(half + width, width)
        self.move = nn.Sequential(
            nn.Linear(_MOVE_FEATURES + _PLACE_FEATURES + 1, half), nn.ReLU(), nn.Linear(half, half)
        )
        self.rivals = nn.Linear(half, half)
        self.compare = nn.Linear(3 * half + 2, half)
        self.score = nn.Linear(half, 1)

    def state_shapes(self, instruction_length: int) -> dict[str, tuple[int, ...]]:
        """Return the shape of each tensor that a step hands on, for instructions of `instruction_length` tokens."""
        return {"hidden": (2, self.width), "attention": (instruction_length,), "trail": (TRAIL, 3)}

    def encode(self, instruction_tokens: Tensor) -> dict[str, Tensor]:
        """Read the `instruction_tokens`, once an episode."""
        mask = instruction_tokens != 0
        words = self.drop(self.words(instruction_tokens))
        # Each row is reversed within its own length, so padding never reaches a real word.
        backwards = (mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1])).clamp(min=0)
        backwards = backwards[..., None].expand(-1, -1, words.shape[2])
        back = self.read_back(words.gather(1, backwards))[0].gather(1, backwards)
        context = self.drop(_normalised(self.to_context(torch.cat([self.read_on(words)[0], back, words], -1))))
        return {"context": context, "salience": self.to_salience(context)[..., 0]}

    def _appearance(self, tokens: Tensor, features: Tensor | None) -> Tensor:
        if self.training:  # the same sum, several times faster, but exported as a loop
            bags = functional.embedding_bag(tokens.flatten(0, -2), self.words.weight, mode="sum", padding_idx=0)
            total = bags.view(*tokens.shape[:-1], -1)
        else:
            total = self.words(tokens).sum(-2)
        look = total / ((tokens != 0).sum(-1, keepdim=True) + 1.0).sqrt()
        if self.from_features is not None and features is not None:
            look = look + self.from_features(_normalised(features))
        return look

    def forward(
        self,
        instruction_tokens: Tensor,
        context: Tensor,
        salience: Tensor,
        hidden: Tensor,
        attention: Tensor,
        trail: Tensor,
        odometry: Tensor,
        step: Tensor,
        previous_pose: Tensor,
        previous_tokens: Tensor,
        candidate_poses: Tensor,
        candidate_stop: Tensor,
        candidate_mask: Tensor,
        candidate_tokens: Tensor,
        view_angles: Tensor,
        view_mask: Tensor,
        view_tokens: Tensor,
        previous_features: Tensor | None = None,
        candidate_features: Tensor | None = None,
        view_features: Tensor | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the candidates' logits and the next state. docs/policies.md describes each source."""
        memory, intent = hidden[:, 0], hidden[:, 1]

        # Look around.
        looks = self._appearance(view_tokens, view_features)
        shares = torch.stack([view_mask.float(), view_angles[..., 0].cos() * view_mask], 1)
        around, ahead = self.drop(2 * shares @ looks / view_mask.sum(1)[:, None, None]).unbind(1)
        travel = [odometry[:, 3].cos(), odometry[:, 3].sin(), odometry[:, 2].clamp(-4, 4) / 2]
        travel += [_length(odometry[:, :2]) / 8, step / 6, (step == 0).float(), candidate_mask.sum(1) / 6]
        sensed = [_move_features(previous_pose), self.drop(self._appearance(previous_tokens, previous_features))]
        sensed += [around, ahead, torch.stack(travel, -1), intent]
        memory = self.memory(torch.cat(sensed, -1), memory)

        # Move the attention along the instruction.
        query, shifts, pull = self.query(self.drop(memory)).split([self.width // 2, SHIFTS, 2], -1)
        length = attention.shape[1]
        window = torch.arange(length)[:, None] + torch.arange(SHIFTS)
        nearby = functional.pad(attention, (SHIFTS - 5, 4))[:, window]
        # Every term is bounded: free to grow, they make the attention one-hot, and then it stops learning.
        place = torch.arange(length) / (instruction_tokens != 0).sum(1, keepdim=True)
        due = (pull[:, :1] + step[:, None] / 2 - 1.5).sigmoid()
        focus = (_normalised(query)[:, None] @ context.transpose(1, 2))[:, 0] / 16
        focus = (
            focus + 3 * (nearby * shifts.tanh()[:, None]).sum(-1) - 16 * pull[:, 1:].sigmoid() * (place - due).square()
        )
        focus = focus.masked_fill(instruction_tokens == 0, _HIDDEN_AWAY)
        attention = focus.softmax(-1)
        intent = _normalised(self.intent(torch.cat([(attention[:, None] @ context)[:, 0], memory], -1)))

        # Each candidate reads the words near the focus for itself. STOP looks like the place itself.
        stop = candidate_stop[..., None].float()
        geometry = torch.cat([_move_features(candidate_poses), _place_features(candidate_poses, odometry, trail)], -1)
        look = self._appearance(candidate_tokens, candidate_features) * (1 - stop) + around[:, None] * stop
        options = self.move(torch.cat([geometry * (1 - stop), stop], -1)) + look
        named = (candidate_tokens[..., None] == instruction_tokens[:, None, None]).any(2)
        named = named * (salience * (instruction_tokens != 0))[:, None]
        reading = (focus[:, None] + _normalised(options) @ context.transpose(1, 2) / 32 + named).softmax(-1)
        matches = torch.stack([(named * reading).sum(-1), named.sum(-1) / 4], -1)
        wanted, bias = self.drop(intent)[:, None].split(self.width // 2, -1)
        joint = torch.cat([options * wanted, options * (reading @ context), options, matches], -1)
        compared = self.compare(joint) + bias
        best_rival = compared.masked_fill(~candidate_mask[..., None], _HIDDEN_AWAY).amax(1)
        logits = self.score((compared + self.rivals(best_rival)[:, None]).relu())[..., 0]

        state = {
            "hidden": torch.stack([memory, intent], 1),
            "attention": attention,
            "trail": torch.cat([odometry[:, None, :3], trail[:, :-1]], 1),
        }
        return logits.masked_fill(~candidate_mask, _HIDDEN_AWAY), state
